"""Plans, guidance and costs between positions on a floor."""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import groupby, pairwise
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waypost.arrays import Int32s
from waypost.cache import GoalCache
from waypost.errors import InvalidInput, LimitExceeded, Refused
from waypost.maps.floor import Floor
from waypost.maps.grid import STEPS
from waypost.mdp import Graph, Route
from waypost.navigation import passing
from waypost.navigation.margin import ways_out
from waypost.navigation.overlay import Departure, Endpoint, ObstacleOverlay, places
from waypost.navigation.plan import Guidance, Plan, Position, Waypoint
from waypost.navigation.waypoints import corners, first_corner

MAX_VIA_POINTS = 1_000
MAX_VIA_STEPS = 200_000
MAX_STATIONS = 500

# One search costs a fraction of solving every cell, so a goal is solved only once it recurs.
_SEARCHES_BEFORE_SOLVING = 2

_MOVE_OF_STEP = np.zeros(9, np.int32)
_MOVE_OF_STEP[STEPS @ (3, 1)] = np.arange(len(STEPS))

_new_waypoint = partial(tuple.__new__, Waypoint)  # Skips the constructor, which is slow Python.


def graph_of(floor: Floor) -> Graph:
    """The floor's moves and their costs."""
    opposite = np.arange(floor.grid.moves) ^ 2
    return Graph(floor.successors(), floor.move_lengths, floor.weights, opposite)


class Navigator:
    """`points` are the states of the decision points that plans list.

    `graph` may leave out some of the floor's moves, if it is directed: it has no `opposite`.
    """

    def __init__(self, floor: Floor, points: ArrayLike = (), graph: Graph | None = None) -> None:
        self.floor, self.graph = floor, graph or graph_of(floor)
        self.goals = GoalCache()
        self.nbytes = self.graph.nbytes + 5 * len(floor.cells)
        self._points = np.asarray(points, np.int32)
        self._searches = np.zeros(len(floor.cells), np.uint8)

    def plan(
        self,
        start: ArrayLike,
        goal: ArrayLike,
        *,
        via: ArrayLike = (),
        tolerance: float = 0.0,
        obstacles: Any = (),
        **unknown: Any,
    ) -> Plan:
        """A best route from `start` through each of `via` to `goal`.

        A goal or via point that cannot be reached gives way to the nearest cell that can, within
        `tolerance`. `obstacles` are discs, (x, y, radius), that hold for this plan only.
        """
        for name in unknown:
            known = "the options are via, tolerance and obstacles"
            raise InvalidInput("BAD_REQUEST", f"a plan has no option {name!r}; {known}")
        (origin,) = places(self.floor, "start", [start])
        stops = places(self.floor, "via", via)
        if len(stops) > MAX_VIA_POINTS:
            raise LimitExceeded("BATCH_TOO_LARGE", f"a plan may have {MAX_VIA_POINTS:,} via points")
        stops += places(self.floor, "goal", [goal])
        overlay = ObstacleOverlay(self.floor, obstacles)
        departure, ends = self._itinerary(overlay, origin, stops, _checked(tolerance))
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
            length=float(self.floor.move_lengths.take(actions).sum()),
            cost=self._lead_cost(departure) + sum(route.cost for route in routes),
            decisions=self._positions(self.floor.cells[_without_repeats(points)]),
            waypoints=_with_headings(self.floor.grid.to_positions(turns)),
        )

    def guide(
        self, position: ArrayLike, goal: ArrayLike, *, tolerance: float = 0.0, obstacles: Any = ()
    ) -> Guidance:
        (origin,) = places(self.floor, "start", [position])
        stops = places(self.floor, "goal", [goal])
        overlay = ObstacleOverlay(self.floor, obstacles)
        departure, (end,) = self._itinerary(overlay, origin, stops, _checked(tolerance))
        route = self._route(overlay, departure.state, end, recurs=True)

        cells = np.concatenate([departure.lead, self._cells(route)])
        ((x, y),) = self._positions(cells[[first_corner(overlay, cells, origin.position)]])
        point = passing.next_ahead(self._owners, self.floor.cells, route.states)
        heading = math.atan2(y - origin.position[1], x - origin.position[0])
        return Guidance(
            waypoint=Waypoint(x, y, heading),
            decision=self._positions(self.floor.cells[[point]])[0] if point >= 0 else None,
            cost_to_go=self._lead_cost(departure) + route.cost,
            arrived=len(cells) == 1,
            goal_state=end,
        )

    def cost_to_go(self, goal: ArrayLike) -> NDArray[np.float64]:
        (state,) = self._states("goal", [goal], 0.0)
        return self._solved(state)

    def cost_columns(self, stations: ArrayLike, tolerance: float) -> Iterator[NDArray[np.float64]]:
        """For each station, the cost to it from every one. Each is solved when it is asked for."""
        states = self._states("station", stations, _checked(tolerance))
        for state in states:
            yield self._solved(state)[states]

    def warm(self) -> None:
        """Load every compiled loop, and build every table, that a request can need."""
        self.graph.warm()
        floor = self.floor
        column, row = floor.cells[0].tolist()
        overlay, cells = ObstacleOverlay(floor, floor.grid.corners()[:1]), floor.cells[[0, 0]]
        corners(overlay, cells)
        first_corner(overlay, cells, np.zeros(2))
        ways_out(floor.gaps, floor.reach, floor.state_of, floor.regions, 4, column, row)
        passing.warm(self._owners, floor.cells)

    @cached_property
    def _owners(self) -> Int32s:
        return passing.claims(self.floor, self._points)

    def _states(self, role: str, positions: Any, tolerance: float) -> list[int]:
        overlay, stops = ObstacleOverlay(self.floor), places(self.floor, role, positions)
        if len(stops) > MAX_STATIONS:
            raise LimitExceeded(
                "BATCH_TOO_LARGE", f"a cost matrix may have {MAX_STATIONS:,} stations"
            )
        return [state for stop in stops if (state := overlay.stop(stop, tolerance)) is not None]

    def _solved(self, goal: int) -> NDArray[np.float64]:
        self._searches[goal] = 0
        return self.goals.get(goal, lambda: self.graph.cost_to_go(goal))

    def _itinerary(
        self, overlay: ObstacleOverlay, start: Endpoint, stops: list[Endpoint], tolerance: float
    ) -> tuple[Departure, list[int]]:
        """How to set out, and the state for each stop, each with a route from the one before."""
        for departure in overlay.departures(start):
            states = [departure.state]
            for missed in stops:
                end = overlay.stop(missed, tolerance, partial(self._reaches, overlay, states[-1]))
                if end is None:
                    break
                states.append(end)
            else:
                return departure, states[1:]
        radius, units = overlay.floor.safety.robot_radius, overlay.floor.grid.units
        message = f"there is no route from {start} to {missed}"
        message += f" for a robot of radius {radius:g} {units}" if radius else ""
        message += " around the request's obstacles" if len(overlay.discs) else ""
        raise Refused("NO_PATH", message)

    def _reaches(self, overlay: ObstacleOverlay, start: int, states: Int32s) -> NDArray[np.bool_]:
        if self.graph.opposite is None:
            return self.graph.reachable(start, overlay.blocked)[states]
        joined = self.graph.regions if overlay.blocked is None else overlay.regions
        return joined[states] == joined[start]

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
        """The best route between two states that have one."""
        route = None
        recurs = recurs or self._searches[goal] >= _SEARCHES_BEFORE_SOLVING
        if goal in self.goals or (recurs and overlay.blocked is None):
            route = self.graph.follow(self._solved(goal), start)
        elif overlay.blocked is None:
            self._searches[goal] += 1
        if route is None or (overlay.blocked is not None and overlay.blocked[route.states].any()):
            route = self.graph.search(start, goal, overlay.blocked)
        assert route is not None
        return route

    def _cells(self, route: Route) -> Int32s:
        return self.floor.cells.take(route.states, axis=0)  # Far quicker than indexing rows.

    def _passed(self, route: Route) -> list[int]:
        return passing.passed(self._owners, self.floor.cells, route.states)

    def _lead_cost(self, departure: Departure) -> float:
        if not len(departure.lead):
            return 0.0
        cells = np.concatenate([departure.lead, self.floor.cells[[departure.state]]])
        weights = self.floor.weights_at(cells)
        return float(self.floor.move_lengths[_moves(cells)] @ (weights[:-1] + weights[1:]) / 2)

    def _positions(self, cells: Int32s) -> list[Position]:
        return list(zip(*self.floor.grid.to_positions(cells).T.tolist(), strict=True))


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
