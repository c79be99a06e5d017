"""Pull a path into a few straight lines that are about as safe as the path.

A path here is points in fractional cells, each of which can be driven to from the one before.
"""

import numpy as np

from waypost.arrays import Float32s, Float64s, Int32s
from waypost.compiled import compiled
from waypost.maps.lines import Space
from waypost.navigation.endpoints import Point
from waypost.navigation.overlay import ObstacleOverlay, line_is_safe

# A line may be this much dearer than the path beside it. Without such a bound the lines would
# graze every corner at exactly the robot's radius.
_DEARER = 1.1


def corners(overlay: ObstacleOverlay, start: Point, cells: Int32s, end: Point) -> Float64s:
    """Where the lines end, from `start` along `cells` to `end`."""
    floor = overlay.floor
    path = _joined(floor.space, overlay.discs, start, cells, end)
    return path[_corners(floor.space, overlay.discs, floor.state_of, floor.weights, path)]


def first_corner(overlay: ObstacleOverlay, start: Point, cells: Int32s, end: Point) -> Float64s:
    """Where the first line ends, for a robot that will ask again on its way there.

    In a one-way zone it leaves the path only well along the heading. From a line nearly across the
    heading, it could reach a cell that has no way back to the path.
    """
    floor, in_cell, discs = overlay.floor, overlay.space_in_cell, overlay.discs
    path = _joined(in_cell, discs, start, cells, end)
    if len(path) == 1:
        return path[0]
    corner = _line_end(floor.forward_space, discs, floor.state_of, floor.weights, path)
    if floor.against is not None and len(cells) > 2:
        run = min(_end_of_run(cells.astype(float)), len(path) - 1)
        if corner < run and overlay.joins(start, tuple(path[run].tolist())):
            corner = run
    return path[corner]


@compiled
def _joined(space: Space, discs: Float64s, start: Point, cells: Int32s, end: Point) -> Float64s:
    """The path with its exact ends. Each takes the place of its cell, if that is safe."""
    path = np.empty((len(cells) + 2, 2))
    path[0], path[1:-1], path[-1] = start, cells, end
    first, last = 0, len(path) - 1
    if line_is_safe(space, discs, path[0, 0], path[0, 1], path[2, 0], path[2, 1]):
        path[1], first = start, 1
    if last - first > 1 and line_is_safe(space, discs, path[-3, 0], path[-3, 1], end[0], end[1]):
        path[-2], last = end, last - 1
    if last - first == 1 and start == end:
        last = first
    return path[first : last + 1]


@compiled
def _corners(
    space: Space, discs: Float64s, state_of: Int32s, weights: Float32s, path: Float64s
) -> Int32s:
    ends = np.empty(len(path), np.int32)
    count = here = 0
    while here < len(path) - 1:
        here += _line_end(space, discs, state_of, weights, path[here:])
        ends[count] = here
        count += 1
    return ends[:count]


@compiled
def _line_end(
    space: Space, discs: Float64s, state_of: Int32s, weights: Float32s, path: Float64s
) -> int:
    """Double the stride while the line holds, then halve the interval in which it broke."""
    good, bad, stride = _end_of_run(path), len(path), 2
    while bad - good > 1:
        tried = min(good + stride, bad - 1) if bad == len(path) else (good + bad) // 2
        if _is_cheap(state_of, weights, path[: tried + 1]) and line_is_safe(
            space, discs, path[0, 0], path[0, 1], path[tried, 0], path[tried, 1]
        ):
            good, stride = tried, 2 * stride
        else:
            bad = tried
    return good


@compiled
def _end_of_run(path: Float64s) -> int:
    """How far the path itself is straight."""
    across, down = path[1, 0] - path[0, 0], path[1, 1] - path[0, 1]
    for index in range(1, len(path) - 1):
        if path[index + 1, 0] - path[index, 0] != across:
            return index
        if path[index + 1, 1] - path[index, 1] != down:
            return index
    return len(path) - 1


@compiled
def _is_cheap(state_of: Int32s, weights: Float32s, span: Float64s) -> bool:
    """Compare each cell of the path with the cell as far along the line."""
    x0, y0, steps = span[0, 0], span[0, 1], len(span) - 1
    across, down = (span[-1, 0] - x0) / steps, (span[-1, 1] - y0) / steps
    for index in range(1, steps):
        on_line = state_of[int(y0 + index * down + 0.5), int(x0 + index * across + 0.5)]
        on_path = state_of[int(span[index, 1] + 0.5), int(span[index, 0] + 0.5)]
        if min(on_line, on_path) < 0 or weights[on_line] > _DEARER * weights[on_path]:
            return False
    return True
