"""Names for array types, and the check that a stored array passes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Float32s = NDArray[np.float32]
Float64s = NDArray[np.float64]


def joined(arrays: Iterable[NDArray[Any]]) -> Int32s:
    """Arrays of whole numbers end to end. There may be none."""
    return np.concatenate([np.empty(0, np.int32), *arrays], dtype=np.int32)


def require(
    array: NDArray[Any], dtype: type, shape: tuple[int, ...], what: str, below: int | None = None
) -> None:
    if array.dtype != dtype or array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"the {what} have the wrong type or shape, or are not finite")
    if below is not None and ((array < 0) | (array >= below)).any():
        raise ValueError(f"the {what} are out of range")
