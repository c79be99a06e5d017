"""waypost.v1.PolicyService."""

from typing import Any

from waypost.errors import WaypostError
from waypost.model import Model
from waypost.server import wire
from waypost.server.host import Host
from waypost.server.request_metrics import REQUEST_METRICS
from waypost_v1 import policy_pb2 as pb


class PolicyServicer:
    SERVICE = pb.DESCRIPTOR.services_by_name["PolicyService"]

    def __init__(self, host: Host) -> None:
        self._host = host

    async def act(self, request: pb.ActRequest) -> pb.ActResponse:
        model, version = await self._host.models.get(request.model)
        try:
            reply = await self._host.compute(_act, model, request)
        except WaypostError as error:
            if error.reason == "UNKNOWN_OBSERVATION":
                REQUEST_METRICS.observed(1, unknown=1)
            raise
        REQUEST_METRICS.observed(1, reply.unknown)
        reply.version = version
        return reply


def _act(model: Model, request: pb.ActRequest) -> pb.ActResponse:
    objective: dict[str, Any] = {}
    match request.WhichOneof("objective"):
        case "goal":
            objective["goal"], _ = wire.read_batch(request.goal)
        case str(field):
            objective[field] = wire.read_tensor(getattr(request, field))
    policy = model.policy(**objective, kind=request.kind or "vi", strict=request.strict)
    step = policy.step(wire.read_inputs(request.observation), route=request.route)
    resolved = policy.goal_states if "goal" in objective else None
    return pb.ActResponse(**vars(step), goal_states=None if resolved is None else resolved.tolist())
