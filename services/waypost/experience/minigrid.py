"""Read a MiniGrid environment: its floor, its state, and the picture that a learner sees."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.maps.grid import FREE, KEEPOUT, OCCUPIED, GridMap

PORTABLE = ("key", "ball", "box")
KINDS = ("wall", "lava", "goal", *PORTABLE, "open door", "closed door", "locked door")
"""A picture has a channel for each, then one for the agent in each of its four headings."""


def door_state(door: Any) -> int:
    return 0 if door.is_open else 2 if door.is_locked else 1


def kind_of(thing: Any) -> int:
    """An index into KINDS, or -1 for bare floor."""
    if thing is not None and thing.type == "door":
        return KINDS.index("open door") + door_state(thing)
    return KINDS.index(thing.type) if thing is not None and thing.type in KINDS else -1


def kinds_of(world: Any) -> NDArray[np.int8]:
    """The kind in each cell of an unwrapped environment, by row and column."""
    kinds = np.array([kind_of(thing) for thing in world.grid.grid], np.int8)
    return kinds.reshape(world.grid.height, world.grid.width)


def floor_of(name: str, world: Any) -> GridMap:
    kinds = kinds_of(world)
    blocked = [kinds == KINDS.index("wall"), kinds == KINDS.index("lava")]
    cells = np.select(blocked, [OCCUPIED, KEEPOUT], FREE).astype(np.uint8)
    return GridMap(name, cells, spawns=(pose_of(world)[:2],))


def pose_of(world: Any) -> tuple[int, int, int]:
    """The agent's x, y and heading."""
    return int(world.agent_pos[0]), int(world.agent_pos[1]), int(world.agent_dir)


def draw(
    kinds: NDArray[np.int8], poses: NDArray[Any], carried: NDArray[np.int8]
) -> NDArray[np.bool_]:
    """States as [state, row, column, channel]. What is carried shows in the agent's cell."""
    pictures = kinds[..., None] == np.arange(len(KINDS) + 4)
    each, (x, y, heading) = np.arange(len(poses)), poses.T
    pictures[each, y, x, len(KINDS) + heading] = True
    pictures[each, y, x, carried] |= carried >= 0
    return pictures
