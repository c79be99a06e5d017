"""waypost.v1.PlannerService."""

import json
from collections.abc import AsyncIterator, Iterable
from time import monotonic
from typing import Any

import numpy as np

from waypost.cache import GoalCache
from waypost.errors import LimitExceeded, WaypostError
from waypost.model import Model
from waypost.model.model import MAP
from waypost.navigation.navigator import MAX_STATIONS
from waypost.navigation.warming import load_compiled_code
from waypost.planner.messages import guidance_message, guide, plan_trip, required, route_message
from waypost.planner.sites import Ruled, Sites
from waypost.server.host import Host
from waypost.server.preload import preload
from waypost.server.wire import with_floats
from waypost_client.planning import MAX_TRIPS
from waypost_client.positions import read_position
from waypost_v1 import planner_pb2 as pb

# Small messages hold up no other call, and leave little in gRPC if their client stalls.
_VALUES_A_SLICE = 8_192
_BYTES_A_PIECE = 1 << 17
_FEW_VIA_POINTS, _FEW_POSES_A_CELL = 16, 10
_SLICE_SECONDS = 0.02  # A batch gives up its thread this often, to be fair and to notice a cancel.


class PlannerServicer:
    SERVICE = pb.DESCRIPTOR.services_by_name["PlannerService"]

    def __init__(self, host: Host) -> None:
        self._host, self._sites = host, Sites(host)

    async def warm_up(self) -> None:
        await self._host.bulk(load_compiled_code)
        await preload(self._host, self._sites.get)

    async def plan(self, request: pb.PlanRequest) -> pb.PlanResponse:
        site = await self._sites.get(request.model)
        pool = self._host.bulk if _is_bulk(site.model, request.trip) else self._host.compute
        return pb.PlanResponse(route=await pool(plan_trip, site.model, request.trip), **site.stamp)

    async def plan_mission(self, request: pb.PlanMissionRequest) -> pb.PlanMissionResponse:
        model, version = await self._host.models.get(request.model)
        plan = await self._host.compute(model.plan_mission, request.start[:] or None)
        return pb.PlanMissionResponse(version=version, route=route_message(plan))

    async def batch_plan(self, request: pb.BatchPlanRequest) -> AsyncIterator[pb.BatchPlanResponse]:
        if len(request.trips) > MAX_TRIPS:
            raise LimitExceeded("BATCH_TOO_LARGE", f"a batch may have {MAX_TRIPS:,} trips")
        site, trips = await self._sites.get(request.model), iter(request.trips)
        while replies := await self._host.bulk(_time_slice, site, trips):
            for reply in replies:
                yield reply

    async def replan(
        self, requests: AsyncIterator[pb.ReplanRequest]
    ) -> AsyncIterator[pb.ReplanResponse]:
        last_target, last_end = None, -1
        async for request in requests:
            site = await self._sites.get(request.model)
            model, target = site.model, (request.model, site[1:], request.goal, request.tolerance)
            # Reading off a solved goal takes less time than handing the work to a thread.
            if target == last_target and not request.obstacles and last_end in _goals(model):
                guidance = guide(model, request)
            else:
                guidance = await self._host.replans(guide, model, request)
            last_target, last_end = (None if request.obstacles else target), guidance.goal_state
            yield guidance_message(guidance, site.stamp)

    async def stream_values(
        self, request: pb.StreamValuesRequest
    ) -> AsyncIterator[pb.StreamValuesResponse]:
        site = await self._sites.get(request.model)
        self._host.stream_memory.reserve(8 * site.model.state_count)
        values = await self._host.bulk(site.model.values, required(request, "goal"))
        stamp = site.stamp
        del site  # A stream that nobody reads must not keep a replaced model.
        for first in range(0, len(values), _VALUES_A_SLICE):
            reply = pb.StreamValuesResponse(first_state=first, **stamp)
            yield with_floats(reply, values=values[first : first + _VALUES_A_SLICE])

    async def get_cost_matrix(self, request: pb.GetCostMatrixRequest) -> pb.GetCostMatrixResponse:
        site = await self._sites.get(request.model)
        # One past the limit is enough to be refused.
        stations = list(map(read_position, request.stations[: MAX_STATIONS + 1]))
        columns, solved = site.model.cost_columns(stations, request.tolerance), []
        # A column at a time, so that other bulk work takes turns with it.
        while (column := await self._host.bulk(lambda: next(columns, None))) is not None:
            solved.append(column)
        return with_floats(pb.GetCostMatrixResponse(**site.stamp), costs=np.transpose(solved))

    async def stream_route_graph(
        self, request: pb.StreamRouteGraphRequest
    ) -> AsyncIterator[pb.StreamRouteGraphResponse]:
        site = await self._sites.get(request.model)
        text, stamp = await self._host.bulk(_route_graph, site.model, request), site.stamp
        del site
        self._host.stream_memory.reserve(len(text))
        for first in range(0, len(text), _BYTES_A_PIECE):
            piece = str(text[first : first + _BYTES_A_PIECE], "ascii")
            yield pb.StreamRouteGraphResponse(geojson=piece, **stamp)


def _is_bulk(model: Model, trip: pb.Trip) -> bool:
    """With many via points, or several poses to a cell, a plan is far more work than a robot's."""
    grid = model.estimator.grid
    dense = grid is not None and 0 < trip.spacing < grid.resolution / _FEW_POSES_A_CELL
    return dense or len(trip.via) > _FEW_VIA_POINTS


def _time_slice(site: Ruled, trips: Iterable[pb.Trip]) -> list[pb.BatchPlanResponse]:
    """Answer the next few of `trips`."""
    replies, until = [], monotonic() + _SLICE_SECONDS
    for trip in trips:
        try:
            replies.append(pb.BatchPlanResponse(route=plan_trip(site.model, trip), **site.stamp))
        except WaypostError as error:
            failure = pb.TripFailure(reason=error.reason, message=error.message)
            replies.append(pb.BatchPlanResponse(failure=failure, **site.stamp))
        if monotonic() > until:
            break
    return replies


def _route_graph(model: Model, request: pb.StreamRouteGraphRequest) -> memoryview:
    """As JSON, kept among the solved goals. Those are shared by all rules with the same zones."""
    navigator = model.need(model.navigator, "a route graph", MAP)
    options: dict[str, Any] = {} if request.format in ("", "nav2") else {"format": request.format}
    if request.HasField("spacing"):
        options["spacing"] = request.spacing
    return navigator.goals.get(
        ("graph", *options.items(), *navigator.stations.items()),
        lambda: memoryview(json.dumps(model.route_graph(**options)).encode()),
    )


def _goals(model: Model) -> GoalCache:
    return model.need(model.navigator, "guidance", MAP).goals
