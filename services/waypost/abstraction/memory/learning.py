"""The memory estimator's part in the loop: exact views, each with hidden states behind it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.counts import Counts
from waypost.abstraction.estimators.filter import Filter
from waypost.abstraction.evidence import labels_of
from waypost.abstraction.exact.states import exact_states
from waypost.abstraction.learned import Learned, Unsuited
from waypost.abstraction.loop import Fit, Learner
from waypost.abstraction.memory.forward_backward import Chain
from waypost.abstraction.memory.hmm import ClonedHmm, Episodes, grow
from waypost.abstraction.planning import action_values
from waypost.arrays import Float64s, Int64s
from waypost.experience.observations import ObservationSpec
from waypost.experience.rollout import Batch
from waypost.experience.transitions import Transitions
from waypost.run import Run

_DISCOUNT = 0.99
_LISTED_REWARDS = 16
"""With more distinct rewards than this, hidden states need only predict their signs."""
_TRIES = 25
"""Of each action in each state, on average, before a verdict is asked for."""


class MemoryLearner(Learner):
    name, usual_steps, growth, greedy_share, finalists = "memory", 150_000, 4.0, 0.1, 1

    def fit(self, steps: Transitions, rng: np.random.Generator, run: Run) -> Fit:
        views, seen = exact_states(self.sensors, steps)
        episodes, rewards, ended = _episodes(steps, seen)
        hmm = grow(episodes, rng, run)
        if hmm.state_count == len(hmm.clones):
            raise Unsuited("no hidden states predict the steps better")
        if hmm.state_count > (self.settings.max_states or np.inf):
            raise Unsuited(f"it needs {hmm.state_count:,} states, more than 'max_states'")
        estimator = Filter(views, hmm.clones, _counts(hmm, rewards, ended), hmm.starts)
        counts, discount = estimator.counts, self.settings.discount or _DISCOUNT
        q_values = action_values(counts.matrix(end_state=True), counts.rewards[..., 0], discount)
        learned = Learned(
            self.name,
            estimator,
            counts,
            discount,
            q_values.astype(np.float32),
            figures={"views": len(hmm.clones), "most_states_a_view": int(hmm.clones.max())},
        )

        # The loop shows a policy the sensors' readings, and not the observations.
        size = steps.frames[""].shape[1]
        matrix = np.eye(size, dtype=np.float32) if self.sensors.sketched else views.matrix
        reader = replace(views, spec=ObservationSpec.of_vectors(size), matrix=matrix)
        odds = _odds_of_change(steps, seen).cumsum(1)

        def explorer(batch: Batch) -> Int64s:
            rows = odds[reader.locate_checked(batch.observations).states]
            return (rows < rng.random((len(rows), 1)) * rows[:, -1:]).sum(1)

        if not counts.rewards[..., 0].any():
            return Fit(learned, explorer, [explorer])
        reading = replace(learned, estimator=replace(estimator, views=reader))
        greedy = reading.controller(self.simulator.actions).policy().player
        return Fit(learned, greedy, [explorer])

    def levelled_off(self, fit: Fit, steps: Transitions, returns: list[float]) -> bool:
        return bool(fit.learned.counts.tries.mean() >= _TRIES)


def _episodes(steps: Transitions, views: Int64s) -> tuple[Episodes, Float64s, NDArray[np.bool_]]:
    """The steps as the HMM takes them, and each block's mean rewards and termination."""
    paid = steps.rewards[:, 0]
    outcome = paid if len(np.unique(paid)) <= _LISTED_REWARDS else np.sign(paid - np.median(paid))
    columns = views[steps.before], steps.actions, views[steps.after]
    kinds = labels_of(*columns, outcome, steps.terminations)
    _, one, sizes = np.unique(kinds, return_index=True, return_counts=True)
    blocks, actions = np.full(len(views), -1), np.zeros(len(views), np.int64)
    blocks[steps.before], actions[steps.before] = kinds, steps.actions
    sources, taken, targets = (column[one] for column in columns)
    episodes = Episodes(Chain(views, blocks, actions), sources, taken, targets, steps.action_count)
    rewards = np.stack([np.bincount(kinds, task) / sizes for task in steps.rewards.T], 1)
    return episodes, rewards, steps.terminations[one]


def _counts(hmm: ClonedHmm, rewards: Float64s, ended: NDArray[np.bool_]) -> Counts:
    """The expected counts, to the nearest whole step."""
    layout, times = hmm.layout, hmm.counts.round().astype(np.int64)
    taken = np.flatnonzero(times)
    blocks, pairs, times = layout.blocks[taken], layout.pairs[taken], times[taken]
    sums = np.stack(
        [np.bincount(pairs, times * task[blocks], hmm.tries.size) for task in rewards.T], 1
    )
    sums = sums.reshape(*hmm.tries.shape, -1)
    return Counts.summed(pairs, layout.targets[taken], ended[blocks], times, sums)


def _odds_of_change(steps: Transitions, views: Int64s) -> Float64s:
    """views × actions: the chance that the action changes the view. Steps that do tell the most."""
    changes = (views[steps.before] != views[steps.after]) | steps.terminations
    pairs = views[steps.before] * steps.action_count + steps.actions
    shape = views.max() + 1, steps.action_count
    changed, tries = (np.bincount(pairs, w, np.prod(shape)).reshape(shape) for w in (changes, None))
    # An action that changes other views may change the hidden state behind this one.
    usual = np.mean(changed > 0, axis=0)
    return np.maximum((changed + 1) / (tries + 1), usual)
