"""A world's actions. Waypost numbers them from 0, whatever the environment calls them."""

import itertools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from waypost.errors import InvalidInput
from waypost.experience.observations import numbers_of
from waypost.nearest import Centres

if TYPE_CHECKING:
    from gymnasium import Space

MAX_ACTIONS = 256
_MAX_GRID_DIMENSIONS = 3


@dataclass(frozen=True, eq=False)
class ActionSpec:
    count: int
    start: int = 0
    """The environment's name for action 0, where actions are whole numbers."""
    menu: NDArray[Any] | None = None
    """Where actions are arrays: the `count` of them to choose from."""

    @classmethod
    def of_menu(cls, menu: NDArray[Any]) -> Self:
        return cls(len(menu), menu=menu)

    @classmethod
    def of_space(cls, space: "Space[Any]") -> Self:
        from gymnasium import spaces  # Serving a model does not need Gymnasium.

        if isinstance(space, spaces.Discrete):
            return cls(int(space.n), int(space.start))
        if isinstance(space, spaces.MultiBinary):
            space = spaces.MultiDiscrete(np.full(space.shape, 2), space.dtype or np.int8)
        if isinstance(space, spaces.MultiDiscrete) and space.nvec.prod(dtype=float) <= MAX_ACTIONS:
            menu = np.reshape(list(np.ndindex(*space.nvec.flat)), (-1, *space.shape)) + space.start
        elif isinstance(space, spaces.Box) and 0 < 2 * math.prod(space.shape) < MAX_ACTIONS:
            menu = _grid(space.low.ravel(), space.high.ravel()).reshape(-1, *space.shape)
        else:
            kinds = f"Discrete, or a Box, MultiDiscrete or MultiBinary that {MAX_ACTIONS} can cover"
            raise InvalidInput("BAD_ACTIONS", f"actions must be {kinds}, not {space!s:.200}")
        return cls.of_menu(np.unique(menu.astype(space.dtype), axis=0))

    def to_env(self, numbers: NDArray[Any]) -> list[Any]:
        """Each numbered action as the environment takes it."""
        return (numbers + self.start).tolist() if self.menu is None else list(self.menu[numbers])

    def from_env(self, actions: Any) -> NDArray[np.int64]:
        """The numbers of a batch of the environment's actions. An array gets the nearest."""
        given = numbers_of(actions, "actions", "BAD_ACTIONS")
        shape = () if self.menu is None else self.menu.shape[1:]
        if given.shape == (0,):
            return np.zeros(0, np.int64)
        if not given.ndim or given.shape[1:] != shape:
            raise InvalidInput("BAD_ACTIONS", f"actions must be a list, each of shape {shape}")
        if self.menu is not None:
            menu = Centres(self.menu.reshape(self.count, -1).astype(np.float64))
            return menu.nearest(given.reshape(len(given), -1))[0]
        if not np.isin(given, np.arange(self.count) + self.start).all():
            span = f"{self.start} to {self.start + self.count - 1}"
            raise InvalidInput("BAD_ACTIONS", f"each action must be a whole number from {span}")
        return given.astype(np.int64) - self.start

    def to_json(self) -> dict[str, Any]:
        if self.menu is None:
            return {"count": self.count, "start": self.start}
        return {"menu": self.menu.tolist(), "dtype": self.menu.dtype.name}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Raises ValueError, TypeError or KeyError if `stored` is not what `to_json` gives."""
        if "menu" not in stored:
            return cls(int(stored["count"]), int(stored["start"]))
        if np.dtype(stored["dtype"]).kind not in "iuf" or not np.isfinite(stored["menu"]).all():
            raise ValueError("the actions are not finite numbers")
        return cls.of_menu(np.array(stored["menu"], stored["dtype"]))


def _grid(low: NDArray[Any], high: NDArray[Any]) -> NDArray[np.float64]:
    """Each number at its least, middle and most: in every combination, or else one at a time."""
    low = np.where(np.isfinite(low), low, np.minimum(high - 1.0, -1)).astype(float)
    high = np.where(np.isfinite(high), high, np.maximum(low + 1, 1))
    if (size := len(low)) <= _MAX_GRID_DIMENSIONS:
        signs = np.array(list(itertools.product((-1, 0, 1), repeat=size)))
    else:
        signs = np.vstack([-np.eye(size), np.zeros(size), np.eye(size)])
    return np.clip((low + high) / 2 + signs * (high - low) / 2, low, high)
