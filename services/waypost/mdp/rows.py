"""An MDP as compiled code reads it, the checks that make that safe, and the Bellman backup."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from waypost.arrays import Float64s, Int32s
from waypost.compiled import compiled
from waypost.errors import InvalidInput, LimitExceeded
from waypost.mdp.prefetch import prefetch

Indices = NDArray[np.uint32]  # Unsigned, which spares numba's check for a negative index.
Mask = NDArray[np.bool_]

MAX_ENTRIES = 2**31 - 1
MAX_REWARD = 1e100


class Rows(NamedTuple):
    """Row state × actions + action holds entries `first[row]` up to `first[row + 1]`."""

    first: Indices
    successors: Indices
    chances: Float64s
    rewards: Float64s
    """States × actions; -inf where the row is empty."""


def checked_matrix(transitions: Any) -> sparse.csr_array:
    try:
        matrix = sparse.csr_array(transitions)
    except (TypeError, ValueError) as error:
        raise _bad(f"transitions must be a table of real numbers: {error}") from None
    if matrix.ndim != 2 or not matrix.shape[1] or matrix.shape[0] % matrix.shape[1]:
        raise _bad(f"transitions must be (states × actions, states), not {matrix.shape}")
    return matrix


def checked_rows(transitions: Any, rewards: ArrayLike) -> Rows:
    """A clean copy: no stored zeros, and each row that is not empty sums to 1."""
    try:
        table = np.asarray(rewards).astype(np.float64, "C", "same_kind", copy=False)
        matrix = (
            transitions.tocsr() if sparse.issparse(transitions) else sparse.csr_array(transitions)
        )
        chances = matrix.data.astype(np.float64, "C", "same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise _bad(f"transitions and rewards must be tables of real numbers: {error}") from None
    if table.ndim != 2 or not table.size:
        raise _bad(f"rewards must be states × actions, but has shape {table.shape}")
    if matrix.shape != (expected := (table.size, len(table))):
        raise _bad(
            f"transitions must be (states × actions, states), {expected}, not {matrix.shape}, "
            f"if rewards of shape {table.shape} are states × actions"
        )
    if max(len(chances), table.size) > MAX_ENTRIES:
        raise LimitExceeded("MDP_TOO_LARGE", f"an MDP holds at most {MAX_ENTRIES:,} transitions")
    if len(matrix.indptr) != table.size + 1 or len(matrix.indices) != len(chances):
        raise _bad("the transitions' sparse arrays do not fit together")
    first, successors = (np.ascontiguousarray(a, np.int32) for a in (matrix.indptr, matrix.indices))
    given = Rows(first.view(np.uint32), successors.view(np.uint32), chances, table)
    rows = _like(given)
    row, problem, value = _copy_clean(given, rows, 1e-5 if matrix.dtype == np.float32 else 1e-6)
    if row >= 0:
        state, action = divmod(row, table.shape[1])
        raise _bad(f"state {state}, action {action} (row {row}) {_PROBLEMS[problem].format(value)}")
    kept = rows.first[-1]
    return rows._replace(successors=rows.successors[:kept], chances=rows.chances[:kept])


def _like(rows: Rows) -> Rows:
    return Rows._make(np.empty_like(array) for array in rows)


def _bad(message: str) -> InvalidInput:
    return InvalidInput("BAD_MDP", message)


_PROBLEMS = (
    "has an index outside the matrix",
    "has the probability {}",
    "has probabilities that sum to {:.9g}; a row must sum to 1 or be empty",
    "has the reward {}",
    "has the reward {}, which nothing would earn, as the state is terminal; make it 0, or give "
    "one reward for each state to have it counted on arrival",
)


@compiled
def _copy_clean(given: Rows, rows: Rows, slack: float) -> tuple[int, int, float]:
    """Returns the first bad row (or -1), which of `_PROBLEMS` it has, and the value at fault."""
    first, successors, chances = rows[:3]
    given_rewards, rewards = given.rewards.reshape(-1), rows.rewards.reshape(-1)
    states, one = np.uint64(len(rows.rewards)), np.uint64(1)
    kept, entry = np.uint64(0), np.uint64(given.first[0])
    for row in range(len(rewards)):
        stop, total, reward = given.first[row + 1], 0.0, given_rewards[row]
        if not entry <= stop <= len(chances):
            return row, 0, 0.0
        first[row] = kept
        while entry < stop:
            successor, chance = given.successors[entry], given.chances[entry]
            if successor >= states:
                return row, 0, 0.0
            if chance > 0 and reward != -np.inf:
                successors[kept], chances[kept] = successor, chance
                total += chance
                kept += one
            elif not chance >= 0:
                return row, 1, chance
            entry += one
        rewards[row] = reward if total else -np.inf
        if np.isnan(reward) or (total and abs(reward) > MAX_REWARD):
            return row, 3, reward
        if total and abs(total - 1) > 1e-15:
            if abs(total - 1) > slack:
                return row, 2, total
            for index in range(first[row], kept):
                chances[index] /= total
    first[len(rewards)] = kept
    actions = rows.rewards.shape[1]
    for start in range(0, len(rewards), actions):
        if first[start] == first[start + actions]:
            for row in range(start, start + actions):
                if given_rewards[row] != 0 and given_rewards[row] != -np.inf:
                    return row, 4, given_rewards[row]
    return -1, 0, 0.0


def renumbered(rows: Rows, order: Indices) -> Rows:
    """The same MDP, with state `order[i]` as state i."""
    rank, moved = np.empty_like(order), _like(rows)
    rank[order] = np.arange(len(order), dtype=np.uint32)
    _copy_in_order(rows, order, rank, moved)
    return moved


@compiled
def _copy_in_order(rows: Rows, order: Indices, rank: Indices, moved: Rows) -> None:
    actions, one = np.uint64(rows.rewards.shape[1]), np.uint64(1)
    kept = row = np.uint64(0)
    for place, state in enumerate(order):
        prefetch(rows.first, order[min(place + 16, len(order) - 1)] * actions)
        soon = order[min(place + 8, len(order) - 1)] * actions
        prefetch(rows.rewards, soon)
        prefetch(rows.successors, rows.first[soon])
        prefetch(rows.chances, rows.first[soon])
        prefetch(rows.chances, rows.first[soon] + 8)
        entry = np.uint64(rows.first[state * actions])
        for action in range(actions):
            moved.first[row], moved.rewards[place, action] = kept, rows.rewards[state, action]
            stop, row = rows.first[state * actions + action + one], row + one
            while entry < stop:
                moved.successors[kept] = rank[rows.successors[entry]]
                moved.chances[kept] = rows.chances[entry]
                entry, kept = entry + one, kept + one
    moved.first[row] = kept


def as_matrix(rows: Rows) -> sparse.csr_array:
    """A copy, because scipy reorders a matrix's entries in place."""
    arrays = rows.chances, rows.successors.view(np.int32), rows.first.view(np.int32)
    return sparse.csr_array(arrays, shape=(rows.rewards.size, len(rows.rewards)), copy=True)


@compiled
def action_values(rows: Rows, values: Float64s, discount: float) -> Float64s:
    states, actions = rows.rewards.shape
    table = np.empty((states, actions))
    for state in range(states):
        for action in range(actions):
            row, ahead = state * actions + action, 0.0
            for entry in range(rows.first[row], rows.first[row + 1]):
                ahead += rows.chances[entry] * values[rows.successors[entry]]
            table[state, action] = rows.rewards[state, action] + discount * ahead
    return table


@compiled
def likeliest(rows: Rows) -> Int32s:
    """States × actions: the likeliest successor, or -1."""
    found = np.full(rows.rewards.size, -1, np.int32)
    for row in range(len(found)):
        most, successor = 0.0, np.int64(-1)
        for entry in range(rows.first[row], rows.first[row + 1]):
            candidate = np.int64(rows.successors[entry])
            successor = candidate if rows.chances[entry] > most else successor
            most = max(most, rows.chances[entry])
        found[row] = successor
    return found.reshape(rows.rewards.shape)
