"""From fields with a row for each step, in any format, to transitions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.experience.actions import MAX_ACTIONS, ActionSpec
from waypost.experience.logs import fields
from waypost.experience.logs.episodes import Columns, Ends, in_order
from waypost.experience.logs.fields import Fields, bad
from waypost.experience.logs.names import Chosen, Pieces, assign, listed
from waypost.experience.observations import (
    MAX_INPUTS,
    Observations,
    ObservationSpec,
    Part,
    numbers_of,
)
from waypost.experience.transitions import Transitions

_OBSERVED = ("observations", "next_observations")


@dataclass(frozen=True)
class Contents:
    transitions: Transitions
    actions: ActionSpec
    understood: dict[str, str]
    """How each field was read, for people."""


def read_rows(source: Fields, chosen: Chosen) -> Contents:
    roles = assign(source, chosen)
    understood = {role: listed(list(pieces.values())) for role, pieces in roles.items()}
    used = {name for pieces in roles.values() for name in pieces.values()}
    if ignored := [name for name in source if name and name not in used]:
        understood["ignored"] = listed(ignored)
    if "next_observations" in roles:
        roles["next_observations"] = _matched(*(roles[role] for role in _OBSERVED))
    columns: Columns = {}
    for role, pieces in roles.items():
        columns |= _joined(role, pieces, source)
    columns = in_order(columns, understood)

    spec = ObservationSpec(tuple(_part(name, columns) for name in _parts(columns, "observations")))
    rows = len(columns["actions"])
    first, second = (
        fields.checked_frames(spec, parts, role, rows) if (parts := _parts(columns, role)) else {}
        for role in _OBSERVED
    )
    ends = Ends.of(columns, first, second, understood)
    steps = np.flatnonzero(ends.is_step)
    if not len(steps):
        raise bad("it has no steps: every row is an episode's last, and has no next observation")
    actions, numbers = fields.numbered_actions(columns["actions"][steps])
    paid = columns["rewards"][steps] if "rewards" in columns else np.zeros(len(steps))
    rewards, q_values = fields.checked_rewards(paid, "rewards", len(steps)), None
    if "q_values" in columns:
        q_values = _checked_q_values(columns["q_values"][steps], rewards.shape, actions)
        actions = ActionSpec(q_values.shape[2])

    last = ends.last[steps] | np.append(np.diff(steps) > 1, True)
    before = np.arange(len(steps)) + np.cumsum(last) - last
    frames = spec.empty(int(before[-1]) + 2)
    for name, part in frames.items():
        part[before[last] + 1] = (
            second.pop(name)[steps[last]]
            if second
            else first[name][(steps + ~ends.last[steps])[last]]
        )
        part[before] = first.pop(name)[steps if len(steps) < rows else slice(None)]
    terminations = ends.terminated[steps]
    return Contents(
        Transitions(spec, actions.count, frames, before, numbers, rewards, terminations, q_values),
        actions,
        understood,
    )


def _matched(first: Pieces, second: Pieces) -> Pieces:
    """The pieces of the next observations, under the same keys and in the same order."""
    if first.keys() == second.keys():
        return {key: second[key] for key in first}
    if len(first) == len(second) and any("".join(keys).isdecimal() for keys in (first, second)):
        return dict(zip(first, second.values(), strict=True))
    names = [listed(list(pieces.values())) for pieces in (second, first)]
    raise bad("next_observations has the parts {}, but observations has {}".format(*names))


def _joined(role: str, pieces: Pieces, source: Fields) -> Columns:
    """Columns become one vector. The parts of an observation stay apart, as `role/part`."""
    arrays = {key: source[name]() for key, name in pieces.items()}
    for key, array in arrays.items():
        if array.ndim == 0 or not len(array):
            raise bad(f"{pieces[key]} has no rows, but should have one for each step")
        if array.dtype.kind not in "biuf" and role not in ("episodes", "times"):
            raise bad(f"{pieces[key]} must hold numbers, in rows of equal length{_culprit(array)}")
        if role in _OBSERVED and array.size and np.isnan(array.min()):
            row = np.isnan(array.reshape(len(array), -1).min(1)).argmax() + 1
            raise bad(f"{pieces[key]} is empty or NaN in row {row:,}")
    if len(arrays) == 1 and not (role in _OBSERVED and next(iter(arrays)).startswith("/")):
        return {role: next(iter(arrays.values()))}
    if role in _OBSERVED and any(key[0] == "/" or a.ndim > 1 for key, a in arrays.items()):
        return {f"{role}/{key.removeprefix('/')}": arrays[key] for key in sorted(arrays)}
    if len({array.shape[0] for array in arrays.values()}) > 1:
        raise bad(f"the columns of {role} differ in length: {listed(list(pieces.values()))}")
    return {role: np.hstack([array.reshape(len(array), -1) for array in arrays.values()])}


def _culprit(array: NDArray[Any]) -> str:
    for row, cell in enumerate(array.flat, 1):
        try:
            float(cell.replace(",", ".") if isinstance(cell, str) else cell)
        except (TypeError, ValueError):
            return f", but row {row:,} has {cell!r:.60}"
    return f", but has text such as {array.flat[0]!r:.60}" if array.size else ""


def _parts(columns: Columns, role: str) -> Observations:
    """An observation of one number is kept without an axis, however it was stored."""
    names = {key.partition("/")[2]: key for key in columns if key.partition("/")[0] == role}
    arrays = {name: columns[key] for name, key in names.items()}
    return {name: a[:, 0] if a.shape[1:] == (1,) else a for name, a in arrays.items()}


def _part(name: str, columns: Columns) -> Part:
    arrays = [parts[name] for role in _OBSERVED if (parts := _parts(columns, role))]
    if arrays[0].shape != arrays[-1].shape:
        field = f"observations/{name}".removesuffix("/")
        raise bad(f"next_{field} has shape {arrays[-1].shape}, but {field} has {arrays[0].shape}")
    if arrays[0].ndim == 1 and all(np.isfinite(a).all() and not (a % 1).any() for a in arrays):
        low, high = int(min(a.min() for a in arrays)), int(max(a.max() for a in arrays))
        if high - low < MAX_INPUTS:  # A single whole number names a category.
            return Part(name, (), "float32", high - low + 1, low, open_ended=True)
    return Part.of(name, arrays[0].shape[1:], np.result_type(*arrays))


def _checked_q_values(
    array: NDArray[Any], rewards: tuple[int, ...], actions: ActionSpec
) -> NDArray[np.float32]:
    if actions.start or actions.menu is not None:
        raise bad("q_values needs actions that are whole numbers from 0")
    q_values = numbers_of(array[:, None] if array.ndim == 2 else array, "q_values", "BAD_LOG")
    if q_values.shape[:-1] != rewards or not actions.count <= q_values.shape[-1] <= MAX_ACTIONS:
        wanted = f"{rewards[0]:,} rows × {rewards[1]} tasks × {actions.count} actions"
        raise bad(f"q_values has shape {array.shape}, but should have {wanted}")
    return q_values.astype(np.float32)
