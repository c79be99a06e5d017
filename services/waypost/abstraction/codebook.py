"""The codebook: which state a point z belongs to, and how surely."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from waypost.arrays import Float32s, Int64s, require
from waypost.compiled import compiled
from waypost.nearest import Centres
from waypost.snapshot import Arrays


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
        _, distance = Centres(centres).nearest(z)
        least = 1e-3 * float(centres.std(0).max()) + 1e-6  # Rounding, where z has no noise.
        spread = float(np.sqrt(np.square(distance).mean() / z.shape[1]))
        radius = 1.5 * float(np.quantile(distance, 0.999))
        return cls(centres, states.astype(np.int64), max(spread, least), max(radius, least))

    @cached_property
    def search(self) -> Centres:
        return Centres(self.centres)

    def locate(self, z: Float32s) -> tuple[Int64s, Float32s, Float32s]:
        """Each point's state, that state's probability, and the distance to its nearest centre."""
        blocks = [
            _posterior(z[block], closeness, self.centres, self.states, self.spread**-2)
            for block, closeness in self.search.blocks(z)
        ]
        if len(blocks) == 1:
            return blocks[0]
        states, confidence, distance = map(np.concatenate, zip(*blocks, strict=True))
        return states, confidence, distance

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
