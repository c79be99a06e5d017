"""The compiled loops of `routes`: every trip to one destination, pushed along its best routes.

Best moves are listed in the order that their states were settled, so a sweep up the list runs away
from the destination and a sweep down it runs with the trips.
"""

from typing import NamedTuple, Self

import numpy as np

from waypost.arrays import Float32s, Float64s, Int32s, Int64s
from waypost.compiled import compiled
from waypost.decisions.gates import Gates, conditional_entropy
from waypost.mdp.prefetch import prefetch
from waypost.mdp.search import Costs, move_cost

_AHEAD = 24  # Steps between asking for memory and reading it.
_TINY = 2.0**-256
"""The unit in which the partition function Z is rescaled."""


class TripSums(NamedTuple):
    """Sums over destinations."""

    flows: Float32s
    """The trips through each place, by entrance and exit, laid out by `Gates`."""
    tie_entropy: Float64s
    """For each place, its trips × H(exit | entrance, destination), in nats."""
    visits: Float64s
    """The trips that pass through each state."""
    started: Float64s
    """The trips that set out from each state."""


class DefaultPolicy(NamedTuple):
    """π₀ in the places of one state. Elsewhere it is even among the best moves."""

    table: Float32s
    """Laid out by `Gates`. Until it is learned it is empty, and all best routes are alike."""
    rows: Int64s
    """By state × actions + action: the table's row for what follows that move, or -1."""
    columns: Int32s
    """Likewise, the exit that the move takes."""

    @classmethod
    def uniform(cls) -> Self:
        return cls(np.empty(0, np.float32), np.empty(0, np.int64), np.empty(0, np.int32))

    @classmethod
    def of(cls, gates: Gates, table: Float32s, moves: int) -> Self:
        rows, columns = np.full(moves, -1), np.zeros(moves, np.int32)
        inward, outward, entered = gates.inward, gates.outward, gates.inward.places
        starts = gates.offsets[entered] + inward.exits * gates.sizes[entered]
        entering, leaving = gates.single[entered], gates.single[outward.places]
        rows[inward.moves[entering]] = starts[entering]
        columns[outward.moves[leaving]] = outward.exits[leaving]
        return cls(table, rows, columns)


class BestMoves(NamedTuple):
    """The best moves to one destination. The space is reused for the next."""

    rank: Int32s
    """Each state's position in the order of settling."""
    first: Int32s
    """By rank: the state's first move. Its last is the one before the next state's first."""
    scale: Int32s
    """By rank: Z is `partition` times this power of `_TINY`. Z underflows on long routes."""
    exit_at: Int32s
    """By rank: the exit that the state lies in, of the place being counted. Otherwise -1."""
    key: Int32s
    """State × actions + action."""
    target: Int32s
    """The rank of the state that the move leads to."""
    partition: Float64s
    """Z: the chance that the default policy goes on from the move by best moves alone."""
    trips: Float64s
    counted: Float64s
    """The trips again; if they are tapered, each divided by its whole cost."""

    @classmethod
    def empty(cls, states: int, actions: int) -> Self:
        rank, first, scale, exit_at = np.full((4, states + 1), -1, np.int32)
        key, target = np.empty((2, states * actions), np.int32)
        return cls(rank, first, scale, exit_at, key, target, *np.empty((3, states * actions)))


@compiled
def list_moves(
    successors: Int32s, costs: Costs, labels: Float64s, order: Int32s, moves: BestMoves
) -> int:
    """Fill in `rank`, `first`, `key` and `target`, and count the moves."""
    count, actions = 0, successors.shape[1]
    for rank, state in enumerate(order):
        soon = order[min(rank + _AHEAD, len(order) - 1)]
        prefetch(successors, soon * actions)
        prefetch(labels, soon)
        prefetch(moves.rank, soon)
        moves.rank[state], moves.first[rank] = rank, count
        label = labels[state]
        for action in range(actions):
            successor = successors[state, action]
            if (
                successor >= 0
                and labels[successor] + move_cost(costs, state, action, successor) == label
            ):
                moves.key[count] = state * actions + action
                moves.target[count] = moves.rank[successor]
                count += 1
    moves.first[len(order)] = count
    return count


@compiled
def _priors(moves: BestMoves, default: DefaultPolicy, move: int, priors: Float64s) -> None:
    """π₀ of each best move that can follow `move`, which enters a place of one state."""
    first, row = moves.first[moves.target[move]], default.rows[moves.key[move]]
    for onward in range(first, moves.first[moves.target[move] + 1]):
        priors[onward - first] = default.table[row + default.columns[moves.key[onward]]]


@compiled
def _shares(moves: BestMoves, default: DefaultPolicy, move: int, shares: Float64s) -> None:
    """π ∝ π₀ · Z, over the best moves that can follow `move`."""
    first, stop = moves.first[moves.target[move]], moves.first[moves.target[move] + 1]
    tabled, total = len(default.table) > 0 and default.rows[moves.key[move]] >= 0, 0.0
    if tabled:
        _priors(moves, default, move, shares)
    for index in range(stop - first):
        shares[index] = (shares[index] if tabled else 1.0) * moves.partition[first + index]
        total += shares[index]
    for index in range(stop - first):
        shares[index] = max(shares[index] / total, 1e-20)


@compiled
def weigh_moves(moves: BestMoves, states: int, default: DefaultPolicy, actions: int) -> None:
    """The backward pass: Z(s, m) = Σ π₀(a | s, m) · Z(s′, a), over the best moves a."""
    priors, learned = np.empty(actions), len(default.table) > 0
    for rank in range(states):
        first, stop = moves.first[rank], moves.first[rank + 1]
        scale = moves.scale[moves.target[first]] if first < stop else 0
        for move in range(first + 1, stop):
            scale = min(scale, moves.scale[moves.target[move]])
        total = 0.0
        for move in range(first, stop):
            target, partition = moves.target[move], 0.0
            onward, choices = moves.first[target], moves.first[target + 1] - moves.first[target]
            tabled = learned and default.rows[moves.key[move]] >= 0
            if tabled:
                _priors(moves, default, move, priors)
            for index in range(choices):
                prior = priors[index] if tabled else 1 / (choices if learned else actions)
                partition += prior * moves.partition[onward + index]
            if partition == 0:  # The move arrives.
                partition = 1.0
            if moves.scale[target] > scale:
                partition *= _TINY if moves.scale[target] == scale + 1 else _TINY * _TINY
            moves.partition[move] = partition
            total += partition
        if 0 < total < _TINY:
            for move in range(first, stop):
                moves.partition[move] /= _TINY
            scale, total = scale + 1, total / _TINY
        moves.scale[rank] = scale
        for move in range(first, stop):
            moves.trips[move] = moves.partition[move] / total


@compiled
def push_trips(
    moves: BestMoves, order: Int32s, default: DefaultPolicy, to_go: Float64s, sums: TripSums
) -> None:
    """The forward pass. A trip counts at each state for `to_go` there / `to_go` at its start."""
    shares = np.empty(len(moves.key) // (len(moves.rank) - 1))
    for rank in range(len(order)):
        for move in range(moves.first[rank], moves.first[rank + 1]):
            moves.counted[move] = moves.trips[move] / to_go[rank]
    for move in range(moves.first[len(order)] - 1, -1, -1):
        prefetch(sums.visits, order[moves.target[max(move - _AHEAD, 0)]])
        target = moves.target[move]
        first, stop = moves.first[target], moves.first[target + 1]
        total = 0.0
        if stop - first > 1 and len(default.table) and default.rows[moves.key[move]] >= 0:
            _shares(moves, default, move, shares)
        elif stop - first > 1:  # As `_shares` would, without the cost of a call.
            for onward in range(first, stop):
                total += moves.partition[onward]
        for onward in range(first, stop):
            share = 1.0
            if stop - first > 1:
                share = moves.partition[onward] / total if total else shares[onward - first]
            moves.trips[onward] += moves.trips[move] * share
            moves.counted[onward] += moves.counted[move] * share
            sums.visits[order[target]] += moves.counted[move] * share * to_go[target]


@compiled
def count_passages(
    moves: BestMoves,
    successors: Int32s,
    labels: Float64s,
    default: DefaultPolicy,
    to_go: Float64s,
    gates: Gates,
    sums: TripSums,
) -> None:
    """Follow the trips that enter each place to the exit where they leave it."""
    inward, outward, heads = gates.inward, gates.outward, successors.reshape(-1)
    actions, shares = successors.shape[1], np.empty(successors.shape[1])
    joint = np.empty(gates.sizes.max() ** 2 if len(gates.sizes) else 0)
    for place, size in enumerate(gates.sizes):
        for gate in range(outward.first[place], outward.first[place + 1]):
            if labels[heads[outward.moves[gate]]] < np.inf:
                moves.exit_at[moves.rank[heads[outward.moves[gate]]]] = outward.exits[gate]
        joint[: size * size] = 0
        for gate in range(inward.first[place], inward.first[place + 1]):
            state, entrance = inward.moves[gate] // actions, inward.exits[gate]
            if labels[state] == np.inf:
                continue
            for move in range(moves.first[moves.rank[state]], moves.first[moves.rank[state] + 1]):
                if moves.key[move] != inward.moves[gate]:
                    continue
                first, stop = moves.first[moves.target[move]], moves.first[moves.target[move] + 1]
                if stop - first > 1:
                    _shares(moves, default, move, shares)
                for onward in range(first, stop):
                    end = moves.target[onward]
                    if moves.exit_at[end] < 0:
                        end = _way_out(moves, end)
                    way_out = moves.key[onward] % actions if gates.by_action else moves.exit_at[end]
                    if way_out >= 0 and (gates.by_action or way_out != entrance):
                        entry = entrance * size + way_out
                        share = shares[onward - first] if stop - first > 1 else 1.0
                        joint[entry] += moves.trips[move] * share
                        halfway = (to_go[moves.rank[state]] + to_go[end]) / 2
                        sums.flows[gates.offsets[place] + entry] += (
                            moves.counted[move] * share * halfway
                        )
        sums.tie_entropy[place] += conditional_entropy(joint, size, np.inf)[0]
        for gate in range(outward.first[place], outward.first[place + 1]):
            moves.exit_at[moves.rank[heads[outward.moves[gate]]]] = -1


@compiled
def _way_out(moves: BestMoves, rank: int) -> int:
    """Where the busiest moves reach an exit, or else the destination."""
    while moves.exit_at[rank] < 0 and moves.first[rank] < moves.first[rank + 1]:
        busiest = moves.first[rank]
        for move in range(busiest + 1, moves.first[rank + 1]):
            if moves.trips[move] > moves.trips[busiest]:
                busiest = move
        rank = moves.target[busiest]
    return rank
