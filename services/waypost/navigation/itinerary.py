"""Choose how to set out, and a route from there to each stop in turn."""

import math
from dataclasses import dataclass, replace

import numpy as np

from waypost.arrays import Int32s
from waypost.deadline import check_deadline
from waypost.errors import LimitExceeded
from waypost.maps.floor import Mask
from waypost.mdp import Route
from waypost.navigation.anchors import Arrival, Departure, Wanted, any_state, arrival, departures
from waypost.navigation.endpoints import Endpoint
from waypost.navigation.overlay import ObstacleOverlay
from waypost.navigation.router import Router

MAX_VIA_STEPS = 200_000


@dataclass(frozen=True)
class Leg:
    route: Route
    arrival: Arrival
    occupied: bool = False
    """Whether an obstacle stands on the stop, so that the route is cut short at the obstacle."""


@dataclass(frozen=True)
class Itinerary:
    departure: Departure
    legs: list[Leg]
    """Fewer than the stops, if one cannot be reached."""

    @property
    def rank(self) -> tuple[int, float]:
        """The least is best."""
        return -len(self.legs), sum(leg.arrival.miss for leg in self.legs)


class ItinerarySearch:
    """For one request. `tolerance` is in cells."""

    def __init__(self, router: Router, overlay: ObstacleOverlay, tolerance: float) -> None:
        self._router, self._overlay, self._floor = router, overlay, router.floor
        self._tolerance = tolerance
        self._floods: dict[int, Mask] = {}

    def best(self, start: Endpoint, stops: list[Endpoint]) -> Itinerary | None:
        """From the nearest departure that gets closest to the stops. None if there is none."""
        best, tried = None, list[Wanted]()

        def is_new(states: Int32s) -> Mask:
            new = any_state(states)
            for reaches in tried:
                new &= ~reaches(states)
            return new

        for departure in departures(self._overlay, start, self._tolerance, is_new):
            found = Itinerary(departure, self._legs(departure.state, stops))
            if best is None or found.rank < best.rank:
                best = found
            if best.rank == (-len(stops), 0):
                break
            tried.append(self._reached_from(departure.state))
        return best and self._without_loop(best, start, stops)

    def _without_loop(self, found: Itinerary, start: Endpoint, stops: list[Endpoint]) -> Itinerary:
        """Drive straight to a goal that is within a cell of being against a one-way zone.

        The start is joined to a cell ahead and the goal to one behind, which may be a lap apart.
        """
        if self._floor.against is None or len(stops) > 1 or not self._floor.grid.frame:
            return found
        straight = math.dist(start.point, stops[0].point)
        arrives = found.rank == (-1, 0)
        if arrives and len(found.legs[0].route.actions) <= 2 * straight + 4:
            return found
        if not self._overlay.is_safe(start.point, stops[0].point):
            return found
        ends = arrival(self._overlay, stops[0], 0.0, any_state)
        if ends is None:
            return found
        stay = Route(np.array([ends.state], np.int32), np.empty(0, np.int32), 0.0)
        return Itinerary(Departure(ends.state, way_out=False, direct=True), [Leg(stay, ends)])

    def _legs(self, source: int, stops: list[Endpoint]) -> list[Leg]:
        legs, steps = list[Leg](), 0
        for stop in stops:
            check_deadline()
            if steps > MAX_VIA_STEPS:
                message = f"the route passes {MAX_VIA_STEPS:,} steps before its last via point"
                raise LimitExceeded("BATCH_TOO_LARGE", message)
            leg = self._leg(source, stop)
            if legs:  # Only a departure's flood is needed again.
                self._floods.pop(source, None)
            if leg is None:
                break
            legs.append(leg)
            source, steps = leg.arrival.state, steps + len(leg.route.actions)
        return legs

    def _leg(self, source: int, stop: Endpoint) -> Leg | None:
        aim, approach, replan = None, None, self._overlay.moving
        if replan and len(self._overlay.discs):
            unobstructed = ObstacleOverlay(self._floor, moving=True)
            aim = arrival(unobstructed, stop, self._tolerance, self._reached_from(source))
            if aim and not self._is_open(aim):
                approach = self._approach(source, stop, aim)
                if approach and approach.arrival.miss <= self._tolerance:
                    return approach
                aim, replan = None, False  # Another end moves with the obstacles: do not solve it.
        leg = self._route(source, stop, aim, replan)
        if leg is None and approach and len(approach.route.actions):
            return approach
        return leg

    def _route(self, source: int, stop: Endpoint, end: Arrival | None, replan: bool) -> Leg | None:
        """Regions settle most requests. Obstacles and one-way zones may need a flood."""
        overlay = self._overlay
        while end := end or arrival(overlay, stop, self._tolerance, self._reached_from(source)):
            route = self._router.route(
                source, end.state, overlay.blocked, overlay.listed, replan=replan
            )
            if route:
                return Leg(route, end)
            assert source not in self._floods
            blocked = overlay.blocked if len(overlay.listed) else None
            self._floods[source] = self._router.graph.reachable(source, blocked)
            end, replan = None, replan and blocked is None
        return None

    def _reached_from(self, source: int) -> Wanted:
        """All that `source` has a route to, and perhaps more until there has been a flood."""
        if source in self._floods:
            return self._floods[source].take
        regions = self._floor.regions
        return lambda states: regions[states] == regions[source]

    def _is_open(self, aim: Arrival) -> bool:
        overlay = self._overlay
        return not overlay.closes(aim.state) and overlay.joins(overlay.centre(aim.state), aim.point)

    def _approach(self, source: int, stop: Endpoint, aim: Arrival) -> Leg | None:
        """The route to an occupied goal, as far as the obstacles that stand on it."""
        overlay = self._overlay
        blocked = overlay.without_group_at(aim.state) if len(overlay.listed) else overlay.blocked
        route = self._router.route(source, aim.state, blocked, overlay.listed, replan=True)
        if route is None:
            return None
        if len(overlay.listed) and len(shut := np.flatnonzero(overlay.blocked[route.states])):
            route = replace(
                route, states=route.states[: shut[0]], actions=route.actions[: shut[0] - 1]
            )
        state = int(route.states[-1])
        point = overlay.centre(state)
        return Leg(route, Arrival(state, point, math.dist(point, stop.point)), occupied=True)
