"""waypost.v1.PlannerService."""

import json
from collections.abc import AsyncIterator, Iterable, Sequence
from itertools import chain
from time import monotonic
from typing import Any

from waypost.cache import GoalCache
from waypost.errors import InvalidInput, LimitExceeded, WaypostError
from waypost.model import Model
from waypost.model.model import MAP
from waypost.navigation.plan import Guidance, Plan
from waypost.server import wire
from waypost.server.host import Host
from waypost_client.planning import MAX_TRIPS
from waypost_v1 import planner_pb2 as pb
from waypost_v1.common_pb2 import Position

# Making one message holds up other calls for under a millisecond.
_VALUES_A_SLICE = 8_192
_BYTES_A_PIECE = 1 << 17
_FEW_VIA_POINTS = 16  # A plan with more is bulk work.
_SLICE_SECONDS = 0.02  # A batch gives up its thread this often, to be fair and to notice a cancel.


class PlannerServicer:
    SERVICE = pb.DESCRIPTOR.services_by_name["PlannerService"]

    def __init__(self, host: Host) -> None:
        self._host = host

    async def plan(self, request: pb.PlanRequest) -> pb.PlanResponse:
        model, version = await self._host.models.get(request.model)
        pool = self._host.compute if len(request.trip.via) <= _FEW_VIA_POINTS else self._host.bulk
        route = await pool(_route, model, request.trip)
        return pb.PlanResponse(version=version, route=route)

    async def plan_mission(self, request: pb.PlanMissionRequest) -> pb.PlanMissionResponse:
        model, version = await self._host.models.get(request.model)
        plan = await self._host.compute(model.plan_mission, request.start[:] or None)
        return pb.PlanMissionResponse(version=version, route=_as_route(plan))

    async def batch_plan(self, request: pb.BatchPlanRequest) -> AsyncIterator[pb.BatchPlanResponse]:
        if len(request.trips) > MAX_TRIPS:
            raise LimitExceeded("BATCH_TOO_LARGE", f"a batch may have {MAX_TRIPS:,} trips")
        model, version = await self._host.models.get(request.model)
        trips = iter(request.trips)
        while replies := await self._host.bulk(_time_slice, model, version, trips):
            for reply in replies:
                yield reply

    async def replan(
        self, requests: AsyncIterator[pb.ReplanRequest]
    ) -> AsyncIterator[pb.ReplanResponse]:
        last_target, last_end = None, -1
        async for request in requests:
            model, version = await self._host.models.get(request.model)
            target = request.model, version, request.goal, request.tolerance
            # Reading off a solved goal takes less time than handing the work to a thread.
            if target == last_target and not request.obstacles and last_end in _goals(model):
                guidance = _guide(model, request)
            else:
                guidance = await self._host.replans(_guide, model, request)
            last_target, last_end = (None if request.obstacles else target), guidance.goal_state
            yield pb.ReplanResponse(
                version=version,
                waypoint=pb.Waypoint(**guidance.waypoint._asdict()),
                decision=None if guidance.decision is None else _position(guidance.decision),
                cost_to_go=guidance.cost_to_go,
                arrived=guidance.arrived,
            )

    async def stream_values(
        self, request: pb.StreamValuesRequest
    ) -> AsyncIterator[pb.StreamValuesResponse]:
        model, version = await self._host.models.get(request.model)
        self._host.stream_memory.reserve(8 * model.state_count)
        values = await self._host.bulk(model.values, _required(request, "goal"))
        for first in range(0, len(values), _VALUES_A_SLICE):
            part = values[first : first + _VALUES_A_SLICE].tolist()
            yield pb.StreamValuesResponse(version=version, first_state=first, values=part)

    async def get_cost_matrix(self, request: pb.GetCostMatrixRequest) -> pb.GetCostMatrixResponse:
        model, version = await self._host.models.get(request.model)
        columns = model.cost_columns(wire.read_positions(request.stations), request.tolerance)
        solved = []
        # A column at a time, so that the work ends when the call does.
        while column := await self._host.bulk(lambda: list(next(columns, ()))):
            solved.append(column)
        costs = chain.from_iterable(zip(*solved, strict=True))
        return pb.GetCostMatrixResponse(version=version, costs=costs)

    async def stream_route_graph(
        self, request: pb.StreamRouteGraphRequest
    ) -> AsyncIterator[pb.StreamRouteGraphResponse]:
        model, version = await self._host.models.get(request.model)
        text = await self._host.bulk(_route_graph, model)
        self._host.stream_memory.reserve(len(text))
        for first in range(0, len(text), _BYTES_A_PIECE):
            piece = str(text[first : first + _BYTES_A_PIECE], "ascii")
            yield pb.StreamRouteGraphResponse(version=version, geojson=piece)


def _route(model: Model, trip: pb.Trip) -> pb.Route:
    options = {
        "via": [(point.x, point.y) for point in trip.via],
        "tolerance": trip.tolerance,
        "obstacles": _discs(trip.obstacles),
    }
    given = {name: value for name, value in options.items() if value}
    return _as_route(model.plan(_required(trip, "start"), _required(trip, "goal"), **given))


def _as_route(plan: Plan) -> pb.Route:
    route = pb.Route(
        path=chain.from_iterable(plan.path),
        actions=plan.actions,
        length=plan.length,
        cost=plan.cost,
        decisions=map(_position, plan.decisions),
        in_cells=isinstance(plan.path[0][0], int),
    )
    for x, y, heading in plan.waypoints:
        route.waypoints.add(x=x, y=y, heading=heading)
    return route


def _time_slice(model: Model, version: int, trips: Iterable[pb.Trip]) -> list[pb.BatchPlanResponse]:
    """Answer the next few of `trips`."""
    replies, until = [], monotonic() + _SLICE_SECONDS
    for trip in trips:
        try:
            replies.append(pb.BatchPlanResponse(version=version, route=_route(model, trip)))
        except WaypostError as error:
            failure = pb.TripFailure(reason=error.reason, message=error.message)
            replies.append(pb.BatchPlanResponse(version=version, failure=failure))
        if monotonic() > until:
            break
    return replies


def _guide(model: Model, request: pb.ReplanRequest) -> Guidance:
    return model.guide(
        _required(request, "position"),
        _required(request, "goal"),
        tolerance=request.tolerance,
        obstacles=_discs(request.obstacles),
    )


def _route_graph(model: Model) -> memoryview:
    """As JSON, kept among the solved goals."""
    return _goals(model).get("graph", lambda: memoryview(json.dumps(model.route_graph()).encode()))


def _goals(model: Model) -> GoalCache:
    return model.need(model.navigator, "a route graph", MAP).goals


def _required(message: Any, field: str) -> tuple[float, float]:
    """A position that was left out must not be taken for (0, 0)."""
    if not message.HasField(field):
        raise InvalidInput("BAD_REQUEST", f"the request has no {field}")
    position = getattr(message, field)
    return position.x, position.y


def _discs(obstacles: Iterable[pb.Obstacle]) -> list[tuple[float, float, float]]:
    return [(obstacle.x, obstacle.y, obstacle.radius) for obstacle in obstacles]


def _position(position: Sequence[float]) -> Position:
    return Position(x=position[0], y=position[1])
