"""The moves into and out of each place, and its table of trips by entrance and exit."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Float32s, Float64s, Int32s, Int64s, joined
from waypost.compiled import compiled
from waypost.decisions.places.rings import INSIDE, Junction
from waypost.mdp import Graph

_SMOOTHING = 1e-3  # The share of π₀ that stays uniform, so that no best move is ruled out.


class Side(NamedTuple):
    """The moves that enter the places, or those that leave them, place after place."""

    first: Int64s
    """Each place's first move."""
    moves: Int32s
    """State × actions + action."""
    exits: Int32s
    """The exit of its place that each move goes through."""

    @classmethod
    def of(cls, moves: Sequence[Int32s], exits: Sequence[Int32s]) -> Self:
        return cls(np.cumsum([0, *map(len, moves)]), joined(moves), joined(exits))

    @property
    def places(self) -> Int64s:
        """Each move's place."""
        return np.repeat(np.arange(len(self.first) - 1), np.diff(self.first))


class Gates(NamedTuple):
    """The places' square tables, entrances by exits, lie end to end in one flat array."""

    inward: Side
    outward: Side
    sizes: Int64s
    """Each place's number of exits."""
    offsets: Int64s
    """Where each table starts, and then where the last ends."""
    single: NDArray[np.bool_]
    """Whether each place is one state."""
    by_action: bool
    """Whether exits are actions. Otherwise a trip that leaves as it came has not passed through."""

    @property
    def mostly_single(self) -> bool:
        """As in a maze one cell wide."""
        return 2 * int(self.single.sum()) > len(self.single)

    @classmethod
    def of_junctions(cls, successors: Int32s, junctions: Sequence[Junction]) -> Self:
        actions, elsewhere = successors.shape[1], INSIDE - 1
        piece = np.full(len(successors) + 1, elsewhere, np.int32)  # The last is for "no move".
        entering, entrances, leaving, exits = [], [], [], []
        for junction in junctions:
            piece[junction.states] = junction.piece
            ahead, inside = piece[successors[junction.states]], junction.piece[:, None] == INSIDE
            rows, columns = np.nonzero((ahead == INSIDE) & ~inside)
            entering.append(junction.states[rows] * actions + columns)
            entrances.append(junction.piece[rows])
            rows, columns = np.nonzero((ahead >= 0) & inside)
            leaving.append(junction.states[rows] * actions + columns)
            exits.append(ahead[rows, columns])
            piece[junction.states] = elsewhere
        sizes = np.array([len(junction.mouths) for junction in junctions], np.int64)
        single = np.array([(j.piece == INSIDE).sum() == 1 for j in junctions], bool)
        sides = Side.of(entering, entrances), Side.of(leaving, exits)
        return cls(*sides, sizes, np.append(0, (sizes**2).cumsum()), single, False)

    @classmethod
    def of_states(cls, graph: Graph) -> Self:
        """Every state is a place, and its actions are its exits."""
        count, actions = graph.successors.shape
        moves = np.flatnonzero(graph.successors >= 0).astype(np.int32)
        targets, bounds = graph.successors.ravel()[moves], np.arange(count + 1)
        outward = Side(np.searchsorted(moves // actions, bounds), moves, moves % actions)
        order = np.argsort(targets, kind="stable")
        last = outward.exits[order]
        entrances = last if graph.opposite is None else graph.opposite[last]
        inward = Side(np.searchsorted(targets[order], bounds), moves[order], entrances)
        sizes = np.full(count, actions)
        return cls(inward, outward, sizes, bounds * actions**2, np.ones(count, bool), True)


@compiled
def make_default_policy(gates: Gates, flows: Float32s) -> None:
    """Turn flows into π₀(exit | place, entrance), in place."""
    for place, size in enumerate(gates.sizes):
        for start in range(gates.offsets[place], gates.offsets[place + 1], size):
            row = flows[start : start + size]
            total = row.sum()
            row *= (1 - _SMOOTHING) / total if total else 0.0
            row += (_SMOOTHING if total else 1.0) / size


@compiled
def add_return_trips(gates: Gates, flows: Float32s) -> None:
    """Count each passage again as the trip's reverse makes it."""
    for place, size in enumerate(gates.sizes):
        for entrance in range(size):
            for way_out in range(entrance):
                there = gates.offsets[place] + entrance * size + way_out
                back = gates.offsets[place] + way_out * size + entrance
                flows[there] = flows[back] = flows[there] + flows[back]


@compiled
def conditional_entropy(
    table: Float32s | Float64s, size: int, cap: float = np.inf
) -> tuple[float, float]:
    """A table's trips × H(exit | entrance) in nats, and the part on at most `cap` of each entry."""
    whole = capped = 0.0
    for start in range(0, size * size, size):
        total = 0.0
        for entry in range(start, start + size):
            total += table[entry]
        for entry in range(start, start + size):
            flow = float(table[entry])
            if 0 < flow < total:
                whole += flow * np.log(total / flow)
                capped += min(flow, cap) * np.log(total / flow)
    return whole, capped


@compiled
def visits_and_entropy(gates: Gates, flows: Float32s, caps: Float64s) -> Float64s:
    """Three rows: each place's trips, and both results of `conditional_entropy`."""
    found = np.zeros((3, len(gates.sizes)))
    for place, size in enumerate(gates.sizes):
        table = flows[gates.offsets[place] : gates.offsets[place + 1]]
        found[0, place] = table.astype(np.float64).sum()
        found[1, place], found[2, place] = conditional_entropy(table, size, caps[place])
    return found
