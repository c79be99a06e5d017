"""An arena for a simulator that can only be stepped."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from waypost.decisions.options.arenas import Arena, Indices
from waypost.experience.minigrid import draw, kind_of, kinds_of, pose_of
from waypost.experience.observations import ObservationSpec
from waypost.experience.simulator import Env

_PROBE_STEPS = 8


class View(Protocol):
    """How to start an environment, and what to make of its state."""

    def reset(self, env: Env, seed: int) -> Any: ...

    def see(self, env: Env, observation: Any) -> NDArray[Any]:
        """The state, as an array of its own that can be kept."""

    def draw(self, seen: NDArray[Any]) -> NDArray[Any]:
        """A batch of what `see` gave, as [state, row, column, channel]."""


class ObservationView:
    """The state is the observation, with its parts end to end."""

    def __init__(self, layout: ObservationSpec) -> None:
        self._layout = layout

    def reset(self, env: Env, seed: int) -> Any:
        return env.reset(seed=seed)[0]

    def see(self, env: Env, observation: Any) -> NDArray[Any]:
        return np.concatenate([part.ravel() for part in self._layout.one(observation).values()])

    def draw(self, seen: NDArray[Any]) -> NDArray[Any]:
        parts = self._layout.parts
        if len(parts) == 1 and len(parts[0].kept_shape) == 3:
            return seen.reshape(len(seen), *parts[0].kept_shape)
        ends = np.cumsum([np.prod(part.kept_shape, dtype=int) for part in parts])
        columns = [
            values == np.arange(part.categories) + part.first if part.categories else values
            for part, values in zip(parts, np.split(seen, ends[:-1], axis=1), strict=True)
        ]
        return np.hstack(columns)[:, None, None]


class MiniGridView:
    """The state is the pose, what is carried and the whole grid. The layout stays the same."""

    def __init__(self, layout_seed: int, shape: tuple[int, int]) -> None:
        self._layout_seed, self._shape = layout_seed, shape

    def reset(self, env: Env, seed: int) -> None:
        env.reset(seed=self._layout_seed)
        env.unwrapped.np_random = np.random.default_rng(seed)

    def see(self, env: Env, observation: Any) -> NDArray[Any]:
        world: Any = env.unwrapped
        agent = (*pose_of(world), kind_of(world.carrying))
        return np.concatenate([agent, kinds_of(world).ravel()], dtype=np.int16)

    def draw(self, seen: NDArray[Any]) -> NDArray[Any]:
        return draw(seen[:, 4:].reshape(-1, *self._shape), seen[:, :3], seen[:, 3])


class SteppedArena(Arena):
    """Numbers the states of one batch as it meets them. Every episode is seeded afresh."""

    def __init__(self, envs: Sequence[Env], actions: int, view: View, seed: int) -> None:
        self.actions, self.capacity = actions, len(envs)
        self._envs, self._view = envs, view
        self.forget()
        # Random episodes show each channel's range, by which pictures are scaled.
        rng = np.random.default_rng(seed)
        states = self.start(self.capacity, rng)
        for _ in range(_PROBE_STEPS):
            states = self.step(states, rng.integers(actions, size=len(states)))
        probe = view.draw(np.array(self.seen)).astype(np.float32)
        self._low, span = probe.min((0, 1, 2)), np.ptp(probe, (0, 1, 2))
        self._span = np.where(span > 0, span, 1)

    def pictures(self, states: Indices | None = None) -> NDArray[np.float32]:
        seen = self.seen if states is None else [self.seen[state] for state in states]
        drawn = self._view.draw(np.array(seen))
        return ((drawn - self._low) / self._span).astype(np.float32, copy=False)

    def __len__(self) -> int:
        return len(self.seen)

    def forget(self) -> None:
        self.seen: list[NDArray[Any]] = []
        self._numbers: dict[bytes, int] = {}

    def start(self, count: int, rng: np.random.Generator) -> Indices:
        self._running = list(range(count))
        starts = zip(self._envs, rng.integers(2**31, size=count).tolist(), strict=False)
        return np.array([self._number(env, self._view.reset(env, seed)) for env, seed in starts])

    def step(self, states: Indices, actions: Indices) -> Indices:
        after, running, self._running = states.copy(), self._running, []
        for index in running:
            env = self._envs[index]
            observation, _, terminated, truncated, _ = env.step(int(actions[index]))
            after[index] = self._number(env, observation)
            if not (terminated or truncated):
                self._running.append(index)
        return after

    def _number(self, env: Env, observation: Any) -> int:
        seen = self._view.see(env, observation)
        number = self._numbers.setdefault(seen.tobytes(), len(self.seen))
        if number == len(self.seen):
            self.seen.append(seen)
        return number
