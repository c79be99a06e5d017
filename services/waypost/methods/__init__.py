"""Training: choose a method for a world, check the request, and run it.

Each method is a module here that follows `Method`. Importing one must not import torch, because
the training service checks requests with it.
"""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from numbers import Integral
from typing import Any, Protocol, cast

from waypost.errors import InvalidInput
from waypost.files import WorldFile
from waypost.methods.opening import Source, World, WorldSettings, open_world
from waypost.model import Model
from waypost.model.parts import Origin
from waypost.run import PrintedRun, Run
from waypost.settings import MethodSettings

METHODS = ("routes", "options", "abstraction")
MAX_SEED = 2**32 - 1


class Method(Protocol):
    Settings: type[MethodSettings]

    def check(self, world: World, settings: Any) -> None:
        """Quickly refuse a world that the method cannot learn with these settings."""

    def learn(self, world: World, settings: Any, origin: Origin, run: Run) -> Model: ...


@dataclass(frozen=True)
class Training:
    """A request that has passed its checks."""

    world: World
    method: Method
    settings: MethodSettings
    origin: Origin

    def run(self, run: Run) -> Model:
        return self.method.learn(self.world, self.settings, self.origin, run)


def prepare(
    world: World,
    method: str | None,
    seed: int,
    settings: Mapping[str, Any],
    uploads: Mapping[str, WorldFile] | None = None,
) -> Training:
    """Check a request without training. A remote caller's file settings must be in `uploads`."""
    shared = {key: settings[key] for key in WorldSettings.model_fields if key in settings}
    world = WorldSettings.parse(shared).apply(world, remote=uploads is not None)
    settings = {key: value for key, value in settings.items() if key not in shared}
    name = method or world.default_method
    if name not in METHODS:
        known = ", ".join(METHODS)
        raise InvalidInput("UNKNOWN_METHOD", f"unknown method {name!r}; the methods are {known}")
    if not isinstance(seed, Integral) or not 0 <= seed <= MAX_SEED:
        raise InvalidInput("BAD_SETTING", f"seed must be a whole number from 0 to {MAX_SEED}")
    module = cast(Method, import_module(f"waypost.methods.{name}"))
    parsed = module.Settings.parse(settings, uploads)
    module.check(world, parsed)
    origin = Origin(world.name, name, parsed.model_dump(mode="json"), int(seed))
    return Training(world, module, parsed, origin)


def train(
    world: Source,
    method: str | None = None,
    seed: int = 0,
    *,
    progress: bool = False,
    **settings: Any,
) -> Model:
    """Learn a model of a map or log (a path), a Gymnasium id or an environment, in this process.

    The default method is `routes` for a map or a MiniGrid world, otherwise `abstraction`.
    With `progress`, each stage and each round's return is printed on standard error.
    """
    run = PrintedRun(partial(print, file=sys.stderr)) if progress else Run()
    return prepare(open_world(world), method, seed, settings).run(run)
