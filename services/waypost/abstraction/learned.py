"""What either objective hands over to become a model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.codebook import Codebook
from waypost.abstraction.counts import Counts
from waypost.abstraction.encoder import Encoder
from waypost.experience.transitions import Transitions


@dataclass(frozen=True)
class Learned:
    encoder: Encoder
    codebook: Codebook
    counts: Counts
    held_out: Transitions
    """Steps that nothing above was fitted on. The report and the gallery come from them."""
    discount: float
    """For planning on rewards."""
    mean_q: NDArray[np.float32] | None = None
    """states × tasks × actions: the teacher's mean Q-values, where there was a teacher."""
    figures: dict[str, Any] = field(default_factory=dict)
    """Added to the report. Any `problems` here are added to the report's own."""
