"""The verdict in a world without rewards: from fresh starts, reach distant goals."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import dijkstra

from waypost.abstraction.learned import Candidate, Learned
from waypost.abstraction.policy import Policy
from waypost.abstraction.verdict import Verdict
from waypost.abstraction.verdict.trials import FIRST_SEED
from waypost.arrays import Int64s
from waypost.experience.observations import take
from waypost.experience.rollout import Batch, play
from waypost.experience.simulator import Simulator
from waypost.run import Run

PASSING_SHARE = 0.9
_EPISODES, _WORK = 100, 20_000_000
"""Fewer episodes are played where solving a goal is costly: transitions × episodes ≤ `_WORK`."""
_LONGEST = 500


class _Pursuer:
    """Gives each episode a goal among the farther half of those that seem within reach."""

    def __init__(self, learned: Learned, simulator: Simulator, limit: int) -> None:
        self._learned, self._controller = learned, learned.controller(simulator.actions)
        self._edges, self._limit = learned.counts.edges, limit
        self._goal_states = np.flatnonzero(learned.counts.tries.mean(1) >= 1)[:, None]
        if learned.estimator.blurred:  # Its states include some that the world never reaches.
            assert learned.held_out
            z = learned.estimator.encode(learned.held_out.take(learned.held_out.before))
            self._goal_states = learned.estimator.weigh(z)[0]
        self._policies: dict[int, Policy] = {}
        self._rng = np.random.default_rng(0)
        self.reached = 0
        self.distances: list[float] = []

    def __call__(self, batch: Batch) -> Int64s:
        states = self._learned.estimator.locate_checked(batch.observations).states
        actions = np.zeros(len(batch), np.int64)
        for row, env in enumerate(batch.envs.tolist()):
            if not batch.steps[row]:
                self._begin(env, states[row])
            if (policy := self._policies.get(env)) is None:
                continue
            if policy.choices.is_goal[states[row]]:
                self.reached += 1
                del self._policies[env]
            else:
                actions[row] = policy.numbers(take(batch.observations, slice(row, row + 1)))[0]
        return actions

    def _begin(self, env: int, state: int) -> None:
        self._policies.pop(env, None)
        hops = dijkstra(self._edges, indices=state, unweighted=True, limit=self._limit / 3)
        hops = hops[self._goal_states].min(1)
        if len(reachable := np.flatnonzero((hops > 0) & (hops < np.inf))):
            goal = self._rng.choice(reachable[hops[reachable] >= np.median(hops[reachable])])
            self._policies[env] = self._controller.policy(goal_states=self._goal_states[goal])
            self.distances.append(hops[goal])


def goal_verdict(learned: Learned, simulator: Simulator, run: Run) -> tuple[Verdict, int]:
    """The verdict, and the steps that it took. A start with no goal in reach counts as a miss."""
    episodes = int(np.clip(_WORK // len(learned.counts.pairs), 20, _EPISODES))
    limit = min(simulator.max_episode_steps, _LONGEST)
    pursuer = _Pursuer(learned, simulator, min(limit, max(simulator.horizon, 3)))
    seeds = range(FIRST_SEED, FIRST_SEED + episodes)
    steps = play(simulator, pursuer, seeds, run, "reaching goals", 32, limit).lengths.sum()
    advice = "raise 'transitions', or look in the gallery for states that mix situations"
    if learned.hidden:
        advice = f"the past predicts what an observation does not ({learned.hidden})"
    verdict = verdict_on_goals(learned, pursuer.reached, episodes, pursuer.distances, advice)
    return verdict, int(steps)


def verdict_on_goals(
    learned: Candidate, reached: int, episodes: int, distances: Sequence[float], advice: str
) -> Verdict:
    share, distance = reached / episodes, float(np.mean(distances or [0]))
    played = {"goals_reached": share, "episodes": episodes, "goal_distance": distance}
    summary = [f"Reaches {share:.0%} of {episodes} goals, {distance:.3g} steps away on average."]
    problems = []
    if share < PASSING_SHARE:
        problems.append(f"misses goals: it reaches only {share:.0%} of them; {advice}")
    return Verdict(learned, "vi", played, summary, problems, share, not problems)
