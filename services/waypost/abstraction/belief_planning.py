"""Point-based value iteration (Pineau et al., 2003) on a filter's beliefs.

Acting for the likeliest state, or on the mean of the states' Q-values, never goes to look at a
sign. Here each sampled belief keeps the α-vector of a plan that is best for it, which counts what
later views will show. A policy follows the vector with the greatest α · belief.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from waypost.abstraction.counts import Counts
from waypost.abstraction.estimators.filter import Filter, Hmm, update
from waypost.abstraction.policy import Choices
from waypost.arrays import Float32s, Float64s, Int64s
from waypost.compiled import compiled
from waypost.deadline import check_deadline

_MAX_BELIEFS, _A_VIEW = 4000, 128  # A sweep costs the square of a view's number.
_WALKS, _WALK_STEPS = 2000, 40
_RESOLUTION = 10  # Beliefs that agree to this fraction of 1 count as one.
_PRECISION = 1e-3  # Of a value, by which a backup must raise it.
_MAX_SWEEPS = 1000
_DOUBT = 0.9
"""A plan takes this many of each transition's steps to have ended as badly as can be."""


class Beliefs(NamedTuple):
    """In order of view. Those of view v are `first[v]` up to `first[v + 1]`, its prior first."""

    first: Int64s
    views: Int64s
    weights: Float32s

    @property
    def nbytes(self) -> int:
        return self.first.nbytes + self.views.nbytes + self.weights.nbytes


@dataclass(frozen=True)
class BeliefChoices(Choices):
    """`actions` are still those for a state that is known for certain."""

    first_states: Int64s
    """For each state, the first of its view."""
    spans: Int64s
    """For each state, where its view's vectors begin and end."""
    vectors: Float64s
    plans: Int64s
    """The first action of each vector's plan."""

    def blend(self, states: Int64s, weights: Float32s) -> NDArray[Any]:
        chosen = np.empty(len(states), np.int64)
        for row, (first, end) in enumerate(self.spans[states[:, 0]].tolist()):
            ranks = states[row] - self.first_states[states[row, 0]]
            chosen[row] = first + (self.vectors[first:end, ranks] @ weights[row]).argmax()
        return self.plans[chosen]


def sample_beliefs(filter_: Filter) -> Beliefs:
    """Each view's prior, each state for certain, and the commonest beliefs of random walks."""
    hmm, width = filter_.hmm, filter_.width
    ranks = np.arange(len(hmm.views)) - hmm.first[hmm.views]
    priors = np.zeros((len(filter_.clones), width), np.float32)
    priors[hmm.views, ranks] = hmm.prior
    chances = filter_.starts.astype(np.float64) + hmm.prior / len(hmm.views)
    rng = np.random.default_rng(0)
    views, walked = _walk(
        hmm, rng.choice(len(chances), _WALKS, p=chances / chances.sum()), width, rng
    )
    views = np.concatenate([np.arange(len(priors)), hmm.views, views])
    weights = np.concatenate([priors, np.eye(width, dtype=np.float32)[ranks], walked])
    keys = np.round(weights * _RESOLUTION) @ rng.random(width) + views * (_RESOLUTION * width + 1)
    _, firsts, seen = np.unique(keys, return_index=True, return_counts=True)
    fixed = firsts < len(priors) + len(ranks)
    common = firsts[~fixed][np.argsort(-seen[~fixed], kind="stable")[:_MAX_BELIEFS]]
    common = common[np.argsort(views[common], kind="stable")]
    common = common[
        np.arange(len(common)) - np.searchsorted(views[common], views[common]) < _A_VIEW
    ]
    kept = np.sort(np.append(firsts[fixed], common))
    kept = kept[np.argsort(views[kept], kind="stable")]
    return Beliefs(
        np.searchsorted(views[kept], np.arange(len(priors) + 1)), views[kept], weights[kept]
    )


def belief_choices(
    filter_: Filter, beliefs: Beliefs, known: Choices, rewards: NDArray[Any], discount: float
) -> BeliefChoices:
    """Plan for `rewards`, states × actions. Arriving at one of `known`'s goals ends a plan."""
    hmm, counts = filter_.hmm, filter_.counts
    # A transition that was seen once or twice may be EM's own invention, and a short cut.
    trust = 1 - _DOUBT / counts.counts
    lost = np.bincount(counts.pairs, counts.probabilities * (1 - trust), counts.tries.size)
    hmm = hmm._replace(probabilities=hmm.probabilities * trust * ~known.is_goal[hmm.next_states])
    # The worst is the dearest step that can be repeated, for ever, and then the dearest ending.
    repeated = rewards.flat[counts.pairs[~counts.ended]].min(initial=0)
    worst = float(
        repeated / (1 - discount) + rewards.flat[counts.pairs[counts.ended]].min(initial=0)
    )
    lost = np.where(counts.tries > 0, lost.reshape(rewards.shape), 1)
    rewards = (1 - lost) * rewards + lost * worst
    vectors = np.full(beliefs.weights.shape, worst)
    likeliest = hmm.first[beliefs.views] + beliefs.weights.argmax(1)
    plans, stale = known.actions[likeliest].astype(np.int64), np.ones(len(filter_.clones), bool)
    leads_to = _view_edges(counts, hmm)
    for _ in range(_MAX_SWEEPS):
        check_deadline()
        improved = _sweep(hmm, beliefs, rewards, discount, worst, stale, vectors, plans)
        if not (stale := leads_to @ improved).any():
            break
    spans = np.column_stack([beliefs.first[:-1], beliefs.first[1:]])[hmm.views]
    firsts = hmm.first[hmm.views]
    return BeliefChoices(
        **vars(known), first_states=firsts, spans=spans, vectors=vectors, plans=plans
    )


def _view_edges(counts: Counts, hmm: Hmm) -> Any:
    ends = hmm.views[counts.pairs // counts.action_count], hmm.views[counts.next_states]
    return csr_array((np.ones(len(counts.pairs), bool), ends), (len(hmm.first) - 1,) * 2)


@compiled
def _walk(
    hmm: Hmm, starts: Int64s, width: int, rng: np.random.Generator
) -> tuple[Int64s, Float32s]:
    """The views and beliefs of random walks in the model, without the steps that stay put."""
    views = np.empty(len(starts) * _WALK_STEPS, np.int64)
    weights, count = np.empty((len(views), width), np.float32), 0
    action_count = (len(hmm.entries) - 1) // len(hmm.views)
    for state in starts:
        views[count], end = hmm.views[state], count + _WALK_STEPS
        update(hmm, 0, weights[count], -1, views[count], weights[count])
        for _ in range(4 * _WALK_STEPS):
            action, draw, reached = int(rng.integers(0, action_count)), rng.random(), state
            pair = state * action_count + action
            for entry in range(hmm.entries[pair], hmm.entries[pair + 1]):
                if draw >= 0 > draw - hmm.probabilities[entry]:
                    reached = hmm.next_states[entry]
                draw -= hmm.probabilities[entry]
            if reached != state and count + 1 < end:
                state, views[count + 1] = reached, hmm.views[reached]
                update(
                    hmm, views[count], weights[count], action, views[count + 1], weights[count + 1]
                )
                count += 1
        count += 1
    return views[:count], weights[:count]


@compiled
def _sweep(
    hmm: Hmm,
    beliefs: Beliefs,
    rewards: Float64s,
    discount: float,
    worst: float,
    stale: NDArray[np.bool_],
    vectors: Float64s,
    plans: Int64s,
) -> NDArray[np.bool_]:
    """Back up the beliefs of the stale views, in place. Returns the views whose values rose."""
    improved, action_count = np.zeros(len(stale), np.bool_), rewards.shape[1]
    mass, reached = np.zeros(len(hmm.views)), np.empty(len(hmm.views), np.int64)
    follow, best_follow = beliefs.first[:-1].copy(), np.empty((len(hmm.views), 2), np.int64)
    for index, view in enumerate(beliefs.views):
        if not stale[view]:
            continue
        first, size = hmm.first[view], hmm.first[view + 1] - hmm.first[view]
        belief, best, best_action, followed = beliefs.weights[index], 0.0, -1, 0
        for rank in range(size):
            best += belief[rank] * vectors[index, rank]
        best += _PRECISION * min(abs(best), best - worst) + 1e-30
        for action in range(action_count):
            value, count = 0.0, 0
            for rank in range(size):
                if belief[rank] > 1e-4:
                    value += belief[rank] * rewards[first + rank, action]
                    pair = (first + rank) * action_count + action
                    for entry in range(hmm.entries[pair], hmm.entries[pair + 1]):
                        state = hmm.next_states[entry]
                        if hmm.probabilities[entry] > 0:
                            reached[count], count = state, count + (mass[state] == 0)
                            mass[state] += belief[rank] * hmm.probabilities[entry]
            states = np.sort(reached[:count])
            ahead, chosen = _best_vectors(hmm, beliefs, vectors, states, mass)
            mass[states] = 0
            if value + discount * ahead > best:
                best, best_action, followed = value + discount * ahead, action, len(chosen)
                best_follow[:followed] = chosen
        if best_action < 0:
            continue
        # After a view that this belief cannot lead to, the plan is the one for that view's prior.
        follow[best_follow[:followed, 0]] = best_follow[:followed, 1]
        backed_up = rewards[first : first + size, best_action].copy()
        for rank in range(size):
            pair = (first + rank) * action_count + best_action
            for entry in range(hmm.entries[pair], hmm.entries[pair + 1]):
                state = hmm.next_states[entry]
                later = vectors[follow[hmm.views[state]], state - hmm.first[hmm.views[state]]]
                backed_up[rank] += discount * hmm.probabilities[entry] * later
        follow[best_follow[:followed, 0]] = beliefs.first[best_follow[:followed, 0]]
        vectors[index, :size], plans[index], improved[view] = backed_up, best_action, True
    return improved


@compiled
def _best_vectors(
    hmm: Hmm, beliefs: Beliefs, vectors: Float64s, states: Int64s, mass: Float64s
) -> tuple[float, Int64s]:
    """The value of some mass on sorted `states`, and for each of their views its best vector."""
    chosen, total, count, start = np.empty((len(states), 2), np.int64), 0.0, 0, 0
    while start < len(states):
        view, end = hmm.views[states[start]], start
        while end < len(states) and hmm.views[states[end]] == view:
            end += 1
        best = -np.inf
        for index in range(beliefs.first[view], beliefs.first[view + 1]):
            value = 0.0
            for state in states[start:end]:
                value += mass[state] * vectors[index, state - hmm.first[view]]
            if value > best:
                best, chosen[count, 0], chosen[count, 1] = value, view, index
        total, count, start = total + best, count + 1, end
    return total, chosen[:count]
