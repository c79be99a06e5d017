"""waypost.v1.InferenceService."""

import json
from collections.abc import AsyncIterator

import numpy as np
from numpy.typing import ArrayLike

from waypost.abstraction.estimators import Located
from waypost.inference.scoring import score_batch
from waypost.model import Model
from waypost.server import wire
from waypost.server.host import Host
from waypost.server.preload import preload
from waypost_client.tensors import from_array
from waypost_v1 import inference_pb2 as pb
from waypost_v1.common_pb2 import Inputs

_POINTS_A_PAGE = 10_000
_STATES_A_SLICE = 8_192  # Making one holds up other calls for under a millisecond.


class InferenceServicer:
    SERVICE = pb.DESCRIPTOR.services_by_name["InferenceService"]

    def __init__(self, host: Host) -> None:
        self._host = host

    async def warm_up(self) -> None:
        await preload(self._host, self._host.models.get)

    async def score(self, request: pb.ScoreRequest) -> pb.ScoreResponse:
        version, _, scores = await self._answer(request.model, request.inputs)
        return pb.ScoreResponse(version=version, scores=scores)

    async def stream_scores(
        self, requests: AsyncIterator[pb.StreamScoresRequest]
    ) -> AsyncIterator[pb.StreamScoresResponse]:
        async for request in requests:
            version, _, scores = await self._answer(request.model, request.inputs)
            yield pb.StreamScoresResponse(version=version, scores=scores)

    async def locate(self, request: pb.LocateRequest) -> pb.LocateResponse:
        actions = wire.read_tensor(request.actions) if request.HasField("actions") else None
        version, located, scores = await self._answer(request.model, request.inputs, actions)
        return pb.LocateResponse(
            version=version,
            states=located.states.tolist(),
            scores=scores,
            confidence=located.confidence.tolist(),
            distance=located.distance.tolist(),
            unknown=located.unknown.tolist(),
        )

    async def list_decision_points(
        self, request: pb.ListDecisionPointsRequest
    ) -> pb.ListDecisionPointsResponse:
        reference, start = request.model, 0
        if request.page_token:
            pinned, start = wire.page_numbers(request.page_token, 2)
            reference = f"{reference.partition('@')[0]}@{pinned}"
        model, version = await self._host.models.get(reference)
        stop = start + wire.page_size(request.page_size, _POINTS_A_PAGE)
        reply = await self._host.bulk(_points_page, model, start, stop)
        reply.version = version
        if stop < len(model.decisions.points):
            reply.next_page_token = f"{version}.{stop}"
        return reply

    async def stream_score_map(
        self, request: pb.StreamScoreMapRequest
    ) -> AsyncIterator[pb.StreamScoreMapResponse]:
        model, version = await self._host.models.get(request.model)
        for first in range(0, model.state_count, _STATES_A_SLICE):
            states = np.arange(first, min(first + _STATES_A_SLICE, model.state_count))
            positions = model.positions(states)
            reply = pb.StreamScoreMapResponse(
                version=version,
                first_state=first,
                positions=None if positions is None else from_array(positions),
            )
            score, traffic = model.decisions.score[states], model.decisions.traffic[states]
            yield wire.with_floats(reply, scores=score, traffic=traffic)

    async def get_report(self, request: pb.GetReportRequest) -> pb.GetReportResponse:
        model, version = await self._host.models.get(request.model)
        return pb.GetReportResponse(version=version, report_json=json.dumps(model.report))

    async def _answer(
        self, reference: str, inputs: Inputs, actions: ArrayLike | None = None
    ) -> tuple[int, Located, list[float]]:
        model, version = await self._host.models.get(reference)
        located, scores = await score_batch(self._host, model, wire.read_inputs(inputs), actions)
        return version, located, scores.tolist()


def _points_page(model: Model, start: int, stop: int) -> pb.ListDecisionPointsResponse:
    page = pb.ListDecisionPointsResponse()
    for point in model.decision_points(stop)[start:]:
        entry = page.points.add(
            state=point.state, score=point.score, traffic=point.traffic, radius=point.radius
        )
        if point.position is not None:
            entry.position.x, entry.position.y = point.position[:2]
        for middle in point.exits:
            if isinstance(middle, int):
                entry.exits.add(state=middle)
            else:
                position = entry.exits.add().position
                position.x, position.y = middle[:2]
    return page
