"""The compiled loops of `routes`: every trip to one destination, pushed along its best routes.

Best moves are listed in the order that their states were settled, so a sweep up the list runs away
from the destination and a sweep down it runs with the trips.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from waypost.compiled import compiled
from waypost.mdp.search import Costs, Floats, Ints, move_cost

Table = NDArray[np.float32]
"""States × last action × next action."""

UNIFORM: Table = np.empty((0, 0, 0), np.float32)
"""Stands for the default policy that finds all actions equally likely."""

_AHEAD = 24  # Moves between asking for a table's row and reading it.


class Tally(NamedTuple):
    """Sums over destinations."""

    flows: Table
    """The trips that make each turn."""
    doubt: Floats
    """For each state, the nats that its trips leave open between equally good moves."""


class Moves(NamedTuple):
    """The best moves to one destination. The space is reused for the next."""

    span: Ints
    """States × 2: the state's first move, and the one after its last."""
    action: Ints
    target: Ints
    worth: Floats
    """log Z: the log chance that the default policy goes on from the move by best moves alone."""
    trips: Floats


def empty_moves(states: int, actions: int) -> Moves:
    size = states * actions + 1
    action, target = np.empty((2, size), np.int32)
    return Moves(np.empty((states, 2), np.int32), action, target, np.empty(size), np.empty(size))


@compiled
def list_moves(successors: Ints, costs: Costs, labels: Floats, order: Ints, moves: Moves) -> int:
    """Fill in `span`, `action` and `target`, and count the moves."""
    count = 0
    for state in order:
        moves.span[state, 0] = count
        for action in range(successors.shape[1]):
            # Write every move and keep the best: a branch here would often be mispredicted.
            successor = successors[state, action]
            target = max(successor, 0)
            moves.action[count], moves.target[count] = action, target
            through = labels[target] + move_cost(costs, state, action, target)
            count += (successor >= 0) & (through == labels[state])
        moves.span[state, 1] = count
    return count


@compiled
def weigh_moves(moves: Moves, count: int, log_default: Table, actions: int) -> None:
    """The backward pass: Z(s, m) = Σ π₀(a | s, m) · Z(s′, a), over the best moves a."""
    uniform = -np.log(actions)
    for move in range(count):
        _ask_for_row(log_default, moves, min(move + _AHEAD, count - 1))
        state, last = moves.target[move], moves.action[move]
        first, stop = moves.span[state, 0], moves.span[state, 1]
        worth = 0.0
        for onward in range(first, stop):
            prior = log_default[state, last, moves.action[onward]] if len(log_default) else uniform
            term = prior + moves.worth[onward]
            worth = term if onward == first else _log_sum(worth, term)
        moves.worth[move] = worth


@compiled
def start_trips(moves: Moves, labels: Floats, order: Ints, tapered: bool) -> None:
    """Set out one trip from each state, shared between its best moves in proportion to Z."""
    for state in order:
        first, stop = moves.span[state, 0], moves.span[state, 1]
        weight = 1 / labels[state] if tapered else 1.0
        if stop - first == 1:
            moves.trips[first] = weight
        elif stop > first:
            total = moves.worth[first]
            for move in range(first + 1, stop):
                total = _log_sum(total, moves.worth[move])
            for move in range(first, stop):
                moves.trips[move] = weight * np.exp(moves.worth[move] - total)


@compiled
def push_trips(
    moves: Moves, count: int, log_default: Table, labels: Floats, tapered: bool, tally: Tally
) -> None:
    """The forward pass, along π(a | s, m, destination) ∝ π₀(a | s, m) · Z(s′, a).

    A `tapered` trip counts, at each state, for the share of its cost that is still to go.
    """
    uniform = -np.log(tally.flows.shape[1])
    for move in range(count - 1, -1, -1):
        _ask_for_row(tally.flows, moves, max(move - _AHEAD, 0))
        _ask_for_row(log_default, moves, max(move - _AHEAD, 0))
        state, last, trips = moves.target[move], moves.action[move], moves.trips[move]
        first, stop = moves.span[state, 0], moves.span[state, 1]
        counted = trips * labels[state] if tapered else trips
        for onward in range(first, stop):
            action, share = moves.action[onward], 1.0
            if stop - first > 1:
                prior = log_default[state, last, action] if len(log_default) else uniform
                log_share = max(prior + moves.worth[onward] - moves.worth[move], -50.0)
                share = np.exp(log_share)
                tally.doubt[state] -= counted * share * log_share
            moves.trips[onward] += trips * share
            tally.flows[state, last, action] += counted * share


@compiled
def add_return_trips(flows: Table, opposite: Ints) -> None:
    """Count each turn again as the trip's reverse makes it."""
    for turns in flows:
        for last in range(len(opposite)):
            for back in range(last + 1):
                there, home = (last, opposite[back]), (back, opposite[last])
                turns[there] = turns[home] = turns[there] + turns[home]


@compiled
def visits_and_entropy(flows: Table) -> tuple[Floats, Floats]:
    """For each state, its trips, and their nats of H(next action | state, last action)."""
    visits, entropy = np.zeros(len(flows)), np.zeros(len(flows))
    for state in range(len(flows)):
        for last in range(flows.shape[1]):
            total = 0.0
            for action in range(flows.shape[2]):
                total += flows[state, last, action]
            for action in range(flows.shape[2]):
                flow = np.float64(flows[state, last, action])
                if flow > 0:
                    entropy[state] += flow * np.log(total / flow)
            visits[state] += total
    return visits, entropy


@compiled
def _log_sum(one: float, other: float) -> float:
    return max(one, other) + np.log(1 + np.exp(max(-abs(one - other), -50.0)))


@compiled
def _ask_for_row(table: Table, moves: Moves, move: int) -> None:
    """A table far outgrows the cache, and the processor cannot guess the order of its rows."""
    row = moves.target[move] * table.shape[1] + moves.action[move]
    _prefetch(table.ctypes.data + np.uint64(row * table.strides[1]))


@intrinsic
def _prefetch(_context: Any, address: Any) -> Any:
    """Start loading `address` into the cache. This is only a hint, so any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(hint, [builder.inttoptr(arguments[0], pointer), word(0), word(3), word(1)])

    return types.void(address), generate
