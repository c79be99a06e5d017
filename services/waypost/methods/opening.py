"""Turn what a user names into a world."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from waypost.errors import NotFound
from waypost.files import WorldFile

if TYPE_CHECKING:
    import gymnasium

    from waypost.experience.logs import Log
    from waypost.experience.simulator import Simulator
    from waypost.maps.grid import GridMap

World: TypeAlias = "GridMap | Simulator | Log"
Source: TypeAlias = "str | os.PathLike[str] | gymnasium.Env[object, object]"


def open_world(source: Source) -> World:
    """Open a path, a Gymnasium id or an environment object."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
            return open_file(WorldFile(path))
        if path.suffix or not isinstance(source, str):
            raise NotFound("FILE_NOT_FOUND", f"there is no file {os.fspath(source)!r}")
    from waypost.experience.simulator import Simulator

    return Simulator.from_id(source) if isinstance(source, str) else Simulator.from_env(source)


def open_file(file: WorldFile) -> World:
    """Read a log (`.npz`, or a Minari folder) or a map (any other file)."""
    if file.path.is_dir() or file.path.suffix.lower() == ".npz":
        from waypost.experience.logs import read_log

        return read_log(file)
    from waypost.maps.reading import read_map

    return read_map(file)
