"""The way out for a robot that starts too near something, or just inside it.

It is one short straight line, along which the body's overlap with walls, with closed zones and
with obstacles never grows. So it cannot squeeze the robot into a gap that is too narrow.
"""

import math

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Float64s, Int32s
from waypost.compiled import compiled
from waypost.maps.floor import Floor
from waypost.maps.grid import KEEPOUT
from waypost.maps.lines import Space, cells_on_line, obeys_one_way, squared_to_cell
from waypost.navigation.overlay import around

_LEAST_RADIUS = 0.25  # Cells. A line is sampled this finely, so even a point clips no corner.
# By how many cells an overlap may grow: with a wall, with a zone, and with a disc. A zone is
# rounded out to whole cells, so the way past one may seem to near it.
_ROUNDING = (1e-6, 0.5, 1e-6)


def longest_way_out(floor: Floor) -> float:
    """In cells, from where the robot's centre is on the floor: its diameter and one more."""
    return max(2 * math.sqrt(floor.reach) + 1, 2.0)


@compiled
def length_inside(
    space: Space, kinds: NDArray[np.uint8], discs: Float64s, line: tuple[float, float, float, float]
) -> float:
    """How far along a way out the robot's centre is inside something; inf if it is no way out."""
    x0, y0, x1, y1 = line
    cells, entries = cells_on_line(x0, y0, x1, y1)
    if not obeys_one_way(space.against, cells, entries, x1 - x0, y1 - y0):
        return np.inf
    radius, length = max(math.sqrt(space.reach), _LEAST_RADIUS), math.hypot(x1 - x0, y1 - y0)
    steps = int(length / max(_LEAST_RADIUS, radius / 16)) + 1
    best, inside = np.zeros(3), 0.0
    for step in range(steps + 1):
        x, y = x0 + (x1 - x0) * step / steps, y0 + (y1 - y0) * step / steps
        for kind, clearance in enumerate(clearances(space.gaps, kinds, discs, x, y, radius)):
            rounding = min(_ROUNDING[kind], best[kind] / 2) if best[kind] < radius else 1e-6
            if clearance < best[kind] - rounding:
                return np.inf
            best[kind] = max(best[kind], clearance)
        if best[2] == 0:
            inside = length * step / steps
    for index in range(len(cells)):
        if space.gaps[cells[index, 1], cells[index, 0]] == 0:
            inside = max(inside, length * entries[index + 1])
    return inside


@compiled
def clearances(
    gaps: Int32s, kinds: NDArray[np.uint8], discs: Float64s, x: float, y: float, most: float
) -> tuple[float, float, float]:
    """From a point to the edges of walls, of keepout cells and of discs, each up to `most`."""
    height, width = gaps.shape
    border = min(x + 0.5, y + 0.5, width - 0.5 - x, height - 0.5 - y)
    wall, keepout, disc = min(most, border) ** 2, most**2, most
    for row in around(y, most + 0.5, height):
        for column in around(x, most + 0.5, width):
            if gaps[row, column] == 0:
                squared = squared_to_cell(x - column, y - row, 0.5)
                if kinds[row, column] == KEEPOUT:
                    keepout = min(keepout, squared)
                else:
                    wall = min(wall, squared)
    for index in range(len(discs)):
        centre = math.sqrt((x - discs[index, 0]) ** 2 + (y - discs[index, 1]) ** 2)
        disc = min(disc, max(centre - discs[index, 2], 0.0))
    return math.sqrt(wall), math.sqrt(keepout), disc


@compiled
def depth_in_wall(gaps: Int32s, x: float, y: float, most: float) -> float:
    """From a point to the nearest cell that is not blocked, or inf if that is over `most`."""
    least = np.inf
    for row in around(y, most + 0.5, gaps.shape[0]):
        for column in around(x, most + 0.5, gaps.shape[1]):
            if gaps[row, column]:
                least = min(least, math.sqrt(squared_to_cell(x - column, y - row, 0.5)))
    return least if least <= most else np.inf


def cells_between(floor: Floor, first: tuple[int, int], last: tuple[int, int]) -> Int32s:
    """Moves that follow the straight line between two cells, without the last cell."""
    if floor.grid.moves == 8:
        count = max(abs(last[0] - first[0]), abs(last[1] - first[1]))
        return np.linspace(first, last, count, endpoint=False).round().astype(np.int32)
    cells, entries = cells_on_line(*map(float, first), *map(float, last))
    # Where the line passes through a corner, either cell beside it will do.
    return np.delete(cells, np.flatnonzero(entries[:-2] == entries[2:]), axis=0)[:-1]
