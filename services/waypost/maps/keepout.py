"""Lay a keepout mask, which has an origin and a resolution of its own, over a map."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from waypost.errors import InvalidInput
from waypost.maps.grid import KEEPOUT, OCCUPIED, GridMap

Index = tuple[NDArray[np.int64], NDArray[np.int64]]


def with_keepout(grid: GridMap, mask: GridMap) -> GridMap:
    """`grid`, closed wherever `mask` is occupied."""
    if grid.units != mask.units:
        problem = f"{mask.name} is in {mask.units}, but {grid.name} is in {grid.units}"
        raise InvalidInput("BAD_SETTING", f"setting 'keepout': {problem}")
    closed = np.zeros(grid.shape, bool)
    overlap = False
    # Looking both ways serves a mask that is coarser than the map, and one that is finer.
    for on_map, on_mask in _overlaps(grid, grid.cells != OCCUPIED, mask):
        closed[on_map] |= mask.cells[on_mask] == OCCUPIED
        overlap |= len(on_map[0]) > 0
    for _, on_map in _overlaps(mask, mask.cells == OCCUPIED, grid):
        closed[on_map] = True
    if not overlap and not closed.any():
        problem = f"{mask.name} lies wholly off {grid.name}; check its origin and resolution"
        raise InvalidInput("BAD_SETTING", f"setting 'keepout': {problem}")
    closed &= grid.cells != OCCUPIED
    return replace(grid, cells=np.where(closed, np.uint8(KEEPOUT), grid.cells))


def _overlaps(
    source: GridMap, chosen: NDArray[np.bool_], target: GridMap
) -> Iterator[tuple[Index, Index]]:
    """Pairs of indices: `chosen` cells of `source`, and the cells of `target` under their centres.

    They come a band of rows at a time, to bound the memory.
    """
    band = max(1, 2**20 // source.shape[1])
    for top in range(0, source.shape[0], band):
        rows, columns = np.nonzero(chosen[top : top + band])
        rows += top
        under = target.cells_at(source.to_positions(np.stack([columns, rows], 1, dtype=float)))
        inside = under[:, 0] >= 0
        under_columns, under_rows = under[inside].T
        yield (rows[inside], columns[inside]), (under_rows, under_columns)
