"""Scores of groups of states, such as all the headings in one cell."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def pooled(
    groups: NDArray[np.int64], count: int, score: NDArray[Any], traffic: NDArray[Any]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The score a visit, and the traffic, of each group of states; NaN where none was visited."""
    visited = ~np.isnan(score)
    visits = np.bincount(groups, traffic, count)
    bits = np.bincount(groups[visited], (score * traffic)[visited], count)
    unused = np.where(np.bincount(groups[visited], minlength=count) > 0, 0, np.nan)
    mean = np.divide(bits, visits, out=unused, where=visits > 0)
    return mean.astype(np.float32), visits.astype(np.float32)
