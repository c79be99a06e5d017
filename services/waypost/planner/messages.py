"""The planner's requests as a model's calls, and the model's answers as messages."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from waypost.errors import InvalidInput
from waypost.model import Model
from waypost.navigation.plan import Guidance, Plan, Turn
from waypost.server.wire import with_floats
from waypost_client.positions import read_position
from waypost_v1 import planner_pb2 as pb
from waypost_v1.common_pb2 import Position


def required(message: Any, field: str) -> Any:
    """A position that was left out must not be taken for (0, 0)."""
    if not message.HasField(field):
        raise InvalidInput("BAD_REQUEST", f"the request has no {field}")
    return read_position(getattr(message, field))


def plan_trip(model: Model, trip: pb.Trip) -> pb.Route:
    options = {
        "via": list(map(read_position, trip.via)),
        "tolerance": trip.tolerance,
        "obstacles": _discs(trip.obstacles),
    }
    given = {name: value for name, value in options.items() if value}
    if trip.HasField("spacing"):
        given["spacing"] = trip.spacing
    return route_message(model.plan(required(trip, "start"), required(trip, "goal"), **given))


def guide(model: Model, request: pb.ReplanRequest) -> Guidance:
    return model.guide(
        required(request, "position"),
        required(request, "goal"),
        tolerance=request.tolerance,
        obstacles=_discs(request.obstacles),
    )


def route_message(plan: Plan) -> pb.Route:
    route = pb.Route(
        path=chain.from_iterable(plan.path),
        actions=plan.actions,
        length=plan.length,
        cost=plan.cost,
        decisions=map(_position, plan.decisions),
        in_cells=isinstance(plan.path[0][0], int),
        speeds=plan.speeds,
        duration=plan.duration,
        way_out=map(_position, plan.way_out),
        turns=map(_turn, plan.turns),
    )
    for x, y, heading in plan.waypoints:
        route.waypoints.add(x=x, y=y, heading=heading)
    return with_floats(route, poses=plan.poses) if plan.poses else route


def guidance_message(guidance: Guidance, stamp: dict[str, Any]) -> pb.ReplanResponse:
    return pb.ReplanResponse(
        waypoint=pb.Waypoint(**guidance.waypoint._asdict()),
        decision=None if guidance.decision is None else _position(guidance.decision),
        cost_to_go=guidance.cost_to_go,
        arrived=guidance.arrived,
        speed=guidance.speed,
        way_out=guidance.way_out,
        goal_occupied=guidance.goal_occupied,
        turn=None if guidance.turn is None else _turn(guidance.turn),
        **stamp,
    )


def _turn(turn: Turn) -> pb.Turn:
    positions: dict[str, Any] = {"place": _position(turn.place), "exit": _position(turn.exit)}
    return pb.Turn(**vars(turn) | positions)


def _discs(obstacles: Iterable[pb.Obstacle]) -> list[tuple[float, float, float]]:
    return [(obstacle.x, obstacle.y, obstacle.radius) for obstacle in obstacles]


def _position(position: Sequence[float]) -> Position:
    return Position(x=position[0], y=position[1])
