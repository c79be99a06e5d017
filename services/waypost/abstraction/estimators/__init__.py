"""Estimators: the part of a model that takes a position or an observation to a state."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waypost.arrays import Float32s, Int64s
from waypost.decisions.result import Decisions
from waypost.snapshot import Snapshot

if TYPE_CHECKING:
    from waypost.experience.observations import ObservationSpec
    from waypost.maps.floor import Floor
    from waypost.maps.grid import GridMap
    from waypost.navigation.state_index import StateIndex

Observed: TypeAlias = ArrayLike | Mapping[str, ArrayLike]
"""Positions or observations. An observation of several parts is a mapping."""


@dataclass(frozen=True)
class Located:
    """Where a batch falls among a model's states; one entry an input."""

    states: Int64s
    confidence: Float32s
    """The probability of that state, from 0 to 1."""
    distance: Float32s
    """How far the input lies from that state."""
    unknown: NDArray[np.bool_]
    """Whether the input is far from every state."""

    @property
    def unknown_count(self) -> int:
        return int(np.count_nonzero(self.unknown))


class LocatedExactly(Located):
    """Where there is no doubt. Most callers want only the states, so the rest is made on demand."""

    unknown_count = 0

    def __init__(self, states: Int64s) -> None:
        vars(self)["states"] = states

    @cached_property
    def confidence(self) -> Float32s:
        return np.ones(len(self.states), np.float32)

    @cached_property
    def distance(self) -> Float32s:
        return np.zeros(len(self.states), np.float32)

    @cached_property
    def unknown(self) -> NDArray[np.bool_]:
        return np.zeros(len(self.states), bool)


class Estimator(ABC):
    grid: "GridMap | None" = None
    """The map that the states lie on, if they have positions."""
    floor: "Floor | None" = None
    """The floor, if the states are its drivable cells."""
    index: "StateIndex | None" = None
    """The listed MiniGrid world, if the states are its rows."""
    spec: "ObservationSpec"
    """The observations that it takes. An estimator with a `grid` takes positions instead."""
    searches = False
    """Whether one score may take a long search."""
    derived_bytes = 0
    """The memory that the estimator holds when warm, beyond what it stores."""

    @abstractmethod
    def locate(self, inputs: Observed) -> Located:
        """The state of each position or observation in a batch, and how sure that is."""

    def locate_episode(self, inputs: Observed, actions: Int64s) -> Located:
        """As `locate`, for one episode's observations and the numbers of the actions between."""
        return self.locate(inputs)

    def scores(self, decisions: Decisions, inputs: Observed, located: Located) -> Float32s:
        """The decision score of each input, once it is located."""
        return decisions.score[located.states]

    def positions(self, states: NDArray[np.intp]) -> NDArray[Any] | None:
        """The (x, y) of each state, or None if states have no position."""
        return None

    @abstractmethod
    def warm(self) -> None:
        """Do now what the first request would otherwise wait for."""

    @abstractmethod
    def snapshot(self) -> Snapshot: ...

    @classmethod
    @abstractmethod
    def from_snapshot(cls, stored: Snapshot, state_count: int) -> Self:
        """Rebuild what `snapshot` gave.

        The file may come from anyone, and compiled code checks no bounds, so check every shape and
        index here. Raise ValueError, TypeError or KeyError for what is wrong.
        """
