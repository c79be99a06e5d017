"""A route between two positions."""

from dataclasses import dataclass

from waypost.model.answers import Position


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
