"""Explore by plan: head for steps of a kind that is seldom tried, or that the rule gets wrong.

A step is of several kinds: its action and the agent's code, with the code on one side of the agent,
and with either the code beyond that or whether some code occurs at all. A step's bonus is the
largest, over its kinds, of √(1 + mistakes) / (1 + tries).
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from waypost.abstraction.tiles.features import AROUND, Codes, describe
from waypost.abstraction.tiles.fitting import Steps, mistakes
from waypost.abstraction.tiles.planning import Planner
from waypost.abstraction.tiles.rule import Rule
from waypost.abstraction.tiles.search import FINAL, mixed, unroll
from waypost.arrays import Float32s, Float64s, Int32s, Int64s
from waypost.compiled import compiled
from waypost.errors import WaypostError
from waypost.experience.rollout import Batch

_LOOKAHEAD = 300
"""The states unrolled to choose a step to try."""
_MISSION_STATES = 10_000
_MISSIONS = 1 / 3
"""The share of episodes that start by pursuing the reward, to find the errors that plans use."""
_NEARNESS = 0.93
"""A bonus counts this much less for each step on the way to it."""
_RANDOM_STEPS = 2
"""Taken after each plan, on average."""
_TABLE = 1 << 20

_Plan = list[tuple[bytes | None, int]]
"""Last step first: the facts expected, if any, and the action."""


class Explorer:
    """A policy for `collect`, over encoded observations, which `recode` turns into states."""

    def __init__(
        self,
        steps: Steps,
        rule: Rule,
        discount: float,
        recode: Callable[[Float32s], Codes],
        rng: np.random.Generator,
    ) -> None:
        self._rule, self._shape, self._recode, self._rng = rule, steps.shape, recode, rng
        self._planner = Planner(rule, discount)
        before, after = steps.counts
        comes_and_goes = ((before > 0) != (after > 0)).any(0) & ~rule.is_agent
        self._watched = len(AROUND) + np.flatnonzero(comes_and_goes)
        self._tries, self._mistakes = np.zeros((2, _TABLE), np.float32)
        kinds = self._kinds(self._facts(steps.before), steps.actions)
        self._tries += np.bincount(kinds.ravel(), minlength=_TABLE)
        np.add.at(self._mistakes, kinds[mistakes(rule, steps).any(0)], 1)
        self._plans: dict[int, _Plan] = {}

    def __call__(self, batch: Batch) -> Int64s:
        states, actions = self._recode(batch.observations[""]), np.zeros(len(batch), np.int64)
        facts = self._facts(states)
        for row, (env, state) in enumerate(zip(batch.envs.tolist(), states, strict=True)):
            plan = self._plans.get(env) if batch.steps[row] else self._mission(state)
            if plan and plan[-1][0] not in (None, facts[row].tobytes()):
                plan = self._wander()
            plan = plan or self._trial(state)
            self._plans[env], actions[row] = plan, plan.pop()[1]
        np.add.at(self._tries, self._kinds(facts, actions), 1)
        return actions

    def _mission(self, state: Codes) -> _Plan:
        if self._rng.random() < _MISSIONS and (self._planner.gains > 0).any():
            with suppress(WaypostError):
                course = self._planner.for_reward(self._shape, state, _MISSION_STATES)
                expected = map(bytes, self._facts(course.states[:-1]))
                return _Plan(zip(expected, course.actions, strict=True))[::-1]
        return []

    def _trial(self, state: Codes) -> _Plan:
        count = self._rule.action_count
        level = unroll(self._rule, self._shape, state, _LOOKAHEAD + count)
        facts = self._facts(level.states)
        bonus = _bonuses(
            facts, level.arrivals // count, count, self._watched, self._tries, self._mistakes
        )
        bonus[level.ending(self._rule) >= FINAL] = -1
        target, action = divmod(
            int((bonus * self._rng.uniform(0.8, 1, bonus.shape)).argmax()), count
        )
        states, actions = level.path_to(target)
        plan = list(zip(map(bytes, facts[states]), [*actions, action], strict=True))
        return [*self._wander(), *plan[::-1]]

    def _wander(self) -> _Plan:
        count = self._rng.integers(2 * _RANDOM_STEPS + 1)
        return [(None, int(a)) for a in self._rng.integers(self._rule.action_count, size=count)]

    def _facts(self, states: Codes) -> Codes:
        return describe(states, self._shape, self._rule.is_agent)[2]

    def _kinds(self, facts: Codes, actions: Int64s) -> Int64s:
        return (_situations(facts, self._watched) + actions[:, None]) % _TABLE


@compiled
def _situations(facts: Codes, watched: Int64s) -> Int64s:
    """Hashes, to which the action is added."""
    found = np.zeros((len(facts), 4 * (len(watched) + 1)), np.int64)
    for row in range(len(facts)):
        for side in range(4):
            key = ((np.int64(facts[row, 0]) * 4 + side) * 256 + facts[row, 1 + side]) * 1024
            found[row, side] = mixed(key + facts[row, 5 + side]) & _TABLE - 1
            for i in range(len(watched)):
                other = 256 + 2 * i + facts[row, watched[i]]
                found[row, 4 * (i + 1) + side] = mixed(key + other) & _TABLE - 1
    return found


@compiled
def _bonuses(
    facts: Codes,
    parents: Int32s,
    actions: int,
    watched: Int64s,
    tries: Float32s,
    mistakes: Float32s,
) -> Float64s:
    situations = _situations(facts, watched)
    bonus, nearness = np.zeros((len(facts), actions)), np.ones(len(facts))
    for state in range(len(facts)):
        nearness[state] = nearness[parents[state]] * _NEARNESS
        for i in range(situations.shape[1]):
            for action in range(actions):
                kind = situations[state, i] + action & _TABLE - 1
                worth = nearness[state] * np.sqrt(1 + mistakes[kind]) / (1 + tries[kind])
                bonus[state, action] = max(bonus[state, action], worth)
    return bonus
