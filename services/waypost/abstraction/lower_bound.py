"""Value iteration on counts, which does not let a rarely tried action win by luck."""

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.counts import Counts
from waypost.arrays import Float64s
from waypost.mdp import Mdp

_STANDARD_ERRORS = 8  # More than chance calls for: a state that mixes situations also misleads.
_ROUNDS = 4
_PRIOR_TRIES = 4  # The weight of the whole model's variance in each state's.


def cautious_values(counts: Counts, rewards: NDArray[np.floating], discount: float) -> Float64s:
    """Q-values, states × actions, each lowered by its doubt. An untried action's is -inf.

    The doubt depends on the values, so the two are found in turn. A termination ends the return.
    """
    transitions = counts.matrix(end_state=True)
    rewards = np.pad(rewards.astype(np.float64), ((0, 1), (0, 0)))
    tolerance = 1e-5 * (float(np.abs(rewards).max()) or 1)
    doubt = np.zeros_like(rewards)
    for _ in range(_ROUNDS):
        mdp = Mdp(transitions, rewards - doubt)
        values = mdp.solve(discount, tolerance).values
        doubt[:-1] = _doubt(counts, discount * values)
        if doubt.max() <= tolerance:  # Nothing is left to chance.
            break
    return mdp.action_values(values, discount)[:-1]


def _doubt(counts: Counts, values: Float64s) -> Float64s:
    """Standard errors of each action's next value, beyond those of the state's best known action.

    Were that one lowered too, the doubts of a long life would add up, and dying would look safe.
    """
    errors = scatter_of(counts, values)[:, None] / np.sqrt(np.maximum(counts.tries, 1))
    return _STANDARD_ERRORS * (errors - errors.min(1, keepdims=True))


def scatter_of(counts: Counts, values: Float64s) -> Float64s:
    """In each state, the standard deviation of the next value given the action."""
    tries = counts.tries
    outcomes = np.where(counts.ended, 0, values[counts.next_states])
    means = np.bincount(counts.pairs, counts.probabilities * outcomes, tries.size)
    squares = counts.counts * np.square(outcomes - means[counts.pairs])
    scatter = np.bincount(counts.pairs, squares, tries.size).reshape(tries.shape).sum(1)
    freedom = np.maximum(tries - 1, 0).sum(1)
    overall = scatter.sum() / max(freedom.sum(), 1)
    return np.sqrt((scatter + _PRIOR_TRIES * overall) / (freedom + _PRIOR_TRIES))
