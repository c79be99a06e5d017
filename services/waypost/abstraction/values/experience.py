"""Steps whose frames hold the teacher's Q-values in place of observations, so millions fit."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.counts import Counts
from waypost.abstraction.encoder import Encoder
from waypost.abstraction.values.online import ENVS
from waypost.abstraction.values.teacher import explore
from waypost.arrays import Float32s, Int64s
from waypost.experience.collecting import collect
from waypost.experience.herd import Herd
from waypost.experience.observations import Observations
from waypost.experience.simulator import Simulator
from waypost.experience.transitions import Transitions
from waypost.run import Run


@dataclass(frozen=True)
class Experience:
    q_values: Float32s
    """frames × tasks × actions. The other arrays have an entry for each step."""
    before: Int64s
    after: Int64s
    actions: Int64s
    rewards: Float32s
    terminations: NDArray[np.bool_]

    @classmethod
    def of_log(cls, log: Transitions, teacher: Encoder, run: Run) -> Self:
        frames = log.frame_count
        outputs = teacher.encode(log.frames, lambda done: run.report("encoding", done, frames))
        q_values = outputs.reshape(frames, -1, log.action_count)
        whole = cls(q_values, log.before, log.after, log.actions, log.rewards, log.terminations)
        return whole.select(np.arange(len(log)))

    @classmethod
    def of_play(
        cls, simulator: Simulator, teacher: Encoder, steps: int, epsilon: float, seed: int, run: Run
    ) -> Self:
        """Let the teacher play, moving at random with chance `epsilon`."""
        rng = np.random.default_rng(seed)
        with closing(Herd(simulator, _envs_for(simulator, steps), seed)) as herd:
            shape = (-1, teacher.size // simulator.action_count, simulator.action_count)
            frames = [teacher.encode(herd.frames).reshape(shape)]
            first, rows = 0, []
            for done in range(0, steps, len(herd)):
                run.report("collecting", done, steps)
                before = first + herd.current
                actions = explore(frames[-1][herd.current], herd.pursued, epsilon, rng)
                outcome = herd.step(actions)
                first += len(frames[-1])
                frames.append(teacher.encode(herd.frames).reshape(shape))
                after = first + np.arange(len(herd))
                rows.append((before, after, actions, outcome.rewards, outcome.ended))
        columns = [np.concatenate(column)[:steps] for column in zip(*rows, strict=True)]
        return cls(np.concatenate(frames), *columns)

    def select(self, steps: Int64s) -> Self:
        """Some of the steps, with only their own frames."""
        ends = np.concatenate([self.before[steps], self.after[steps]])
        frames, renumbered = np.unique(ends, return_inverse=True)
        before, after = np.split(renumbered, 2)
        others = self.actions[steps], self.rewards[steps], self.terminations[steps]
        return type(self)(self.q_values[frames], before, after, *others)

    def counts(self, states: Int64s, state_count: int) -> Counts:
        """Count the steps, given the state of each frame."""
        before, after = states[self.before], states[self.after]
        shape = (state_count, self.q_values.shape[2])
        return Counts.tally(before, self.actions, self.rewards, after, self.terminations, shape)


def record(
    simulator: Simulator, teacher: Encoder, steps: int, epsilon: float, seed: int, run: Run
) -> Transitions:
    """As `Experience.of_play`, but keeping the observations."""
    rng = np.random.default_rng([seed, 1])

    def choose(observations: Observations, infos: list[dict[str, Any]]) -> Int64s:
        q_values = teacher.encode(observations).reshape(len(infos), -1, simulator.action_count)
        return explore(q_values, np.array([info.get("task", 0) for info in infos]), epsilon, rng)

    envs = _envs_for(simulator, steps)
    return collect(simulator, steps, seed, run, choose, envs, simulator.horizon)


def _envs_for(simulator: Simulator, steps: int) -> int:
    """Few enough environments that each gets to the end of a long episode."""
    return min(max(steps // simulator.horizon, 1), ENVS)
