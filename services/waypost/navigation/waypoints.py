"""Pull a path of cells into a few straight lines that are about as safe as the path."""

import math

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Int32s
from waypost.compiled import compiled
from waypost.maps.lines import line_is_clear, squared_distance
from waypost.navigation.overlay import ObstacleOverlay

Weights = NDArray[np.float32]

# A line may be this much dearer than the path beside it. Without such a bound the lines would
# graze every corner at exactly the robot's radius.
_DEARER = 1.1


def corners(overlay: ObstacleOverlay, cells: Int32s) -> Int32s:
    """The indices into `cells` at which the lines end."""
    return _corners(*_surroundings(overlay), cells)


def first_corner(overlay: ObstacleOverlay, cells: Int32s, position: NDArray[np.float64]) -> int:
    """Where the first line ends, for a robot at `position`, anywhere in the first of `cells`."""
    x, y = cells[0] + (overlay.floor.grid.to_grid(position) - cells[0]).clip(-0.499, 0.499)
    return _line_end(*_surroundings(overlay), cells, x, y) if len(cells) > 1 else 0


def _surroundings(
    overlay: ObstacleOverlay,
) -> tuple[Int32s, float, NDArray[np.float64], Int32s, Weights]:
    return (
        overlay.gaps,
        overlay.floor.reach,
        overlay.discs,
        overlay.floor.state_of,
        overlay.floor.weights,
    )


@compiled
def _corners(
    gaps: Int32s,
    reach: float,
    discs: NDArray[np.float64],
    state_of: Int32s,
    weights: Weights,
    cells: Int32s,
) -> Int32s:
    ends = np.empty(len(cells), np.int32)
    count = here = 0
    while here < len(cells) - 1:
        x, y = float(cells[here, 0]), float(cells[here, 1])
        here += _line_end(gaps, reach, discs, state_of, weights, cells[here:], x, y)
        ends[count] = here
        count += 1
    return ends[:count]


@compiled
def _line_end(
    gaps: Int32s,
    reach: float,
    discs: NDArray[np.float64],
    state_of: Int32s,
    weights: Weights,
    cells: Int32s,
    x: float,
    y: float,
) -> int:
    """Double the stride while the line holds, then halve the interval in which it broke."""
    good, bad, stride = _end_of_run(cells), len(cells), 2
    while bad - good > 1:
        tried = min(good + stride, bad - 1) if bad == len(cells) else (good + bad) // 2
        safe = _is_safe(gaps, reach, discs, x, y, cells[tried, 0], cells[tried, 1])
        if safe and _is_cheap(state_of, weights, cells[: tried + 1]):
            good, stride = tried, 2 * stride
        else:
            bad = tried
    return good


@compiled
def _end_of_run(cells: Int32s) -> int:
    """How far the path itself is straight."""
    across, down = cells[1, 0] - cells[0, 0], cells[1, 1] - cells[0, 1]
    for index in range(1, len(cells) - 1):
        after, here = cells[index + 1], cells[index]
        if after[0] - here[0] != across or after[1] - here[1] != down:
            return index
    return len(cells) - 1


@compiled
def _is_safe(
    gaps: Int32s, reach: float, discs: NDArray[np.float64], x0: float, y0: float, x1: int, y1: int
) -> bool:
    for x, y, radius in discs:
        if squared_distance(x, y, x0, y0, x1, y1) <= (radius + math.sqrt(reach)) ** 2:
            return False
    return line_is_clear(gaps, reach, x0, y0, x1, y1)


@compiled
def _is_cheap(state_of: Int32s, weights: Weights, span: Int32s) -> bool:
    """Compare each cell of the path with the cell as far along the line."""
    x0, y0, steps = span[0, 0], span[0, 1], len(span) - 1
    across, down = (span[-1, 0] - x0) / steps, (span[-1, 1] - y0) / steps
    for index in range(1, steps):
        on_line = state_of[int(y0 + index * down + 0.5), int(x0 + index * across + 0.5)]
        on_path = state_of[span[index, 1], span[index, 0]]
        if min(on_line, on_path) < 0 or weights[on_line] > _DEARER * weights[on_path]:
            return False
    return True
