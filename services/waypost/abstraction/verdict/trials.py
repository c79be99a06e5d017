"""A player's episodes on the verdict's seeds, played a few at a time until they say enough."""

import math

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.loop import ENVS
from waypost.arrays import Float64s, Int64s
from waypost.experience.observations import Observations, concatenate, take
from waypost.experience.rollout import Batch, Policy, play
from waypost.experience.simulator import Simulator
from waypost.run import Run

FIRST_SEED = 2**31 + 2**20
"""Above the seeds of learning, and far from those that people evaluate with."""
MAX_EPISODES = 4096
_KEPT_BYTES = 1 << 23


class Trial:
    """Where episodes pursue several tasks, only the first counts, as a policy pursues that."""

    def __init__(self, name: str, player: Policy, simulator: Simulator, run: Run) -> None:
        self.name, self._player, self._simulator, self._run = name, player, simulator, run
        self.episodes = self.steps = self.longest_unended = 0
        self._returns: Float64s = np.zeros(0)
        self._tasks: list[int] = []
        self._starts: list[Observations] = []

    def play(self, episodes: float, steps: float = math.inf) -> None:
        """Go on until there have been this many `episodes`, or this many `steps`."""
        episodes = min(episodes, MAX_EPISODES)
        while self.episodes < episodes and self.steps < steps:
            length = self.steps / self.episodes if self.episodes else self._simulator.horizon
            count = math.ceil(max(min(episodes - self.episodes, (steps - self.steps) / length), 2))
            seeds = range(FIRST_SEED + self.episodes, FIRST_SEED + self.episodes + count)
            stage = f"playing {self.name}"
            played = play(self._simulator, self._watched, seeds, self._run, stage, 2 * ENVS)
            self._returns = np.append(self._returns, played.returns)
            self.episodes, self.steps = (
                self.episodes + count,
                self.steps + int(played.lengths.sum()),
            )
            unended = played.lengths[~played.terminated]
            self.longest_unended = int(unended.max(initial=self.longest_unended))

    def _watched(self, batch: Batch) -> NDArray[np.integer]:
        if not batch.steps[0]:  # Episodes start together.
            if len(self._tasks) * self._simulator.spec.frame_bytes < _KEPT_BYTES:
                self._starts.append(batch.observations)
            self._tasks += batch.tasks.tolist()
        return self._player(batch)

    @property
    def _counted(self) -> Int64s:
        return np.flatnonzero(np.array(self._tasks) == min(self._tasks))

    @property
    def returns(self) -> Float64s:
        return self._returns[self._counted]

    @property
    def starts(self) -> Observations:
        """The first observations of the earliest episodes."""
        starts = concatenate(self._starts)
        count = len(next(iter(starts.values())))
        return take(starts, self._counted[self._counted < count])

    @property
    def mean(self) -> float:
        return float(self.returns.mean())

    @property
    def error(self) -> float:
        """The mean's standard error."""
        returns = self.returns
        return float(returns.std() / math.sqrt(max(len(returns) - 1, 1)))
