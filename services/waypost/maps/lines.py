"""Whether a robot can drive a straight line. Points are in fractional cells, and on the map."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Float64s, Int32s
from waypost.compiled import compiled

NO_ONE_WAY = np.empty((0, 0), np.uint8)

_HALF_DIAGONAL = 0.7072
_TINY, _ANGLE = 1e-9, 1e-7  # Rounding errors, in a length and in a direction.


class Space(NamedTuple):
    """What compiled code needs of a `Floor`."""

    gaps: Int32s
    reach: float
    """The square of the robot's radius, in cells."""
    half_side: float
    """0.5 where the radius is kept from blocked cells' edges, and 0 where from their centres."""
    against: NDArray[np.uint8]
    """For each cell, bit m is set if `STEPS[m]` is forbidden there. Empty if none is."""


@compiled
def line_is_clear(space: Space, x0: float, y0: float, x1: float, y1: float) -> bool:
    """Whether the line touches no blocked cell, keeps the radius, and obeys one-way zones.

    The geometry is exact. A legal move always passes.
    """
    gaps, radius = space.gaps, math.sqrt(space.reach)
    border = radius + space.half_side - 1
    if min(x0, y0, x1, y1) <= border:
        return False
    if min(gaps.shape[1] - 1 - max(x0, x1), gaps.shape[0] - 1 - max(y0, y1)) <= border:
        return False
    cells, entries = cells_on_line(x0, y0, x1, y1)
    near = radius + _HALF_DIAGONAL * (1 + 2 * space.half_side)
    for index in range(len(cells)):
        if gaps[cells[index, 1], cells[index, 0]] == 0:
            return False
    for index in range(len(cells)):
        column, row = cells[index, 0], cells[index, 1]
        if gaps[row, column] <= near**2 and _grazes(space, column, row, int(near), x0, y0, x1, y1):
            return False
    return obeys_one_way(space.against, cells, entries, x1 - x0, y1 - y0)


@compiled
def cells_on_line(x0: float, y0: float, x1: float, y1: float) -> tuple[Int32s, Float64s]:
    """The (column, row) of each cell that the line touches, and the fraction at which it enters.

    A last fraction of 1 follows. A cell that is touched only at a corner is left as it is entered.
    """
    column, row = math.floor(x0 + 0.5), math.floor(y0 + 0.5)
    end_column, end_row = math.floor(x1 + 0.5), math.floor(y1 + 0.5)
    across, down = (1 if x1 > x0 else -1), (1 if y1 > y0 else -1)
    most = 2 * (abs(end_column - column) + abs(end_row - row)) + 2
    cells, entries = np.empty((most, 2), np.int32), np.empty(most)
    cells[0, 0], cells[0, 1], entries[0], count = column, row, 0.0, 1
    while column != end_column or row != end_row:
        next_column = (column + across / 2 - x0) / (x1 - x0) if column != end_column else np.inf
        next_row = (row + down / 2 - y0) / (y1 - y0) if row != end_row else np.inf
        entry = min(next_column, next_row)
        if abs(next_column - next_row) < _TINY:
            cells[count, 0], cells[count, 1], entries[count] = column + across, row, entry
            cells[count + 1, 0], cells[count + 1, 1], entries[count + 1] = column, row + down, entry
            count += 2
        column += across * (next_column < entry + _TINY)
        row += down * (next_row < entry + _TINY)
        cells[count, 0], cells[count, 1], entries[count] = column, row, entry
        count += 1
    entries[count] = 1.0
    return cells[:count], entries[: count + 1]


@compiled
def obeys_one_way(
    against: NDArray[np.uint8], cells: Int32s, entries: Float64s, across: float, down: float
) -> bool:
    """Whether each cell that a line crosses allows the moves on both sides of its direction."""
    if against.size == 0:
        return True
    eighths, moves = math.atan2(down, across) / (math.pi / 4), 0
    for side in (math.floor(eighths + _ANGLE) % 8, math.ceil(eighths - _ANGLE) % 8):
        moves |= 1 << (side // 2 + 4 * (side % 2))  # In the order of STEPS.
    length = math.hypot(across, down)
    for index in range(len(cells)):
        crossed = (entries[index + 1] - entries[index]) * length > _TINY
        if crossed and against[cells[index, 1], cells[index, 0]] & moves:
            return False
    return True


@compiled
def _grazes(
    space: Space, column: int, row: int, span: int, x0: float, y0: float, x1: float, y1: float
) -> bool:
    """Whether the line comes within the radius of a blocked cell near (`column`, `row`)."""
    gaps, reach, half_side = space.gaps, space.reach, space.half_side
    for y in range(max(row - span, 0), min(row + span + 1, gaps.shape[0])):
        for x in range(max(column - span, 0), min(column + span + 1, gaps.shape[1])):
            if gaps[y, x] == 0 and _to_square(x, y, half_side, x0, y0, x1, y1) <= reach:
                return True
    return False


@compiled
def _to_square(x: int, y: int, half: float, x0: float, y0: float, x1: float, y1: float) -> float:
    """The squared distance from a segment to a square around (x, y) that it does not cross."""
    least = min(squared_to_cell(x0 - x, y0 - y, half), squared_to_cell(x1 - x, y1 - y, half))
    for across in (-half, half):
        for down in (-half, half):
            least = min(least, squared_distance(x + across, y + down, x0, y0, x1, y1))
    return least


@compiled
def squared_to_cell(across: float, down: float, half_side: float) -> float:
    """From a point to a square whose centre is so far away."""
    return max(abs(across) - half_side, 0.0) ** 2 + max(abs(down) - half_side, 0.0) ** 2


@compiled
def squared_distance(x: float, y: float, x0: float, y0: float, x1: float, y1: float) -> float:
    """From the point (x, y) to the segment between the other two."""
    dx, dy = x1 - x0, y1 - y0
    along = min(max(((x - x0) * dx + (y - y0) * dy) / max(dx * dx + dy * dy, 1e-12), 0.0), 1.0)
    return (x0 + along * dx - x) ** 2 + (y0 + along * dy - y) ** 2
