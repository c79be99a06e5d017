"""Wrappers that let a caller's own objects be used like environments that Waypost made."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate


class Lent(gymnasium.Wrapper[Any, Any, Any, Any]):
    def close(self) -> None:
        """Its owner closes it."""


class FirstOfVector(gymnasium.Env[Any, Any]):
    """The first member of a vector environment that cannot be taken apart, such as a wrapped one.

    Its members can only be stepped together, so the others take the same actions.
    """

    def __init__(self, vector: VectorEnv[Any, Any, Any]) -> None:
        self._vector, self.spec = vector, vector.spec
        self._max_episode_steps = vector.spec and vector.spec.max_episode_steps
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._first(self._vector.reset(seed=seed)[0]), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        actions = np.array([action] * self._vector.num_envs)
        observations, rewards, terminated, truncated, info = self._vector.step(actions)
        done, observation = terminated | truncated, self._first(observations)
        if done[0] and "final_obs" in info:
            observation = info["final_obs"][0]
        mode = self._vector.metadata.get("autoreset_mode")
        if mode == AutoresetMode.DISABLED and done.any() and not done[0]:
            self._vector.reset(options={"reset_mask": done})
        return observation, float(rewards[0]), bool(terminated[0]), bool(truncated[0]), {}

    def _first(self, observations: Any) -> Any:
        return next(iterate(self._vector.observation_space, observations))
