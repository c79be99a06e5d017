"""A few observations of the commonest states, kept in the model so that people can look at them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Int64s
from waypost.experience.transitions import Transitions
from waypost.snapshot import Arrays

STATES, SAMPLES = 24, 5


@dataclass(frozen=True)
class Gallery:
    states: Int64s
    """The state of each picture, commonest first."""
    pictures: NDArray[np.uint8]
    """pictures × height × width × 3."""

    @classmethod
    def of(cls, steps: Transitions, states: Int64s) -> Self:
        """Show the largest part of the observations. `states` has an entry for each frame."""
        visits = np.bincount(states[steps.seen])
        frames = []
        for state in np.argsort(-visits, kind="stable")[: min(STATES, np.count_nonzero(visits))]:
            own = steps.seen[states[steps.seen] == state]
            frames += own[np.unique(np.linspace(0, len(own) - 1, SAMPLES).astype(int))].tolist()
        largest = max(steps.take(frames).values(), key=np.size)
        return cls(states[frames], as_pictures(largest))

    @classmethod
    def from_arrays(cls, arrays: Arrays, state_count: int) -> Self:
        gallery = cls(**arrays)
        count, height, width, channels = gallery.pictures.shape
        if (
            (gallery.states.dtype.name, gallery.pictures.dtype.name) != ("int64", "uint8")
            or (gallery.states.shape, channels) != ((count,), 3)
            or not (0 < count <= STATES * SAMPLES and height and width)
            or not 0 <= gallery.states.min() <= gallery.states.max() < state_count
        ):
            raise ValueError("the gallery has the wrong type or shape")
        return gallery


def as_pictures(part: NDArray[Any]) -> NDArray[np.uint8]:
    """Colour as it is, other channels in a hue each, and a vector as a strip of greys."""
    images = part.astype(np.float32)
    if images.ndim < 4:
        images = images.reshape(len(images), 1, -1, 1)
    if images.shape[3] == 3 and part.dtype == np.uint8:
        return part
    if images.shape[3] not in (1, 3):
        hues = np.arange(images.shape[3])[:, None] / images.shape[3] - np.arange(3) / 3
        images = (images[..., None] * (1 + np.cos(2 * np.pi * hues))).max(3)
    scaled = 255 * (images - images.min()) / (np.ptp(images) or 1)
    return np.broadcast_to(scaled, (*scaled.shape[:3], 3)).round().astype(np.uint8)
