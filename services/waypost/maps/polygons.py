"""The cells that a polygon covers."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waypost.arrays import Float64s
from waypost.compiled import compiled
from waypost.maps.grid import GridMap

Window = tuple[slice, slice]

_HALF = 0.5 - 1e-6  # An edge that runs along a cell's border does not enter that cell.


def cover(
    grid: GridMap, polygon: ArrayLike, within: Window | None = None
) -> tuple[Window, NDArray[np.bool_]]:
    """A window of the map, and the cells in it that have any part inside `polygon`."""
    rows, columns = within or (slice(0, grid.shape[0]), slice(0, grid.shape[1]))
    corners = grid.to_grid(np.array(polygon, np.float64))
    box = np.floor([corners.min(axis=0), corners.max(axis=0) + 2])
    box = box.clip((columns.start, rows.start), (columns.stop, rows.stop))
    (left, top), (right, bottom) = box.astype(int).tolist()
    covered = _cover(corners - (left, top), bottom - top, right - left)
    return (slice(top, bottom), slice(left, right)), covered


@compiled
def _cover(corners: Float64s, height: int, width: int) -> NDArray[np.bool_]:
    """The cells that an edge crosses, and those whose centre has an odd number to its left."""
    covered, crossings = np.zeros((height, width), np.bool_), np.zeros((height, width), np.bool_)
    for index in range(len(corners)):
        (x0, y0), (x1, y1) = corners[index - 1], corners[index]
        if y0 > y1:
            x0, y0, x1, y1 = x1, y1, x0, y0
        slope = (x1 - x0) / (y1 - y0) if y1 > y0 else 0.0
        for row in range(max(math.ceil(y0 - _HALF), 0), min(math.floor(y1 + _HALF) + 1, height)):
            enters = x0 if y0 >= row - _HALF else x0 + slope * (row - _HALF - y0)
            leaves = x1 if y1 <= row + _HALF else x0 + slope * (row + _HALF - y0)
            first, last = min(enters, leaves) - _HALF, max(enters, leaves) + _HALF
            covered[row, max(math.ceil(first), 0) : max(math.floor(last) + 1, 0)] = True
            column = max(math.ceil(x0 + slope * (row - y0)), 0)
            if y0 <= row < y1 and column < width:
                crossings[row, column] = not crossings[row, column]
    for row in range(height):
        inside = False
        for column in range(width):
            inside ^= crossings[row, column]
            covered[row, column] |= inside
    return covered
