"""A tile model before the verdict: by its return, or else by the goals that it reaches."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from waypost.abstraction.tiles.controller import TileController, TilePolicy
from waypost.abstraction.tiles.estimator import Tiles
from waypost.abstraction.tiles.features import Codes, Shape
from waypost.abstraction.tiles.search import FINAL, unroll
from waypost.abstraction.verdict import Verdict
from waypost.abstraction.verdict.goals import verdict_on_goals
from waypost.abstraction.verdict.trials import FIRST_SEED
from waypost.arrays import Int64s
from waypost.errors import WaypostError
from waypost.experience.actions import ActionSpec
from waypost.experience.observations import Observations
from waypost.experience.rollout import Batch, Policy, play
from waypost.experience.simulator import Simulator
from waypost.run import Run

_VERDICT_STATES = 100_000
"""The budget of each search in the verdict, which plays many levels."""
_GOAL_EPISODES, _GOAL_STATES, _LONGEST = 100, 2000, 100


@dataclass(frozen=True, eq=False)
class TileCandidate:
    estimator: Tiles
    actions: ActionSpec
    figures: dict[str, Any]
    settled: bool
    learning: bool
    """Whether its last round still changed the rule."""
    paid: bool
    """Whether it pursues the world's reward."""

    name, kinds, hidden, wage, teacher = "tiles", ("vi",), None, None, None

    def controller(self, env_id: str | None = None) -> TileController:
        return TileController(self.estimator, self.actions, env_id, not self.paid)

    @cached_property
    def _policy(self) -> TilePolicy:
        return self.controller().policy(max_states=_VERDICT_STATES)

    def player(self, actions: ActionSpec, kind: str) -> Policy:
        return self._policy.player

    def predicted_return(
        self, actions: ActionSpec, kind: str, starts: Observations, span: int
    ) -> float:
        return float(np.mean(self._policy.predicted))

    @property
    def reward_is_hidden(self) -> bool:
        """Whether no step is likely to end well, though some may, as where a goal is not drawn."""
        rule = self.estimator.rule
        return 0 < float(rule.ends[rule.rewards > 0].max(initial=0)) < FINAL


class _Pursuer:
    """Gives each episode a goal among the farther half of the states that seem to follow."""

    def __init__(self, candidate: TileCandidate) -> None:
        self._tiles, self._controller = candidate.estimator, candidate.controller()
        self._goals: dict[int, Codes] = {}
        self._rng = np.random.default_rng(0)
        self.reached = np.zeros(_GOAL_EPISODES, bool)
        self.distances: list[int] = []

    def __call__(self, batch: Batch) -> Int64s:
        shape, states, _ = self._tiles.read(self._tiles.spec.batch(batch.raw))
        actions = np.zeros(len(batch), np.int64)
        for row, (env, state) in enumerate(zip(batch.envs.tolist(), states, strict=True)):
            if not batch.steps[row]:
                self._begin(env, shape, state)
            if (goal := self._goals.pop(env, None)) is None:
                continue
            self.reached[env] = (state == goal)[: shape.rows * shape.columns].all()
            if not self.reached[env]:
                try:
                    move = self._controller.move(shape, state, goal[None], 2 * _GOAL_STATES)
                except WaypostError:
                    continue
                actions[row], self._goals[env] = move.action, goal
        return actions

    def _begin(self, env: int, shape: Shape, state: Codes) -> None:
        level = unroll(self._tiles.rule, shape, state, _GOAL_STATES)
        if len(running := np.flatnonzero(level.ending(self._tiles.rule) < FINAL)[1:]):
            goal = int(self._rng.choice(running[len(running) // 2 :]))
            self._goals[env] = level.states[goal]
            self.distances.append(len(level.path_to(goal)[1]))


def goal_verdict(candidate: TileCandidate, simulator: Simulator, run: Run) -> tuple[Verdict, int]:
    """The verdict, and the steps that it took. An episode that is won on the way does not count."""
    candidate = replace(candidate, paid=False)
    pursuer, limit = _Pursuer(candidate), min(simulator.max_episode_steps, _LONGEST)
    seeds = range(FIRST_SEED, FIRST_SEED + _GOAL_EPISODES)
    played = play(simulator, pursuer, seeds, run, "reaching goals", _GOAL_EPISODES, limit)
    counted = pursuer.reached | ~(played.terminated & (played.returns > 0))
    reached, episodes = int(pursuer.reached.sum()), max(int(counted.sum()), 1)
    verdict = verdict_on_goals(
        candidate, reached, episodes, pursuer.distances, "raise 'transitions'"
    )
    if candidate.learning and not verdict.problems:  # Its goals avoid what it has yet to learn.
        problem = "unexplored: the steps ran out while the rule was changing; raise 'transitions'"
        verdict = replace(verdict, problems=[problem], final=False)
    return verdict, int(played.lengths.sum())
