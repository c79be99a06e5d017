"""Lay the zones of a site's rules over a floor."""

import time
from collections.abc import Iterable

import numpy as np

from waypost.deadline import check_deadline
from waypost.maps.floor import Floor
from waypost.maps.grid import STEPS, GridMap, spell
from waypost.maps.polygons import cover
from waypost.navigation.rules import Rule, bad_rule

_HEADING_ROUNDING = 0.005  # Radians. So 1.57 and 3.14 mean what they say, and may be crossed.


def floor_under(floor: Floor, zones: Iterable[Rule]) -> Floor:
    """A zone holds in every cell that it touches."""
    grid = floor.grid
    closed, against = np.zeros(grid.shape, bool), np.zeros(grid.shape, np.uint8)
    limits = floor.speed_limits
    for rule in zones:
        check_deadline()
        window, covered = cover(grid, rule.polygon)
        if rule.heading is not None:
            against[window] |= covered * _moves_against(grid, rule.heading)
        elif rule.speed is not None:
            if limits is None:
                limits = np.full(grid.shape, np.inf, np.float32)
            elif limits is floor.speed_limits:
                limits = limits.copy()
            np.minimum(limits[window], rule.speed, out=limits[window], where=covered)
        else:
            closed[window] |= covered
    return floor.restricted(
        closed if closed.any() else None, against if against.any() else None, limits
    )


def _moves_against(grid: GridMap, heading: float) -> np.uint8:
    """A bit for each of STEPS that is more than a right angle from `heading`."""
    along = np.array([np.cos(heading), np.sin(heading)]) @ grid.placement[1:3] * grid.resolution
    cosines = STEPS @ along / np.hypot(*STEPS.T)
    return np.packbits(cosines < -_HEADING_ROUNDING, bitorder="little")[0]


def check_effect(grid: GridMap, rule: Rule) -> None:
    """Refuse a rule that touches no cell, as one in another frame may not, or has expired."""
    if not rule.in_force(time.time()):
        raise bad_rule(rule.name, "its expiry has already passed; for a duration, give seconds")
    if rule.pose is not None:
        if grid.cells_at(np.array([rule.pose[:2]])).min() < 0:
            raise bad_rule(rule.name, f"{spell(rule.pose)} is off the map, which {grid.span}")
    elif not cover(grid, rule.polygon)[1].any():
        raise bad_rule(rule.name, f"its polygon is off the map, which {grid.span}")


def closing_rule(grid: GridMap, rules: Iterable[Rule], column: int, row: int) -> Rule | None:
    """The first closed zone that holds a cell."""
    cell = slice(row, row + 1), slice(column, column + 1)
    closed = (rule for rule in rules if rule.kind == "closed")
    return next((rule for rule in closed if cover(grid, rule.polygon, cell)[1].any()), None)
