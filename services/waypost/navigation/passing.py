"""Which decision points a route passes, where they have no exits, as in a model of format 1.

On a map in metres, a cell is far smaller than a robot, and a best route runs beside a decision
point more often than over it. So there a point claims the disc of floor around it that reaches to
the nearest wall. On a map in cells it claims only its own.
"""

import math
from itertools import groupby

import numpy as np

from waypost.arrays import Int32s
from waypost.compiled import compiled
from waypost.maps.floor import Floor
from waypost.navigation.plan import Position, Turn

_WIDEST_METRES = 1.5  # A disc's greatest radius.


class Discs:
    """Stands in for `Directions`, and gives no turns."""

    def __init__(self, floor: Floor, points: Int32s) -> None:
        widest = (_WIDEST_METRES / floor.grid.resolution) ** 2 if floor.grid.frame else 0.0
        self._floor = floor
        self._owners = _claim(
            floor.gaps, floor.state_of, floor.cells, points.copy(), max(widest, 1.0)
        )

    def along(
        self, states: Int32s, ahead: float = 0.0, most: int | None = None
    ) -> tuple[list[Position], list[Turn]]:
        """The points beside a route, in order; none that is behind or beyond it."""
        owners, cells = self._owners, self._floor.cells
        along = owners[states]
        points = [point for point, _ in groupby(along[along >= 0].tolist())]
        for end, ordered in ((0, states), (-1, states[::-1].copy())):
            point = int(owners[ordered[0]])
            on_it = point == ordered[0] and most is None
            if points and point >= 0 and not on_it and not _nears(owners, cells, ordered, point):
                points.pop(end)
        return list(map(tuple, self._floor.grid.to_positions(cells[points[:most]]).tolist())), []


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
