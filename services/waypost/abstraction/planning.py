"""Plans on counts that are taken at face value, and the return that they are predicted to earn."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.counts import Counts
from waypost.arrays import Float64s, Int64s
from waypost.mdp import Mdp


def action_values(
    transitions: Any, rewards: NDArray[Any], discount: float, precision: float = 1e-4
) -> Float64s:
    """Q-values, states × actions, for `Counts.matrix(end_state=True)`. An untried one is -inf.

    `precision` is a share of the largest reward.
    """
    mdp = Mdp(transitions, np.pad(rewards.astype(np.float64), ((0, 1), (0, 0))))
    values = mdp.solve(discount, precision * (float(np.abs(rewards).max()) or 1)).values
    return mdp.action_values(values, discount)[:-1]


def expected_visits(counts: Counts, actions: NDArray[Any], starts: Int64s, steps: int) -> Float64s:
    """How often each state is acted from within `steps` steps, from a random one of `starts`."""
    states = counts.state_count
    rows = np.arange(states) * counts.action_count + actions
    forward = counts.matrix(end_state=True)[rows][:, :states].T.tocsr()
    shares, visits = np.bincount(starts, minlength=states) / len(starts), np.zeros(states)
    for done in range(steps):
        visits += shares
        shares, before = forward @ shares, shares
        if done % 16 == 15 and np.abs(shares - before).sum() < 1e-7:
            return visits + shares * (steps - done - 1)
    return visits


def predicted_return(counts: Counts, actions: NDArray[Any], starts: Int64s, steps: int) -> float:
    """The undiscounted return of the first task within `steps` steps, if the counts are right."""
    rewards = counts.rewards[np.arange(counts.state_count), actions, 0]
    return float(expected_visits(counts, actions, starts, steps) @ rewards)
