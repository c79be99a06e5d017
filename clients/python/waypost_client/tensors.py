"""Arrays to and from the wire. The servers share this code."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waypost_client.errors import ClientError
from waypost_v1.common_pb2 import Inputs, Tensor

Observed: TypeAlias = ArrayLike | Mapping[str, ArrayLike]
"""Positions or observations. An observation of several parts is a mapping."""

MAX_BATCH = 65_536
"""The most inputs in one request."""

_SLICE_BYTES = 2 << 20
_DTYPES = {np.dtype(code).name: np.dtype(f"<{code}") for code in "?bhiqBHIQefd"}
_NAMES = {(dtype.kind, dtype.itemsize): name for name, dtype in _DTYPES.items()}


def as_array(value: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asarray(value)
    except ValueError:
        raise ClientError("BAD_REQUEST", "the inputs have rows of unequal length") from None
    if (array.dtype.kind, array.itemsize) not in _NAMES:
        raise ClientError("BAD_REQUEST", f"the inputs must be numbers, not {array.dtype}")
    return array


def from_array(value: ArrayLike) -> Tensor:
    array = as_array(value)
    name = _NAMES[array.dtype.kind, array.itemsize]
    data = array.astype(_DTYPES[name], copy=False).tobytes()
    return Tensor(dtype=name, shape=array.shape, data=data)


def to_array(tensor: Tensor) -> NDArray[Any]:
    """Raises ValueError if the tensor's fields disagree."""
    return from_buffer(tensor.dtype, tensor.shape, tensor.data)


def from_buffer(name: str, sides: Sequence[int], data: bytes) -> NDArray[Any]:
    """A copy of row-major, little-endian elements of the named dtype. Raises ValueError."""
    dtype, shape = _DTYPES.get(name), tuple(sides[:9])
    if dtype is None:
        raise ValueError(f"its dtype must be one of {', '.join(_DTYPES)}")
    if len(shape) > 8:
        raise ValueError("it has over 8 axes")
    if math.prod(shape) * dtype.itemsize != len(data):
        raise ValueError(f"{len(data)} bytes do not make {name} of shape {shape}")
    if dtype.kind == "b":
        return (np.frombuffer(data, np.uint8) != 0).reshape(shape)
    return np.ndarray(shape, dtype, bytearray(data))


def to_inputs(observed: Observed) -> Inputs:
    if isinstance(observed, Mapping):
        return Inputs(parts={name: from_array(part) for name, part in observed.items()})
    return Inputs(tensor=from_array(observed))


def slices(batch: Observed) -> Iterator[Inputs]:
    """The batch, cut into as many requests as the limits on a message call for."""
    whole: Any
    if isinstance(batch, Mapping):
        whole = {name: as_array(part) for name, part in batch.items()}
        arrays = list(whole.values())
    else:
        arrays = [whole := as_array(batch)]
    counts = {array.shape[:1] for array in arrays}
    size = sum(array.nbytes for array in arrays)
    if len(counts) != 1 or counts == {()} or size == 0:
        yield to_inputs(
            whole
        )  # There is no axis to cut. The server says what is wrong, if anything.
        return
    count = len(arrays[0])
    step = max(1, min(MAX_BATCH, _SLICE_BYTES * count // size))
    for start in range(0, count, step):
        rows = slice(start, start + step)
        if isinstance(whole, dict):
            yield to_inputs({name: part[rows] for name, part in whole.items()})
        else:
            yield to_inputs(whole[rows])
