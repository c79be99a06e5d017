"""A world that can be stepped: a Gymnasium environment with discrete actions."""

import copy
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, Self, TypeAlias

import gymnasium

import waypost.worlds.envs  # noqa: F401 (registers Waypost's own worlds)
from waypost.errors import InvalidInput, NotFound, Refused
from waypost.experience import minatar
from waypost.experience.observations import ObservationSpec

Env: TypeAlias = gymnasium.Env[Any, Any]

MAX_EPISODE_STEPS = 5000
"""Where episodes are cut short in a world that sets no limit of its own."""


@dataclass(frozen=True)
class Simulator:
    name: str
    given: Env | None = None
    """The caller's own environment object, if the world did not come from an id."""

    @classmethod
    def from_id(cls, env_id: str, registered_only: bool = False) -> Self:
        """With `registered_only`, an id never leads to a module that the caller chose."""
        if env_id.startswith(minatar.PREFIX):
            minatar.register()
        elif env_id not in gymnasium.registry:
            import_module("minigrid")  # Registers its worlds, but is slow to import.
        if registered_only and env_id not in gymnasium.registry:
            raise NotFound("UNKNOWN_WORLD", f"no environment is registered as {env_id[:200]!r}")
        simulator = cls(env_id)
        simulator.action_count  # noqa: B018 (refuses a bad id or continuous actions now)
        return simulator

    @classmethod
    def from_env(cls, env: object) -> Self:
        if not isinstance(env, gymnasium.Env):
            kinds = "a path, a Gymnasium id or a Gymnasium environment"
            raise InvalidInput("BAD_WORLD", f"a world is {kinds}, not {type(env).__name__}")
        simulator = cls(env.spec.id if env.spec else type(env.unwrapped).__name__, env)
        simulator.action_count  # noqa: B018 (refuses continuous actions now)
        return simulator

    @property
    def env_id(self) -> str | None:
        """The id that makes this world again. An object may be wrapped or altered, so has none."""
        return self.name if self.given is None else None

    def make(self, **options: Any) -> Env:
        """An environment to use and then close. A caller's own object is lent, and stays open.

        `options`, such as `render_mode`, apply to a world that came from an id.
        """
        if self.given is not None:
            return _Lent(self.given)
        try:
            # By its spec, or Gymnasium would call MinAtar's v0 out of date: v1 has other actions.
            spec = gymnasium.registry.get(self.name, self.name)
            env = gymnasium.make(spec, disable_env_checker=True, **options)
        except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
            raise Refused("MISSING_PACKAGE", f"cannot make {self.name}: {_line(error)}") from error
        except (gymnasium.error.Error, ValueError) as error:
            message = f"{self.name!r} is not a file or a Gymnasium id: {_line(error)}"
            raise NotFound("UNKNOWN_WORLD", message) from error
        return minatar.Repeatable(env) if self.name.startswith(minatar.PREFIX) else env

    def make_many(self, count: int) -> list[Env]:
        """Up to `count` independent environments: only one of an object that cannot be copied."""
        if self.given is None:
            return [self.make() for _ in range(count)]
        try:
            return [self.make(), *(copy.deepcopy(self.given) for _ in range(count - 1))]
        except (TypeError, ValueError, RuntimeError, copy.Error):
            return [self.make()]

    @cached_property
    def _sample(self) -> Env:
        with closing(self.make()) as env:
            return env

    @property
    def action_count(self) -> int:
        space = self._sample.action_space
        if not isinstance(space, gymnasium.spaces.Discrete) or space.start != 0:
            message = f"{self.name}: actions must be Discrete, from 0, but are {_line(space)}"
            raise InvalidInput("BAD_ACTIONS", message)
        return int(space.n)

    @cached_property
    def horizon(self) -> int:
        """The most steps in an episode."""
        spec = self._sample.spec
        return (spec and spec.max_episode_steps) or MAX_EPISODE_STEPS

    @property
    def can_render(self) -> bool:
        return "rgb_array" in self._sample.metadata.get("render_modes", ())

    @cached_property
    def layout(self) -> ObservationSpec:
        return ObservationSpec.of_space(self._sample.observation_space)

    @property
    def is_minigrid(self) -> bool:
        kinds = type(self._sample.unwrapped).__mro__
        return any(kind.__module__ == "minigrid.minigrid_env" for kind in kinds)

    @property
    def default_method(self) -> str:
        return "routes" if self.is_minigrid else "abstraction"

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "kind": "simulator",
            "actions": self.action_count,
            "observation": self.layout.describe(),
            "default_method": self.default_method,
        }


class _Lent(gymnasium.Wrapper[Any, Any, Any, Any]):
    def close(self) -> None:
        """Its owner closes it."""


def _line(thing: object) -> str:
    return " ".join(str(thing).split())[:300]
