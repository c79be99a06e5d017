"""Experience from a simulator or a log, with each observation stored once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from waypost.experience.observations import Observations, ObservationSpec

HELD_OUT_EVERY = 10
"""One episode in this many is held out."""
MAX_HELD_OUT_RUN = 1000
"""Longer episodes are held out in pieces of at most this many steps."""


@dataclass(frozen=True)
class Transitions:
    """N steps in time order. An episode of T steps has T + 1 consecutive `frames`."""

    layout: ObservationSpec
    action_count: int
    frames: Observations
    before: NDArray[np.int64]
    """The frame that each step starts from."""
    actions: NDArray[np.int64]
    rewards: NDArray[np.float32]
    """N × tasks."""
    terminations: NDArray[np.bool_]
    q_values: NDArray[np.float32] | None = None
    """N × tasks × actions."""

    def __len__(self) -> int:
        return len(self.before)

    @cached_property
    def after(self) -> NDArray[np.int64]:
        return self.before + 1

    @property
    def frame_count(self) -> int:
        return len(next(iter(self.frames.values())))

    @cached_property
    def episodes(self) -> NDArray[np.int64]:
        """Each step's episode, counted from 0."""
        return np.cumsum(np.diff(self.before, prepend=self.before[:1] - 1) != 1)

    @cached_property
    def seen(self) -> NDArray[np.int64]:
        """The frames that these steps start from or lead to."""
        used = np.zeros(self.frame_count, bool)
        used[self.before] = used[self.after] = True
        return np.flatnonzero(used)

    def take(self, frames: Any) -> Observations:
        return {name: part[frames] for name, part in self.frames.items()}

    def select(self, steps: Any) -> Self:
        """Some of the steps, still in order. The frames are shared."""
        return replace(
            self,
            before=self.before[steps],
            actions=self.actions[steps],
            rewards=self.rewards[steps],
            terminations=self.terminations[steps],
            q_values=None if self.q_values is None else self.q_values[steps],
        )

    def split(self) -> tuple[Self, Self]:
        """The steps to learn from, and a tenth of the episodes to test on."""
        pieces = self.episodes
        if pieces[-1] < 2 * HELD_OUT_EVERY:
            length = min(MAX_HELD_OUT_RUN, max(1, len(self) // (2 * HELD_OUT_EVERY)))
            pieces = np.arange(len(self)) // length
        # Drawn, not counted off, so that a log whose episodes cycle through tasks splits evenly.
        order = np.random.default_rng(0).permutation(pieces[-1] + 1)
        held_out = order[pieces] % HELD_OUT_EVERY == 1
        return self.select(~held_out), self.select(held_out)
