"""Exact Euclidean distance transforms, to the centres or to the edges of blocked cells."""

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Int32s
from waypost.compiled import compiled


def squared_gaps(passable: NDArray[np.bool_], *, to_edges: bool = False) -> Int32s:
    """From each cell's centre to the nearest cell that is not passable, or is off the map.

    The unit is a cell to that cell's centre, and half a cell to its edge, so all values are whole.
    """
    gaps = np.zeros(passable.shape, np.int32)
    # SLAM tools save a small building in a wide field of unknown, so measure the building alone.
    rows, columns = np.flatnonzero(passable.any(axis=1)), np.flatnonzero(passable.any(axis=0))
    if len(rows):
        box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
        gaps[box] = _transform(np.pad(passable[box], 1), int(to_edges))[1:-1, 1:-1]
    return gaps


@compiled
def _transform(passable: NDArray[np.bool_], edges: int) -> Int32s:
    """Felzenszwalb and Huttenlocher's lower envelope of parabolas, on a map with a blocked border.

    Lengths are in half cells. With `edges`, the parabolas stand on the borders between columns.
    """
    height, width = passable.shape
    gaps = np.zeros((height, width), np.int32)
    for row in range(1, height - 1):
        for column in range(width):
            gaps[row, column] = (gaps[row - 1, column] + 1) * passable[row, column]
    for row in range(height - 2, 0, -1):
        for column in range(width):
            gaps[row, column] = min(gaps[row, column], gaps[row + 1, column] + 1)

    sites, levels, starts = np.empty(width), np.empty(width), np.empty(width + 1)
    for line in gaps[1:-1]:
        top = -1
        for column in range(width - edges):
            site = 2.0 * column + edges
            level = max(2 * min(line[column], line[column + edges]) - edges, 0) ** 2 + site * site
            start = -np.inf
            while top >= 0:
                start = (level - levels[top]) / (2 * (site - sites[top]))
                if start > starts[top]:
                    break
                top -= 1
            top += 1
            sites[top], levels[top], starts[top] = site, level, start
        starts[top + 1], top = np.inf, 0
        for column in range(width):
            while starts[top + 1] < 2 * column:
                top += 1
            lowest = levels[top] + 4 * column * (column - sites[top])
            gap = min(int(lowest), max(2 * line[column] - edges, 0) ** 2)
            line[column] = gap if edges else gap // 4
    return gaps
