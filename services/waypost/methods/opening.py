"""Turn what a user names into a world."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from pydantic import Field, JsonValue

from waypost.errors import InvalidInput, NotFound
from waypost.files import WorldFile
from waypost.settings import MethodSettings

if TYPE_CHECKING:
    from gymnasium.vector import VectorEnv

    from waypost.experience.logs import Log
    from waypost.experience.simulator import Env, Simulator
    from waypost.maps.grid import GridMap

World: TypeAlias = "GridMap | Simulator | Log"
Source: TypeAlias = "str | os.PathLike[str] | Env | VectorEnv[Any, Any, Any] | Callable[[], Env]"


def open_world(source: Source) -> World:
    """Open a path, a Gymnasium id or environment, a vector environment, or a factory."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
            return open_file(WorldFile(path))
        if _has_suffix(path) or not isinstance(source, str):
            raise NotFound("FILE_NOT_FOUND", f"there is no file {os.fspath(source)!r}")
    from waypost.experience.simulator import Simulator

    return Simulator.from_id(source) if isinstance(source, str) else Simulator.from_env(source)


def _has_suffix(path: Path) -> bool:
    """As a file has. The dots in `package.module:Env-v0?keyword=0.5` are not one."""
    return bool(Path(re.sub(r"^[\w.]+:|\?.*", "", str(path))).suffix)


class SimulatorSettings(MethodSettings):
    """Every method takes these."""

    env_kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    """Keywords for `gymnasium.make`, if the world is an id."""
    processes: int = Field(1, ge=1, le=64)
    """How many processes step the simulator. Above 1 pays only if a step is slow."""
    tasks: bool = False
    """Learn several tasks at once, from `info["rewards"]` in place of the reward."""

    def apply(self, world: World, remote: bool) -> World:
        if not self.model_fields_set:
            return world
        from waypost.experience.simulator import Simulator, with_keywords

        if not isinstance(world, Simulator):
            message = f"setting {min(self.model_fields_set)!r} is for simulators, not {world.name}"
            raise InvalidInput("BAD_SETTING", message)
        if self.env_kwargs:
            if world.env_id is None:
                raise InvalidInput("BAD_SETTING", "setting 'env_kwargs' needs a Gymnasium id")
            world = Simulator.from_id(with_keywords(world.env_id, self.env_kwargs), remote)
        return replace(world, processes=self.processes, tasks=self.tasks)


def open_file(file: WorldFile) -> World:
    """Read a log (`.npz`, or a Minari folder) or a map (any other file)."""
    if file.path.is_dir() or file.path.suffix.lower() == ".npz":
        from waypost.experience.logs import read_log

        return read_log(file)
    from waypost.maps.reading import read_map

    return read_map(file)
