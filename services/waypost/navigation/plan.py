"""A route between two positions, and what a robot on its way is told."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from waypost.arrays import Float64s

Position: TypeAlias = tuple[float, ...]
"""(x, y) in the world's own frame."""
Place: TypeAlias = ArrayLike | str
"""(x, y), (x, y, heading) or a station's name."""


class Waypoint(NamedTuple):
    x: float
    y: float
    heading: float
    """Radians from the x axis towards the y axis: towards the next waypoint, or as it arrives."""


class Poses(Sequence[Waypoint]):
    """Waypoints in one array, which `np.asarray` gives. A long route has tens of thousands."""

    def __init__(self, rows: Float64s) -> None:
        self._rows = rows

    def tolist(self) -> list[Waypoint]:
        return list(map(Waypoint._make, self._rows.tolist()))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Float64s:
        return np.array(self._rows, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        rows = self._rows[index]
        return Poses(rows).tolist() if isinstance(index, slice) else Waypoint(*rows.tolist())

    def __iter__(self) -> Iterator[Waypoint]:
        return iter(self.tolist())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self.tolist() == list(other)

    def __repr__(self) -> str:
        return repr(self.tolist())


@dataclass(frozen=True)
class Turn:
    """The exit that a route takes from a place."""

    place: Position
    exit: Position
    direction: str
    """`straight`, or `left` or `right`, perhaps after `slight` or `sharp`."""
    angle: float
    """From the entrance's direction to the exit's, in radians. Left is positive."""
    distance: float
    """Along the route, from its start to where it is nearest the place's centre."""
    instruction: str
    """As a person would say it, such as "take the second left"."""


@dataclass(frozen=True)
class Plan:
    path: list[Position]
    """Cell by cell, with both ends."""
    actions: list[int]
    """The world's own actions, one for each step of `path`."""
    length: float
    """Geometric, in the world's units."""
    cost: float
    """What the plan minimises."""
    decisions: list[Position]
    """The decision points passed, in order."""
    waypoints: list[Waypoint] = field(default_factory=list)
    """On a map, the route as a few straight, collision-checked lines, with both ends."""
    speeds: list[float] = field(default_factory=list)
    """The speed limit on each of those lines."""
    duration: float = 0.0
    """The seconds that they take at those speeds."""
    way_out: list[Position] = field(default_factory=list)
    """The ends of the first line, if the robot starts too near something. No other line is."""
    poses: Sequence[Waypoint] = field(default_factory=list)
    """With the option `spacing`, poses at most that far apart along the lines."""
    turns: list[Turn] = field(default_factory=list)
    """The exit to take at each of `decisions`."""


@dataclass(frozen=True)
class Guidance:
    """What to do next from one position."""

    waypoint: Waypoint
    """Drive straight here. Its heading is that of the line to it."""
    decision: Position | None
    """The next decision point, if one lies ahead."""
    cost_to_go: float
    arrived: bool
    """Whether the position is in the cell where the route ends."""
    goal_state: int
    """That cell's state. With a tolerance, it may not be the goal's own."""
    speed: float = 0.0
    """The speed limit at the position."""
    way_out: bool = False
    """Whether the robot is too near something, so that the line to `waypoint` is its way out."""
    goal_occupied: bool = False
    """Whether an obstacle stands on the goal, so that the route stops short of it."""
    turn: Turn | None = None
    """The exit to take at `decision`."""
