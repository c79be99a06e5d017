"""Plans, guidance and costs between positions on a floor, under a site's rules."""

import copy
import math
import time
from collections.abc import Iterable, Iterator
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Float64s, Int32s
from waypost.cache import GoalCache
from waypost.deadline import check_deadline
from waypost.decisions.result import Places
from waypost.errors import InvalidInput, Refused
from waypost.maps.floor import Floor
from waypost.maps.grid import STEPS
from waypost.maps.placing import point_at
from waypost.mdp import Graph, Route
from waypost.navigation import poses, refusals
from waypost.navigation.anchors import any_state, arrival
from waypost.navigation.directions import Directions
from waypost.navigation.endpoints import Endpoint, endpoint, endpoints
from waypost.navigation.itinerary import Itinerary, ItinerarySearch
from waypost.navigation.margin import cells_between
from waypost.navigation.overlay import ObstacleOverlay
from waypost.navigation.passing import Discs
from waypost.navigation.plan import Guidance, Place, Plan, Position, Waypoint
from waypost.navigation.router import Router
from waypost.navigation.rules import Rule, checked_rules
from waypost.navigation.waypoints import corners, first_corner
from waypost.navigation.zones import check_effect, floor_under

MAX_VIA_POINTS = 1_000
MAX_STATIONS = 500

_MOVE_OF_STEP = np.zeros(9, np.int32)
_MOVE_OF_STEP[STEPS @ (3, 1)] = np.arange(len(STEPS))
_NO_CELLS = np.empty((0, 2), np.int32)


def graph_of(floor: Floor) -> Graph:
    """The moves of a floor without one-way zones, and their costs."""
    opposite = np.arange(floor.grid.moves) ^ 2
    return Graph(floor.successors(), floor.move_lengths, floor.weights, opposite)


class Navigator:
    """Plans list the `places` that they pass. It never changes."""

    def __init__(self, floor: Floor, places: Places | None = None) -> None:
        self.rules: tuple[Rule, ...] = ()
        self.stations: dict[str, Position] = {}
        self.expires = math.inf
        """When the first of `rules` ends, in seconds since 1970."""
        self._router = self._unruled = Router(floor, graph_of(floor))
        self._places = places or Places.of([], np.full(len(floor.cells), -1))

    @property
    def floor(self) -> Floor:
        """With the rules' zones on it."""
        return self._router.floor

    @property
    def graph(self) -> Graph:
        """Directed, if there are one-way zones."""
        return self._router.graph

    @property
    def goals(self) -> GoalCache:
        return self._router.goals

    @property
    def nbytes(self) -> int:
        unruled = self._unruled.graph.nbytes + 5 * len(self.floor.cells)
        if self._router is self._unruled:
            return unruled
        # A cell has a kind, gap, flag, limit and direction; a state has a region and a counter.
        return unruled + self.graph.nbytes + 11 * self.floor.gaps.size + 5 * len(self.floor.cells)

    def with_rules(self, rules: Iterable[Rule]) -> Self:
        """A navigator with the same states, under those of `rules` that are in force now.

        They replace this one's. If the zones are the same, so are the solved goals.
        """
        now, ruled = time.time(), copy.copy(self)
        ruled.rules = tuple(rule for rule in checked_rules(rules) if rule.in_force(now))
        ruled.stations = {rule.name: rule.pose for rule in ruled.rules if rule.pose}
        ruled.expires = min((rule.expires or math.inf for rule in ruled.rules), default=math.inf)
        zones = [rule for rule in ruled.rules if rule.polygon]
        if not zones:
            ruled._router = self._unruled
        elif zones != [rule for rule in self.rules if rule.polygon]:
            ruled._router = self._unruled.restricted_to(floor_under(self._unruled.floor, zones))
        return ruled

    def check_rule(self, rule: Rule) -> None:
        """Refuse a rule that is off the map, or has already expired."""
        check_effect(self.floor.grid, rule)

    def plan(
        self,
        start: Place,
        goal: Place,
        *,
        via: Any = (),
        tolerance: float = 0.0,
        obstacles: Any = (),
        spacing: float | None = None,
        **unknown: Any,
    ) -> Plan:
        """A best route from `start` through each of `via` to `goal`.

        A goal or via point that cannot be reached gives way to the nearest cell that can, within
        `tolerance`. `obstacles` are discs, (x, y, radius), that hold for this plan only. With a
        `spacing`, the plan has `poses`.
        """
        for name in unknown:
            known = "the options are via, tolerance, obstacles and spacing"
            raise InvalidInput("BAD_REQUEST", f"a plan has no option {name!r}; {known}")
        if spacing is not None and not (isinstance(spacing, Real) and 0 < spacing < math.inf):
            raise InvalidInput("BAD_REQUEST", "spacing must be a finite number above 0")
        floor, origin = self.floor, self._endpoint("start", start)
        stops = endpoints(floor.grid, self.stations, "via", via, MAX_VIA_POINTS)
        stops.append(self._endpoint("goal", goal))
        overlay = ObstacleOverlay(floor, obstacles)
        found = self._itinerary(overlay, origin, stops, tolerance)

        routes, lead = [leg.route for leg in found.legs], self._lead(origin, found)
        legs = [self._cells(route) for route in routes]
        cells = np.concatenate([lead, legs[0], *(leg[1:] for leg in legs[1:])])
        actions = _moves(cells)
        states = np.concatenate([routes[0].states, *(route.states[1:] for route in routes[1:])])
        steps = floor.move_lengths.take(actions)
        decisions, turns = self._directions.along(states, float(steps[: len(lead)].sum()))
        bends = self._corners(overlay, origin, found, legs)
        split, speeds = poses.with_speeds(floor, bends, found.departure.way_out)
        lengths = np.hypot(*(split[1:] - split[:-1]).T) * floor.grid.resolution
        waypoints = self._waypoints(split, origin, stops)
        return Plan(
            path=self._positions(cells),
            actions=actions.tolist(),
            length=float(steps.sum()),
            cost=self._lead_cost(lead, found) + sum(route.cost for route in routes),
            decisions=decisions,
            turns=turns,
            waypoints=waypoints,
            speeds=speeds,
            duration=float((lengths / speeds).sum()),
            way_out=[(x, y) for x, y, _ in waypoints[:2]] if found.departure.way_out else [],
            poses=poses.spaced(self._waypoints(bends, origin, stops), spacing, origin.heading)
            if spacing
            else [],
        )

    def guide(
        self, position: Place, goal: Place, *, tolerance: float = 0.0, obstacles: Any = ()
    ) -> Guidance:
        """The first line of a plan. An obstacle on the goal stops only a robot that reaches it."""
        floor, origin = self.floor, self._endpoint("start", position)
        stop, overlay = self._endpoint("goal", goal), ObstacleOverlay(floor, obstacles, moving=True)
        found = self._itinerary(overlay, origin, [stop], tolerance)

        departure, (leg,) = found.departure, found.legs
        end = leg.arrival.point
        here = origin.column, origin.row
        waits = leg.arrival.miss > tolerance / floor.grid.resolution + 1e-6
        arrived = not waits and here == (math.floor(end[0] + 0.5), math.floor(end[1] + 0.5))
        if departure.way_out and not arrived:
            end = overlay.centre(departure.state)
        elif not (arrived or departure.direct):
            exact = point_at(floor.grid.placement, *origin.position)[2:]
            end = first_corner(overlay, exact, self._cells(leg.route), end)
        ((x, y),) = self._exact(np.array([end]), [stop]).tolist()
        heading = math.atan2(y - origin.position[1], x - origin.position[0])
        decisions, turns = self._directions.along(leg.route.states, most=1)
        return Guidance(
            waypoint=Waypoint(
                x, y, stop.heading if arrived and stop.heading is not None else heading
            ),
            decision=decisions[0] if decisions else None,
            turn=turns[0] if turns else None,
            cost_to_go=self._lead_cost(self._lead(origin, found), found) + leg.route.cost,
            arrived=arrived,
            goal_state=leg.arrival.state,
            speed=poses.speed_at(floor, *here),
            way_out=departure.way_out,
            goal_occupied=leg.occupied,
        )

    def cost_to_go(self, goal: Place) -> Float64s:
        (state,) = self._states([self._endpoint("goal", goal)], 0.0)
        return self._router.cost_to_go(state)

    def cost_columns(self, stations: Any, tolerance: float) -> Iterator[Float64s]:
        """For each station, the cost to it from every one. Each is solved when it is asked for."""
        stops = endpoints(self.floor.grid, self.stations, "station", stations, MAX_STATIONS)
        states = self._states(stops, tolerance)
        for state in states:
            check_deadline()
            yield self._router.cost_to_go(state, keep=False)[states]

    def warm(self) -> None:
        """Build every table that a request can need."""
        self.graph.warm()
        self.floor.regions, self._directions  # noqa: B018

    @cached_property
    def _directions(self) -> Directions | Discs:
        floor, places = self._unruled.floor, self._places
        if len(places.centres) and not len(places.exits):
            return Discs(floor, places.centres)
        return Directions(floor.grid, floor.cells, places)

    def _endpoint(self, role: str, given: Place) -> Endpoint:
        return endpoint(self.floor.grid, self.stations, role, given)

    def _in_cells(self, tolerance: float) -> float:
        if not isinstance(tolerance, Real) or not 0 <= tolerance < math.inf:
            raise InvalidInput("BAD_REQUEST", "tolerance must be a finite number, 0 or more")
        return float(min(tolerance, 1e100)) / self.floor.grid.resolution

    def _states(self, stops: list[Endpoint], tolerance: float) -> list[int]:
        overlay, in_cells, states = ObstacleOverlay(self.floor), self._in_cells(tolerance), []
        for stop in stops:
            if not (end := arrival(overlay, stop, in_cells, any_state)):
                raise self._unreachable(overlay, stop, tolerance) or self._shut_in(stop)
            states.append(end.state)
        return states

    def _itinerary(
        self,
        overlay: ObstacleOverlay,
        start: Endpoint,
        stops: list[Endpoint],
        tolerance: float,
    ) -> Itinerary:
        in_cells = self._in_cells(tolerance)
        found = ItinerarySearch(self._router, overlay, in_cells).best(start, stops)
        if found and len(found.legs) == len(stops):
            return found
        if not found and refusals.is_inside(overlay, start):
            raise refusals.blocked(overlay, self.rules, start, tolerance)
        reached = len(found.legs) if found else 0
        for stop in stops[reached:]:
            if refusal := self._unreachable(overlay, stop, tolerance):
                raise refusal

        def has_route(router: Router) -> bool:
            search = ItinerarySearch(router, ObstacleOverlay(router.floor), in_cells)
            other = search.best(start, stops[: reached + 1])
            return other is not None and len(other.legs) > reached

        safety, units = self.floor.safety, self.floor.grid.units
        message = f"there is no route from {start} to {stops[reached]}"
        if len(overlay.discs) and has_route(self._router):
            message += " around the request's obstacles"
        elif self._router is not self._unruled and has_route(self._unruled):
            message += " that obeys the site's closed and one-way zones"
        elif not found:
            raise self._shut_in(start)
        elif safety.robot_radius:
            message += f" for a robot of radius {safety.robot_radius:g} {units}"
        raise Refused("NO_PATH", message)

    def _unreachable(
        self, overlay: ObstacleOverlay, stop: Endpoint, tolerance: float
    ) -> Refused | None:
        """The refusal of a stop, if the robot fits neither on it nor within the tolerance."""
        if overlay.fits(stop) or arrival(overlay, stop, self._in_cells(tolerance), any_state):
            return None
        return refusals.blocked(overlay, self.rules, stop, tolerance)

    def _shut_in(self, place: Endpoint) -> Refused:
        problem = "is shut in by gaps that are too narrow for the robot"
        return Refused("NO_PATH", f"there is no route: {place} {problem}")

    def _corners(
        self, overlay: ObstacleOverlay, origin: Endpoint, found: Itinerary, legs: list[Int32s]
    ) -> Float64s:
        """The ends of a plan's lines, in cells."""
        departure, point = found.departure, origin.point
        lines = [np.array([point])]
        if departure.direct:
            return np.array(list(dict.fromkeys([point, found.legs[0].arrival.point])))
        if departure.way_out:
            point = overlay.centre(departure.state)
            lines.append(np.array([point]))
        for leg, cells in zip(found.legs, legs, strict=True):
            end, centre = leg.arrival.point, overlay.centre(leg.arrival.state)
            if leg is not found.legs[-1] and not overlay.is_safe(end, centre):
                end = centre  # The next leg starts there, and a one-way zone allows no way back.
            lines.append(corners(overlay, point, cells, end))
            point = end
        return np.concatenate(lines)

    def _waypoints(
        self, points: Float64s, origin: Endpoint, stops: list[Endpoint]
    ) -> list[Waypoint]:
        last = stops[-1].heading
        if last is None and len(points) == 1:
            last = origin.heading
        return poses.with_headings(self._exact(points, [origin, *stops]), last)

    def _exact(self, points: Float64s, places: list[Endpoint]) -> NDArray[Any]:
        """Points as positions. Those that a request named come back to the last digit."""
        grid = self.floor.grid
        if grid.frame is None:
            return points if (points % 1).any() else points.astype(int)
        positions, named = grid.to_positions(points), {p.point: p.position for p in places}
        for index, (x, y) in enumerate(points.tolist()):
            if (x, y) in named:
                positions[index] = named[x, y]
        return positions

    def _cells(self, route: Route) -> Int32s:
        return self.floor.cells.take(route.states, axis=0)  # Far quicker than indexing rows.

    def _lead(self, origin: Endpoint, found: Itinerary) -> Int32s:
        """The cells that the robot crosses before its route's first."""
        if not (found.departure.way_out or found.departure.direct):
            return _NO_CELLS
        column, row = self.floor.cells[found.departure.state].tolist()
        return cells_between(self.floor, (origin.column, origin.row), (column, row))

    def _lead_cost(self, lead: Int32s, found: Itinerary) -> float:
        if not len(lead):
            return 0.0
        cells = np.concatenate([lead, self.floor.cells[[found.departure.state]]])
        weights = self.floor.weights_at(cells)
        return float(self.floor.move_lengths[_moves(cells)] @ (weights[:-1] + weights[1:]) / 2)

    def _positions(self, cells: Int32s) -> list[Position]:
        return list(zip(*self.floor.grid.to_positions(cells).T.tolist(), strict=True))


def _moves(cells: Int32s) -> Int32s:
    steps = cells[1:] - cells[:-1]
    return _MOVE_OF_STEP.take(3 * steps[:, 0] + steps[:, 1])
