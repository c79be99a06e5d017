"""The checks and limits that every log's fields pass, whatever its format."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.errors import InvalidInput, LimitExceeded
from waypost.experience.actions import MAX_ACTIONS as MAX_ACTIONS
from waypost.experience.observations import Observations, ObservationSpec, numbers_of

MAX_LOG_BYTES = 8 << 30
"""Of a log's arrays, once decompressed."""
MAX_TASKS = 64
_CHUNK_BYTES = 16 << 20


def bad(message: str) -> InvalidInput:
    return InvalidInput("BAD_LOG", message)


def too_large(name: str) -> LimitExceeded:
    return LimitExceeded("LOG_TOO_LARGE", f"{name} holds over {MAX_LOG_BYTES >> 30} GB of arrays")


def with_rows(array: NDArray[Any], field: str, rows: int) -> NDArray[Any]:
    if array.ndim == 0 or len(array) != rows:
        raise bad(f"{field} has shape {array.shape}, but should have {rows:,} rows")
    return array


def checked_actions(array: NDArray[Any], field: str = "actions") -> NDArray[np.int64]:
    actions = numbers_of(array, field, "BAD_LOG")
    if actions.ndim == 0 or actions.shape[1:] not in ((), (1,)) or (actions % 1).any():
        message = f"{field} must be one whole number a row; continuous actions are not supported"
        raise InvalidInput("BAD_ACTIONS", message)
    if ((actions < 0) | (actions >= MAX_ACTIONS)).any():
        raise InvalidInput("BAD_ACTIONS", f"{field} must be from 0 to {MAX_ACTIONS - 1}")
    return actions.reshape(-1).astype(np.int64)


def checked_rewards(array: NDArray[Any], field: str, rows: int) -> NDArray[np.float32]:
    """rows × tasks."""
    rewards = numbers_of(with_rows(array, field, rows), field, "BAD_LOG")
    rewards = rewards[:, None] if rewards.ndim == 1 else rewards
    if rewards.ndim != 2 or not 1 <= rewards.shape[1] <= MAX_TASKS:
        raise bad(f"{field} must be N, or N × tasks with at most {MAX_TASKS}, not {array.shape}")
    return rewards.astype(np.float32)


def checked_flags(array: NDArray[Any], field: str, rows: int) -> NDArray[np.bool_]:
    flags = numbers_of(with_rows(array, field, rows), field, "BAD_LOG")
    if flags.size != rows or ((flags != 0) & (flags != 1)).any():
        raise bad(f"{field} must be one true or false a row")
    return flags.reshape(-1).astype(bool)


def checked_frames(
    spec: ObservationSpec, arrays: Observations, field: str, rows: int
) -> Observations:
    """Check and shrink observations a piece at a time, so that no pass copies them whole."""
    frames = spec.empty(rows)
    for part in spec.parts:
        array = with_rows(arrays[part.name], part.field(field), rows)
        step = max(1, _CHUNK_BYTES // max(array[:1].nbytes, 1))
        for start in range(0, rows, step):
            piece = slice(start, start + step)
            frames[part.name][piece] = part.checked(array[piece], field, batched=True)
    return frames
