"""The floor as one request sees it, with its obstacles. Nothing here reads the whole map."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Float64s, Int32s
from waypost.compiled import compiled
from waypost.errors import InvalidInput, LimitExceeded
from waypost.maps.floor import Floor, Mask
from waypost.maps.grid import MAX_COORDINATE
from waypost.maps.lines import NO_ONE_WAY, Space, line_is_clear, squared_distance
from waypost.navigation.endpoints import Endpoint, Point

MAX_OBSTACLES = 10_000
MAX_OBSTACLE_CELLS = 100_000_000

_NO_DISCS, _NO_MASK, _NO_STATES = np.empty((0, 3)), np.empty(0, bool), np.empty(0, np.int32)


class ObstacleOverlay:
    """For a robot that is `moving`, one-way zones forgive where it is within its cell."""

    def __init__(self, floor: Floor, obstacles: Any = (), *, moving: bool = False) -> None:
        self.floor, self.moving = floor, moving
        self.space_in_cell = floor.space._replace(against=NO_ONE_WAY) if moving else floor.space
        self.discs = _discs(floor, obstacles)
        """Each obstacle's column, row and radius, in cells."""
        self.blocked, self.listed = _NO_MASK, _NO_STATES
        """The states that obstacles close, as a mask and as a list. Both are empty without any."""
        if len(self.discs):
            self.blocked = np.zeros(len(floor.cells), bool)
            # A diagonal move must not cut an obstacle's corner, however small the robot.
            least = 1.0 if floor.grid.moves == 8 else 0.0
            self.listed = _stamp(floor.state_of, floor.reach, self.discs, least, self.blocked)

    def open_state(self, place: Endpoint) -> int | None:
        """The state of a place's own cell, if the robot may be there."""
        if not self.floor.drivable[place.row, place.column]:
            return None
        state = int(self.floor.state_of[place.row, place.column])
        return None if self.closes(state) else state

    def closes(self, state: int) -> bool:
        return len(self.listed) > 0 and bool(self.blocked[state])

    def fits(self, place: Endpoint) -> bool:
        """Whether the robot's body, standing on a place, overlaps nothing."""
        if self.floor.grid.frame is None:
            return self.open_state(place) is not None
        return self.is_safe(place.point, place.point)

    def is_safe(self, start: Point, end: Point) -> bool:
        return line_is_safe(self.floor.space, self.discs, *start, *end)

    def joins(self, start: Point, end: Point) -> bool:
        """`is_safe`, between a point and the centre of its cell."""
        return line_is_safe(self.space_in_cell, self.discs, *start, *end)

    def centre(self, state: int) -> Point:
        column, row = self.floor.cells[state].tolist()
        return float(column), float(row)

    def states_within(self, point: Point, radius: float) -> tuple[Int32s, Float64s]:
        """The states near a point where the robot may be, and their distances, in cells."""
        floor = self.floor
        return _states_within(floor.drivable, floor.state_of, self.blocked, *point, radius)

    def without_group_at(self, state: int) -> Mask:
        """`blocked`, less the obstacles that close `state` and those that adjoin them."""
        blocked = self.blocked.copy()
        _unblock_group(self.floor.state_of, self.floor.cells, blocked, state)
        return blocked


def _discs(floor: Floor, obstacles: Any) -> NDArray[np.float64]:
    try:
        if len(obstacles) == 0:
            return _NO_DISCS
        if len(obstacles) > MAX_OBSTACLES:
            raise LimitExceeded(
                "BATCH_TOO_LARGE", f"a request may have {MAX_OBSTACLES:,} obstacles"
            )
        discs = np.array([(*one, 0) if len(one) == 2 else one for one in obstacles], np.float64)
    except (TypeError, ValueError, OverflowError):
        discs = np.zeros(0)
    if discs.shape[1:] != (3,) or not (abs(discs) <= MAX_COORDINATE).all() or discs[:, 2].min() < 0:
        rule = "(x, y) or (x, y, radius), with finite numbers and no negative radius"
        raise InvalidInput("BAD_REQUEST", f"each obstacle must be {rule}")
    discs[:, :2] = floor.grid.to_grid(discs[:, :2])
    discs[:, 2] /= floor.grid.resolution
    areas = (2 * (discs[:, 2] + math.sqrt(floor.reach)) + 3) ** 2
    if np.minimum(areas, floor.gaps.size).sum() > MAX_OBSTACLE_CELLS:
        message = f"a request's obstacles may cover {MAX_OBSTACLE_CELLS:,} cells, overlaps included"
        raise LimitExceeded("BATCH_TOO_LARGE", message)
    return discs


@compiled
def line_is_safe(space: Space, discs: Float64s, x0: float, y0: float, x1: float, y1: float) -> bool:
    """Whether a line is clear, and keeps the robot's radius from every disc."""
    for index in range(len(discs)):
        x, y, radius = discs[index, 0], discs[index, 1], discs[index, 2]
        if squared_distance(x, y, x0, y0, x1, y1) <= (radius + math.sqrt(space.reach)) ** 2:
            return False
    return line_is_clear(space, x0, y0, x1, y1)


@compiled
def around(middle: float, span: float, size: int) -> range:
    """The whole numbers below `size` that are within `span` of `middle`."""
    return range(max(math.ceil(middle - span), 0), min(math.floor(middle + span) + 1, size))


@compiled
def _stamp(state_of: Int32s, reach: float, discs: Float64s, least: float, blocked: Mask) -> Int32s:
    """Block the states within the robot's radius of a disc, and list them."""
    listed, count = np.empty(len(blocked), np.int32), 0
    for x, y, radius in discs:
        # With half a cell more, no move between two cells outside this circle cuts into it.
        closed = max((radius + math.sqrt(reach)) ** 2 + 0.5, least)
        for row in around(y, math.sqrt(closed), state_of.shape[0]):
            span = math.sqrt(max(closed - (row - y) ** 2, 0.0))
            for column in around(x, span, state_of.shape[1]):
                state = state_of[row, column]
                if state >= 0 and not blocked[state]:
                    blocked[state], listed[count], count = True, state, count + 1
    return listed[:count].copy()


@compiled
def _states_within(
    drivable: Mask, state_of: Int32s, blocked: Mask, x: float, y: float, radius: float
) -> tuple[Int32s, Float64s]:
    radius += 1e-6
    rows, columns = around(y, radius, drivable.shape[0]), around(x, radius, drivable.shape[1])
    states, count = np.empty(len(rows) * len(columns), np.int32), 0
    distances = np.empty(len(states))
    for row in rows:
        for column in columns:
            if drivable[row, column] and not (len(blocked) and blocked[state_of[row, column]]):
                states[count] = state_of[row, column]
                distances[count] = math.sqrt((column - x) ** 2 + (row - y) ** 2)
                count += distances[count] <= radius
    return states[:count], distances[:count]


@compiled
def _unblock_group(state_of: Int32s, cells: Int32s, blocked: Mask, first: int) -> None:
    waiting = [np.int32(first)]
    while waiting:
        x, y = cells[waiting.pop()]
        for row in around(y, 1.0, state_of.shape[0]):
            for column in around(x, 1.0, state_of.shape[1]):
                state = state_of[row, column]
                if state >= 0 and blocked[state]:
                    blocked[state] = False
                    waiting.append(state)
