"""The rule for which cell holds a position, compiled because every request starts with it."""

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Float64s
from waypost.compiled import compiled


@compiled
def cell_at(placement: Float64s, x: float, y: float) -> tuple[int, int]:
    """(column, row), or (-1, -1) off the map. `placement` is a `GridMap`'s."""
    x, y = x - placement[0, 0], y - placement[0, 1]
    column = x * placement[1, 0] + y * placement[2, 0] + placement[3, 0] + placement[4, 0]
    row = x * placement[1, 1] + y * placement[2, 1] + placement[3, 1] + placement[4, 1]
    if 0 <= column < placement[5, 0] and 0 <= row < placement[5, 1]:
        return int(column), int(row)
    return -1, -1


@compiled
def point_at(placement: Float64s, x: float, y: float) -> tuple[int, int, float, float]:
    """`cell_at`, and the fractional (column, row).

    Rounding keeps a cell's centre whole, and a point on a border inside its cell.
    """
    column, row = cell_at(placement, x, y)
    x, y = x - placement[0, 0], y - placement[0, 1]
    across = x * placement[1, 0] + y * placement[2, 0] + placement[3, 0] - column
    down = x * placement[1, 1] + y * placement[2, 1] + placement[3, 1] - row
    across = min(max(np.rint(across * 1e6), -499_999), 499_999) / 1e6
    down = min(max(np.rint(down * 1e6), -499_999), 499_999) / 1e6
    return column, row, column + across, row + down


@compiled
def cells_at(placement: Float64s, positions: Float64s) -> NDArray[np.int64]:
    cells = np.empty((len(positions), 2), np.int64)
    for index in range(len(positions)):
        cells[index] = cell_at(placement, positions[index, 0], positions[index, 1])
    return cells


@compiled
def states_at(
    placement: Float64s, state_of: NDArray[np.int32], positions: Float64s, states: NDArray[np.int64]
) -> bool:
    """Fill in each position's state, or -1. Returns whether all of them have one."""
    every = True
    for index in range(len(positions)):
        column, row = cell_at(placement, positions[index, 0], positions[index, 1])
        states[index] = state_of[row, column] if row >= 0 else -1
        every &= states[index] >= 0
    return every
