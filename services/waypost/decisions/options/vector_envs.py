"""Vector environments for options: many episodes at once, over numbered states."""

from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from waypost.errors import LimitExceeded

Indices: TypeAlias = NDArray[np.int64]

MAX_IMAGE_VALUES = 1 << 26
"""The numbers in the pictures of all states within reach, which every update encodes."""

MAX_STATE_OPTIONS = 1 << 21
"""States within reach, times options."""


class IndexedVectorEnv(ABC):
    actions: int
    capacity: int = 1 << 30
    """How many episodes can run at once."""
    one_start: bool = False
    """Whether every episode is known to start in the same state."""

    @abstractmethod
    def images(self, states: Indices | None = None) -> NDArray[np.float32]:
        """Some states, or all so far, as [state, row, column, channel]."""

    @abstractmethod
    def __len__(self) -> int:
        """The states numbered so far."""

    def clear_states(self) -> None:
        """Called between batches: states may be numbered afresh."""
        return

    @abstractmethod
    def reset(self, count: int, rng: np.random.Generator) -> Indices:
        """Begin `count` episodes, and give their states."""

    @abstractmethod
    def step(self, states: Indices, actions: Indices) -> Indices:
        """Each episode's next state. An episode that has ended stays where it is."""


class TabularVectorEnv(IndexedVectorEnv):
    """A world whose states are listed. In `successors`, -1 means that nothing changes."""

    def __init__(self, successors: NDArray[Any], spawns: Indices, images: NDArray[Any]) -> None:
        self.successors = np.where(successors < 0, np.arange(len(successors))[:, None], successors)
        self.spawns = spawns
        self.actions = successors.shape[1]
        self.one_start = len(spawns) == 1
        self._images = np.ascontiguousarray(images, np.float32)

    def images(self, states: Indices | None = None) -> NDArray[np.float32]:
        return self._images if states is None else self._images[states]

    def __len__(self) -> int:
        return len(self.successors)

    def reset(self, count: int, rng: np.random.Generator) -> Indices:
        return self.spawns[rng.integers(len(self.spawns), size=count)]

    def step(self, states: Indices, actions: Indices) -> Indices:
        return self.successors[states, actions]


def within_reach(successors: NDArray[Any], spawns: NDArray[Any], horizon: int) -> Indices:
    """The states, in order, that at most `horizon` steps lead to from any spawn."""
    reached = np.zeros(len(successors) + 1, bool)  # The extra entry stands for -1.
    reached[spawns] = reached[-1] = True
    frontier = spawns
    for _ in range(horizon):
        ahead = successors[frontier].ravel()
        frontier = np.unique(ahead[~reached[ahead]])
        reached[frontier] = True
    return np.flatnonzero(reached[:-1])


def renumbered(states: NDArray[Any], kept: Indices) -> Indices:
    """The position of each state in `kept`, or -1."""
    positions = np.searchsorted(kept, states).clip(max=len(kept) - 1)
    return np.where(kept[positions] == states, positions, -1)


def check_size(name: str, states: int, shape: tuple[int, ...], options: int) -> None:
    """Call before drawing the states within reach."""
    values = states * np.prod(shape, dtype=np.int64)
    if values > MAX_IMAGE_VALUES or states * options > MAX_STATE_OPTIONS:
        size = f"{states:,} states within reach, on {shape[1]:,} x {shape[0]:,} cells"
        advice = "use one spawn, a shorter horizon, fewer options, or method 'routes'"
        raise LimitExceeded("WORLD_TOO_LARGE", f"{name} has {size}, too many to learn; {advice}")
