"""Names for array types, and the check that a stored array passes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Float32s = NDArray[np.float32]
Float64s = NDArray[np.float64]


def require(
    array: NDArray[Any], dtype: type, shape: tuple[int, ...], what: str, below: int | None = None
) -> None:
    if array.dtype != dtype or array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"the {what} have the wrong type or shape, or are not finite")
    if below is not None and ((array < 0) | (array >= below)).any():
        raise ValueError(f"the {what} are out of range")
