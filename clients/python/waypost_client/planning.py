"""Calls to the planner for routes between positions."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from waypost_client.connection import Connection
from waypost_client.errors import ClientError
from waypost_client.models import pinned
from waypost_v1 import common_pb2
from waypost_v1 import planner_pb2 as pb
from waypost_v1.planner_pb2_grpc import PlannerServiceStub

Position: TypeAlias = tuple[float, float]
Point: TypeAlias = Iterable[float]
"""(x, y) as a caller gives it."""
Discs: TypeAlias = Iterable[Iterable[float]]
"""Obstacles, each (x, y, radius) or (x, y)."""

MAX_TRIPS = 10_000
"""The most trips in one request."""

_BATCH_BYTES = 2 << 20


class Waypoint(NamedTuple):
    x: float
    y: float
    heading: float
    """Radians from the x axis towards the y axis."""


@dataclass(frozen=True)
class Plan:
    version: int
    path: list[Position]
    """Cell by cell, with both ends."""
    actions: list[int]
    length: float
    """Geometric, in the world's units."""
    cost: float
    """The length, plus any clearance cost."""
    decisions: list[Position]
    """The decision points passed, in order."""
    waypoints: list[Waypoint]
    """On a map, the route as a few straight, collision-checked lines, with both ends."""


@dataclass(frozen=True)
class Guidance:
    """What to do next from one position."""

    version: int
    waypoint: Waypoint
    """Drive straight here. Its heading is that of the line to it."""
    decision: Position | None
    """The next decision point, if one lies ahead."""
    cost_to_go: float
    arrived: bool
    """Whether the position is in the cell where the route ends."""


class Replanner:
    """One robot's stream. After an error or a lost connection, the next call opens another."""

    def __init__(
        self, ask: Callable[[Any], Any], model: str, goal: Point, tolerance: float
    ) -> None:
        self._ask = ask
        self._target: dict[str, Any] = {
            "model": model,
            "goal": _position(goal),
            "tolerance": _number(tolerance),
        }

    def guide(self, position: Point, obstacles: Discs = ()) -> Guidance:
        """The next waypoint from `position`. `obstacles` hold for this answer only."""
        discs = _obstacles(obstacles)
        reply = self._ask(
            pb.ReplanRequest(position=_position(position), obstacles=discs, **self._target)
        )
        return Guidance(
            reply.version,
            Waypoint(reply.waypoint.x, reply.waypoint.y, reply.waypoint.heading),
            (reply.decision.x, reply.decision.y) if reply.HasField("decision") else None,
            reply.cost_to_go,
            reply.arrived,
        )


class PlanningCalls(Connection):
    @cached_property
    def _planner_stub(self) -> PlannerServiceStub:
        return PlannerServiceStub(self._planner.channel)

    def plan(
        self,
        model: str,
        start: Point,
        goal: Point,
        *,
        via: Iterable[Point] = (),
        tolerance: float = 0.0,
        obstacles: Discs = (),
    ) -> Plan:
        """A best route from `start` through each of `via` to `goal`.

        A goal or via point that cannot be reached gives way to the nearest cell that can, within
        `tolerance`. `obstacles` hold for this plan only.
        """
        trip = _trip(start, goal, via, tolerance, _obstacles(obstacles))
        reply = self._planner.call(self._planner_stub.Plan, pb.PlanRequest(model=model, trip=trip))
        return _plan(reply.version, reply.route)

    def plan_mission(self, model: str, start: Point | None = None) -> Plan:
        """The fewest actions that win a MiniGrid episode, by default from the world's own start."""
        numbers = () if start is None else map(_number, start)
        request = pb.PlanMissionRequest(model=model, start=numbers)
        reply = self._planner.call(self._planner_stub.PlanMission, request)
        return _plan(reply.version, reply.route)

    def plans(
        self,
        model: str,
        trips: Iterable[tuple[Point, Point]],
        *,
        tolerance: float = 0.0,
        obstacles: Discs = (),
    ) -> list[Plan | ClientError]:
        """For each (start, goal), its plan or the error that `plan` would have raised."""
        discs = _obstacles(obstacles)
        asked = [_trip(start, goal, (), tolerance, discs) for start, goal in trips]
        step = min(MAX_TRIPS, max(1, _BATCH_BYTES // (64 + 32 * len(discs))))
        results: list[Plan | ClientError] = []
        for first in range(0, len(asked), step):
            request = pb.BatchPlanRequest(model=model, trips=asked[first : first + step])
            replies = self._planner.download(self._planner_stub.BatchPlan, request)
            results += map(_outcome, replies)
            model = pinned(model, replies[0].version)
        return results

    @contextmanager
    def replanner(self, model: str, goal: Point, *, tolerance: float = 0.0) -> Iterator[Replanner]:
        """A stream that guides one robot to `goal`."""
        with closing(self._planner.bidi_stream(self._planner_stub.Replan)) as stream:
            yield Replanner(stream.ask, model, goal, tolerance)

    def values(self, model: str, goal: Point) -> NDArray[np.float64]:
        """Each state's value for reaching `goal`: minus the cost to go, or -inf with no route."""
        request = pb.StreamValuesRequest(model=model, goal=_position(goal))
        replies = self._planner.download(self._planner_stub.StreamValues, request)
        return np.concatenate([np.array(reply.values[:]) for reply in replies])

    def cost_matrix(
        self, model: str, stations: Iterable[Point], *, tolerance: float = 0.0
    ) -> NDArray[np.float64]:
        """The cost from each station to each other; inf where there is no route."""
        points = [_position(station) for station in stations]
        request = pb.GetCostMatrixRequest(
            model=model, stations=points, tolerance=_number(tolerance)
        )
        reply = self._planner.call(self._planner_stub.GetCostMatrix, request)
        return np.array(reply.costs[:]).reshape(len(points), len(points))

    def route_graph(self, model: str) -> dict[str, Any]:
        """A nav2_route graph, as GeoJSON."""
        request = pb.StreamRouteGraphRequest(model=model)
        replies = self._planner.download(self._planner_stub.StreamRouteGraph, request)
        return json.loads("".join(reply.geojson for reply in replies))


def _number(value: float) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        raise ClientError("BAD_REQUEST", f"{value!r} is not a number") from None


def _position(point: Point) -> common_pb2.Position:
    try:
        x, y = point
        return common_pb2.Position(x=x, y=y)
    except (TypeError, ValueError, OverflowError):
        raise ClientError("BAD_POSITION", "a position must be a pair of numbers, (x, y)") from None


def _obstacles(discs: Discs) -> list[pb.Obstacle]:
    try:
        rows = [row if len(row) != 2 else (*row, 0.0) for row in map(tuple, discs)]
        return [pb.Obstacle(x=x, y=y, radius=radius) for x, y, radius in rows]
    except (TypeError, ValueError, OverflowError):
        raise ClientError("BAD_REQUEST", "each obstacle must be (x, y) or (x, y, radius)") from None


def _trip(
    start: Point, goal: Point, via: Iterable[Point], tolerance: float, obstacles: list[pb.Obstacle]
) -> pb.Trip:
    return pb.Trip(
        start=_position(start),
        goal=_position(goal),
        via=[_position(point) for point in via],
        tolerance=_number(tolerance),
        obstacles=obstacles,
    )


def _outcome(reply: pb.BatchPlanResponse) -> Plan | ClientError:
    if reply.HasField("failure"):
        return ClientError(reply.failure.reason, reply.failure.message)
    return _plan(reply.version, reply.route)


def _plan(version: int, route: pb.Route) -> Plan:
    number = int if route.in_cells else float
    flat = list(map(number, route.path[:]))
    return Plan(
        version=version,
        path=list(zip(flat[::2], flat[1::2], strict=True)),
        actions=route.actions[:],
        length=route.length,
        cost=route.cost,
        decisions=[(number(point.x), number(point.y)) for point in route.decisions],
        waypoints=[Waypoint(number(w.x), number(w.y), w.heading) for w in route.waypoints],
    )
