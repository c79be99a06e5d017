"""Pull a path of cells into a few straight lines that are about as safe as the path."""

import math

import numpy as np
from numpy.typing import NDArray

from waypost.compiled import compiled
from waypost.model.scene import Scene
from waypost.worlds.lines import line_is_clear, squared_distance

Ints = NDArray[np.int32]

# A line may be this much dearer than the path beside it. Without such a bound the lines would
# graze every corner at exactly the robot's radius.
_DEARER = 1.1


def corners(scene: Scene, cells: Ints, limit: int | None = None) -> Ints:
    """The indices into `cells` at which the lines end; only the first `limit`, if given."""
    floor = scene.floor
    count = len(cells) if limit is None else limit
    return _corners(
        scene.gaps, floor.reach, scene.discs, floor.state_of, floor.weights, cells, count
    )


@compiled
def _corners(
    gaps: Ints,
    reach: float,
    discs: NDArray[np.float64],
    state_of: Ints,
    weights: NDArray[np.float32],
    cells: Ints,
    limit: int,
) -> Ints:
    ends = np.empty(len(cells), np.int32)
    count, here, last = 0, 0, len(cells) - 1
    while here < last and count < limit:
        good = _end_of_run(cells, here)
        # Double the stride while the line holds, then halve the interval in which it broke.
        bad, stride = last + 1, 2
        while bad - good > 1:
            tried = min(good + stride, last) if bad > last else (good + bad) // 2
            span = cells[here : tried + 1]
            if _is_safe(gaps, reach, discs, span) and _is_cheap(state_of, weights, span):
                good, stride = tried, 2 * stride
            else:
                bad = tried
        ends[count] = here = good
        count += 1
    return ends[:count]


@compiled
def _end_of_run(cells: Ints, first: int) -> int:
    """How far the path itself is straight."""
    across, down = cells[first + 1, 0] - cells[first, 0], cells[first + 1, 1] - cells[first, 1]
    for index in range(first + 1, len(cells) - 1):
        after, here = cells[index + 1], cells[index]
        if after[0] - here[0] != across or after[1] - here[1] != down:
            return index
    return len(cells) - 1


@compiled
def _is_safe(gaps: Ints, reach: float, discs: NDArray[np.float64], span: Ints) -> bool:
    x0, y0, x1, y1 = span[0, 0], span[0, 1], span[-1, 0], span[-1, 1]
    for x, y, radius in discs:
        if squared_distance(x, y, x0, y0, x1, y1) <= (radius + math.sqrt(reach)) ** 2:
            return False
    return line_is_clear(gaps, reach, x0, y0, x1, y1)


@compiled
def _is_cheap(state_of: Ints, weights: NDArray[np.float32], span: Ints) -> bool:
    """Compare each cell of the path with the cell as far along the line."""
    x0, y0, steps = span[0, 0], span[0, 1], len(span) - 1
    across, down = (span[-1, 0] - x0) / steps, (span[-1, 1] - y0) / steps
    for index in range(1, steps):
        on_line = state_of[int(y0 + index * down + 0.5), int(x0 + index * across + 0.5)]
        on_path = state_of[span[index, 1], span[index, 0]]
        if min(on_line, on_path) < 0 or weights[on_line] > _DEARER * weights[on_path]:
            return False
    return True
