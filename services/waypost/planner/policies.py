"""waypost.v1.PolicyService."""

from typing import Any

import numpy as np

from waypost.deadline import check_deadline
from waypost.errors import WaypostError
from waypost.model import Model
from waypost.server import wire
from waypost.server.host import Host
from waypost.server.request_metrics import REQUEST_METRICS
from waypost_client.models import pinned
from waypost_client.tensors import from_array
from waypost_v1 import policy_pb2 as pb


class PolicyServicer:
    SERVICE = pb.DESCRIPTOR.services_by_name["PolicyService"]

    def __init__(self, host: Host) -> None:
        self._host = host

    async def act(self, request: pb.ActRequest) -> pb.ActResponse:
        model, version = await self._host.models.get(request.model)
        try:
            reply, count, unknown = await self._host.compute(_act, model, version, request)
        except WaypostError as error:
            if error.reason == "UNKNOWN_OBSERVATION":
                REQUEST_METRICS.observed(1, unknown=1)
            raise
        REQUEST_METRICS.observed(count, unknown)
        reply.version = version
        return reply


def _act(model: Model, version: int, request: pb.ActRequest) -> tuple[pb.ActResponse, int, int]:
    """The reply, and the numbers of observations and of unknown ones."""
    objective: dict[str, Any] = {}
    match request.WhichOneof("objective"):
        case "goal":
            objective["goal"], _ = wire.read_batch(request.goal)
        case str(field):
            objective[field] = wire.read_tensor(getattr(request, field))
    policy = model.policy(**objective, kind=request.kind or None, strict=request.strict)
    check_deadline()
    owner = pinned(request.model, version)
    policy.memory.unpack(request.memory, owner)
    policy.memory.clear(np.array(request.episode_starts, np.int64))
    actions, answers = policy.answer(wire.read_inputs(request.observation))
    reply = pb.ActResponse(unknown=bool(answers.unknown.any()), memory=policy.memory.pack(owner))
    if isinstance(actions, np.ndarray):
        reply.action_array.CopyFrom(from_array(actions))
    else:
        reply.action = actions
    if len(answers.states):
        farthest = answers.distance.argmax()
        reply.state, reply.distance = answers.states[farthest], answers.distance[farthest]
        reply.route.extend(policy.route(reply.state) if request.route else [])
    if "goal" in objective and policy.goal_states is not None:
        reply.goal_states.extend(policy.goal_states.tolist())
    return reply, len(answers.states), policy.unknown_count
