"""What every method finds out about a world's decisions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waypost.arrays import Float32s, Int32s, joined, require
from waypost.errors import InvalidInput
from waypost.snapshot import Arrays, nest, unnest


@dataclass(frozen=True)
class Places:
    """The decision points, strongest first. The first four fields have an entry for each."""

    centres: Int32s
    radii: Float32s
    """In the world's units: metres, cells or moves."""
    traffic: Float32s
    """The share of trips that pass through."""
    exit_counts: Int32s
    exits: Int32s
    """A state in the middle of each exit, place after place."""
    labels: Int32s
    """Each state's place, or -1."""
    rim: Int32s
    """The states just outside each place's ball, which a route through it must cross."""
    rim_exits: Int32s
    """For each of those, its exit, as an index into `exits`."""

    @classmethod
    def of(
        cls, rows: Sequence[tuple[int, float, float, Int32s, Int32s, Int32s]], labels: ArrayLike
    ) -> Self:
        """A row has a place's centre, radius, traffic, exits, rim, and exit for each of the rim."""
        centres, radii, traffic, exits, rims, rim_exits = (
            zip(*rows, strict=True) if rows else [()] * 6
        )
        counts = np.array([len(states) for states in exits], np.int32)
        numbered = map(np.add, rim_exits, counts.cumsum() - counts)
        return cls(
            np.array(centres, np.int32),
            np.array(radii, np.float32),
            np.array(traffic, np.float32),
            counts,
            joined(exits),
            np.asarray(labels, np.int32),
            joined(rims),
            joined(numbered),
        )

    @classmethod
    def at_states(
        cls, points: Int32s, traffic: Float32s, successors: NDArray[Any] | None = None
    ) -> Self:
        """Places of one state each, whose exits are their `successors`. `traffic` is by state."""
        labels, rows = np.full(len(traffic), -1), []
        labels[points] = np.arange(len(points))
        for point in points.tolist():
            exits = np.setdiff1d([] if successors is None else successors[point], [-1, point])
            exits = exits.astype(np.int32)
            rows.append(
                (point, 0.0, traffic[point], exits, exits, np.arange(len(exits), dtype=np.int32))
            )
        return cls.of(rows, labels)

    @cached_property
    def first_exit(self) -> Int32s:
        """Where each place's exits begin in `exits`, and then where the last end."""
        return np.append(np.int32(0), self.exit_counts).cumsum(dtype=np.int32)

    def check(self, state_count: int) -> None:
        """Raises ValueError unless these could be the places of that many states."""
        each = (self.centres.size,)
        require(self.centres, np.int32, each, "decision points", below=state_count)
        require(self.radii, np.float32, each, "places' radii")
        require(self.traffic, np.float32, each, "places' shares of traffic")
        require(self.exit_counts, np.int32, each, "numbers of exits", below=self.exits.size + 1)
        require(self.exits, np.int32, (int(self.exit_counts.sum()),), "exits", below=state_count)
        require(self.labels + 1, np.int32, (state_count,), "states' places", below=each[0] + 1)
        require(self.rim, np.int32, (self.rim.size,), "places' rims", below=state_count)
        require(self.rim_exits, np.int32, self.rim.shape, "rims' exits", below=len(self.exits))


@dataclass(frozen=True)
class DecisionPoint:
    state: int
    position: tuple[float, ...] | None
    """None where states have no position, as in a model learned from images."""
    score: float
    traffic: float
    radius: float
    """How far the place extends from `position`, in the world's units or in moves."""
    exits: tuple[tuple[float, ...], ...] | tuple[int, ...]
    """The middle of each way out: a position, or a state where states have no position."""


@dataclass(frozen=True)
class Decisions:
    """`score` and `traffic` have one entry a state."""

    score: Float32s
    """Bits a visit. NaN marks a state that was never visited, where the method can tell."""
    traffic: Float32s
    """Visits a trip."""
    places: Places

    @property
    def points(self) -> Int32s:
        """The decision points' states, strongest first."""
        return self.places.centres

    def listed(
        self, positions: Callable[[Int32s], NDArray[Any] | None], limit: int | None
    ) -> list[DecisionPoint]:
        """The strongest `limit` places, given where states lie, if anywhere."""
        if limit is not None and limit < 0:
            raise InvalidInput("BAD_REQUEST", f"limit must not be negative, but is {limit}")

        def tuples(states: Int32s) -> list[Any]:
            return [] if (found := positions(states)) is None else list(map(tuple, found.tolist()))

        places = self.places
        states = places.centres[:limit]
        bounds = places.first_exit[: len(states) + 1].tolist()
        ways_out = places.exits[: bounds[-1]]
        centres = tuples(states) or [None for _ in states]
        exits = tuples(ways_out) or ways_out.tolist()
        figures = self.score[states], places.traffic[:limit], places.radii[:limit]
        columns = states.tolist(), centres, *(column.tolist() for column in figures)
        own_exits = (tuple(exits[start:stop]) for start, stop in pairwise(bounds))
        return [DecisionPoint(*row) for row in zip(*columns, own_exits, strict=True)]

    def arrays(self) -> Arrays:
        places = {field.name: getattr(self.places, field.name) for field in fields(Places)}
        return {"score": self.score, "traffic": self.traffic} | nest("places", places)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Rebuild what `arrays` gave. Raises ValueError, TypeError or KeyError if it is wrong."""
        score, traffic = arrays["score"], arrays["traffic"]
        require(np.where(np.isnan(score), 0, score), np.float32, (score.size,), "scores")
        require(traffic, np.float32, score.shape, "shares of traffic")
        places = Places(**unnest("places", arrays))
        places.check(len(score))
        return cls(score, traffic, places)
