"""Turn the corners of a route into what a controller follows: headings, speeds and dense poses."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Float32s, Float64s
from waypost.compiled import compiled
from waypost.errors import LimitExceeded
from waypost.maps.floor import Floor
from waypost.maps.lines import cells_on_line
from waypost.navigation.plan import Poses, Waypoint

MAX_POSES = 100_000

_new_waypoint = partial(tuple.__new__, Waypoint)  # Skips the constructor, which is slow Python.


def speed_at(floor: Floor, column: int, row: int) -> float:
    limit = math.inf if floor.speed_limits is None else _tidy(floor.speed_limits[row, column])
    return min(limit, floor.safety.max_speed)


def with_speeds(floor: Floor, corners: Float64s, way_out: bool) -> tuple[Float64s, list[float]]:
    """The corners, in cells, with one more wherever the speed limit changes; and each line's limit.

    A way out stays one line, at its lowest limit.
    """
    top = floor.safety.max_speed
    if floor.speed_limits is None:
        return corners, [top] * (len(corners) - 1)
    pieces = np.array(_pieces(floor.speed_limits, top, corners, int(way_out))).reshape(-1, 3)
    return np.vstack([corners[:1], pieces[:, :2]]), [min(_tidy(s), top) for s in pieces[:, 2]]


def _tidy(speed: float) -> float:
    """A limit is kept in 32 bits, where 0.3 would read 0.30000001192092896."""
    return float(f"{speed:.7g}")


@compiled
def _pieces(
    limits: Float32s, top: float, corners: Float64s, whole: int
) -> list[tuple[float, float, float]]:
    """The end and the limit of each stretch. The first `whole` lines are not divided."""
    pieces = [(0.0, 0.0, 0.0) for _ in range(0)]
    for line in range(len(corners) - 1):
        (x0, y0), (x1, y1) = corners[line], corners[line + 1]
        cells, entries = cells_on_line(x0, y0, x1, y1)
        length, current = math.hypot(x1 - x0, y1 - y0), np.inf
        for index in range(len(cells)):
            if len(cells) > 1 and (entries[index + 1] - entries[index]) * length < 1e-4:
                continue
            limit, along = min(limits[cells[index, 1], cells[index, 0]], top), entries[index]
            if line < whole:
                limit = min(limit, current)
            elif limit != current < np.inf:
                pieces.append((x0 + along * (x1 - x0), y0 + along * (y1 - y0), current))
            current = limit
        pieces.append((x1, y1, min(current, top)))
    return pieces


def with_headings(positions: NDArray[Any], last: float | None) -> list[Waypoint]:
    """Each points at the next. The last has the heading `last`, or else the one it arrives with."""
    lines = positions[1:] - positions[:-1]
    headings = np.arctan2(lines[:, 1], lines[:, 0]).tolist()
    headings += (headings[-1:] or [0.0]) if last is None else [last]
    return list(map(_new_waypoint, zip(*positions.T.tolist(), headings, strict=True)))


def spaced(corners: list[Waypoint], spacing: float, first: float | None) -> Poses:
    """Divide each line evenly, into steps of at most `spacing`. The first heading is `first`.

    Every corner is a pose, since a step that cut one would not keep the radius.
    """
    table = np.array(corners, float)
    lines = np.diff(table[:, :2], axis=0)
    counts = np.ceil(np.hypot(*lines.T) / spacing - 1e-9).clip(1)
    if counts.sum() >= MAX_POSES:
        message = f"a plan may have {MAX_POSES:,} poses; give a wider spacing"
        raise LimitExceeded("BATCH_TOO_LARGE", message)
    line = np.repeat(np.arange(len(lines)), counts.astype(int))
    step = np.arange(len(line)) - (counts.cumsum() - counts)[line]
    poses = np.vstack([table[line], table[-1:]])
    poses[:-1, :2] += lines[line] * (step / counts[line])[:, None]
    if first is not None and len(poses) > 1:
        poses[0, 2] = first
    return Poses(poses)
