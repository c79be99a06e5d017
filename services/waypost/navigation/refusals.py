"""Say why a position cannot be driven on."""

import math
from collections.abc import Iterable

from waypost.errors import Refused
from waypost.maps.grid import KEEPOUT
from waypost.navigation.endpoints import Endpoint
from waypost.navigation.margin import clearances
from waypost.navigation.overlay import ObstacleOverlay
from waypost.navigation.rules import Rule
from waypost.navigation.zones import closing_rule


def is_inside(overlay: ObstacleOverlay, place: Endpoint) -> bool:
    """Whether the robot's centre is on a blocked cell or an obstacle."""
    return min(_clearances(overlay, place)) == 0


def blocked(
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
