"""Whether a robot can drive straight from one cell's centre to another's."""

import math

import numpy as np
from numpy.typing import NDArray

from waypost.compiled import compiled

_HALF_DIAGONAL = 0.7072


@compiled
def line_is_clear(
    gaps: NDArray[np.int32], reach: float, column0: int, row0: int, column1: int, row1: int
) -> bool:
    """`gaps` and `reach` are a `Floor`'s. Both ends must be on the map.

    Every cell that the line touches, if only at a corner, must be drivable, and every point of the
    line must keep the robot's radius. A legal move always passes.
    """
    return narrowest_gap(gaps, reach, column0, row0, column1, row1) > 0


@compiled
def narrowest_gap(
    gaps: NDArray[np.int32], reach: float, column0: int, row0: int, column1: int, row1: int
) -> int:
    """The least of `gaps` over the cells that the line touches, or 0 if it is not clear."""
    across, down = abs(column1 - column0), abs(row1 - row0)
    step_across, step_down = (1 if column1 > column0 else -1), (1 if row1 > row0 else -1)
    doubtful = (math.sqrt(reach) + _HALF_DIAGONAL) ** 2
    column, row, ahead = column0, row0, across - down
    least = gaps[row, column]
    while True:
        gap = gaps[row, column]
        least = min(least, gap)
        if least <= reach:
            return 0
        if gap <= doubtful and _grazes(gaps, reach, column, row, column0, row0, column1, row1):
            return 0
        if column == column1 and row == row1:
            return least
        if ahead == 0:  # The line passes exactly through a corner.
            least = min(least, gaps[row, column + step_across], gaps[row + step_down, column])
        go_across, go_down = ahead >= 0, ahead <= 0
        if go_across:
            column += step_across
            ahead -= 2 * down
        if go_down:
            row += step_down
            ahead += 2 * across


@compiled
def _grazes(
    gaps: NDArray[np.int32],
    reach: float,
    column: int,
    row: int,
    column0: int,
    row0: int,
    column1: int,
    row1: int,
) -> bool:
    """Whether the line comes within the radius of a blocked cell near (`column`, `row`)."""
    span = int(math.sqrt(reach) + _HALF_DIAGONAL)
    for y in range(max(row - span, 0), min(row + span + 1, gaps.shape[0])):
        for x in range(max(column - span, 0), min(column + span + 1, gaps.shape[1])):
            if gaps[y, x] == 0 and squared_distance(x, y, column0, row0, column1, row1) <= reach:
                return True
    return False


@compiled
def squared_distance(x: float, y: float, x0: float, y0: float, x1: float, y1: float) -> float:
    """From the point (x, y) to the segment between the other two."""
    dx, dy = x1 - x0, y1 - y0
    along = min(max(((x - x0) * dx + (y - y0) * dy) / max(dx * dx + dy * dy, 1e-12), 0.0), 1.0)
    return (x0 + along * dx - x) ** 2 + (y0 + along * dy - y) ** 2
