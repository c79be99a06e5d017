"""What the planner answers with, read from its messages."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from waypost_v1 import planner_pb2 as pb

Position: TypeAlias = tuple[float, float]


class Waypoint(NamedTuple):
    x: float
    y: float
    heading: float
    """Radians from the x axis towards the y axis."""


@dataclass(frozen=True)
class Turn:
    """The exit that a route takes from a decision point."""

    place: Position
    exit: Position
    direction: str
    """`straight`, or `left` or `right`, perhaps after `slight` or `sharp`."""
    angle: float
    """In radians. Left is positive."""
    distance: float
    """Along the route, from its start."""
    instruction: str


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
    speeds: list[float]
    """The speed limit on each of those lines."""
    duration: float
    """The seconds that they take at those speeds."""
    way_out: list[Position]
    """The ends of the first line, if the robot starts too near something."""
    poses: list[Waypoint]
    """With the option `spacing`, poses at most that far apart along the lines."""
    turns: list[Turn]
    rules_revision: int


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
    speed: float
    """The speed limit at the position."""
    way_out: bool
    """Whether the robot is too near something, so that the line to `waypoint` is its way out."""
    goal_occupied: bool
    """Whether an obstacle stands on the goal, so that the route stops short of it."""
    turn: Turn | None
    rules_revision: int


def read_plan(version: int, route: pb.Route, rules_revision: int = 0) -> Plan:
    number = _whole_if_so if route.in_cells else float
    flat, poses = list(map(int, route.path[:])) if route.in_cells else route.path[:], route.poses[:]
    return Plan(
        version=version,
        path=list(zip(flat[::2], flat[1::2], strict=True)),
        actions=route.actions[:],
        length=route.length,
        cost=route.cost,
        decisions=[(number(point.x), number(point.y)) for point in route.decisions],
        waypoints=[Waypoint(number(w.x), number(w.y), w.heading) for w in route.waypoints],
        speeds=route.speeds[:],
        duration=route.duration,
        way_out=[(number(point.x), number(point.y)) for point in route.way_out],
        poses=list(map(Waypoint, poses[::3], poses[1::3], poses[2::3])),
        turns=[_turn(turn, number) for turn in route.turns],
        rules_revision=rules_revision,
    )


def read_guidance(reply: pb.ReplanResponse) -> Guidance:
    return Guidance(
        reply.version,
        Waypoint(reply.waypoint.x, reply.waypoint.y, reply.waypoint.heading),
        (reply.decision.x, reply.decision.y) if reply.HasField("decision") else None,
        reply.cost_to_go,
        reply.arrived,
        reply.speed,
        reply.way_out,
        reply.goal_occupied,
        _turn(reply.turn, float) if reply.HasField("turn") else None,
        reply.rules_revision,
    )


def _whole_if_so(value: float) -> float:
    return int(value) if value.is_integer() else value


def _turn(turn: pb.Turn, number: Callable[[float], Any]) -> Turn:
    place, towards = ((number(point.x), number(point.y)) for point in (turn.place, turn.exit))
    return Turn(place, towards, turn.direction, turn.angle, turn.distance, turn.instruction)
