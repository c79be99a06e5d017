"""The starts, via points, goals and stations that a request names."""

import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from waypost.errors import InvalidInput, LimitExceeded, NotFound
from waypost.maps.grid import GridMap, spell
from waypost.maps.placing import point_at
from waypost.navigation.plan import Position

Point = tuple[float, float]
"""A fractional (column, row)."""


@dataclass(frozen=True)
class Endpoint:
    """Its `role`, such as "start", goes into its errors."""

    role: str
    station: str | None
    position: Position
    heading: float | None
    column: int
    row: int
    point: Point
    """Exact on a map in metres. Otherwise a position stands for its cell, and this is that."""

    def __str__(self) -> str:
        named = "" if self.station is None else f" {self.station!r} at"
        return f"{self.role}{named} {spell(self.position)}"


def endpoint(grid: GridMap, stations: Mapping[str, Position], role: str, given: Any) -> Endpoint:
    """From (x, y), (x, y, heading) or a station's name."""
    station = given if isinstance(given, str) else None
    try:
        x, y, *rest = np.array(
            given if station is None else _pose(stations, station), float
        ).tolist()
        (heading,) = rest or [None]
        if not isinstance(x, float) or not math.isfinite(heading or 0):
            raise ValueError
    except (TypeError, ValueError, OverflowError):
        raise _malformed(role) from None
    column, row, across, down = point_at(grid.placement, x, y)
    if row < 0:
        grid.to_cells([(x, y)], role, f"{role.upper()}_OUTSIDE_MAP")  # Raises the reason.
    point = (across, down) if grid.frame else (float(column), float(row))
    return Endpoint(role, station, (x, y), heading, column, row, point)


def endpoints(
    grid: GridMap, stations: Mapping[str, Position], role: str, given: Any, most: int
) -> list[Endpoint]:
    if isinstance(given, str) or not hasattr(given, "__len__"):
        raise _malformed(role)
    if len(given) > most:
        raise LimitExceeded("BATCH_TOO_LARGE", f"a request may have {most:,} {role} points")
    return [endpoint(grid, stations, role, one) for one in given]


def _pose(stations: Mapping[str, Position], name: str) -> Position:
    if name in stations:
        return stations[name]
    close = difflib.get_close_matches(name[:200], stations, n=1)
    hint = f"; did you mean {close[0]!r}?" if close else ""
    raise NotFound("UNKNOWN_STATION", f"there is no station {name[:200]!r}{hint}")


def _malformed(role: str) -> InvalidInput:
    forms = "(x, y) or (x, y, heading) in finite numbers, or a station's name"
    return InvalidInput("BAD_POSITION", f"each {role} must be {forms}")
