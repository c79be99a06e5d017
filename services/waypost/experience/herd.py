"""Many copies of a simulator, stepped together for millions of steps with nothing kept."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.experience.observations import Observations, numbers_of
from waypost.experience.simulator import Simulator
from waypost.snapshot import Arrays

_SHORTEST_CUT = 32


@dataclass(frozen=True)
class Outcome:
    """One step of every environment."""

    rewards: NDArray[np.float32]
    """environments × tasks."""
    terminations: NDArray[np.bool_]
    """environments × tasks: whether that task's return ends here."""
    ended: NDArray[np.bool_]
    """Whether the episode terminated."""
    over: NDArray[np.bool_]
    """Whether it terminated or was cut short."""


class Herd:
    """Environments that start a new episode as soon as one is over.

    After a step, row i of `frames` is where environment i arrived. Further rows hold the first
    observations of new episodes, and `current` gives the row that each environment acts from next.

    Every episode has its own seed, so the herd can be restored from the seeds and the actions.
    """

    def __init__(self, simulator: Simulator, size: int, seed: int) -> None:
        self._layout, self._horizon = simulator.layout, simulator.horizon
        self._envs = simulator.make_many(size)
        # First episodes are cut at different lengths. Episodes of a fixed length would otherwise
        # all end at once, and the shock can undo all that a teacher has learned.
        staggered = self._horizon * np.arange(1, len(self) + 1) // len(self)
        self._limits = np.maximum(staggered, min(self._horizon, _SHORTEST_CUT))
        # Far above the small seeds that people evaluate with.
        first = int(np.random.default_rng(seed).integers(2**30, 2**31))
        self._start(list(range(first, first + len(self))), [[] for _ in self._envs])

    def __len__(self) -> int:
        return len(self._envs)

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _start(self, seeds: list[int], histories: list[list[int]]) -> None:
        self._seeds, self._histories = seeds, histories
        self.pursued = np.zeros(len(self), np.int64)
        """The task that each episode pursues."""
        observations = []
        for index, env in enumerate(self._envs):
            observation = self._reset(index)
            for action in histories[index]:
                observation = env.step(action)[0]
            observations.append(observation)
        self.frames: Observations = self._layout.batch(observations)
        self.current = np.arange(len(self))

    def _reset(self, index: int) -> Any:
        observation, info = self._envs[index].reset(seed=self._seeds[index])
        self.pursued[index] = info.get("task", 0)
        return observation

    def last_actions(self) -> NDArray[np.int64]:
        """Each episode's latest action, or -1 before its first."""
        return np.array([history[-1] if history else -1 for history in self._histories])

    def step(self, actions: NDArray[np.int64]) -> Outcome:
        results = []
        for env, history, action in zip(self._envs, self._histories, actions.tolist(), strict=True):
            history.append(action)
            results.append(env.step(action))
        observations, rewards, terminated, truncated, infos = zip(*results, strict=True)
        ended = np.array(terminated, bool)
        over = ended | np.array(truncated, bool)
        over |= np.array([len(history) for history in self._histories]) >= self._limits
        if "rewards" in infos[0]:
            rewards = tuple(info["rewards"] for info in infos)
        if "terminations" in infos[0]:
            terminated = tuple(info["terminations"] for info in infos)
        per_task = numbers_of(rewards, "rewards", "BAD_WORLD").reshape(len(self), -1)
        terminations = np.array(terminated, bool).reshape(len(self), -1)
        self.frames, self.current = self._layout.batch(observations), np.arange(len(self))
        if over.any():
            self._restart(np.flatnonzero(over).tolist())
        return Outcome(per_task.astype(np.float32), terminations, ended, over)

    def _restart(self, finished: list[int]) -> None:
        for index in finished:
            self._seeds[index] += len(self)
            self._histories[index] = []
        self._limits[finished] = self._horizon
        firsts = self._layout.batch([self._reset(index) for index in finished])
        self.frames = {k: np.concatenate([part, firsts[k]]) for k, part in self.frames.items()}
        self.current[finished] = len(self) + np.arange(len(finished))

    def arrays(self) -> Arrays:
        return {
            "seeds": np.array(self._seeds),
            "limits": self._limits.copy(),
            "lengths": np.array([len(history) for history in self._histories]),
            "actions": np.array([a for history in self._histories for a in history], np.int64),
        }

    def restore(self, arrays: Arrays) -> None:
        """Return to where `arrays` was taken, by playing the unfinished episodes again."""
        self._limits = arrays["limits"].copy()
        histories = np.split(arrays["actions"], np.cumsum(arrays["lengths"])[:-1])
        self._start(arrays["seeds"].tolist(), [history.tolist() for history in histories])
