"""The checks and limits that every log's fields pass, whatever its format."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2

from waypost.errors import InvalidInput, LimitExceeded
from waypost.experience.actions import MAX_ACTIONS, ActionSpec
from waypost.experience.observations import Observations, ObservationSpec, numbers_of
from waypost.nearest import Centres

MAX_LOG_BYTES = 8 << 30
"""Of a log's arrays, once decompressed."""
MAX_TASKS = 64
_CHUNK_BYTES = 16 << 20
_ACTIONS_A_DIMENSION = 4  # In a plane: along each axis and each diagonal.
_MAX_CLUSTERS = 32
_ACTION_SAMPLE = 50_000

Fields: TypeAlias = dict[str, Callable[[], NDArray[Any]]]
"""What a format gives: a reader for each name, so that fields that play no role are never read."""


def bad(message: str) -> InvalidInput:
    return InvalidInput("BAD_LOG", message)


def too_large(name: str) -> LimitExceeded:
    return LimitExceeded("LOG_TOO_LARGE", f"{name} holds over {MAX_LOG_BYTES >> 30} GB of arrays")


def pickled(name: str) -> InvalidInput:
    advice = "load it yourself, and pass its arrays to waypost.train or save them with numpy.savez"
    return bad(f"{name} is a pickle, which could run any code, so is never opened; {advice}")


def with_rows(array: NDArray[Any], field: str, rows: int) -> NDArray[Any]:
    if array.ndim == 0 or len(array) != rows:
        raise bad(f"{field} has shape {array.shape}, but should have {rows:,} rows")
    return array


def numbered_actions(array: NDArray[Any]) -> tuple[ActionSpec, NDArray[np.int64]]:
    """The actions' spec, and each row's number in it. Real numbers are grouped by k-means."""
    values = numbers_of(array, "actions", "BAD_LOG")
    rows = values.reshape(len(values), -1)
    if not 0 < rows.shape[1] <= MAX_ACTIONS:
        raise InvalidInput("BAD_ACTIONS", f"an action must hold 1 to {MAX_ACTIONS} numbers")
    low, high, is_real = min(int(rows.min()), 0), int(rows.max()), values.dtype.kind == "f"
    whole = not (is_real and (rows % 1).any())
    if whole and rows.shape[1] == 1 and high - low < MAX_ACTIONS and not (is_real and low):
        return ActionSpec(high - low + 1, low), rows[:, 0].astype(np.int64) - low
    rows = rows.astype(np.float32 if is_real else np.int64)
    size = min(_ACTIONS_A_DIMENSION * max(rows.shape[1], 2), _MAX_CLUSTERS)
    sample = rows[:: len(rows) // _ACTION_SAMPLE + 1]
    menu, scale = np.unique(sample, axis=0), np.where(rows.std(0) > 0, rows.std(0), 1)
    if len(menu) > (MAX_ACTIONS if whole else _MAX_CLUSTERS):
        centres = kmeans2(sample / scale, size, 30, minit="++", seed=0)[0] * scale
        menu = np.unique((centres if is_real else centres.round()).astype(rows.dtype), axis=0)
    elif whole and len(every := np.unique(rows, axis=0)) <= MAX_ACTIONS:
        menu = every
    numbers = Centres(menu / scale).nearest(rows / scale)[0]
    return ActionSpec.of_menu(menu.reshape(-1, *values.shape[1:] or (1,) * is_real)), numbers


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
