"""What every method finds out about a world's decisions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Decisions:
    """`score` and `traffic` have one entry a state."""

    score: NDArray[np.float32]
    """Bits a visit. NaN marks a state that was never visited, where the method can tell."""
    traffic: NDArray[np.float32]
    """Visits a trip."""
    points: NDArray[np.int32]
    """The decision points' states, strongest first."""
