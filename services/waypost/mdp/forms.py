"""Other ways to write an MDP down, each turned into one row for each state and action."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from waypost.arrays import Float64s
from waypost.errors import InvalidInput


def stacked(matrices: Any, what: str, by_action: bool) -> sparse.csr_array:
    """A matrix for each action or for each state, as one with row `state * actions + action`."""
    form = "actions × states × states" if by_action else "states × actions × states"
    if dimensions(matrices) != 3 or 0 in getattr(matrices, "shape", ()):
        raise InvalidInput("BAD_MDP", f"{what} must be {form}")
    count = matrices.shape[0] if sparse.issparse(matrices) else len(matrices)
    try:
        if isinstance(matrices, Sequence) or matrices.dtype == object:
            blocks = [sparse.csr_array(matrix) for matrix in matrices]
            if len({block.shape for block in blocks}) > 1:
                raise ValueError("its matrices differ in shape")
            rows = sparse.vstack(blocks, "csr")
        else:
            rows = sparse.csr_array(matrices.reshape((-1, matrices.shape[2])))
    except (TypeError, ValueError) as error:
        raise InvalidInput("BAD_MDP", f"{what} must be {form}: {error}") from None
    shape = (count, rows.shape[0] // count, rows.shape[1])
    if shape[by_action] != shape[2]:
        other = "Mdp.by_state" if by_action else "Mdp.by_action"
        advice = f"; use {other}" if shape[not by_action] == shape[2] else ""
        raise InvalidInput("BAD_MDP", f"{what} must be {form}, not {shape}{advice}")
    return rows[np.arange(rows.shape[0]).reshape(count, -1).T.ravel()] if by_action else rows


def dimensions(value: Any) -> int:
    """As `numpy.ndim`, but a list of sparse matrices has 3."""
    listed = isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.dtype(object)
    return 1 + dimensions(value[0]) if listed and len(value) else int(getattr(value, "ndim", 0))


def expected_rewards(transitions: sparse.csr_array, rewards: sparse.csr_array) -> Float64s:
    """States × actions, from a reward for each transition."""
    if rewards.shape != transitions.shape:
        raise InvalidInput(
            "BAD_MDP", "rewards for each transition must have the transitions' shape"
        )
    entries = transitions.tocoo()
    entries.eliminate_zeros()  # What cannot happen may have any reward, even an infinite one.
    paid = entries.data * rewards[entries.row, entries.col] if entries.nnz else None
    return (
        np.bincount(entries.row, paid, entries.shape[0]).reshape(entries.shape[1], -1).astype(float)
    )


def of_gymnasium(env: Any) -> tuple[sparse.csr_array, Float64s]:
    """From `P[state][action]`, a list of (probability, next state, reward, terminated)."""
    try:
        table = env.unwrapped.P
        states, actions = len(table), len(table[0])
        outcomes = [
            (state * actions + action, *outcome)
            for state in range(states)
            for action in range(actions)
            for outcome in table[state][action]
            if outcome[0]
        ]
        rows, chances, targets, rewards, ends = map(np.array, zip(*outcomes, strict=True))
    except (AttributeError, LookupError, TypeError, ValueError):
        message = "the environment must list its transitions in unwrapped.P, as FrozenLake does"
        raise InvalidInput("BAD_MDP", message) from None
    if not ((targets >= 0) & (targets < states)).all():
        raise InvalidInput("BAD_MDP", "unwrapped.P names a state that it does not list")
    ends = ends.astype(bool)
    final = np.isin(np.arange(states), targets[ends])
    moving = ~final[rows // actions]
    starts = getattr(env.unwrapped, "initial_state_distrib", np.zeros(states)) > 0
    if (final[targets] & ~ends & moving).any() or (final & starts).any():
        # Some state is entered both with and without an end, so the ends need one of their own.
        targets, moving, states = np.where(ends, states, targets), np.ones_like(moving), states + 1
    rows, chances, shape = rows[moving], chances[moving], (states * actions, states)
    expected = np.bincount(rows, chances * rewards[moving], shape[0]).reshape(states, actions)
    return sparse.csr_array((chances, (rows, targets[moving])), shape), expected.astype(float)
