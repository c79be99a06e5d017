"""Which decision points a route passes.

On a map in metres, a cell is far smaller than a robot, and a best route runs beside a decision
point more often than over it. So there a point claims the disc of floor around it that reaches to
the nearest wall. On a map in cells it claims only its own.
"""

import math

import numpy as np

from waypost.arrays import Int32s
from waypost.compiled import compiled
from waypost.maps.floor import Floor

_WIDEST_METRES = 1.5  # A disc's greatest radius.


def claims(floor: Floor, points: Int32s) -> Int32s:
    """For each state, the nearest decision point whose disc holds it, or -1."""
    widest = (_WIDEST_METRES / floor.grid.resolution) ** 2 if floor.grid.frame else 0.0
    return _claim(floor.gaps, floor.state_of, floor.cells, points, max(widest, 1.0))


@compiled
def _claim(gaps: Int32s, state_of: Int32s, cells: Int32s, points: Int32s, widest: float) -> Int32s:
    owners = np.full(len(cells), -1, np.int32)
    nearest = np.full(len(cells), np.iinfo(np.int32).max, np.int32)
    for point in points:
        x, y = cells[point]
        # A wall's face is half a cell nearer than its centre.
        bound = min((math.sqrt(gaps[y, x]) - 0.5) ** 2, widest)
        span = math.ceil(math.sqrt(bound)) - 1  # Nearer than the map's edge, which counts as wall.
        for row in range(y - span, y + span + 1):
            for column in range(x - span, x + span + 1):
                state, distance = state_of[row, column], (row - y) ** 2 + (column - x) ** 2
                if state >= 0 and distance < min(bound, nearest[state]):
                    owners[state], nearest[state] = point, distance
    return owners


def passed(owners: Int32s, cells: Int32s, states: Int32s) -> list[int]:
    """The decision points beside a route's `states`, in order; none that is behind or beyond it."""
    along = owners[states]
    points = dict.fromkeys(along[along >= 0].tolist())
    for ordered in (states, states[::-1].copy()):
        point = int(owners[ordered[0]])
        if point >= 0 and point != ordered[0] and not _nears(owners, cells, ordered, point):
            points.pop(point, None)
    return list(points)


def warm(owners: Int32s, cells: Int32s) -> None:
    next_ahead(owners, cells, np.zeros(1, np.int32))
    _nears(owners, cells, np.zeros(1, np.int32), 0)


@compiled
def next_ahead(owners: Int32s, cells: Int32s, states: Int32s) -> int:
    """The first decision point that a route draws nearer to, or -1."""
    here = owners[states[0]]
    if here >= 0 and _nears(owners, cells, states, here):
        return here
    for state in states:
        if owners[state] >= 0 and owners[state] != here:
            return owners[state]
    return -1


@compiled
def _nears(owners: Int32s, cells: Int32s, states: Int32s, point: int) -> bool:
    """Whether a route that starts in a point's disc comes nearer to it than it starts."""
    x, y = cells[point]
    first = (cells[states[0], 0] - x) ** 2 + (cells[states[0], 1] - y) ** 2
    for state in states:
        if (
            owners[state] == point
            and (cells[state, 0] - x) ** 2 + (cells[state, 1] - y) ** 2 < first
        ):
            return True
    return False
