"""An MDP as compiled code reads it, the checks that make that safe, and the Bellman backup."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from waypost.compiled import compiled
from waypost.errors import InvalidInput, LimitExceeded

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Indices = NDArray[np.uint32]  # Unsigned, which spares numba's check for a negative index.
Mask = NDArray[np.bool_]

MAX_ENTRIES = 2**31 - 1
MAX_REWARD = 1e100


class Rows(NamedTuple):
    """Row state × actions + action holds entries `first[row]` up to `first[row + 1]`."""

    first: Indices
    successors: Indices
    chances: Floats
    rewards: Floats
    """States × actions; -inf where the row is empty."""


def checked_rows(transitions: Any, rewards: ArrayLike) -> Rows:
    """A clean copy: no stored zeros, and each row that is not empty sums to 1."""
    try:
        table = np.asarray(rewards).astype(np.float64, order="C", casting="same_kind")
        matrix = (
            transitions.tocsr() if sparse.issparse(transitions) else sparse.csr_array(transitions)
        )
        chances = matrix.data.astype(np.float64, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise _bad(f"transitions and rewards must be tables of real numbers: {error}") from None
    if table.ndim != 2 or not table.size:
        raise _bad(f"rewards must be states × actions, but has shape {table.shape}")
    if matrix.shape != (expected := (table.size, len(table))):
        raise _bad(
            f"transitions must be (states × actions, states), {expected}, not {matrix.shape}"
        )
    if max(len(chances), table.size) > MAX_ENTRIES:
        raise LimitExceeded("MDP_TOO_LARGE", f"an MDP holds at most {MAX_ENTRIES:,} transitions")
    if len(matrix.indptr) != table.size + 1 or len(matrix.indices) != len(chances):
        raise _bad("the transitions' sparse arrays do not fit together")
    rows = Rows(matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), chances, table)
    row, problem, value = _clean(rows, 1e-5 if matrix.dtype == np.float32 else 1e-6)
    if row >= 0:
        state, action = divmod(row, table.shape[1])
        raise _bad(f"state {state}, action {action} (row {row}) {_PROBLEMS[problem].format(value)}")
    return rows._replace(
        successors=rows.successors[: rows.first[-1]], chances=chances[: rows.first[-1]]
    )


def _bad(message: str) -> InvalidInput:
    return InvalidInput("BAD_MDP", message)


_PROBLEMS = (
    "has an index outside the matrix",
    "has the probability {}",
    "has probabilities that sum to {:.9g}; a row must sum to 1 or be empty",
    "has the reward {}",
)


@compiled
def _clean(rows: Rows, slack: float) -> tuple[int, int, float]:
    """Tidy in place. Returns the first bad row (or -1), which of `_PROBLEMS` it has, and a value."""
    first, successors, chances = rows.first, rows.successors, rows.chances
    rewards, one = rows.rewards.reshape(-1), np.uint64(1)
    kept, start = np.uint64(0), first[0]
    for row in range(len(rewards)):
        stop, total = first[row + 1], 0.0
        if not start <= stop <= len(chances):
            return row, 0, 0.0
        first[row] = kept
        for entry in range(start, stop):
            successor, chance = successors[entry], chances[entry]
            if successor >= len(rows.rewards):
                return row, 0, 0.0
            if chance > 0:
                successors[kept], chances[kept] = successor, chance
                total += chance
                kept += one
            elif chance != 0:
                return row, 1, chance
        start = stop
        if total == 0 and not np.isnan(rewards[row]):
            rewards[row] = -np.inf
        elif not abs(rewards[row]) <= MAX_REWARD:
            return row, 3, rewards[row]
        elif abs(total - 1) > slack:
            return row, 2, total
        elif abs(total - 1) > 1e-15:
            for entry in range(first[row], kept):
                chances[entry] /= total
    first[len(rewards)] = kept
    return -1, 0, 0.0


def as_matrix(rows: Rows) -> sparse.csr_array:
    """A copy, because scipy reorders a matrix's entries in place."""
    arrays = rows.chances, rows.successors.view(np.int32), rows.first.view(np.int32)
    return sparse.csr_array(arrays, shape=(rows.rewards.size, len(rows.rewards)), copy=True)


@compiled
def expected(rows: Rows, values: Floats, row: int) -> float:
    """The mean of `values` over a row's successors."""
    total = 0.0
    entry, stop = np.uint64(rows.first[np.uint64(row)]), rows.first[np.uint64(row + 1)]
    while entry < stop:
        total += rows.chances[entry] * values[rows.successors[entry]]
        entry += np.uint64(1)
    return total


@compiled
def action_values(rows: Rows, values: Floats, discount: float) -> Floats:
    states, actions = rows.rewards.shape
    table = np.empty((states, actions))
    for state in range(states):
        for action in range(actions):
            ahead = expected(rows, values, state * actions + action)
            table[state, action] = rows.rewards[state, action] + discount * ahead
    return table


@compiled
def likeliest(rows: Rows) -> Ints:
    """States × actions: the likeliest successor, or -1."""
    found = np.full(rows.rewards.size, -1, np.int32)
    for row in range(len(found)):
        most, successor = 0.0, -1
        for entry in range(rows.first[row], rows.first[row + 1]):
            candidate = np.int64(rows.successors[entry])
            successor = candidate if rows.chances[entry] > most else successor
            most = max(most, rows.chances[entry])
        found[row] = successor
    return found.reshape(rows.rewards.shape)
