"""Lay Nav2's keepout and speed masks, which have frames of their own, over a map."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Float32s, Float64s
from waypost.compiled import compiled
from waypost.errors import InvalidInput
from waypost.maps.grid import FREE, KEEPOUT, OCCUPIED, UNKNOWN, GridMap

_SLIVER = 1e-3  # Of a cell. A lesser overlap comes from rounding in a resolution or an origin.


def with_keepout(grid: GridMap, mask: GridMap) -> GridMap:
    """`grid`, closed where `mask` is occupied, and as dear as `mask` where that has a cost."""
    values = np.where(mask.cells == UNKNOWN, np.uint8(FREE), mask.cells)
    laid = _laid_over(grid, mask, values, "keepout")
    cells = np.maximum(grid.cells, laid)
    cells[(laid == OCCUPIED) & (grid.cells != OCCUPIED)] = KEEPOUT
    if np.array_equal(cells, grid.cells):
        raise _no_effect(grid, mask, "keepout", "paint its zones black, over free cells")
    return replace(grid, cells=cells)


def speed_limits(grid: GridMap, mask: GridMap, limit_of_value: Float64s) -> Float32s:
    """Each cell's limit, or inf. `limit_of_value` has one for each of the mask's 256 values."""
    pace = _laid_over(grid, mask, (1 / limit_of_value).astype(np.float32)[mask.cells], "speed_mask")
    if not pace[grid.cells != OCCUPIED].any():
        hint = "check its mode and thresholds, speed_mask_base and speed_mask_multiplier"
        raise _no_effect(grid, mask, "speed_mask", hint)
    with np.errstate(divide="ignore"):
        return 1 / pace


def _no_effect(grid: GridMap, mask: GridMap, setting: str, hint: str) -> InvalidInput:
    problem = f"changes no cell of {grid.name}; {hint}"
    if not _laid_over(grid, mask, np.ones_like(mask.cells), setting).any():
        problem = f"lies wholly off {grid.name}; check its origin and resolution"
    return InvalidInput("BAD_SETTING", f"setting {setting!r}: {mask.name} {problem}")


def _laid_over(grid: GridMap, mask: GridMap, values: NDArray[Any], setting: str) -> NDArray[Any]:
    """For each cell of `grid`, the greatest of the mask's `values` that overlap it, or 0."""
    if grid.units != mask.units:
        problem = f"{mask.name} is in {mask.units}, but {grid.name} is in {grid.units}"
        raise InvalidInput("BAD_SETTING", f"setting {setting!r}: {problem}")
    origin = mask.to_grid(grid.to_positions(np.zeros((1, 2))))[0]
    axes = np.linalg.inv(grid.placement[1:3]) @ mask.placement[1:3]
    laid = np.zeros(grid.shape, values.dtype)
    _gather(values, origin, axes, np.linalg.inv(axes), laid)
    return laid


@compiled
def _gather(
    values: NDArray[Any], origin: Float64s, axes: Float64s, back: Float64s, laid: NDArray[Any]
) -> None:
    """Cell (column, row) of `laid` is at `origin + (column, row) @ axes` among `values`.

    Two squares overlap if their projections do on the axes of both.
    """
    span, span_back = _overlap_span(axes), _overlap_span(back)
    height, width = values.shape
    for row in range(laid.shape[0]):
        for column in range(laid.shape[1]):
            x = origin[0] + column * axes[0, 0] + row * axes[1, 0]
            y = origin[1] + column * axes[0, 1] + row * axes[1, 1]
            left, right = max(math.ceil(x - span), 0), min(math.floor(x + span) + 1, width)
            for v in range(max(math.ceil(y - span), 0), min(math.floor(y + span) + 1, height)):
                for u in range(left, right):
                    across = (u - x) * back[0, 0] + (v - y) * back[1, 0]
                    down = (u - x) * back[0, 1] + (v - y) * back[1, 1]
                    if max(abs(across), abs(down)) < span_back:
                        laid[row, column] = max(laid[row, column], values[v, u])


@compiled
def _overlap_span(axes: Float64s) -> float:
    """How near a unit square's centre must be, along its own axes, to overlap one with `axes`."""
    side = abs(axes[0, 0]) + abs(axes[1, 0])
    return (1 + side) / 2 - _SLIVER * min(side, 1.0)
