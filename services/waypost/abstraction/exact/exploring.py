"""Explore by plan among exact states: head for untried actions, then settle the close calls."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from waypost.abstraction.counts import Counts
from waypost.abstraction.planning import action_values
from waypost.arrays import Float32s, Float64s, Int64s
from waypost.experience.rollout import Batch

_DISCOUNT = 0.98
_OPTIMISM = 2.0  # Standard errors, by which a sampled Q-value is spread.


class Frontier:
    """Values for which an untried action is worth 1, and one tried n times pays a bonus of 1/n.

    An action counts as untried until it has had `tries`.

    They are solved once a round. Within it, a step whose outcome seems certain updates its value
    as real-time dynamic programming does, so that an explorer moves on from what is used up.
    """

    def __init__(
        self,
        counts: Counts,
        tries: int,
        states: dict[bytes, int],
        keys_of: Callable[[Float32s], list[bytes]],
        rng: np.random.Generator,
    ) -> None:
        self._states, self._keys_of, self.rng = dict(states), keys_of, rng
        untried, self._action_count = counts.tries < tries, counts.action_count
        open_ahead = (untried.sum(1) > 0)[counts.next_states] & ~counts.ended
        arrives = np.bincount(counts.pairs, counts.probabilities * open_ahead, untried.size)
        # Reaching a state with an untried action ends the search, and pays that action's worth.
        transitions = replace(counts, ended=counts.ended | open_ahead).matrix(end_state=True)
        bonus = (1 - _DISCOUNT) * ~untried / (2 * np.maximum(counts.tries, 1))
        rewards = bonus + _DISCOUNT * arrives.reshape(untried.shape)
        values = action_values(transitions, rewards, _DISCOUNT, 1e-6)
        self._values: list[list[float]] = np.where(untried, 1.0, values).tolist()
        outcomes = np.bincount(counts.pairs, minlength=untried.size).reshape(untried.shape)
        self._uncertain = {*map(tuple, np.argwhere(outcomes > 1).tolist())}
        self._last: dict[int, tuple[int, int]] = {}

    def observe(self, batch: Batch) -> list[int]:
        """Each row's state, numbering new ones on from the known. Learns from the last step."""
        states = []
        rows = self._keys_of(batch.observations[""]), batch.envs.tolist(), batch.steps.tolist()
        for key, env, step in zip(*rows, strict=True):
            states.append(state := self._states.setdefault(key, len(self._states)))
            if state == len(self._values):
                self._values.append([1.0] * self._action_count)
            last = self._last.get(env)
            if last and step and last not in self._uncertain:
                ahead = 0 if state == last[0] else max(self._values[state])
                self._values[last[0]][last[1]] = _DISCOUNT * ahead
        return states

    def choose(self, envs: Int64s, states: list[int], given: list[int] | None = None) -> Int64s:
        """The best action in each state, with ties broken at random, unless `given` one from 0."""
        actions, draws = given or [-1] * len(states), self.rng.random(len(states)).tolist()
        for row, (env, state) in enumerate(zip(envs.tolist(), states, strict=True)):
            values = self._values[state]
            if actions[row] < 0:
                top = max(values)
                best = [action for action, value in enumerate(values) if value == top]
                actions[row] = best[int(draws[row] * len(best))]
            if values[actions[row]] == 1:  # No longer untried, even if the episode ends with it.
                values[actions[row]] = 0
            self._last[env] = state, actions[row]
        return np.array(actions)

    def explorer(self, batch: Batch) -> Int64s:
        return self.choose(batch.envs, self.observe(batch))

    def sampler(self, q_values: Float64s, errors: Float64s) -> Callable[[Batch], Int64s]:
        """Thompson sampling of the plan's Q-values. Where they prefer nothing, it explores."""
        worst = np.where(q_values > -np.inf, q_values, np.inf).min(1)
        decided = np.append(q_values.max(1) > worst, False)

        def policy(batch: Batch) -> Int64s:
            states = self.observe(batch)
            known = np.minimum(states, len(q_values))
            rows = np.minimum(known, len(q_values) - 1)
            noise = self.rng.standard_normal((len(rows), self._action_count))
            sampled = (q_values[rows] + _OPTIMISM * errors[rows] * noise).argmax(1)
            return self.choose(batch.envs, states, np.where(decided[known], sampled, -1).tolist())

        return policy
