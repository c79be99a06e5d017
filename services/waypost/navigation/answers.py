"""Turn an itinerary into a plan, or into guidance."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Float64s, Int32s
from waypost.maps.grid import STEPS
from waypost.maps.placing import point_at
from waypost.mdp import Route
from waypost.navigation import poses
from waypost.navigation.directions import Directions
from waypost.navigation.endpoints import Endpoint, Point
from waypost.navigation.itinerary import Itinerary
from waypost.navigation.margin import cells_between
from waypost.navigation.overlay import ObstacleOverlay
from waypost.navigation.passing import Discs
from waypost.navigation.plan import Guidance, Plan, Position, Waypoint
from waypost.navigation.waypoints import corners, first_corner

_MOVE_OF_STEP = np.zeros(9, np.int32)
_MOVE_OF_STEP[STEPS @ (3, 1)] = np.arange(len(STEPS))
_NO_CELLS = np.empty((0, 2), np.int32)


class Answer:
    def __init__(
        self,
        overlay: ObstacleOverlay,
        directions: Directions | Discs,
        start: Endpoint,
        stops: list[Endpoint],
        found: Itinerary,
    ) -> None:
        self._overlay, self._floor, self._directions = overlay, overlay.floor, directions
        self._start, self._stops, self._found = start, stops, found

    def plan(self, spacing: float | None) -> Plan:
        floor, found, origin = self._floor, self._found, self._start
        routes, lead = [leg.route for leg in found.legs], self._lead()
        legs = [self._cells(route) for route in routes]
        cells = np.concatenate([lead, legs[0], *(leg[1:] for leg in legs[1:])])
        actions = _moves(cells)
        states = np.concatenate([routes[0].states, *(route.states[1:] for route in routes[1:])])
        steps = floor.move_lengths.take(actions)
        decisions, turns = self._directions.along(states, float(steps[: len(lead)].sum()))
        bends = self._corners(legs)
        split, speeds = poses.with_speeds(floor, bends, found.departure.way_out)
        lengths = np.hypot(*(split[1:] - split[:-1]).T) * floor.grid.resolution
        waypoints = self._waypoints(split)
        return Plan(
            path=self._positions(cells),
            actions=actions.tolist(),
            length=float(steps.sum()),
            cost=self._lead_cost(lead) + sum(route.cost for route in routes),
            decisions=decisions,
            turns=turns,
            waypoints=waypoints,
            speeds=speeds,
            duration=float((lengths / speeds).sum()),
            way_out=[(x, y) for x, y, _ in waypoints[:2]] if found.departure.way_out else [],
            poses=poses.spaced(self._waypoints(bends), spacing, origin.heading) if spacing else [],
        )

    def guidance(self, tolerance: float) -> Guidance:
        floor, found, overlay = self._floor, self._found, self._overlay
        origin, (stop,) = self._start, self._stops
        departure, (leg,) = found.departure, found.legs
        end: Point = leg.arrival.point
        here = origin.column, origin.row
        waits = leg.arrival.miss > tolerance / floor.grid.resolution + 1e-6
        arrived = not waits and here == (math.floor(end[0] + 0.5), math.floor(end[1] + 0.5))
        if departure.way_out and not arrived:
            end = overlay.centre(departure.state)
        elif not (arrived or departure.direct):
            exact = point_at(floor.grid.placement, *origin.position)[2:]
            end = tuple(first_corner(overlay, exact, self._cells(leg.route), end).tolist())
        ((x, y),) = self._exact(np.array([end])).tolist()
        heading = math.atan2(y - origin.position[1], x - origin.position[0])
        if arrived and stop.heading is not None:
            heading = stop.heading
        decisions, turns = self._directions.along(leg.route.states, most=1)
        return Guidance(
            waypoint=Waypoint(x, y, heading),
            decision=decisions[0] if decisions else None,
            turn=turns[0] if turns else None,
            cost_to_go=self._lead_cost(self._lead()) + leg.route.cost,
            arrived=arrived,
            goal_state=leg.arrival.state,
            speed=poses.speed_at(floor, *here),
            way_out=departure.way_out,
            goal_occupied=leg.occupied,
        )

    def _corners(self, legs: list[Int32s]) -> Float64s:
        """The ends of a plan's lines, in cells."""
        overlay, found = self._overlay, self._found
        departure, point = found.departure, self._start.point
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

    def _waypoints(self, points: Float64s) -> list[Waypoint]:
        last = self._stops[-1].heading
        if last is None and len(points) == 1:
            last = self._start.heading
        return poses.with_headings(self._exact(points), last)

    def _exact(self, points: Float64s) -> NDArray[Any]:
        """Points as positions. Those that a request named come back to the last digit."""
        grid = self._floor.grid
        if grid.frame is None:
            return points if (points % 1).any() else points.astype(int)
        positions = grid.to_positions(points)
        named = {place.point: place.position for place in (self._start, *self._stops)}
        for index, (x, y) in enumerate(points.tolist()):
            if (x, y) in named:
                positions[index] = named[x, y]
        return positions

    def _cells(self, route: Route) -> Int32s:
        return self._floor.cells.take(route.states, axis=0)  # Far quicker than indexing rows.

    def _lead(self) -> Int32s:
        """The cells that the robot crosses before its route's first."""
        departure, start = self._found.departure, self._start
        if not (departure.way_out or departure.direct):
            return _NO_CELLS
        column, row = self._floor.cells[departure.state].tolist()
        return cells_between(self._floor, (start.column, start.row), (column, row))

    def _lead_cost(self, lead: Int32s) -> float:
        if not len(lead):
            return 0.0
        cells = np.concatenate([lead, self._floor.cells[[self._found.departure.state]]])
        weights = self._floor.weights_at(cells)
        return float(self._floor.move_lengths[_moves(cells)] @ (weights[:-1] + weights[1:]) / 2)

    def _positions(self, cells: Int32s) -> list[Position]:
        return list(zip(*self._floor.grid.to_positions(cells).T.tolist(), strict=True))


def _moves(cells: Int32s) -> Int32s:
    steps = cells[1:] - cells[:-1]
    return _MOVE_OF_STEP.take(3 * steps[:, 0] + steps[:, 1])
