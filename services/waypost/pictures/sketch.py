"""A map in characters, for a terminal."""

import math

import numpy as np
from numpy.typing import NDArray

from waypost.maps.grid import KEEPOUT, OCCUPIED, GridMap

_MOST_COLUMNS, _MOST_ROWS = 120, 48


def sketch(grid: GridMap, columns: int) -> str:
    """`#` is a wall, `.` floor, `x` keepout, `S` a spawn and a space unknown. Large maps shrink."""
    window = grid.known_window()
    cells = grid.cells[window]
    height, width = cells.shape
    columns = min(columns, _MOST_COLUMNS)
    across = down = 1
    if width > columns or height > 2 * _MOST_ROWS:
        across = math.ceil(max(width / columns, height / _MOST_ROWS / 2))
        down = 2 * across  # A character is about twice as tall as it is wide.

    def count(chosen: NDArray[np.bool_]) -> NDArray[np.int32]:
        bands = np.add.reduceat(chosen, range(0, height, down), axis=0, dtype=np.int32)
        return np.add.reduceat(bands, range(0, width, across), axis=1)

    free, walls, closed = count(cells < OCCUPIED), count(cells == OCCUPIED), count(cells == KEEPOUT)
    # A wall one cell thick still shows, if it crosses the character.
    kinds = [walls >= min(across, across * down / 2), closed > free, 4 * free >= across * down]
    letters = np.select(kinds, ["#", "x", "."], " ")
    for column, row in grid.spawns:
        letters[(row - window[0].start) // down, (column - window[1].start) // across] = "S"
    return "\n".join("".join(row).rstrip() for row in letters).strip("\n")
