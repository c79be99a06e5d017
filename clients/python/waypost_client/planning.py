"""Calls to the planner for routes between positions."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from waypost_client.connection import Connection
from waypost_client.errors import ClientError
from waypost_client.models import pinned
from waypost_client.plans import Guidance, Plan, read_guidance, read_plan
from waypost_client.positions import Point, write_position
from waypost_v1 import planner_pb2 as pb
from waypost_v1.planner_pb2_grpc import PlannerServiceStub

Discs: TypeAlias = Iterable[Iterable[float]]
"""Obstacles, each (x, y, radius) or (x, y)."""

MAX_TRIPS = 10_000
"""The most trips in one request."""

_BATCH_BYTES = 2 << 20


class Replanner:
    """One robot's stream. After an error or a lost connection, the next call opens another."""

    def __init__(
        self, ask: Callable[[Any], Any], model: str, goal: Point, tolerance: float
    ) -> None:
        self._ask = ask
        self._target: dict[str, Any] = {
            "model": model,
            "goal": write_position(goal),
            "tolerance": _number(tolerance),
        }

    def guide(self, position: Point, obstacles: Discs = ()) -> Guidance:
        """The next waypoint from `position`. `obstacles` hold for this answer only."""
        discs = _obstacles(obstacles)
        request = pb.ReplanRequest(
            position=write_position(position), obstacles=discs, **self._target
        )
        return read_guidance(self._ask(request))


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
        spacing: float | None = None,
    ) -> Plan:
        """A best route from `start` through each of `via` to `goal`.

        A goal or via point that cannot be reached gives way to the nearest cell that can, within
        `tolerance`. `obstacles` hold for this plan only. With a `spacing`, the plan has `poses`.
        """
        trip = _trip(start, goal, via, tolerance, _obstacles(obstacles), spacing)
        reply = self._planner.call(self._planner_stub.Plan, pb.PlanRequest(model=model, trip=trip))
        return read_plan(reply.version, reply.route, reply.rules_revision)

    def plan_mission(self, model: str, start: Iterable[float] | None = None) -> Plan:
        """The fewest actions that win a MiniGrid episode, by default from the world's own start."""
        numbers = () if start is None else map(_number, start)
        request = pb.PlanMissionRequest(model=model, start=numbers)
        reply = self._planner.call(self._planner_stub.PlanMission, request)
        return read_plan(reply.version, reply.route)

    def plans(
        self,
        model: str,
        trips: Iterable[tuple[Point, Point]],
        *,
        tolerance: float = 0.0,
        obstacles: Discs = (),
        spacing: float | None = None,
    ) -> list[Plan | ClientError]:
        """For each (start, goal), its plan or the error that `plan` would have raised."""
        discs = _obstacles(obstacles)
        asked = [_trip(start, goal, (), tolerance, discs, spacing) for start, goal in trips]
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
        request = pb.StreamValuesRequest(model=model, goal=write_position(goal))
        replies = self._planner.download(self._planner_stub.StreamValues, request)
        return np.concatenate([np.array(reply.values[:]) for reply in replies])

    def cost_matrix(
        self, model: str, stations: Iterable[Point], *, tolerance: float = 0.0
    ) -> NDArray[np.float64]:
        """The cost from each station to each other; inf where there is no route."""
        points = _positions(stations)
        request = pb.GetCostMatrixRequest(
            model=model, stations=points, tolerance=_number(tolerance)
        )
        reply = self._planner.call(self._planner_stub.GetCostMatrix, request)
        return np.array(reply.costs[:]).reshape(len(points), len(points))

    def route_graph(
        self, model: str, format: str = "nav2", *, spacing: float | None = None
    ) -> dict[str, Any]:
        """The lane graph for nav2_route, for Open-RMF (`rmf`) or as VDA 5050's LIF (`lif`)."""
        request = pb.StreamRouteGraphRequest(model=model, format=format, spacing=_optional(spacing))
        replies = self._planner.download(self._planner_stub.StreamRouteGraph, request)
        return json.loads("".join(reply.geojson for reply in replies))


def _number(value: float) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        raise ClientError("BAD_REQUEST", f"{value!r} is not a number") from None


def _optional(value: float | None) -> float | None:
    return None if value is None else _number(value)


def _positions(points: Iterable[Point]) -> list[Any]:
    if isinstance(points, str):
        raise ClientError("BAD_POSITION", f"give a list of places, such as [{points!r}]")
    return list(map(write_position, points))


def _obstacles(discs: Discs) -> list[pb.Obstacle]:
    try:
        rows = [row if len(row) != 2 else (*row, 0.0) for row in map(tuple, discs)]
        return [pb.Obstacle(x=x, y=y, radius=radius) for x, y, radius in rows]
    except (TypeError, ValueError, OverflowError):
        raise ClientError("BAD_REQUEST", "each obstacle must be (x, y) or (x, y, radius)") from None


def _trip(
    start: Point,
    goal: Point,
    via: Iterable[Point],
    tolerance: float,
    obstacles: list[pb.Obstacle],
    spacing: float | None,
) -> pb.Trip:
    return pb.Trip(
        start=write_position(start),
        goal=write_position(goal),
        via=_positions(via),
        tolerance=_number(tolerance),
        obstacles=obstacles,
        spacing=_optional(spacing),
    )


def _outcome(reply: pb.BatchPlanResponse) -> Plan | ClientError:
    if reply.HasField("failure"):
        return ClientError(reply.failure.reason, reply.failure.message)
    return read_plan(reply.version, reply.route, reply.rules_revision)
