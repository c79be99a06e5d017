"""Plans, guidance and costs between positions on a `MapModel`."""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import groupby, pairwise
from numbers import Real
from typing import TYPE_CHECKING, Any
from weakref import proxy

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waypost.arrays import Int32s
from waypost.errors import InvalidInput, LimitExceeded, Refused
from waypost.maps.grid import STEPS
from waypost.mdp import Route
from waypost.model.answers import Position
from waypost.navigation import passing
from waypost.navigation.margin import ways_out
from waypost.navigation.overlay import Departure, Endpoint, ObstacleOverlay, places
from waypost.navigation.plan import Guidance, Plan, Waypoint
from waypost.navigation.waypoints import corners, first_corner

if TYPE_CHECKING:
    from waypost.model.map_model import MapModel


MAX_VIA_POINTS = 1_000
MAX_VIA_STEPS = 200_000
MAX_STATIONS = 500

# One search costs a fraction of solving every cell, so a goal is solved only once it recurs.
_SEARCHES_BEFORE_SOLVING = 2

_MOVE_OF_STEP = np.zeros(9, np.int32)
_MOVE_OF_STEP[STEPS @ (3, 1)] = np.arange(len(STEPS))

_new_waypoint = partial(tuple.__new__, Waypoint)  # Skips the constructor, which is slow Python.


class Navigator:
    def __init__(self, model: "MapModel") -> None:
        self._model = proxy(model)  # Without a cycle, a dropped model is freed at once.
        self._floor, self._graph = model.floor, model.graph
        self._searches = np.zeros(model.state_count, np.uint8)

    def plan(
        self, start: ArrayLike, goal: ArrayLike, via: Any, tolerance: float, obstacles: Any
    ) -> Plan:
        (origin,) = places(self._floor, "start", [start])
        stops = places(self._floor, "via", via)
        if len(stops) > MAX_VIA_POINTS:
            raise LimitExceeded("BATCH_TOO_LARGE", f"a plan may have {MAX_VIA_POINTS:,} via points")
        stops += places(self._floor, "goal", [goal])
        overlay = ObstacleOverlay(self._floor, obstacles)
        departure, ends = _itinerary(overlay, origin, stops, _checked(tolerance))
        routes = self._routes(overlay, [departure.state, *ends])

        legs = [self._cells(route) for route in routes]
        legs[0] = np.concatenate([departure.lead, legs[0]])
        cells = np.concatenate([legs[0][:1], *(leg[1:] for leg in legs)])
        turns = np.concatenate([cells[:1], *(leg.take(corners(overlay, leg), 0) for leg in legs)])
        actions = _moves(cells)
        points = [point for route in routes for point in self._passed(route)]
        return Plan(
            path=self._positions(cells),
            actions=actions.tolist(),
            length=float(self._floor.move_lengths.take(actions).sum()),
            cost=self._lead_cost(departure) + sum(route.cost for route in routes),
            decisions=self._positions(self._floor.cells[_without_repeats(points)]),
            waypoints=_with_headings(self._floor.grid.to_positions(turns)),
        )

    def guide(
        self, position: ArrayLike, goal: ArrayLike, tolerance: float, obstacles: Any
    ) -> Guidance:
        (origin,) = places(self._floor, "start", [position])
        stops = places(self._floor, "goal", [goal])
        overlay = ObstacleOverlay(self._floor, obstacles)
        departure, (end,) = _itinerary(overlay, origin, stops, _checked(tolerance))
        route = self._route(overlay, departure.state, end, recurs=True)

        cells = np.concatenate([departure.lead, self._cells(route)])
        ((x, y),) = self._positions(cells[[first_corner(overlay, cells, origin.position)]])
        point = passing.next_ahead(self._owners, self._floor.cells, route.states)
        heading = math.atan2(y - origin.position[1], x - origin.position[0])
        return Guidance(
            waypoint=Waypoint(x, y, heading),
            decision=self._positions(self._floor.cells[[point]])[0] if point >= 0 else None,
            cost_to_go=self._lead_cost(departure) + route.cost,
            arrived=len(cells) == 1,
            goal_state=end,
        )

    def cost_to_go(self, goal: ArrayLike) -> NDArray[np.float64]:
        (state,) = self._states("goal", [goal], 0.0)
        return self._solved(state)

    def cost_rows(self, stations: ArrayLike, tolerance: float) -> Iterator[NDArray[np.float64]]:
        states = self._states("station", stations, _checked(tolerance))
        for state in states:
            yield self._solved(state)[states]  # A route costs the same in both directions.

    def warm(self) -> None:
        """Load every compiled loop, and build every table, that a request can need."""
        floor = self._floor
        column, row = floor.cells[0].tolist()
        overlay, cells = ObstacleOverlay(floor, floor.grid.corners()[:1]), floor.cells[[0, 0]]
        corners(overlay, cells)
        first_corner(overlay, cells, np.zeros(2))
        ways_out(floor.gaps, floor.reach, floor.state_of, floor.regions, 4, column, row)
        passing.warm(self._owners, floor.cells)

    @cached_property
    def _owners(self) -> Int32s:
        return passing.claims(self._floor, self._model.decisions.points)

    def _states(self, role: str, positions: Any, tolerance: float) -> list[int]:
        overlay, stops = ObstacleOverlay(self._floor), places(self._floor, role, positions)
        if len(stops) > MAX_STATIONS:
            raise LimitExceeded(
                "BATCH_TOO_LARGE", f"a cost matrix may have {MAX_STATIONS:,} stations"
            )
        return [state for stop in stops if (state := overlay.stop(stop, tolerance)) is not None]

    def _solved(self, goal: int) -> NDArray[np.float64]:
        self._searches[goal] = 0
        return self._model.solved(goal, lambda: self._graph.cost_to_go(goal))

    def _routes(self, overlay: ObstacleOverlay, states: list[int]) -> list[Route]:
        routes, steps = [], 0
        for start, goal in pairwise(states):
            if steps > MAX_VIA_STEPS:
                message = f"the route passes {MAX_VIA_STEPS:,} steps before its last via point"
                raise LimitExceeded("BATCH_TOO_LARGE", message)
            routes.append(self._route(overlay, start, goal))
            steps += len(routes[-1].actions)
        return routes

    def _route(
        self, overlay: ObstacleOverlay, start: int, goal: int, recurs: bool = False
    ) -> Route:
        """The best route between two states of one region."""
        route = None
        recurs = recurs or self._searches[goal] >= _SEARCHES_BEFORE_SOLVING
        if self._model.is_solved(goal) or (recurs and overlay.blocked is None):
            route = self._graph.follow(self._solved(goal), start)
        elif overlay.blocked is None:
            self._searches[goal] += 1
        if route is None or (overlay.blocked is not None and overlay.blocked[route.states].any()):
            route = self._graph.search(start, goal, overlay.blocked)
        assert route is not None
        return route

    def _cells(self, route: Route) -> Int32s:
        return self._floor.cells.take(route.states, axis=0)  # Far quicker than indexing rows.

    def _passed(self, route: Route) -> list[int]:
        return passing.passed(self._owners, self._floor.cells, route.states)

    def _lead_cost(self, departure: Departure) -> float:
        if not len(departure.lead):
            return 0.0
        cells = np.concatenate([departure.lead, self._floor.cells[[departure.state]]])
        weights = self._floor.weights_at(cells)
        return float(self._floor.move_lengths[_moves(cells)] @ (weights[:-1] + weights[1:]) / 2)

    def _positions(self, cells: Int32s) -> list[Position]:
        return list(zip(*self._floor.grid.to_positions(cells).T.tolist(), strict=True))


def _itinerary(
    overlay: ObstacleOverlay, start: Endpoint, stops: list[Endpoint], tolerance: float
) -> tuple[Departure, list[int]]:
    """How to set out, and the state for each stop, all in one region."""
    for departure in overlay.departures(start):
        ends = [overlay.stop(stop, tolerance, overlay.regions[departure.state]) for stop in stops]
        if None not in ends:
            return departure, [end for end in ends if end is not None]
        missed = stops[ends.index(None)]
    radius, units = overlay.floor.safety.robot_radius, overlay.floor.grid.units
    message = f"there is no route from {start} to {missed}"
    message += f" for a robot of radius {radius:g} {units}" if radius else ""
    message += " around the request's obstacles" if len(overlay.discs) else ""
    raise Refused("NO_PATH", message)


def _checked(tolerance: float) -> float:
    if not isinstance(tolerance, Real) or not 0 <= tolerance < math.inf:
        raise InvalidInput("BAD_REQUEST", "tolerance must be a finite number, 0 or more")
    return float(tolerance)


def _moves(cells: Int32s) -> Int32s:
    steps = cells[1:] - cells[:-1]
    return _MOVE_OF_STEP.take(3 * steps[:, 0] + steps[:, 1])


def _without_repeats(points: list[int]) -> list[int]:
    """A point at a via point ends one leg and starts the next, but is passed once."""
    return [point for point, _ in groupby(points)]


def _with_headings(positions: NDArray[Any]) -> list[Waypoint]:
    lines = positions[1:] - positions[:-1]
    headings = np.arctan2(lines[:, 1], lines[:, 0]).tolist()
    rows = zip(*positions.T.tolist(), headings + (headings[-1:] or [0.0]), strict=True)
    return list(map(_new_waypoint, rows))
