"""The plain values that every kind of model answers with."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Position: TypeAlias = tuple[float, ...]
"""(x, y) in the world's own frame."""

Observed: TypeAlias = ArrayLike | Mapping[str, ArrayLike]
"""Positions or observations. An observation of several parts is a mapping."""


@dataclass(frozen=True)
class Located:
    """Where a batch falls among a model's states; one entry an input."""

    states: NDArray[np.int64]
    confidence: NDArray[np.float32]
    """The probability of that state, from 0 to 1."""
    distance: NDArray[np.float32]
    """How far the input lies from that state."""
    unknown: NDArray[np.bool_]
    """Whether the input is far from every state."""

    @property
    def unknown_count(self) -> int:
        return int(np.count_nonzero(self.unknown))


class LocatedExactly(Located):
    """Where there is no doubt. Most callers want only the states, so the rest is made on demand."""

    unknown_count = 0

    def __init__(self, states: NDArray[np.int64]) -> None:
        vars(self)["states"] = states

    @cached_property
    def confidence(self) -> NDArray[np.float32]:
        return np.ones(len(self.states), np.float32)

    @cached_property
    def distance(self) -> NDArray[np.float32]:
        return np.zeros(len(self.states), np.float32)

    @cached_property
    def unknown(self) -> NDArray[np.bool_]:
        return np.zeros(len(self.states), bool)


@dataclass(frozen=True)
class DecisionPoint:
    state: int
    position: Position | None
    """None where states have no position, as in a model learned from images."""
    score: float
    traffic: float


@dataclass(frozen=True)
class Step:
    """A policy's answer to one observation."""

    action: int
    state: int
    route: list[int]
    """The likeliest abstract states from here to the goal; empty unless asked for."""
    unknown: bool
    distance: float


class Policy(Protocol):
    @property
    def goal_states(self) -> NDArray[np.int64] | None:
        """The states that the goal stands for; None if the policy pursues rewards."""

    def act(self, observation: Observed) -> int:
        """The next action. Warns of an unknown observation, or raises if the policy is strict."""

    def step(self, observation: Observed, *, route: bool = False) -> Step:
        """As `act`, with the detail, and with a flag in place of the warning."""
