"""Experience from a simulator or a log, with each observation stored once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from waypost.experience.observations import Observations, ObservationSpec, concatenate, take

HELD_OUT_EVERY = 10
"""One episode in this many is held out."""
MAX_HELD_OUT_RUN = 1000
"""Longer episodes are held out in pieces of at most this many steps."""


@dataclass(frozen=True)
class Transitions:
    """N steps in time order. An episode of T steps has T + 1 consecutive `frames`."""

    spec: ObservationSpec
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

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One after another. The frames of the first keep their numbers."""
        offsets = np.cumsum([0, *(part.frame_count for part in parts[:-1])])
        q_values = [part.q_values for part in parts if part.q_values is not None]
        return replace(
            parts[0],
            frames=concatenate([part.frames for part in parts]),
            before=np.concatenate([p.before + at for p, at in zip(parts, offsets, strict=True)]),
            actions=np.concatenate([part.actions for part in parts]),
            rewards=np.concatenate([part.rewards for part in parts]),
            terminations=np.concatenate([part.terminations for part in parts]),
            q_values=np.concatenate(q_values) if len(q_values) == len(parts) else None,
        )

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
    def arrivals(self) -> NDArray[np.int64]:
        """The action that led to each frame, or -1 for an episode's first."""
        actions = np.full(self.frame_count, -1)
        actions[self.after] = self.actions
        return actions

    @cached_property
    def seen(self) -> NDArray[np.int64]:
        """The frames that these steps start from or lead to."""
        used = np.zeros(self.frame_count, bool)
        used[self.before] = used[self.after] = True
        return np.flatnonzero(used)

    def take(self, frames: Any) -> Observations:
        return take(self.frames, frames)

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

    def compact(self) -> Self:
        """The same steps, with only their own frames."""
        before = np.searchsorted(self.seen, self.before)
        return replace(self, frames=self.take(self.seen), before=before)

    def encoded(self, vectors: NDArray[np.float32]) -> Self:
        """The same steps, with a vector in place of each observation."""
        spec = ObservationSpec.of_vectors(vectors.shape[1])
        return replace(self, spec=spec, frames={"": vectors})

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
