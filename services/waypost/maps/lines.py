"""Whether a robot can drive a straight line."""

import math

import numpy as np
from numpy.typing import NDArray

from waypost.compiled import compiled

_HALF_DIAGONAL = 0.7072


@compiled
def line_is_clear(
    gaps: NDArray[np.int32], reach: float, x: float, y: float, column: int, row: int
) -> bool:
    """From (x, y), in fractional cells, to a cell's centre. Both must be on the map.

    `gaps` and `reach` are a `Floor`'s. Every cell that the line touches, if only at a corner, must
    be drivable, and every point of it must keep the robot's radius. A legal move always passes.
    """
    return narrowest_gap(gaps, reach, x, y, column, row) > 0


@compiled
def narrowest_gap(
    gaps: NDArray[np.int32], reach: float, x: float, y: float, end_column: int, end_row: int
) -> int:
    """The least of `gaps` over the cells that the line touches, or 0 if it is not clear."""
    across, down = abs(end_column - x), abs(end_row - y)
    step_across, step_down = (1 if end_column > x else -1), (1 if end_row > y else -1)
    column, row = int(x + 0.5), int(y + 0.5)
    # Positive while the line meets the next column before the next row.
    ahead = (0.5 - step_down * (y - row)) * across - (0.5 - step_across * (x - column)) * down
    doubtful = (math.sqrt(reach) + _HALF_DIAGONAL) ** 2
    least = gaps[row, column]
    while True:
        least = min(least, gaps[row, column])
        if least <= reach:
            return 0
        near = gaps[row, column] <= doubtful
        if near and _grazes(gaps, reach, column, row, (x, y, end_column, end_row)):
            return 0
        if column == end_column and row == end_row:
            return least
        go_across = column != end_column and (ahead >= 0 or row == end_row)
        go_down = row != end_row and (ahead <= 0 or column == end_column)
        if go_across and go_down:  # The line passes exactly through a corner.
            least = min(least, gaps[row, column + step_across], gaps[row + step_down, column])
        if go_across:
            column += step_across
            ahead -= down
        if go_down:
            row += step_down
            ahead += across


@compiled
def _grazes(
    gaps: NDArray[np.int32],
    reach: float,
    column: int,
    row: int,
    line: tuple[float, float, int, int],
) -> bool:
    """Whether the line comes within the radius of a blocked cell near (`column`, `row`)."""
    span = int(math.sqrt(reach) + _HALF_DIAGONAL)
    for y in range(max(row - span, 0), min(row + span + 1, gaps.shape[0])):
        for x in range(max(column - span, 0), min(column + span + 1, gaps.shape[1])):
            if gaps[y, x] == 0 and squared_distance(x, y, *line) <= reach:
                return True
    return False


@compiled
def squared_distance(x: float, y: float, x0: float, y0: float, x1: float, y1: float) -> float:
    """From the point (x, y) to the segment between the other two."""
    dx, dy = x1 - x0, y1 - y0
    along = min(max(((x - x0) * dx + (y - y0) * dy) / max(dx * dx + dy * dy, 1e-12), 0.0), 1.0)
    return (x0 + along * dx - x) ** 2 + (y0 + along * dy - y) ** 2
