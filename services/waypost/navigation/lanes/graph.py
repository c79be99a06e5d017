"""`LaneGraph`: the finished graph, in the map's frame and units."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Node:
    id: int
    x: float
    y: float
    piece: int
    """A robot can drive between two nodes, and back, if they are of one piece. 0 is the largest."""
    decision_point: bool
    score: float
    traffic: float
    narrow: str | None
    """The narrow stretch that it is in."""
    waiting_for: tuple[str, ...]
    """The narrow stretches that end here."""


@dataclass(frozen=True)
class Edge:
    """One direction of a lane."""

    id: int
    start: Node
    end: Node
    length: float
    width: float
    """Of the passage, where it is narrowest."""
    cost: float
    """What a plan would pay for this line."""
    in_zone: bool
    """Whether a cost zone or a speed limit adds to the cost."""
    speed_limit: float | None
    one_way: bool
    narrow: str | None


@dataclass(frozen=True)
class Station:
    name: str
    node: Node
    heading: float | None


@dataclass(frozen=True)
class LaneGraph:
    name: str
    robot_radius: float
    max_speed: float
    spacing: float
    nodes: list[Node]
    edges: list[Edge]
    stations: list[Station]
    blocked_stations: list[str]
    """Those where the robot does not fit, which have no node."""

    @property
    def pieces(self) -> int:
        return len({node.piece for node in self.nodes})

    @property
    def warnings(self) -> list[str]:
        found = [f"the robot does not fit at station {name!r}" for name in self.blocked_stations]
        if not self.edges:
            found.append("the floor has no room for a lane")
        if self.pieces > 1:
            sizes = [sum(node.piece == piece for node in self.nodes) for piece in (0, 1)]
            problem = f"the graph is in {self.pieces} pieces, with no round trip between any two"
            found.append(f"{problem}; the largest have {sizes[0]} and {sizes[1]} nodes")
        return found
