"""Plans, guidance and costs between positions on a floor, under a site's rules."""

import copy
import math
import sys
import time
from collections.abc import Iterable, Iterator
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from waypost.arrays import Float64s
from waypost.cache import GoalCache
from waypost.deadline import check_deadline
from waypost.decisions.result import Places
from waypost.errors import InvalidInput
from waypost.maps.floor import Floor
from waypost.mdp import Graph
from waypost.navigation import refusals
from waypost.navigation.anchors import any_state, arrival
from waypost.navigation.answers import Answer
from waypost.navigation.directions import Directions
from waypost.navigation.endpoints import Endpoint, endpoint, endpoints
from waypost.navigation.itinerary import Itinerary, ItinerarySearch
from waypost.navigation.overlay import ObstacleOverlay
from waypost.navigation.passing import Discs
from waypost.navigation.plan import Guidance, Place, Plan, Position
from waypost.navigation.router import Router
from waypost.navigation.rules import Rule, checked_rules
from waypost.navigation.zones import check_effect, floor_under

MAX_VIA_POINTS = 1_000
MAX_STATIONS = 500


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
    def unruled_graph(self) -> Graph:
        return self._unruled.graph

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
        return Answer(overlay, self._directions, origin, stops, found).plan(spacing)

    def guide(
        self, position: Place, goal: Place, *, tolerance: float = 0.0, obstacles: Any = ()
    ) -> Guidance:
        """The first line of a plan. An obstacle on the goal stops only a robot that reaches it."""
        floor, origin = self.floor, self._endpoint("start", position)
        stop, overlay = self._endpoint("goal", goal), ObstacleOverlay(floor, obstacles, moving=True)
        found = self._itinerary(overlay, origin, [stop], tolerance)
        return Answer(overlay, self._directions, origin, [stop], found).guidance(tolerance)

    def cost_to_go(self, goal: Place) -> Float64s:
        (state,) = self._states([self._endpoint("goal", goal)], 0.0)
        return self._router.cost_to_go(state)

    def cost_columns(self, stations: Any, tolerance: float) -> Iterator[Float64s]:
        """For each station, the cost to it from every one. Each is solved when it is asked for."""
        stops = endpoints(self.floor.grid, self.stations, "station", stations, MAX_STATIONS)
        states = self._states(stops, tolerance)
        for state in states:
            check_deadline()
            yield self._router.cost_to_go(state, evict=False)[states]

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
        if not isinstance(tolerance, Real) or not 0 <= tolerance <= sys.float_info.max:
            raise InvalidInput("BAD_REQUEST", "tolerance must be a finite number, 0 or more")
        return float(min(tolerance, 1e100)) / self.floor.grid.resolution

    def _states(self, stops: list[Endpoint], tolerance: float) -> list[int]:
        overlay, in_cells, states = ObstacleOverlay(self.floor), self._in_cells(tolerance), []
        for stop in stops:
            if not (end := arrival(overlay, stop, in_cells, any_state)):
                raise refusals.no_arrival(overlay, self.rules, stop, tolerance)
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
        routers = self._router, self._unruled
        raise refusals.no_itinerary(routers, overlay, self.rules, start, stops, tolerance, found)
