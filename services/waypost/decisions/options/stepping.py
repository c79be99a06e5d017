"""A vector environment for a simulator that can only be stepped."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from waypost.decisions.options.vector_envs import IndexedVectorEnv, Indices
from waypost.experience.minigrid import draw, kind_of, kinds_of, pose_of
from waypost.experience.observations import Observations, ObservationSpec
from waypost.experience.pool import Env, EnvPool

_PROBE_STEPS = 8


def observation_images(spec: ObservationSpec, rows: NDArray[Any]) -> NDArray[Any]:
    """Observations whose parts lie end to end in `rows`, as [state, row, column, channel]."""
    parts = spec.parts
    if len(parts) == 1 and len(parts[0].kept_shape) == 3:
        return rows.reshape(len(rows), *parts[0].kept_shape)
    ends = np.cumsum([np.prod(part.kept_shape, dtype=int) for part in parts])
    columns = [
        values == np.arange(part.categories) + part.first if part.categories else values
        for part, values in zip(parts, np.split(rows, ends[:-1], axis=1), strict=True)
    ]
    return np.hstack(columns)[:, None, None]


def minigrid_images(shape: tuple[int, int], rows: NDArray[Any]) -> NDArray[Any]:
    """The observations of `FullMiniGrid`, as [state, row, column, channel]."""
    whole: NDArray[Any] = rows.astype(np.int16)
    return draw(whole[:, 4:].reshape(-1, *shape), whole[:, :3], whole[:, 3])


class FullMiniGrid(gymnasium.ObservationWrapper[Any, Any, Any]):
    """Observes the pose, what is carried and the whole grid. The layout stays the same."""

    def __init__(self, env: Env, layout_seed: int) -> None:
        super().__init__(env)
        self._layout_seed = layout_seed
        world: Any = env.unwrapped
        self._world, size = world, 4 + world.width * world.height
        self.observation_space = gymnasium.spaces.Box(-1, np.inf, (size,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        first = super().reset(seed=self._layout_seed, options=options)
        self._world.np_random = np.random.default_rng(seed)
        return first

    def observation(self, observation: Any) -> NDArray[np.float32]:
        agent = (*pose_of(self._world), kind_of(self._world.carrying))
        return np.concatenate([agent, kinds_of(self._world).ravel()], dtype=np.float32)


class SimulatorVectorEnv(IndexedVectorEnv):
    """Numbers the states of one batch as it meets them. Every episode is seeded afresh."""

    def __init__(
        self, pool: EnvPool, actions: int, as_images: Callable[[Any], NDArray[Any]], seed: int
    ) -> None:
        self.actions, self.capacity = actions, pool.size
        self._pool, self._as_images = pool, as_images
        self.clear_states()
        # Random episodes show each channel's range, by which images are scaled.
        rng = np.random.default_rng(seed)
        states = self.reset(self.capacity, rng)
        for _ in range(_PROBE_STEPS):
            states = self.step(states, rng.integers(actions, size=len(states)))
        probe = as_images(np.array(self.seen)).astype(np.float32)
        self._low, span = probe.min((0, 1, 2)), np.ptp(probe, (0, 1, 2))
        self._span = np.where(span > 0, span, 1)

    def images(self, states: Indices | None = None) -> NDArray[np.float32]:
        seen = self.seen if states is None else [self.seen[state] for state in states]
        drawn = self._as_images(np.array(seen))
        return ((drawn - self._low) / self._span).astype(np.float32, copy=False)

    def __len__(self) -> int:
        return len(self.seen)

    def clear_states(self) -> None:
        self.seen: list[NDArray[Any]] = []
        self._numbers: dict[bytes, int] = {}

    def reset(self, count: int, rng: np.random.Generator) -> Indices:
        self._running = np.arange(count)
        seeds = rng.integers(2**31, size=count).tolist()
        return self._numbered(self._pool.reset(self._running, seeds))

    def step(self, states: Indices, actions: Indices) -> Indices:
        after = states.copy()
        if len(self._running):
            step = self._pool.step(self._running, actions[self._running])
            after[self._running] = self._numbered(step.observations)
            self._running = self._running[~step.done]
        return after

    def _numbered(self, observations: Observations) -> Indices:
        rows = np.hstack([part.reshape(len(part), -1) for part in observations.values()])
        numbers = np.empty(len(rows), np.int64)
        for index, row in enumerate(rows):
            numbers[index] = self._numbers.setdefault(row.tobytes(), len(self.seen))
            if numbers[index] == len(self.seen):
                self.seen.append(row)
        return numbers
