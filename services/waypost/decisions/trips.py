"""The compiled loops of `routes`: every trip to one destination, pushed along its best routes.

Best moves are listed in the order that their states were settled, so a sweep up the list runs away
from the destination and a sweep down it runs with the trips.
"""

from typing import NamedTuple

import numpy as np

from waypost.arrays import Float64s, Int32s
from waypost.compiled import compiled
from waypost.decisions.tables import TurnTable
from waypost.mdp.prefetch import prefetch
from waypost.mdp.search import Costs, move_cost

_AHEAD = 24  # Steps between asking for memory and reading it.
_TINY = 2.0**-256
"""The unit in which the partition function Z is rescaled."""


class FlowSums(NamedTuple):
    """Sums over destinations."""

    flows: TurnTable
    """The trips that make each turn."""
    tie_entropy: Float64s
    """For each state, the nats that its trips leave open between equally good moves."""
    started: Float64s
    """The trips that set out from each state."""


class Moves(NamedTuple):
    """The best moves to one destination. The space is reused for the next."""

    rank: Int32s
    """Each state's place in the order of settling."""
    first: Int32s
    """By rank: the state's first move. Its last is the one before the next state's first."""
    scale: Int32s
    """By rank: Z is `partition` times this power of `_TINY`. Z itself underflows on long routes."""
    action: Int32s
    target: Int32s
    """The rank of the state that the move leads to."""
    row: Int32s
    """That state × actions + the action: where a `TurnTable` holds the turns after this move."""
    partition: Float64s
    """Z: the chance that the default policy goes on from the move by best moves alone."""
    trips: Float64s
    counted: Float64s
    """The trips again; if they are tapered, each divided by its whole cost."""


def empty_moves(states: int, actions: int) -> Moves:
    rank, first, scale = np.empty((3, states + 1), np.int32)
    action, target, row = np.empty((3, states * actions), np.int32)
    partition, trips, counted = np.empty((3, states * actions))
    return Moves(rank, first, scale, action, target, row, partition, trips, counted)


@compiled
def list_moves(
    successors: Int32s, costs: Costs, labels: Float64s, order: Int32s, moves: Moves
) -> int:
    """Fill in `first`, `action` and `target`, and count the moves."""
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
                moves.row[count] = successor * actions + action
                moves.action[count], moves.target[count] = action, moves.rank[successor]
                count += 1
    moves.first[len(order)] = count
    return count


@compiled
def weigh_moves(moves: Moves, states: int, default: TurnTable, actions: int) -> None:
    """The backward pass: Z(s, m) = Σ π₀(a | s, m) · Z(s′, a), over the best moves a."""
    policy, last_move = default.reshape(-1), moves.first[states] - 1
    for rank in range(states):
        first, stop = moves.first[rank], moves.first[rank + 1]
        scale = moves.scale[moves.target[first]] if first < stop else 0
        for move in range(first + 1, stop):
            scale = min(scale, moves.scale[moves.target[move]])
        total = 0.0
        for move in range(first, stop):
            prefetch(policy, moves.row[min(move + _AHEAD, last_move)] * actions)
            target, row, partition = moves.target[move], moves.row[move] * actions, 0.0
            for onward in range(moves.first[target], moves.first[target + 1]):
                prior = policy[row + moves.action[onward]] if len(policy) else 1 / actions
                partition += prior * moves.partition[onward]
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
    moves: Moves, order: Int32s, default: TurnTable, labels: Float64s, tapered: bool, sums: FlowSums
) -> None:
    """The forward pass, along π(a | s, m, destination) ∝ π₀(a | s, m) · Z(s′, a).

    In the flows, a `tapered` trip counts at each state for the share of its cost still to go.
    """
    policy, flows, actions = default.reshape(-1), sums.flows.reshape(-1), sums.flows.shape[1]
    for rank, state in enumerate(order):
        for move in range(moves.first[rank], moves.first[rank + 1]):
            moves.counted[move] = moves.trips[move] / (labels[state] if tapered else 1)
    for move in range(moves.first[len(order)] - 1, -1, -1):
        soon = max(move - _AHEAD, 0)
        prefetch(flows, moves.row[soon] * actions)
        prefetch(policy, moves.row[soon] * actions)
        target, row = moves.target[move], moves.row[move] * actions
        trips, counted = moves.trips[move], moves.counted[move]
        first, stop = moves.first[target], moves.first[target + 1]
        flow = counted * labels[order[target]] if tapered else counted
        if stop - first == 1:
            moves.trips[first] += trips
            moves.counted[first] += counted
            flows[row + moves.action[first]] += flow
            continue
        total = tie_entropy = 0.0
        for onward in range(first, stop):
            prior = policy[row + moves.action[onward]] if len(policy) else 1.0
            total += prior * moves.partition[onward]
        for onward in range(first, stop):
            prior = policy[row + moves.action[onward]] if len(policy) else 1.0
            share = max(prior * moves.partition[onward] / total, 1e-20)
            moves.trips[onward] += trips * share
            moves.counted[onward] += counted * share
            flows[row + moves.action[onward]] += flow * share
            tie_entropy -= share * np.log(np.float32(share))
        sums.tie_entropy[order[target]] += trips * tie_entropy
