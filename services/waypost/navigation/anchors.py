"""Join the exact positions of a request to the states that routes run between."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from waypost.arrays import Float64s, Int32s
from waypost.deadline import check_deadline
from waypost.maps.floor import Mask
from waypost.maps.grid import KEEPOUT
from waypost.navigation.endpoints import Endpoint, Point
from waypost.navigation.margin import depth_in_wall, length_inside, longest_way_out
from waypost.navigation.overlay import ObstacleOverlay

Wanted = Callable[[Int32s], Mask]
"""Says which of some states will do."""

_MOST_LINES = 3_000  # Tried for one position.
# A way out of a wall or a zone may cross its nearest edge at a slant, but may take no other edge.
_SLANT, _SLANT_CELLS = 1.5, 0.1


@dataclass(frozen=True)
class Departure:
    """The state that a robot drives straight to from its start."""

    state: int
    way_out: bool
    direct: bool = False
    """Whether it drives straight to the goal instead, and the state is the goal's."""


@dataclass(frozen=True)
class Arrival:
    """The state where a route to a stop ends, and the point that the robot drives on to."""

    state: int
    point: Point
    miss: float = 0.0
    """From that point to the stop, in cells."""


def departures(
    overlay: ObstacleOverlay, start: Endpoint, tolerance: float, wanted: Wanted
) -> Iterator[Departure]:
    """Nearest first. `tolerance` is in cells, and `wanted` may narrow between two of them."""
    if not overlay.fits(start):
        yield from _ways_out(overlay, start, tolerance, wanted)
        return
    for state in _joined(overlay, start, wanted, leaving=True):
        yield Departure(state, way_out=False)


def arrival(
    overlay: ObstacleOverlay, stop: Endpoint, tolerance: float, wanted: Wanted
) -> Arrival | None:
    """On the stop itself or, failing that, at the nearest state within `tolerance` cells."""
    if overlay.fits(stop):
        for state in _joined(overlay, stop, wanted, leaving=False):
            return Arrival(state, stop.point)
    for states, distances in _rings(overlay, stop.point, tolerance):
        if len(chosen := np.flatnonzero(wanted(states))):
            nearest = chosen[distances[chosen].argmin()]
            state = int(states[nearest])
            return Arrival(state, overlay.centre(state), float(distances[nearest]))
    return None


def any_state(states: Int32s) -> Mask:
    return np.ones(len(states), bool)


def _joined(
    overlay: ObstacleOverlay, place: Endpoint, wanted: Wanted, *, leaving: bool
) -> Iterator[int]:
    """The states with a safe line from or to a place where the robot fits. Its own comes first."""

    def line(state: int) -> tuple[Point, Point]:
        centre = overlay.centre(state)
        return (place.point, centre) if leaving else (centre, place.point)

    own = overlay.open_state(place)
    if own is not None and wanted(np.array([own], np.int32))[0] and overlay.joins(*line(own)):
        yield own
    if overlay.floor.grid.frame:
        for state, _ in _nearest_first(
            overlay, place.point, longest_way_out(overlay.floor), wanted
        ):
            if state != own and overlay.is_safe(*line(state)):
                yield state


def _ways_out(
    overlay: ObstacleOverlay, start: Endpoint, tolerance: float, wanted: Wanted
) -> Iterator[Departure]:
    floor, longest = overlay.floor, longest_way_out(overlay.floor)
    x, y, radii = overlay.discs.T
    distances = np.hypot(x - start.point[0], y - start.point[1]) - radii
    deepest = 0.0  # How far the robot's centre may run inside what it starts in.
    if floor.gaps[start.row, start.column] == 0 or (distances <= 0).any():
        if not tolerance:
            return
        deepest = tolerance
    if (
        floor.gaps[start.row, start.column] == 0
        and floor.grid.cells[start.row, start.column] != KEEPOUT
    ):
        depth = depth_in_wall(floor.gaps, *start.point, min(tolerance, longest))
        if depth == math.inf:
            return
        deepest = min(deepest, _SLANT * depth + _SLANT_CELLS)
    for state, length in _nearest_first(overlay, start.point, deepest + longest, wanted):
        if length > deepest + longest + 1e-6:
            return
        near = overlay.discs[distances <= length + longest]
        line = *start.point, *overlay.centre(state)
        inside = length_inside(floor.space, floor.grid.cells, near, line)
        if inside <= deepest and length <= inside + longest + 1e-6:
            deepest = min(deepest, _SLANT * inside + _SLANT_CELLS)
            yield Departure(state, way_out=True)


def _nearest_first(
    overlay: ObstacleOverlay, point: Point, radius: float, wanted: Wanted
) -> Iterator[tuple[int, float]]:
    """The wanted states near a point, and their distances."""
    tried = 0
    for states, distances in _rings(overlay, point, radius):
        chosen = np.flatnonzero(wanted(states))
        for index in chosen[np.argsort(distances[chosen], kind="stable")].tolist():
            if not wanted(states[index : index + 1])[0]:
                continue
            if (tried := tried + 1) > _MOST_LINES:
                return
            check_deadline()
            yield int(states[index]), float(distances[index])


def _rings(
    overlay: ObstacleOverlay, point: Point, radius: float
) -> Iterator[tuple[Int32s, Float64s]]:
    """The open states within `radius` and their distances, in rings of doubling width."""
    radius, inner = min(radius, float(sum(overlay.floor.grid.shape))), -1.0
    while inner < radius:
        check_deadline()
        outer = min(max(2 * inner, 8.0), radius)
        states, distances = overlay.states_within(point, outer)
        new = distances > inner + 1e-6
        yield states[new], distances[new]
        inner = outer
