"""The codebook: which state a point z belongs to, and how surely."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from waypost.arrays import Float32s, Int64s, require
from waypost.compiled import compiled
from waypost.snapshot import Arrays

_BLOCK = 1 << 19  # Distances held at once.


@dataclass(frozen=True)
class Codebook:
    """Each state is a mixture of round Gaussians, all of one spread."""

    centres: Float32s
    states: Int64s
    """The state of each centre."""
    spread: float
    """The standard deviation, as used for confidence."""
    radius: float
    """A point farther than this from every centre is unknown."""

    @classmethod
    def fit(cls, centres: Float32s, states: Int64s, z: Float32s) -> Self:
        """Take the spread and the radius from how far the points `z` lie from the centres."""
        centres = centres.astype(np.float32)
        _, distance = nearest(centres, z)
        least = 1e-3 * float(centres.std(0).max()) + 1e-6  # Rounding, where z has no noise.
        spread = float(np.sqrt(np.square(distance).mean() / z.shape[1]))
        radius = 1.5 * float(np.quantile(distance, 0.999))
        return cls(centres, states.astype(np.int64), max(spread, least), max(radius, least))

    @cached_property
    def _columns(self) -> tuple[Float32s, Float32s, Float32s]:
        return _as_columns(self.centres)

    def closeness(self, z: Float32s) -> Float32s:
        """points × centres: minus half the squared distance, plus a constant for each point."""
        origin, columns, halves = self._columns
        closeness = (z - origin) @ columns
        closeness -= halves
        return closeness

    def locate(self, z: Float32s) -> tuple[Int64s, Float32s, Float32s]:
        """Each point's state, that state's probability, and the distance to its nearest centre."""
        rows = max(1, _BLOCK // len(self.centres))
        if len(z) > rows:
            blocks = (self.locate(z[start : start + rows]) for start in range(0, len(z), rows))
            states, confidence, distance = map(np.concatenate, zip(*blocks, strict=True))
            return states, confidence, distance
        return _posterior(z, self.closeness(z), self.centres, self.states, self.spread**-2)

    def arrays(self) -> Arrays:
        sizes = np.array([self.spread, self.radius])
        return {"centres": self.centres, "states": self.states, "sizes": sizes}

    @classmethod
    def from_arrays(cls, arrays: Arrays, state_count: int, size: int) -> Self:
        centres, states, (spread, radius) = arrays["centres"], arrays["states"], arrays["sizes"]
        require(centres, np.float32, (len(states), size), "centres")
        require(states, np.int64, (len(centres),), "centres' states", below=state_count)
        if not (len(centres) and 1e-15 < spread < 1e15 and 0 < radius < 1e15):
            raise ValueError("there are no centres, or their spread or radius is out of range")
        return cls(centres, states, float(spread), float(radius))


@compiled
def _posterior(
    z: Float32s, closeness: Float32s, centres: Float32s, centre_states: Int64s, precision: float
) -> tuple[Int64s, Float32s, Float32s]:
    states = np.empty(len(z), np.int64)
    confidence, distance = np.empty(len(z), np.float32), np.empty(len(z), np.float32)
    for point in range(len(z)):
        best = closeness[point].argmax()
        states[point], own, total = centre_states[best], 0.0, 0.0
        for centre in range(len(centres)):
            exponent = (closeness[point, centre] - closeness[point, best]) * precision
            if exponent > -30:
                density = np.exp(exponent)
                total += density
                own += density * (centre_states[centre] == states[point])
        confidence[point] = own / total
        distance[point] = np.sqrt(np.square(z[point] - centres[best]).sum())
    return states, confidence, distance


def _as_columns(centres: Float32s) -> tuple[Float32s, Float32s, Float32s]:
    origin = centres.mean(0)  # Near the points, so that float32 keeps small distances.
    columns = np.ascontiguousarray((centres - origin).T)
    return origin, columns, np.square(columns).sum(0) / 2


def nearest(
    centres: Float32s, z: Float32s, progress: Callable[[int], None] | None = None
) -> tuple[Int64s, Float32s]:
    """The index of each point's nearest centre, and the distance to it."""
    origin, columns, halves = _as_columns(centres)
    chosen = np.empty(len(z), np.int64)
    rows = max(16, _BLOCK // len(centres))
    for start in range(0, len(z), rows):
        closeness = (z[start : start + rows] - origin) @ columns
        closeness -= halves
        chosen[start : start + rows] = closeness.argmax(1)
        if progress:
            progress(start)
    return chosen, np.linalg.norm(z - centres[chosen], axis=1)
