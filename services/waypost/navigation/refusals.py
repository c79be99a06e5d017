"""Say why a request cannot be met."""

import math
from collections.abc import Iterable

from waypost.errors import Refused
from waypost.maps.grid import KEEPOUT
from waypost.navigation.anchors import any_state, arrival
from waypost.navigation.endpoints import Endpoint
from waypost.navigation.itinerary import Itinerary, ItinerarySearch
from waypost.navigation.margin import clearances
from waypost.navigation.overlay import ObstacleOverlay
from waypost.navigation.router import Router
from waypost.navigation.rules import Rule
from waypost.navigation.zones import closing_rule


def no_itinerary(
    routers: tuple[Router, Router],
    overlay: ObstacleOverlay,
    rules: Iterable[Rule],
    start: Endpoint,
    stops: list[Endpoint],
    tolerance: float,
    found: Itinerary | None,
) -> Refused:
    """`routers` are with the rules and without them, and `found` is as far as a search got."""
    floor, reached = overlay.floor, len(found.legs) if found else 0
    in_cells = tolerance / floor.grid.resolution
    if not found and min(_clearances(overlay, start)) == 0:
        return _blocked(overlay, rules, start, tolerance)
    for stop in stops[reached:]:
        if not (overlay.fits(stop) or arrival(overlay, stop, in_cells, any_state)):
            return _blocked(overlay, rules, stop, tolerance)

    def gets_farther(router: Router) -> bool:
        search = ItinerarySearch(router, ObstacleOverlay(router.floor), in_cells)
        other = search.best(start, stops[: reached + 1])
        return other is not None and len(other.legs) > reached

    (ruled, unruled), radius = routers, floor.safety.robot_radius
    message = f"there is no route from {start} to {stops[reached]}"
    if len(overlay.discs) and gets_farther(ruled):
        message += " around the request's obstacles"
    elif ruled is not unruled and gets_farther(unruled):
        message += " that obeys the site's closed and one-way zones"
    elif not found:
        return _shut_in(start)
    elif radius:
        message += f" for a robot of radius {radius:g} {floor.grid.units}"
    return Refused("NO_PATH", message)


def no_arrival(
    overlay: ObstacleOverlay, rules: Iterable[Rule], stop: Endpoint, tolerance: float
) -> Refused:
    """For a stop that no state leads to."""
    return _shut_in(stop) if overlay.fits(stop) else _blocked(overlay, rules, stop, tolerance)


def _shut_in(place: Endpoint) -> Refused:
    problem = "is shut in by gaps that are too narrow for the robot"
    return Refused("NO_PATH", f"there is no route: {place} {problem}")


def _blocked(
    overlay: ObstacleOverlay, rules: Iterable[Rule], place: Endpoint, tolerance: float
) -> Refused:
    """For a place where the robot does not fit."""
    floor, grid = overlay.floor, overlay.floor.grid
    wall, keepout, _ = _clearances(overlay, place)
    if floor.gaps[place.row, place.column] == 0:
        problem = f"is {grid.blocked_by(place.column, place.row)}"
        is_keepout = grid.cells[place.row, place.column] == KEEPOUT
        if is_keepout and (rule := closing_rule(grid, rules, place.column, place.row)):
            problem = f"is inside the closed zone {rule.name!r}"
    elif place.role == "start" or ObstacleOverlay(floor).fits(place):
        problem = "is blocked by one of the request's obstacles"
    else:
        gap = min(wall, keepout) if grid.frame else math.sqrt(floor.gaps[place.row, place.column])
        what = "a blocked cell" if wall <= keepout else "a keepout or closed zone"
        problem = f"is {gap * grid.resolution:.3g} {grid.units} from {what}"
        problem += f", within the robot's radius of {floor.safety.robot_radius:g}"
    if tolerance and place.role == "start":
        problem += f", and there is no way out within the tolerance of {tolerance:g}"
    elif tolerance:
        problem += f", and nothing within the tolerance of {tolerance:g} is drivable"
    elif place.role == "start":
        problem += "; give a tolerance to be led out"
    elif floor.gaps[place.row, place.column]:
        problem += "; give a tolerance to stop short of it"
    return Refused(f"{place.role.upper()}_BLOCKED", f"{place} {problem}")


def _clearances(overlay: ObstacleOverlay, place: Endpoint) -> tuple[float, float, float]:
    floor = overlay.floor
    most = math.sqrt(floor.reach) + 1
    return clearances(floor.gaps, floor.grid.cells, overlay.discs, *place.point, most)
