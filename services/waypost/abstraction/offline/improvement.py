"""A plan that keeps to the logged behaviour, except where the counts show a gain."""

import numpy as np

from waypost.abstraction.counts import Counts
from waypost.abstraction.lower_bound import scatter_of
from waypost.abstraction.planning import action_values
from waypost.arrays import Float32s, Int64s

_STANDARD_ERRORS = 3
_ROUNDS = 4
_TIE = 1e-3  # Of a reward: the least scatter, so that among equal actions the usual one wins.


def safe_values(counts: Counts, logged: Int64s, discount: float) -> Float32s:
    """Q-values, each lowered by its standard errors beyond those of the state's usual action.

    `logged` is how often each pair was really taken. A step into a state that the log never leaves
    is taken to pay the worst reward for ever.
    """
    transitions, rewards = counts.matrix(end_state=True), counts.rewards[..., 0].astype(float)
    unit, tried = float(np.abs(rewards).max()) or 1, counts.tries > 0
    lost = (transitions @ np.append(~tried.any(1), False))[: rewards.size].reshape(rewards.shape)
    rewards = rewards + lost * min(rewards.min(), 0) * discount / (1 - discount)
    errors = 1 / np.sqrt(logged + 0.5)
    errors = _STANDARD_ERRORS * (errors - errors.min(1, keepdims=True)) * tried

    scatter = np.full((len(rewards), 1), _TIE * unit)
    for _ in range(_ROUNDS):
        q_values = action_values(transitions, rewards - scatter * errors, discount, 1e-7)
        values = np.where(tried.any(1), q_values.max(1), 0)
        scatter = np.maximum(scatter, scatter_of(counts, discount * values)[:, None])
    return q_values.astype(np.float32)
