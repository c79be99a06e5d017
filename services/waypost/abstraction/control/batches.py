"""Batches of short clips, several from each of a few episodes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from waypost.experience.transitions import Transitions

EPISODES, CLIPS, LENGTH = 16, 4, 3
_REACH = 200
"""An episode's clips start within this many steps of one step."""


@dataclass(frozen=True)
class Batch:
    """Episodes × clips × time. A clip that outlasts its episode repeats its last step."""

    frames: NDArray[np.int64]
    steps: NDArray[np.int64]
    real: NDArray[np.bool_]
    """Whether each step is not such a repeat."""


class Batches:
    def __init__(self, steps: Transitions) -> None:
        self._before = steps.before
        self._first = np.searchsorted(steps.episodes, steps.episodes)
        self._last = np.searchsorted(steps.episodes, steps.episodes, side="right") - 1

    def draw(self, rng: np.random.Generator) -> Batch:
        middle = rng.integers(len(self._before), size=(EPISODES, 1))
        first, last = self._first[middle], self._last[middle]
        # Clips may hang over either end, so that first and last steps are drawn as often as any.
        low, high = (
            np.maximum(first - LENGTH + 1, middle - _REACH),
            np.minimum(last, middle + _REACH),
        )
        starts = rng.integers(low, high + 1, size=(EPISODES, CLIPS))
        starts = np.clip(starts, first, np.maximum(last - LENGTH + 1, first))
        wanted = starts[..., None] + np.arange(LENGTH)
        steps = np.minimum(wanted, last[..., None])
        frames = np.concatenate([self._before[steps[..., :1]], self._before[steps] + 1], axis=2)
        return Batch(frames, steps, wanted == steps)
