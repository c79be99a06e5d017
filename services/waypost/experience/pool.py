"""The one place where environments are stepped, in this process or in several.

A step's reward is the environment's own, unless several tasks were asked for. An episode is done
when it terminates, is truncated or reaches its limit. Only termination ends the return.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from numpy.typing import NDArray

from waypost.arrays import Float32s, Int64s
from waypost.errors import InvalidInput
from waypost.experience.actions import ActionSpec
from waypost.experience.observations import Observations, ObservationSpec, numbers_of

Env: TypeAlias = gymnasium.Env[Any, Any]


@dataclass(frozen=True)
class Step:
    """One step, with a row for each environment that took it."""

    observations: Observations
    own_rewards: NDArray[Any]
    terminated: NDArray[np.bool_]
    done: NDArray[np.bool_]
    rewards: Float32s
    """environments × tasks."""
    terminations: NDArray[np.bool_]
    """environments × tasks: whether that task's return ends here."""


class EnvPool:
    """Numbered environments, any of which can be reset or stepped. Give `slots` in rising order."""

    def __init__(
        self,
        make: Callable[[int], Env],
        size: int,
        spec: ObservationSpec,
        actions: ActionSpec,
        limit: int,
        processes: int = 1,
        tasks: bool = False,
    ) -> None:
        self.size, self.spec, self._actions, self._with_tasks = size, spec, actions, tasks
        self.limits = np.full(size, limit)
        self.lengths = np.zeros(size, np.int64)
        """Of each environment's episode so far."""
        self.tasks = np.zeros(size, np.int64)
        """The task that each episode pursues."""
        self.raw: dict[int, Any] = {}
        """Each environment's latest observation, as it gave it."""
        shares = np.array_split(np.arange(size), min(processes, size))
        groups = [partial(_Group, make, share.tolist(), tasks) for share in shares]
        self._groups = SyncVectorEnv(groups) if len(groups) == 1 else AsyncVectorEnv(groups)

    def close(self) -> None:
        self._groups.close()

    def reset(self, slots: Int64s, seeds: Sequence[int]) -> Observations:
        observations, infos = self._call("reset_some", slots, seeds)
        self.lengths[slots] = 0
        if self._with_tasks:
            tasks = [info.get("task", 0) for info in infos]
            self.tasks[slots] = numbers_of(tasks, 'info["task"]', "BAD_WORLD")
        return observations

    def step(self, slots: Int64s, actions: NDArray[Any]) -> Step:
        results = self._call("step_some", slots, self._actions.to_env(actions))
        observations, own, terminated, truncated, infos = results
        self.lengths[slots] += 1
        rewards = own = numbers_of(own, "rewards", "BAD_WORLD").reshape(-1)
        ends = terminated = np.array(terminated, bool).reshape(-1)
        done = terminated | np.array(truncated, bool).reshape(-1)
        done |= self.lengths[slots] >= self.limits[slots]
        if len(own) != len(slots):
            raise InvalidInput("BAD_WORLD", "a step's reward must be one number")
        if self._with_tasks:
            rewards = numbers_of([i.get("rewards") for i in infos], 'info["rewards"]', "BAD_WORLD")
            if "terminations" in infos[0]:
                ends = np.array([info["terminations"] for info in infos], bool)
        by_task = rewards.astype(np.float32).reshape(len(own), -1), ends.reshape(len(own), -1)
        return Step(observations, own, terminated, done, *by_task)

    def _call(self, name: str, slots: Int64s, arguments: Sequence[Any]) -> tuple[Any, ...]:
        numbers = slots.tolist()
        answers = self._groups.call(name, list(zip(numbers, arguments, strict=True)))
        observations, *others = zip(*(row for rows in answers for row in rows), strict=True)
        self.raw.update(zip(numbers, observations, strict=True))
        return self.spec.batch(observations), *others


class _Group(gymnasium.Env[Any, Any]):
    """One process's share of a pool. A process for each environment would cost more than most."""

    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def __init__(self, make: Callable[[int], Env], slots: list[int], with_info: bool) -> None:
        self._make, self._slots, self._with_info = make, set(slots), with_info
        self._envs: dict[int, Env] = {}

    def reset_some(self, seeds: list[tuple[int, int]]) -> list[tuple[Any, ...]]:
        mine = [(slot, seed) for slot, seed in seeds if slot in self._slots]
        self._envs |= {slot: self._make(slot) for slot, _ in mine if slot not in self._envs}
        return [self._kept(*self._envs[slot].reset(seed=seed)) for slot, seed in mine]

    def step_some(self, actions: list[tuple[int, Any]]) -> list[tuple[Any, ...]]:
        envs = self._envs
        return [self._kept(*envs[slot].step(action)) for slot, action in actions if slot in envs]

    def _kept(self, observation: Any, *rest: Any) -> tuple[Any, ...]:
        """An `info` can hold anything, even what cannot cross between processes."""
        return _copied(observation), *rest[:-1], rest[-1] if self._with_info else None

    def close(self) -> None:
        for env in self._envs.values():
            env.close()


def _copied(observation: Any) -> Any:
    """Environments may draw every observation into one array, and their copies may share it."""
    if isinstance(observation, dict):
        return {key: _copied(part) for key, part in observation.items()}
    if isinstance(observation, tuple):
        return tuple(map(_copied, observation))
    return observation.copy() if isinstance(observation, np.ndarray) else observation
