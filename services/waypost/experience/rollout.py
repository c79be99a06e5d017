"""Run a policy in a simulator: without end, to collect transitions, or for whole episodes."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Float32s, Float64s, Int64s
from waypost.errors import LimitExceeded
from waypost.experience.observations import Observations, ObservationSpec, concatenate, take
from waypost.experience.pool import EnvPool, Step
from waypost.experience.simulator import Simulator
from waypost.experience.transitions import Transitions
from waypost.run import Run
from waypost.snapshot import Arrays

MAX_FRAME_BYTES = 8 << 30


@dataclass(frozen=True)
class Batch:
    """What a policy is shown, with a row for each running episode."""

    observations: Observations
    envs: Int64s
    """The environment of each row, under which a policy can keep its memory."""
    steps: Int64s
    """Taken so far in the episode: 0 at its start."""
    tasks: Int64s
    raw: list[Any]
    """The observations as the environments gave them."""

    def __len__(self) -> int:
        return len(self.envs)


Policy: TypeAlias = Callable[[Batch], NDArray[Any]]
"""Gives an action's number for each row."""


def random_policy(simulator: Simulator, seed: int) -> Policy:
    rng, count = np.random.default_rng([seed, 2]), simulator.action_count
    return lambda batch: rng.integers(count, size=len(batch))


def _batch(pool: EnvPool, slots: Int64s, observations: Observations) -> Batch:
    raw = [pool.raw[slot] for slot in slots.tolist()]
    return Batch(observations, slots, pool.lengths[slots], pool.tasks[slots], raw)


class Rollout:
    """Environments that start a new episode as soon as one is done.

    After a step, row i of `frames` is where environment i arrived. Further rows hold the first
    observations of new episodes, and `current` gives the row that each environment acts from next.

    Every episode has its own seed, so a rollout can be restored from the seeds and the actions.
    """

    def __init__(
        self, simulator: Simulator, size: int, seed: int, max_episode_steps: int | None = None
    ) -> None:
        self.pool = simulator.vector(size)
        self.pool.limits[:] = self._limit = max_episode_steps or simulator.max_episode_steps
        self.slots = np.arange(self.pool.size)
        # Far above the small seeds that people evaluate with.
        self._start(np.random.default_rng(seed).integers(2**30, 2**31) + self.slots)

    def __len__(self) -> int:
        return self.pool.size

    def close(self) -> None:
        self.pool.close()

    def _start(self, seeds: Int64s) -> None:
        self._seeds, self.current = seeds, self.slots
        self._histories: list[list[int]] = [[] for _ in self.slots]
        self.frames = self.pool.reset(self.slots, seeds.tolist())

    def last_actions(self) -> Int64s:
        """Each episode's latest action, or -1 before its first."""
        return np.array([history[-1] if history else -1 for history in self._histories])

    def step(self, actions: NDArray[Any]) -> Step:
        for history, action in zip(self._histories, actions.tolist(), strict=True):
            history.append(action)
        step = self.pool.step(self.slots, actions)
        self.frames, self.current = step.observations, self.slots
        if len(done := step.done.nonzero()[0]):
            for slot in done.tolist():
                self._histories[slot] = []
            self._seeds[done] += len(self)
            self.pool.limits[done] = self._limit
            firsts = self.pool.reset(done, self._seeds[done].tolist())
            self.frames, self.current = concatenate([self.frames, firsts]), self.slots.copy()
            self.current[done] = len(self) + np.arange(len(done))
        return step

    def arrays(self) -> Arrays:
        return {
            "seeds": self._seeds.copy(),
            "limits": self.pool.limits.copy(),
            "lengths": self.pool.lengths.copy(),
            "actions": np.array([a for history in self._histories for a in history], np.int64),
        }

    def restore(self, arrays: Arrays) -> None:
        """Return to where `arrays` was taken, by playing the unfinished episodes again."""
        self._start(arrays["seeds"].copy())
        self.pool.limits, lengths = arrays["limits"].copy(), arrays["lengths"]
        starts = np.cumsum(lengths) - lengths
        for done in range(lengths.max()):
            slots = np.flatnonzero(lengths > done)
            step = self.pool.step(slots, arrays["actions"][starts[slots] + done])
            _put(self.frames, slots, step.observations)
        self._histories = [part.tolist() for part in np.split(arrays["actions"], starts[1:])]


def collect(
    simulator: Simulator,
    steps: int,
    seed: int,
    run: Run,
    policy: Policy | None = None,
    envs: int = 32,
    max_episode_steps: int | None = None,
    encode: Callable[[Observations], Float32s] | None = None,
) -> Transitions:
    """Take `steps` steps, at random unless there is a `policy`, in at most `envs` environments.

    With `encode`, its vectors take the observations' place, for the policy and in the result.
    """
    if not encode and steps * simulator.spec.frame_bytes > MAX_FRAME_BYTES:
        cost = f"{steps:,} steps would take over {MAX_FRAME_BYTES >> 30} GB"
        raise LimitExceeded("TOO_MANY_STEPS", f"{cost}; lower the setting 'transitions'")
    # Few enough environments that each gets to the end of a long episode.
    longest = min(max_episode_steps or simulator.horizon, simulator.horizon)
    size = max(min(steps // longest, envs), simulator.processes)
    with closing(Rollout(simulator, size, seed, max_episode_steps)) as rollout:

        def kept() -> Observations:
            return {"": encode(rollout.frames)} if encode else rollout.frames

        frames, rows = [kept()], []
        shape = (-(-steps // len(rollout)), len(rollout))
        drawn = np.random.default_rng([seed, 2]).integers(simulator.action_count, size=shape)
        for index, actions in enumerate(drawn):
            run.report("collecting", index * len(rollout), steps)
            if policy:
                shown = take(frames[-1], rollout.current)
                actions[:] = policy(_batch(rollout.pool, rollout.slots, shown))
            step = rollout.step(actions)
            frames.append(kept())
            rows.append((actions, step.rewards, step.terminated, step.done))
    spec = ObservationSpec.of_vectors(frames[0][""].shape[1]) if encode else simulator.spec
    return _by_episode(spec, simulator.action_count, frames, rows, steps)


def _by_episode(
    spec: ObservationSpec, action_count: int, chunks: list[Observations], rows: Any, steps: int
) -> Transitions:
    """Lay the first `steps` steps out episode after episode. Empties `chunks` to save memory."""
    actions, rewards, terminated, done = map(np.array, zip(*rows, strict=True))
    taken = np.arange(done.size).reshape(done.shape) < steps
    starts = np.vstack([np.ones_like(done[:1]), done[:-1]]) & taken
    after = np.cumsum(taken.T.astype(np.int64) + starts.T).reshape(done.T.shape).T - 1
    # Where each row of each chunk goes: arrivals, then first observations. The last place is spare.
    count = after.max() + 1
    arrivals = np.where(taken, after, count)
    firsts = np.vstack([np.where(starts, after - 1, count), np.full_like(after[:1], count)])
    frames = spec.empty(count + 1)
    for t in reversed(range(len(done))):
        _put(frames, np.concatenate([arrivals[t], firsts[t + 1, done[t]]]), chunks.pop())
    _put(frames, firsts[0], chunks.pop())
    columns = (a.swapaxes(0, 1)[taken.T] for a in (after - 1, actions, rewards, terminated))
    return Transitions(spec, action_count, take(frames, slice(count)), *columns)


def _put(frames: Observations, rows: Int64s, values: Observations) -> None:
    for name, part in values.items():
        frames[name][rows] = part


@dataclass(frozen=True)
class Episodes:
    """An entry for each seed."""

    returns: Float64s
    """The undiscounted sum of the environment's own rewards."""
    lengths: Int64s
    terminated: NDArray[np.bool_]


def play(
    simulator: Simulator,
    policy: Policy,
    seeds: Sequence[int],
    run: Run | None = None,
    stage: str = "playing",
    envs: int = 100,
    max_episode_steps: int | None = None,
) -> Episodes:
    """Play one whole episode for each seed, at most `envs` at once."""
    played = Episodes(*(np.zeros(len(seeds), kind) for kind in (float, np.int64, bool)))
    with closing(simulator.vector(min(len(seeds), envs))) as pool:
        pool.limits[:] = max_episode_steps or simulator.max_episode_steps
        for first in range(0, len(seeds), pool.size):
            some = [int(seed) for seed in seeds[first : first + pool.size]]
            slots = np.arange(len(some))
            observations = pool.reset(slots, some)
            while len(slots):
                if run:
                    run.report(stage, first + len(some) - len(slots), len(seeds))
                step = pool.step(slots, np.asarray(policy(_batch(pool, slots, observations))))
                played.returns[first + slots] += step.own_rewards
                played.terminated[first + slots] = step.terminated
                slots, observations = slots[~step.done], take(step.observations, ~step.done)
            played.lengths[first : first + len(some)] = pool.lengths[: len(some)]
    return played
