"""Turn what a user names into a world."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from pydantic import Field, JsonValue

from waypost.errors import InvalidInput, NotFound
from waypost.experience.log_files import is_log
from waypost.files import WorldFile
from waypost.settings import MethodSettings

if TYPE_CHECKING:
    from gymnasium.vector import VectorEnv

    from waypost.experience.logs import Log
    from waypost.experience.simulator import Env, Simulator
    from waypost.maps.grid import GridMap

World: TypeAlias = "GridMap | Simulator | Log"
Steppable: TypeAlias = "Env | VectorEnv[Any, Any, Any] | Callable[[], Env]"
Source: TypeAlias = "str | os.PathLike[str] | Steppable | Mapping[str, Any]"


def open_world(source: Source) -> World:
    """Open a path, a Minari or Gymnasium id, a log in memory, or what `Simulator` takes."""
    if storage := getattr(source, "storage", None):  # A dataset that Minari has loaded.
        source = Path(storage.data_path).parent
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
            return open_file(WorldFile(path))
        if os.path.isdir(_minari_root() / path / "data"):  # noqa: PTH112
            return open_file(WorldFile(_minari_root() / path))
        if _has_suffix(path) or not isinstance(source, str):
            raise NotFound("FILE_NOT_FOUND", f"there is no file {os.fspath(source)!r}")
    elif isinstance(source, Mapping) or _holds_arrays(source):
        from waypost.experience.logs import Log

        return Log("arrays", source)
    from waypost.experience.simulator import Simulator

    return Simulator.from_id(source) if isinstance(source, str) else Simulator.from_env(source)


def _minari_root() -> Path:
    return Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser()


def _holds_arrays(source: object) -> bool:
    """As a data frame, a replay buffer or imitation's transitions do, and no environment."""
    steppable = callable(source) or (hasattr(source, "action_space") and hasattr(source, "step"))
    return not steppable and any(hasattr(source, name) for name in ("columns", "actions", "acts"))


def _has_suffix(path: Path) -> bool:
    """As a file has. The dots in `package.module:Env-v0?keyword=0.5` are not one."""
    return bool(Path(re.sub(r"^[\w.]+:|\?.*", "", str(path))).suffix)


class WorldSettings(MethodSettings):
    """Every method takes these."""

    env_kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    """Keywords for `gymnasium.make`, if the world is an id."""
    processes: int = Field(1, ge=1, le=64)
    """How many processes step the simulator. Above 1 pays only if a step is slow."""
    tasks: bool = False
    """Learn several tasks at once, from `info["rewards"]` in place of the reward."""
    fields: dict[str, str | list[str]] = Field(default_factory=dict)
    """For a log: the field or columns that play each role, where their names do not tell."""

    def apply(self, world: World, remote: bool) -> World:
        if not self.model_fields_set:
            return world
        from waypost.experience.logs import Log
        from waypost.experience.simulator import Simulator, with_keywords

        for name in sorted(self.model_fields_set):
            kind = Log if name == "fields" else Simulator
            if not isinstance(world, kind):
                message = f"setting {name!r} is for a {kind.__name__.lower()}, not {world.name}"
                raise InvalidInput("BAD_SETTING", message)
        if isinstance(world, Log):
            return replace(world, fields=self.fields)
        assert isinstance(world, Simulator)
        if self.env_kwargs:
            if world.env_id is None:
                raise InvalidInput("BAD_SETTING", "setting 'env_kwargs' needs a Gymnasium id")
            world = Simulator.from_id(with_keywords(world.env_id, self.env_kwargs), remote)
        return replace(world, processes=self.processes, tasks=self.tasks)


def open_file(file: WorldFile) -> World:
    """Open a log or, failing that, a map."""
    if is_log(file):
        from waypost.experience.logs import Log

        return Log(file.name, file)
    from waypost.maps.reading import read_map

    return read_map(file)
