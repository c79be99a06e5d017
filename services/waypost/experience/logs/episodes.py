"""Put a log's rows in the order in which they happened, and find where its episodes end."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from waypost.experience.logs.fields import bad, checked_flags
from waypost.experience.observations import Observations, take

Columns: TypeAlias = dict[str, NDArray[Any]]
"""Arrays by role. A part of an observation is `role/part`."""
Flags: TypeAlias = NDArray[np.bool_]

_FLAGS = ("terminations", "truncations", "dones", "starts")
_UNFILLED_RUN = 256  # So many rows of nothing but zeros are the unused part of a replay buffer.
_CHUNK = 4096


def in_order(columns: Columns, understood: dict[str, str]) -> Columns:
    """One row for each step, episode after episode."""
    columns = _with_last_observations_apart(_without_environment_axis(columns, understood))
    rows = len(columns["actions"])
    for key, array in columns.items():
        if len(array) != rows:
            raise bad(f"{key} has shape {array.shape}, but actions has {rows:,} rows")
    if "times" in columns and (
        columns["times"].dtype.kind not in "iuf" or columns["times"].ndim > 1
    ):
        del columns["times"], understood["times"]
    if "episodes" in columns:
        columns = _grouped(columns)
    if (unfilled := _unfilled(columns)).any() and not unfilled.all():
        understood["left out"] = f"{unfilled.sum():,} rows of zeros: a buffer's unfilled part"
        episodes = columns.get("episodes", 0) * (rows + 1) + np.cumsum(unfilled)
        columns = take(columns | {"episodes": episodes}, ~unfilled)
    return columns


def _without_environment_axis(columns: Columns, understood: dict[str, str]) -> Columns:
    """Stable-Baselines3 keeps steps × environments; others keep episodes × steps."""
    key = next(key for key in columns if key.startswith("observations"))
    first, lead = columns[key], columns["actions"].shape[:2]
    flagged = any(
        columns[role].shape == lead != (len(first), 1) for role in _FLAGS if role in columns
    )
    if len(lead) < 2 or first.shape[:2] != lead or not (flagged or columns["actions"].ndim == 3):
        return columns
    second, by_step = columns.get(f"next_{key}"), True
    if lead[1] > 1:
        if second is None or second.shape != first.shape:
            axes = f"begin with the axes {lead}, which may be steps × environments or the reverse"
            raise bad(f"the fields {axes}; add next_observations, or give one row for each step")
        by_step = (second[:-1] == first[1:]).sum() >= (second[:, :-1] == first[:, 1:]).sum()
    count, length = lead[::-1] if by_step else lead
    if count > 1:
        understood["axes"] = f"{length:,} steps in each of {count:,} environments or episodes"
    flat = {"episodes": np.repeat(np.arange(count), length)}
    for key, array in columns.items():
        if array.shape[:2] == lead:
            array = array.swapaxes(0, 1) if by_step else array
            array = array.reshape(count * length, *array.shape[2:])
        flat[key] = array
    return flat


def _with_last_observations_apart(columns: Columns) -> Columns:
    """imitation keeps T + 1 observations for T actions, and one `terminal` for each episode."""
    rows, splits = len(columns["actions"]), columns.pop("splits", np.zeros(0, np.int64)).ravel()
    observed = [key for key in columns if key.startswith("observations")]
    if f"next_{observed[0]}" in columns or len(columns[observed[0]]) != rows + len(splits) + 1:
        return columns
    if (np.diff(bounds := np.r_[0, splits, rows].astype(np.int64)) <= 0).any():
        raise bad("indices must rise, and lie within the actions")
    episodes = np.repeat(np.arange(len(splits) + 1), np.diff(bounds))
    before = np.arange(rows) + episodes
    for key in observed:
        if len(columns[key]) != before[-1] + 2:
            raise bad(f"{key} and {observed[0]} differ in rows")
        columns[key], columns[f"next_{key}"] = columns[key][before], columns[key][before + 1]
    if len(terminal := columns.get("terminations", ())) == len(splits) + 1:
        columns["terminations"] = np.zeros(rows)
        columns["terminations"][bounds[1:] - 1] = checked_flags(terminal, "terminal", len(terminal))  # type: ignore[arg-type]
    return {"episodes": episodes} | columns


def _grouped(columns: Columns) -> Columns:
    """Gather each episode's rows, if times tell their order or the episodes are interleaved.

    Otherwise a name that comes up again begins a new episode, as when two files were joined.
    """
    names = columns["episodes"]
    if names.size != len(names) or (names != names).any():
        raise bad("episodes must have one name or number in every row")
    names = names.ravel().astype(str) if names.dtype == object else names.ravel()
    _, firsts, numbers = np.unique(names, return_index=True, return_inverse=True)
    episodes = columns["episodes"] = firsts[numbers]
    times = columns.get("times", np.arange(len(episodes)))
    order = np.lexsort((times, episodes))
    if "times" in columns:
        regroup = ((np.diff(episodes[order]) != 0) | (np.diff(times[order]) != 0)).all()
    else:
        regroup = 2 * np.count_nonzero(np.diff(episodes)) > len(episodes)
    return take(columns, order) if regroup and (np.diff(order) != 1).any() else columns


def _unfilled(columns: Columns) -> Flags:
    zero = np.ones(len(columns["actions"]), bool)
    for key, array in columns.items():
        if key != "episodes" and zero.sum() >= _UNFILLED_RUN:
            zero &= ~array.reshape(len(array), -1).any(1)
    runs = np.cumsum(~zero)
    return zero & (np.bincount(runs, zero)[runs] >= _UNFILLED_RUN)


@dataclass(frozen=True)
class Ends:
    """An entry for each row."""

    last: Flags
    """Whether the following row belongs to another episode."""
    terminated: Flags
    is_step: Flags
    """False for a row that only shows where an episode stopped."""

    @classmethod
    def of(
        cls, columns: Columns, first: Observations, second: Observations, understood: dict[str, str]
    ) -> Self:
        rows = len(columns["actions"])
        acted = np.ones(rows, bool)
        if not second:  # A row with no action holds an episode's final observation.
            acted &= ~np.isnan(columns["actions"].reshape(rows, -1)).all(1)
        terminated, truncated, done, starts = np.zeros((len(_FLAGS), rows), bool)
        for role, flags in zip(_FLAGS, (terminated, truncated, done, starts), strict=True):
            if role in columns:
                flags[acted] = checked_flags(columns[role][acted], role, int(acted.sum()))
        last = ((terminated | truncated | done) & np.append(acted[1:], True)) | ~acted
        last[-1] = True
        last[:-1] |= starts[1:]
        if "episodes" in columns:
            last[:-1] |= np.diff(columns["episodes"]) != 0
        if "times" in columns:
            last[:-1] |= columns["times"][1:] < columns["times"][:-1]
        if second:
            last |= _breaks(first, second, rows)

        if "rewards" not in columns:
            terminated[:] = False
            for role in {"terminations", "dones"} & columns.keys():
                understood[role] += ", which only ends an episode, as there are no rewards"
        elif "dones" in columns and "terminations" not in columns:
            if "truncations" not in columns:
                truncated = _at_time_limit(last, acted, understood)
            terminated = done & ~truncated
        if second:
            return cls(last, terminated, acted)
        understood["next_observations"] = "the following row"
        # A termination pays its reward though no row shows where it led.
        return cls(last, terminated, acted & (terminated | ~last))


def _at_time_limit(last: Flags, acted: Flags, understood: dict[str, str]) -> Flags:
    """The rows of the greatest length of an episode, if several episodes have just that length."""
    taken = np.cumsum(acted)
    steps: NDArray[np.int64] = taken - np.maximum.accumulate(np.append(0, (taken * last)[:-1]))
    at_limit = acted & (steps == steps.max())
    if at_limit.sum() < 2:
        return np.zeros_like(last)
    understood["dones"] += f", a termination except after {steps.max():,} steps, the time limit"
    return at_limit


def _breaks(first: Observations, second: Observations, rows: int) -> Flags:
    """The rows whose next observation is not the following row's observation."""
    breaks = np.zeros(rows, bool)
    for name in first:
        for start in range(0, rows - 1, _CHUNK):
            stop = min(start + _CHUNK, rows - 1)
            differ = second[name][start:stop] != first[name][start + 1 : stop + 1]
            breaks[start:stop] |= differ.reshape(stop - start, -1).any(1)
    return breaks
