"""Read and write the parts of messages that several services share."""

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from numpy.typing import ArrayLike, NDArray

from waypost.errors import InvalidInput, LimitExceeded
from waypost_client import tensors
from waypost_v1.common_pb2 import Inputs, Position, Tensor

Arrays = NDArray[Any] | dict[str, NDArray[Any]]
M = TypeVar("M", bound=Message)

_FLOATS = {FieldDescriptor.TYPE_FLOAT: "<f4", FieldDescriptor.TYPE_DOUBLE: "<f8"}
_LENGTH_DELIMITED = 2


def with_floats(message: M, **fields: ArrayLike) -> M:
    """Append arrays, row by row, to a message's repeated `float` or `double` fields.

    Their packed encoding is the array's own bytes. Copying those holds the GIL for a small part of
    the time that protobuf takes to convert each number.
    """
    for name, array in fields.items():
        field = message.DESCRIPTOR.fields_by_name[name]
        data = np.asarray(array, _FLOATS[field.type]).tobytes()
        message.MergeFromString(
            _varint(field.number << 3 | _LENGTH_DELIMITED) + _varint(len(data)) + data
        )
    return message


def _varint(number: int) -> bytes:
    """Seven bits a byte, lowest first. The high bit says that more follow."""
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def read_tensor(tensor: Tensor) -> NDArray[Any]:
    try:
        return tensors.to_array(tensor)
    except ValueError as error:
        raise InvalidInput("BAD_REQUEST", f"a tensor is malformed: {error}") from None


def read_positions(positions: Iterable[Position]) -> NDArray[np.float64]:
    if any(position.HasField("station") for position in positions):
        raise InvalidInput("BAD_POSITION", "only the planner takes a station's name for a position")
    return np.array([(p.x, p.y) for p in positions], np.float64).reshape(-1, 2)


def read_inputs(inputs: Inputs) -> Arrays:
    fields = inputs.ListFields()
    if len(fields) > 1:
        raise InvalidInput("BAD_REQUEST", "set only one of positions, tensor and parts")
    if fields and isinstance(tensor := fields[0][1], Tensor):
        return read_tensor(tensor)
    if inputs.parts:
        return {name: read_tensor(part) for name, part in inputs.parts.items()}
    _check_count(len(inputs.positions))
    return read_positions(inputs.positions)


def read_batch(inputs: Inputs) -> tuple[Arrays, int]:
    """The batch, and how many inputs it holds."""
    batch = read_inputs(inputs)
    return batch, batch_size(batch)


def batch_size(batch: Arrays) -> int:
    """How many inputs a batch holds. Refuses too many."""
    return _check_count(
        max(map(_rows, batch.values())) if isinstance(batch, dict) else _rows(batch)
    )


def _rows(array: NDArray[Any]) -> int:
    return len(array) if array.ndim else 1


def _check_count(count: int) -> int:
    if count > tensors.MAX_BATCH:
        message = f"a batch of {count:,} is over the limit of {tensors.MAX_BATCH:,} inputs"
        raise LimitExceeded("BATCH_TOO_LARGE", message)
    return count


def page_size(asked: int, most: int) -> int:
    return min(asked or most, most)


def page_numbers(token: str, count: int) -> list[int]:
    """The whole numbers of a page token, which joins `count` of them with dots."""
    words = token.split(".")
    if len(words) != count or not all(word.isdecimal() and len(word) < 16 for word in words):
        raise InvalidInput("BAD_REQUEST", "the page token is not one that this call gave")
    return [int(word) for word in words]
