"""The exact estimator's part in the loop."""

from dataclasses import replace

import numpy as np

from waypost.abstraction.counts import Counts
from waypost.abstraction.exact.exploring import Frontier
from waypost.abstraction.exact.states import as_keys, exact_states, state_that_needs_memory
from waypost.abstraction.learned import Learned
from waypost.abstraction.loop import Fit, Learner
from waypost.abstraction.planning import action_values, expected_visits, predicted_return
from waypost.abstraction.sensors import sensor_names
from waypost.arrays import Float32s, Float64s, Int64s
from waypost.experience.rollout import Batch
from waypost.experience.transitions import Transitions
from waypost.run import Run

_DISCOUNTS = (0.99, 0.999)
_TRIES = 3
"""Of each action, before a world that has shown no chance is believed to have none."""
_STEPS_TO_IGNORE = 20_000
"""A sensor is believed useless only after this many steps in which to show otherwise."""
_STEPS_FOR_MEMORY = 15_000
"""Hidden states are fitted on no fewer steps than this."""
_MOST_VIEWS, _NEW_VIEWS = 5000, 0.005
"""The second bounds the chance that a step shows a new view, as Good and Turing estimate it."""
_FINISHED, _SETTLED = 0.002, 0.03
"""The expected regret, as a share of the range of the Q-values, at which to stop or to trust."""


class ExactLearner(Learner):
    name, usual_steps, growth, greedy_share, finalists = "exact", 300_000, 1.4, 0.05, 1

    def fit(self, steps: Transitions, rng: np.random.Generator, run: Run) -> Fit:
        estimator, states = exact_states(self.sensors, steps)
        counts = Counts.of(states, steps, len(estimator.centres))
        starts = states[steps.before[np.diff(steps.episodes, prepend=-1) > 0]]
        span = max(self.simulator.horizon, int(np.bincount(steps.episodes).max()))
        run.report("solving", 0, 1)
        discount, q_values = self._plan(counts, starts, span)
        errors = _standard_errors(counts, steps, states, q_values, discount)
        visits = expected_visits(counts, q_values.argmax(1), starts, span)
        regret = _regret(q_values, errors, visits, rng)

        live = np.zeros(counts.state_count, bool)
        live[starts] = live[counts.next_states[~counts.ended]] = True
        tries = counts.tries[live]
        kept = np.abs(estimator.matrix).sum(1) > 0
        explored = tries.min() > 0 and (kept.all() or len(steps) >= _STEPS_TO_IGNORE)
        finished = explored and np.mean(tries < _TRIES) < 0.01
        learned = Learned(
            self.name,
            estimator,
            counts,
            discount,
            q_values.astype(np.float32),
            figures={"untried_share": float(np.mean(tries == 0))},
            settled=bool(explored and regret < _SETTLED),
        )
        if not kept.all():
            ignored = np.array(sensor_names(self.sensors.spec))[~kept].tolist()
            learned.figures["ignored_sensors"] = ignored
        if (state := state_that_needs_memory(states, steps)) is not None:
            learned = replace(learned, hidden=f"in state {state}")

        columns = slice(None) if self.sensors.sketched else kept

        def keys_of(readings: Float32s) -> list[bytes]:
            return as_keys(readings[:, columns] + np.float32(0)).tolist()

        index = {key: state for state, key in enumerate(as_keys(estimator.centres).tolist())}
        best = q_values.argmax(1).tolist()

        def greedy(batch: Batch) -> Int64s:
            return np.array([best[index.get(key, 0)] for key in keys_of(batch.observations[""])])

        frontier = Frontier(counts, _TRIES if tries.min() else 1, index, keys_of, rng)
        explorers = [frontier.explorer, frontier.sampler(q_values, errors)]
        return Fit(learned, greedy, explorers, bool(finished and regret < _FINISHED))

    def levelled_off(self, fit: Fit, steps: Transitions, returns: list[float]) -> bool:
        """More steps cannot mend states that need the past."""
        ready = len(steps) >= _STEPS_FOR_MEMORY and suits_memory(fit.learned)
        return fit.finished or ready

    def _plan(self, counts: Counts, starts: Int64s, span: int) -> tuple[float, Float64s]:
        """The discount whose plan is predicted to earn the most in an episode, and its Q-values."""
        transitions, rewards = counts.matrix(end_state=True), counts.rewards[..., 0]
        # A state that was never acted from is taken to pay the worst cost for ever.
        blind = (counts.tries.sum(1) == 0)[counts.next_states] & ~counts.ended
        risks = np.bincount(counts.pairs, counts.probabilities * blind, rewards.size)
        costs = risks.reshape(rewards.shape) * min(rewards.min(), 0)
        plans = []
        for discount in [self.settings.discount] if self.settings.discount else _DISCOUNTS:
            q_values = action_values(transitions, rewards + costs / (1 - discount), discount)
            earned = predicted_return(counts, q_values.argmax(1), starts, span)
            plans.append((round(earned / (np.abs(rewards).max() or 1), 4), -discount, q_values))
        _, negated, q_values = max(plans, key=lambda plan: plan[:2])
        return -negated, q_values


def suits_memory(learned: Learned) -> bool:
    """Whether exact states need the past, and are few and complete enough to be an HMM's views."""
    visits = learned.counts.tries.sum(1)
    complete = np.count_nonzero(visits == 1) < _NEW_VIEWS * visits.sum()
    return bool(learned.hidden and complete and len(visits) <= _MOST_VIEWS)


def _standard_errors(
    counts: Counts, steps: Transitions, states: Int64s, q_values: Float64s, discount: float
) -> Float64s:
    """Of each Q-value. A pair's variance starts as that of all pairs, weighing as one try."""
    values = np.nan_to_num(q_values.max(1), neginf=0)
    targets = steps.rewards[:, 0] + discount * values[states[steps.after]] * ~steps.terminations
    pairs, tries = states[steps.before] * counts.action_count + steps.actions, counts.tries.ravel()
    means = np.bincount(pairs, targets, tries.size) / np.maximum(tries, 1)
    scatter = np.bincount(pairs, np.square(targets - means[pairs]), tries.size)
    overall = scatter.sum() / max(np.maximum(tries - 1, 0).sum(), 1)
    return (np.sqrt(scatter + overall) / np.maximum(tries, 1)).reshape(q_values.shape)


def _regret(
    q_values: Float64s, errors: Float64s, visits: Float64s, rng: np.random.Generator
) -> float:
    """What the plan is expected to lose by its errors in an episode, over the range of Q."""
    states = np.flatnonzero((visits > 0) & (q_values.max(1) > -np.inf))
    shape = (32, *q_values[states].shape)
    sampled = q_values[states] + errors[states] * rng.standard_normal(shape)
    lost = sampled.max(2) - sampled[:, np.arange(len(states)), q_values[states].argmax(1)]
    return float(lost.mean(0) @ visits[states] / (np.ptp(q_values[q_values > -np.inf]) or 1))
