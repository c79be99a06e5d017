"""Merge the states whose values and transitions agree within noise."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from waypost.abstraction.clustering import means_by
from waypost.abstraction.counts import Counts
from waypost.arrays import Float32s, Int64s

_NOISES = 4  # Values agree within this many of the teacher's largest errors,
_GAP_SHARE = 0.5  # but never more than this share of the typical gap between actions.
_TIE = 0.1  # Two actions tie within this share of that tolerance.
_SIGNIFICANCE = 0.05
_LEADERS_TRIED = 3


def merge(mean_q: Float32s, counts: Counts, gap: Float32s, discount: float) -> Int64s:
    """The merged state of each state. `mean_q` is states × tasks × actions; `gap` is by task.

    Two states merge if their values are close, their best actions tie, and every action leads
    from both to the same blocks of value.
    """
    values = mean_q.max(2)
    errors = np.abs(_backed_up(mean_q, counts, values, discount) - mean_q).max((0, 2))
    noise = errors + 1e-5 * np.abs(values).max(0) + 1e-20
    tolerance = np.minimum(_NOISES * noise, _GAP_SHARE * gap)[:, None]
    taught, best = mean_q / tolerance, mean_q.argmax(2)
    points = taught.reshape(len(taught), -1)
    order = np.argsort(-counts.tries.sum(1), kind="stable")
    blocks = _group(points, order, lambda state, leader: True)
    counted = _backed_up(mean_q, counts, means_by(blocks, values)[blocks], discount) / tolerance
    outcomes = replace(counts, next_states=blocks[counts.next_states]).matrix(end_state=True)

    def seen(state: int) -> NDArray[np.floating]:
        shares = outcomes[state * counts.action_count : (state + 1) * counts.action_count]
        return shares.toarray() * counts.tries[state, :, None]

    def agree(state: int, leader: int) -> bool:
        pair = [state, leader]
        ties = _ties(taught[pair], *best[pair]) or _ties(counted[pair], *best[pair])
        return ties and _alike(seen(state), seen(leader))

    return _group(points, order, agree)


def _backed_up(
    mean_q: Float32s, counts: Counts, values: Float32s, discount: float
) -> NDArray[np.floating]:
    """Q-values from the counted rewards and the next states' `values`; `mean_q` where untried."""
    onward = counts.matrix(end_state=True) @ np.pad(values, ((0, 1), (0, 0)))
    q_values = counts.rewards + discount * onward[: counts.tries.size].reshape(counts.rewards.shape)
    return np.where(counts.tries[:, None] > 0, q_values.swapaxes(1, 2), mean_q)


def _ties(q_values: NDArray[np.floating], one: Int64s, other: Int64s) -> bool:
    """Whether two choices of an action for each task are worth the same in all these states."""
    tasks = np.arange(len(one))
    return bool(np.abs(q_values[:, tasks, one] - q_values[:, tasks, other]).max() <= _TIE)


def _group(
    points: NDArray[np.floating], order: Int64s, agree: Callable[[int, int], bool]
) -> Int64s:
    """In `order`, each state joins the nearest leader within 1 that it agrees with, or leads."""
    groups = np.empty(len(points), np.int64)
    leaders: list[int] = []
    for state in order.tolist():
        distances = np.abs(points[leaders] - points[state]).max(1)
        near = np.argsort(distances)[: min(np.count_nonzero(distances <= 1), _LEADERS_TRIED)]
        groups[state] = next((g for g in near if agree(state, leaders[g])), len(leaders))
        if groups[state] == len(leaders):
            leaders.append(state)
    return groups


def _alike(one: NDArray[np.floating], other: NDArray[np.floating]) -> bool:
    """Whether two tables of counts, actions × outcomes, could share their probabilities (χ²)."""
    both = (one.sum(1) > 0) & (other.sum(1) > 0)
    one, other = one[both], other[both]
    pooled = one + other
    share = one.sum(1, keepdims=True) / pooled.sum(1, keepdims=True)
    occurs = pooled > 0
    deviations = np.square(one - share * pooled)[occurs] / (share * (1 - share) * pooled)[occurs]
    freedom = np.count_nonzero(occurs) - len(pooled)
    return freedom == 0 or bool(chdtrc(freedom, deviations.sum()) > _SIGNIFICANCE)
