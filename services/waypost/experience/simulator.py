"""A world that can be stepped: a Gymnasium id, environment, factory or vector environment."""

import copy
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib import import_module
from typing import Any, Self
from urllib.parse import parse_qsl, urlencode

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv

import waypost.worlds.envs  # noqa: F401 (registers Waypost's own worlds)
from waypost.errors import InvalidInput, NotFound, Refused
from waypost.experience import minatar
from waypost.experience.actions import ActionSpec
from waypost.experience.observations import ObservationSpec
from waypost.experience.pool import Env as Env
from waypost.experience.pool import EnvPool
from waypost.experience.wrappers import FirstOfVector, Lent

MAX_EPISODE_STEPS = 5000
"""Where episodes are cut short in a world that has no `TimeLimit`."""

_PROBE_EPISODES = 100
_REUSED = 128
_NUMBER = re.compile(r"[tT]rue|[fF]alse|-?\d{1,3}(\.\d+)?")
_WORDS = re.compile(r'[\w ",\[\]-]*')


@dataclass(frozen=True)
class Simulator:
    name: str
    factories: Sequence[Callable[..., Env]]
    """Environment i comes from entry i, or from the last if there are too few."""
    env_id: str | None = None
    """The id that makes this world again. An object may be wrapped or altered, so has none."""
    capacity: int = 1 << 30
    """How many independent environments there can be."""
    processes: int = 1
    tasks: bool = False
    """Whether the caller asks for a reward for each task, from `info["rewards"]`."""
    full_size: bool = False
    """Whether images are left unshrunk."""
    read_as: tuple[ObservationSpec, ActionSpec] | None = None
    """A model's own specs, where it was learned from a log of this world."""

    @classmethod
    def from_id(cls, env_id: str, registered_only: bool = False, words: bool = False) -> Self:
        """Keywords follow the id as in a URL: `FrozenLake-v1?is_slippery=false&map_name=8x8`.

        With `registered_only`, an id never leads to a module or a file that the caller chose:
        keywords must be small numbers, or if `words` are allowed, text with no dot or slash.
        """
        name, _, query = env_id.partition("?")
        keywords = dict(parse_qsl(query, keep_blank_values=True))
        if name.startswith(minatar.PREFIX):
            minatar.register()
        elif name not in gymnasium.registry:
            import_module("minigrid")  # Registers its worlds, but is slow to import.
        if registered_only and name not in gymnasium.registry:
            raise NotFound("UNKNOWN_WORLD", f"no environment is registered as {name[:200]!r}")
        for key, text in keywords.items() if registered_only else ():
            if not (_NUMBER.fullmatch(text) or (words and _WORDS.fullmatch(text))):
                problem = "must be true, false or a number below 1,000, as text could name a file"
                raise InvalidInput("BAD_WORLD", f"{name}: the keyword {key[:80]!r} {problem}")
        make = partial(_make, name, **{key: _value(text) for key, text in keywords.items()})
        simulator = cls(env_id, [make], env_id)
        simulator.actions  # noqa: B018 (refuses a bad id or bad actions now)
        return simulator

    @classmethod
    def from_env(cls, given: Any) -> Self:
        """A caller's own object is lent, and stays open."""
        if type(given) in (SyncVectorEnv, AsyncVectorEnv):
            given = given.env_fns[0]
        env = given() if callable(given) else given
        factories: list[Callable[..., Env]]
        if isinstance(env, VectorEnv):
            env = given = FirstOfVector(env)
        if not isinstance(env, gymnasium.Env):
            kinds = "a path, a Gymnasium id, environment or vector environment, or their factory"
            raise InvalidInput("BAD_WORLD", f"a world is {kinds}, not {type(env).__name__}")
        if callable(given) and (second := given()).unwrapped is not env.unwrapped:
            env.close()
            second.close()
            factories, capacity = [given], cls.capacity
        else:
            factories, capacity = [partial(Lent, env)], 1
            with suppress(TypeError, ValueError, RuntimeError, copy.Error):
                factories.append(partial(copy.deepcopy, copy.deepcopy(env)))
                capacity = cls.capacity
        name = env.spec.id if env.spec else type(env.unwrapped).__name__
        simulator = cls(name, factories, None, capacity)
        simulator.actions  # noqa: B018 (refuses bad actions now)
        return simulator

    def make(self, **options: Any) -> Env:
        """An environment to use and then close. `options`, such as `render_mode`, need an id."""
        return self.factories[0](**options if self.env_id else {})

    def _make(self, slot: int) -> Env:
        return self.factories[min(slot, len(self.factories) - 1)]()

    def vector(self, size: int, wrap: Callable[[Env], Env] | None = None) -> EnvPool:
        """Up to `size` environments, to use and then close. `wrap` may change what they observe."""
        make = (lambda slot: wrap(self._make(slot))) if wrap else self._make
        spec = ObservationSpec.of_space(wrap(self._sample).observation_space) if wrap else self.spec
        tasks = self.tasks or bool(self._sample.metadata.get("waypost.tasks"))
        size, limit = min(size, self.capacity), self.max_episode_steps
        return EnvPool(make, size, spec, self.actions, limit, self.processes, tasks)

    @contextmanager
    def reusing(self) -> Iterator[Self]:
        """The same world, for many short rollouts in turn: each environment is made only once."""
        made: dict[int, Env] = {}

        def lend(slot: int) -> Env:
            if slot not in made:
                made[slot] = self._make(slot)
            return Lent(made[slot])

        factories = [partial(lend, slot) for slot in range(_REUSED)]
        shared = replace(self, factories=factories, capacity=min(self.capacity, _REUSED))
        try:
            yield shared if self.processes == 1 else self
        finally:
            for env in made.values():
                env.close()

    @cached_property
    def _sample(self) -> Env:
        with closing(self.make()) as env:
            return env

    @cached_property
    def spec(self) -> ObservationSpec:
        if self.read_as:
            return self.read_as[0]
        spec = ObservationSpec.of_space(self._sample.observation_space)
        return spec.at_full_size() if self.full_size else spec

    @cached_property
    def actions(self) -> ActionSpec:
        return self.read_as[1] if self.read_as else ActionSpec.of_space(self._sample.action_space)

    @property
    def action_count(self) -> int:
        return self.actions.count

    @cached_property
    def _time_limit(self) -> int | None:
        # `TimeLimit` has no public name for its limit, and needs no spec.
        limits = (vars(layer).get("_max_episode_steps") for layer in _layers(self._sample))
        return min(filter(None, limits), default=None)

    @property
    def max_episode_steps(self) -> int:
        return self._time_limit or MAX_EPISODE_STEPS

    @cached_property
    def horizon(self) -> int:
        """How long episodes last: the time limit, or else the longest that random play shows.

        Where steps pay before the end, as in a game, good play may last any length of time.
        """
        if self._time_limit:
            return self._time_limit
        rng, slot, lengths = np.random.default_rng(0), np.arange(1), list[int]()
        pays_to_last = False
        with closing(self.vector(1)) as pool:
            while len(lengths) < _PROBE_EPISODES and sum(lengths) < MAX_EPISODE_STEPS:
                pool.reset(slot, [len(lengths)])
                while not (step := pool.step(slot, rng.integers(self.action_count, size=1))).done:
                    pays_to_last |= bool(step.own_rewards[0] > 0)
                lengths.append(int(pool.lengths[0]))
                if not step.terminated:  # The world has a limit of its own, and this is it.
                    return max(lengths)
        return MAX_EPISODE_STEPS if pays_to_last else max(lengths)

    def fits(self, spec: ObservationSpec, actions: ActionSpec) -> bool:
        """Whether `spec` can read this world's observations, and it takes all of `actions`."""
        space, given = self._sample.action_space, actions.to_env(np.arange(actions.count))
        try:
            spec.one(copy.deepcopy(self._sample.observation_space).sample())
        except InvalidInput:
            return False
        if isinstance(space, gymnasium.spaces.Box):
            return np.shape(given[0]) == space.shape
        return all(action in space for action in given)

    @property
    def can_render(self) -> bool:
        return "rgb_array" in self._sample.metadata.get("render_modes", ())

    @property
    def is_minigrid(self) -> bool:
        kinds = type(self._sample.unwrapped).__mro__
        return any(kind.__module__ == "minigrid.minigrid_env" for kind in kinds)

    @property
    def default_method(self) -> str:
        """`routes` reads MiniGrid's hidden grid, so is not for one wrapped to be seen otherwise."""
        wrapped = any(isinstance(e, gymnasium.ObservationWrapper) for e in _layers(self._sample))
        return "routes" if self.is_minigrid and not wrapped else "abstraction"

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "kind": "simulator",
            "actions": self.action_count,
            "observation": self.spec.describe(),
            "default_method": self.default_method,
        }


def with_keywords(env_id: str, keywords: Mapping[str, Any]) -> str:
    """The id that `Simulator.from_id` reads as `env_id` made with these keywords."""
    texts = {
        key: value if isinstance(value, str) and _value(value) == value else json.dumps(value)
        for key, value in keywords.items()
    }
    return f"{env_id}{'&' if '?' in env_id else '?'}{urlencode(texts)}"


def _value(text: str) -> Any:
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except (ValueError, RecursionError):
        return text


def _make(name: str, /, **keywords: Any) -> Env:
    try:
        # By its spec, or Gymnasium would call MinAtar's v0 out of date: v1 has other actions.
        spec = gymnasium.registry.get(name, name)
        env = gymnasium.make(spec, disable_env_checker=True, **keywords)
    except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
        raise Refused("MISSING_PACKAGE", f"cannot make {name}: {_line(error)}") from error
    except (gymnasium.error.Error, ValueError, TypeError, LookupError, AssertionError) as error:
        if keywords and name in gymnasium.registry:
            message = f"cannot make {name} with {_line(keywords)}: {_line(error)}"
            raise InvalidInput("BAD_WORLD", message) from error
        message = f"{name!r} is not a file or a Gymnasium id: {_line(error)}"
        raise NotFound("UNKNOWN_WORLD", message) from error
    return minatar.Repeatable(env) if name.startswith(minatar.PREFIX) else env


def _layers(env: Env) -> Iterator[Env]:
    yield env
    if isinstance(env, gymnasium.Wrapper):
        yield from _layers(env.env)


def _line(thing: object) -> str:
    return " ".join(str(thing).split())[:300]
