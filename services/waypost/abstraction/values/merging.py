"""Merge the states whose values and transitions agree within noise."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from waypost.abstraction.encoder import Floats
from waypost.abstraction.hmm import Counts, Ints

_NOISES = 8  # Values agree within this many of the teacher's typical errors,
_GAP_SHARE = 0.3  # but never more than this share of the typical gap between actions.
_REGRET = 0.3  # The share of that tolerance that a state may lose by another's best action.
_SIGNIFICANCE = 0.05


def merge(mean_q: Floats, counts: Counts, gap: Floats, discount: float) -> Ints:
    """The merged state of each state. `mean_q` is states × tasks × actions; `gap` is by task."""
    tolerance = np.minimum(_NOISES * _noise(mean_q, counts, discount), _GAP_SHARE * gap)
    scaled = mean_q / tolerance[:, None]
    points = scaled.reshape(len(mean_q), -1)
    order = np.argsort(-counts.tries.sum(1), kind="stable")
    by_value = _group(points, order, lambda state, leader: True)
    outcomes = replace(counts, next_states=by_value[counts.next_states]).matrix(end_state=True)
    actions = counts.action_count

    def seen(state: int) -> NDArray[np.float64]:
        shares = outcomes[state * actions : (state + 1) * actions].toarray()
        return shares * counts.tries[state, :, None]

    def agree(state: int, leader: int) -> bool:
        one, other = scaled[state], scaled[leader]
        regret = max(_regret(one, other), _regret(other, one))
        return regret <= _REGRET and _alike(seen(state), seen(leader))

    return _group(points, order, agree)


def _regret(own: NDArray[np.floating], other: NDArray[np.floating]) -> float:
    """The most that `own` Q-values lose, in any task, by the action that `other` prefers."""
    return float((own.max(1) - own[np.arange(len(own)), other.argmax(1)]).max())


def _noise(mean_q: Floats, counts: Counts, discount: float) -> NDArray[np.float64]:
    """For each task, how far the teacher's values typically are from the Bellman equation."""
    states, tasks, _ = mean_q.shape
    values = np.concatenate([mean_q.max(2), np.zeros((1, tasks))])
    onward = (counts.matrix(end_state=True) @ values)[: counts.tries.size]
    errors = counts.rewards + discount * onward.reshape(states, -1, tasks) - mean_q.swapaxes(1, 2)
    squares = np.square(errors[counts.tries > 0]).mean(0)
    return np.sqrt(squares) + 1e-5 * np.abs(values).max(0) + 1e-20


def _group(points: NDArray[np.floating], order: Ints, agree: Callable[[int, int], bool]) -> Ints:
    """In `order`, each state joins the nearest leader within 1 that it agrees with, or leads."""
    groups = np.empty(len(points), np.int64)
    leaders: list[int] = []
    for state in order.tolist():
        distances = np.abs(points[leaders] - points[state]).max(1)
        near = np.argsort(distances)[: min(np.count_nonzero(distances <= 1), 3)]
        groups[state] = next((g for g in near if agree(state, leaders[g])), len(leaders))
        if groups[state] == len(leaders):
            leaders.append(state)
    return groups


def _alike(one: NDArray[np.float64], other: NDArray[np.float64]) -> bool:
    """Whether two tables of counts, actions × outcomes, could share their probabilities (χ²)."""
    both = (one.sum(1) > 0) & (other.sum(1) > 0)
    one, other = one[both], other[both]
    pooled = one + other
    share = one.sum(1, keepdims=True) / pooled.sum(1, keepdims=True)
    occurs = pooled > 0
    deviations = np.square(one - share * pooled)[occurs] / (share * (1 - share) * pooled)[occurs]
    freedom = np.count_nonzero(occurs) - len(pooled)
    return freedom == 0 or bool(chdtrc(freedom, deviations.sum()) > _SIGNIFICANCE)
