"""The branch points of a floor's Voronoi diagram: cells equally near three separate walls."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from waypost.arrays import Float32s, Int32s
from waypost.compiled import compiled

Mask = NDArray[np.bool_]

_DOWN, _ACROSS = (0, 1, 0, -1), (1, 0, -1, 0)  # From a wall cell to the floor, for each side.
_APART = 3.0
"""Two points of one wall are separate if it runs this many clearances between them. Less cannot
enclose an exit, so this only saves time."""


class Outlines(NamedTuple):
    """The walls' edges, as closed chains of cell sides."""

    slot: Int32s
    """For each wall cell beside the floor, its row in the next two."""
    outline: Int32s
    """By slot and side: the chain, or -1."""
    along: Int32s
    """By slot and side: the position in that chain."""
    lengths: Int32s


class Vertices(NamedTuple):
    cells: Int32s
    """(column, row)."""
    inner: Float32s
    """The least walking distance at which a ball around the cell touches all three walls."""
    walls: Int32s
    """The nearest (column, row) of each of the three."""


def vertices(free: Mask, margin: float) -> Vertices:
    """`free` has a blocked border. The true walls stand `margin` cells behind its own."""
    nearest = ndimage.distance_transform_edt(free, return_distances=False, return_indices=True)
    beside = ndimage.binary_dilation(free) & ~free
    slot = np.cumsum(beside, dtype=np.int32).reshape(free.shape) - 1
    outlines = Outlines(slot, *_trace(free, slot, np.argwhere(beside)))
    found = _scan(free, nearest, outlines, margin)
    cells, walls = found[:, 1::-1].astype(np.int32), found[:, 3:].astype(np.int32)
    walls = np.stack([walls % free.shape[1], walls // free.shape[1]], -1)
    return Vertices(cells, found[:, 2].astype(np.float32), walls)


@compiled
def _is_free(free: Mask, row: int, column: int) -> bool:
    return 0 <= row < free.shape[0] and 0 <= column < free.shape[1] and free[row, column]


@compiled
def _trace(free: Mask, slot: Int32s, cells: NDArray[np.intp]) -> tuple[Int32s, Int32s, Int32s]:
    outline, along = np.full((2, len(cells), 4), -1, np.int32)
    lengths = [0][:0]
    for start in range(4 * len(cells)):
        (row, column), side, length = cells[start // 4], start % 4, 0
        if not _is_free(free, row + _DOWN[side], column + _ACROSS[side]):
            continue
        while outline[slot[row, column], side] < 0:
            outline[slot[row, column], side], along[slot[row, column], side] = len(lengths), length
            length += 1
            onward = (side + 1) % 4
            next_row, next_column = row + _DOWN[onward], column + _ACROSS[onward]
            if not free[next_row + _DOWN[side], next_column + _ACROSS[side]]:
                row, column = next_row + _DOWN[side], next_column + _ACROSS[side]
                side = (side + 3) % 4
            elif free[next_row, next_column]:
                side = onward
            else:
                row, column = next_row, next_column
        if length:
            lengths.append(length)
    return outline, along, np.array(lengths, np.int32)


@compiled
def _touch(
    outlines: Outlines, row: int, column: int, wall_row: int, wall_column: int
) -> tuple[float, float, float]:
    """How far a ball around a cell must reach to touch a wall cell, then where: chain, position."""
    down, across, slot = row - wall_row, column - wall_column, outlines.slot[wall_row, wall_column]
    facing, side = 0, -1
    for other in range(4):
        ahead = down * _DOWN[other] + across * _ACROSS[other]
        if ahead > facing and outlines.outline[slot, other] >= 0:
            facing, side = ahead, other
    if side < 0:
        return np.inf, -1.0, 0.0
    sideways = np.sign(down * _DOWN[(side + 1) % 4] + across * _ACROSS[(side + 1) % 4])
    short, long = min(abs(down), abs(across)), max(abs(down), abs(across))
    reach = long - 1 + (2**0.5 - 1) * max(short - 1, 0)
    return reach, float(outlines.outline[slot, side]), outlines.along[slot, side] + sideways / 2


@compiled
def _scan(free: Mask, nearest: Int32s, outlines: Outlines, margin: float) -> NDArray[np.float64]:
    """For each vertex: its row, column and `inner`, then its three walls."""
    found, touches = [(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)][:0], np.empty((9, 4))
    for row in range(1, free.shape[0] - 1):
        for column in range(1, free.shape[1] - 1):
            if not free[row, column] or _has_one_wall(nearest, row, column):
                continue
            for index in range(9):
                y, x = row + index // 3 - 1, column + index % 3 - 1
                wall_row, wall_column = nearest[0, y, x], nearest[1, y, x]
                touches[index, 0] = np.inf
                if free[row, x] or free[y, column]:
                    touches[index, :3] = _touch(outlines, row, column, wall_row, wall_column)
                    touches[index, 3] = wall_row * free.shape[1] + wall_column
            chosen = _separate(touches, outlines.lengths, margin)
            if len(chosen) == 3:
                one, two, three = touches[chosen]
                found.append((float(row), float(column), three[0], one[3], two[3], three[3]))
    return np.array(found) if found else np.empty((0, 6))


@compiled
def _has_one_wall(nearest: Int32s, row: int, column: int) -> bool:
    """Whether the cells around are all nearest to one short stretch of wall, as most are."""
    sides = 0
    for axis in range(2):
        low = high = nearest[axis, row, column]
        for y in range(row - 1, row + 2):
            for x in range(column - 1, column + 2):
                low, high = min(low, nearest[axis, y, x]), max(high, nearest[axis, y, x])
        sides += high - low
    return sides < 4


@compiled
def _separate(touches: NDArray[np.float64], lengths: Int32s, margin: float) -> NDArray[np.intp]:
    """Up to three of the touches, nearest first, that lie far apart along the walls."""
    chosen, count = np.empty(3, np.intp), 0
    for index in np.argsort(touches[:, 0]):
        reach, outline, along, _ = touches[index]
        apart = reach < np.inf and count < 3
        for other in chosen[:count]:
            if apart and touches[other, 1] == outline:
                between = abs(touches[other, 2] - along)
                between = min(between, lengths[int(outline)] - between)
                apart = between >= _APART * reach + margin + 2
        if apart:
            chosen[count] = index
            count += 1
    return chosen[:count]
