"""The floor as one request sees it: its obstacles, and where a route may start and stop."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.compiled import compiled
from waypost.errors import InvalidInput, LimitExceeded, Refused
from waypost.maps.floor import Floor
from waypost.maps.grid import KEEPOUT, MAX_COORDINATE, OCCUPIED, UNKNOWN, as_positions, spell
from waypost.navigation.margin import ways_out

MAX_OBSTACLES = 10_000
MAX_OBSTACLE_CELLS = 100_000_000

_NO_CELLS = np.empty((0, 2), np.int32)
_NO_DISCS = np.empty((0, 3))


@dataclass(frozen=True)
class Endpoint:
    """A position that a request names. Its `role`, such as "start", goes into its errors."""

    role: str
    position: NDArray[np.float64]
    column: int
    row: int

    def __str__(self) -> str:
        return f"{self.role} {spell(self.position)}"


@dataclass(frozen=True)
class Departure:
    """How a robot gets from its start to a drivable state."""

    lead: NDArray[np.int32]
    """The cells of the safety margin that it crosses first, if any."""
    state: int


def places(floor: Floor, role: str, positions: Any) -> list[Endpoint]:
    points = as_positions(positions, role)
    if not len(points):
        return []
    cells = floor.grid.to_cells(points, role, f"{role.upper()}_OUTSIDE_MAP").tolist()
    return [Endpoint(role, point, *cell) for point, cell in zip(points, cells, strict=True)]


class ObstacleOverlay:
    def __init__(self, floor: Floor, obstacles: Any = ()) -> None:
        self.floor = floor
        self.gaps = floor.gaps
        self.blocked: NDArray[np.bool_] | None = None
        """The states that obstacles close."""
        self.discs = _discs(floor, obstacles)
        """Each obstacle's column, row and radius, in cells."""
        if len(self.discs):
            self.gaps = floor.gaps.copy()
            # A diagonal move must not cut an obstacle's corner, however small the robot.
            _stamp(self.gaps, floor.reach, self.discs, 1.0 if floor.grid.moves == 8 else 0.0)
            self.blocked = self.regions == 0

    @cached_property
    def regions(self) -> NDArray[np.int32]:
        floor = self.floor
        return floor.regions_of(self.gaps > floor.reach) if len(self.discs) else floor.regions

    def departures(self, start: Endpoint) -> list[Departure]:
        """One for a drivable start. From the margin, the safest way into each region close by."""
        floor, gap = self.floor, self.gaps[start.row, start.column]
        if gap > floor.reach:
            return [Departure(_NO_CELLS, int(floor.state_of[start.row, start.column]))]
        if gap == 0:
            raise self.refusal(start)
        ways = ways_out(
            self.gaps,
            floor.reach,
            floor.state_of,
            self.regions,
            floor.grid.moves,
            start.column,
            start.row,
        )
        if not ways:
            problem = "is shut in by gaps that are too narrow for the robot"
            raise Refused("NO_PATH", f"there is no route: {start} {problem}")
        return [Departure(way[:-1], int(floor.state_of[way[-1, 1], way[-1, 0]])) for way in ways]

    def stop(
        self,
        place: Endpoint,
        tolerance: float,
        reachable: Callable[[NDArray[np.int32]], NDArray[np.bool_]] | None = None,
    ) -> int | None:
        """The place's state or, failing that, the nearest within `tolerance`.

        Only states that pass `reachable` will do; None means that none of those near does.
        """
        own = int(self.floor.state_of[place.row, place.column])
        is_open = self.gaps[place.row, place.column] > self.floor.reach
        if is_open and (reachable is None or reachable(np.array([own], np.int32))[0]):
            return own
        states = self._states_near(place, tolerance)
        if not is_open and not len(states):
            raise self.refusal(place, tolerance)
        if reachable is not None:
            states = states[reachable(states)]
        if not len(states):
            return None
        return int(states[self._squared_distances(place, states).argmin()])

    def _states_near(self, place: Endpoint, tolerance: float) -> NDArray[np.int32]:
        radius = min(tolerance / self.floor.grid.resolution, sum(self.gaps.shape))
        span = math.ceil(radius) + 1
        rows = slice(max(place.row - span, 0), place.row + span + 1)
        columns = slice(max(place.column - span, 0), place.column + span + 1)
        states = self.floor.state_of[rows, columns][self.gaps[rows, columns] > self.floor.reach]
        return states[self._squared_distances(place, states) <= radius**2 + 1e-9]

    def _squared_distances(self, place: Endpoint, states: NDArray[np.int32]) -> NDArray[np.float64]:
        return ((self.floor.cells[states] - self.floor.grid.to_grid(place.position)) ** 2).sum(1)

    def refusal(self, place: Endpoint, tolerance: float = 0.0) -> Refused:
        """Why a place cannot be driven on."""
        floor, grid = self.floor, self.floor.grid
        gap, kind = floor.gaps[place.row, place.column], grid.cells[place.row, place.column]
        if gap > floor.reach or (gap > 0 and self.gaps[place.row, place.column] == 0):
            problem = "is blocked by one of the request's obstacles"
        elif gap > 0:
            clearance = f"{math.sqrt(gap) * grid.resolution:.3g} {grid.units} from a blocked cell"
            problem = f"is {clearance}, within the robot's radius of {floor.safety.robot_radius:g}"
        else:
            problem = {
                OCCUPIED: "is on an occupied cell" if grid.frame else "is on a wall",
                KEEPOUT: "is inside a keepout zone",
                UNKNOWN: "is on an unknown cell",
            }[int(kind)]
        if tolerance:
            problem += f", and nothing within the tolerance of {tolerance:g} is drivable"
        elif gap > 0 and place.role != "start":
            problem += "; give a tolerance to stop short of it"
        return Refused(f"{place.role.upper()}_BLOCKED", f"{place} {problem}")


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
def _stamp(gaps: NDArray[np.int32], reach: float, discs: NDArray[np.float64], least: float) -> None:
    """Block each disc's cells, and lower those within the robot's radius of it into the margin."""
    height, width = gaps.shape
    for x, y, radius in discs:
        # With half a cell more, no move between two cells outside this circle cuts into it.
        closed = max((radius + math.sqrt(reach)) ** 2 + 0.5, least)
        span = math.sqrt(closed)
        for row in range(max(int(y - span), 0), min(int(y + span) + 1, height)):
            for column in range(max(int(x - span), 0), min(int(x + span) + 1, width)):
                distance = math.hypot(column - x, row - y)
                if distance <= span:
                    gap = min(math.ceil(max(distance - radius, 0.0) ** 2), int(reach))
                    gaps[row, column] = min(gaps[row, column], gap)
