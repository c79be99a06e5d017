"""Give each kind of tile a code, by leader clustering."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from waypost.arrays import Float32s, Int64s, require
from waypost.snapshot import Arrays

_SETTLED = 256
"""The mean of this many samples is close enough, and moves no more."""
_CHUNK = 1024
_SPECK = 16
"""A speck takes up one in this many of a tile's numbers."""


@dataclass(eq=False)
class Clusters:
    """A point joins the nearest centre within the radius, or else starts a cluster of its own."""

    centres: Float32s
    counts: Int64s
    radius: float
    """Squared, like every distance here."""

    @classmethod
    def empty(cls, size: int, radius: float) -> Self:
        return cls(np.zeros((0, size), np.float32), np.zeros(0, np.int64), radius)

    def __len__(self) -> int:
        return len(self.centres)

    def nearest(self, points: Float32s) -> tuple[Int64s, Float32s]:
        """The mean of n noisy samples lies 1 + 1/n times as far as the truth: allow for that."""
        origin = self.centres[0]  # Near the points, so that float32 keeps small distances.
        points, centres = points - origin, self.centres - origin
        distances = points @ (-2 * centres.T) + np.einsum("ij,ij->i", centres, centres)
        distances += np.einsum("ij,ij->i", points, points)[:, None]
        trust = (self.counts / (self.counts + 1)).astype(np.float32)
        codes = (distances * trust).argmin(1)
        points -= centres[codes]
        return codes, np.einsum("ij,ij->i", points, points) * trust[codes]

    def learn(self, points: Float32s, limit: int) -> Int64s:
        """Each point's code. Once there are `limit` clusters, every point joins the nearest."""
        chunks = range(0, len(points), _CHUNK)
        return np.concatenate([self._learn(points[at : at + _CHUNK], limit) for at in chunks])

    def _learn(self, points: Float32s, limit: int) -> Int64s:
        if not len(self):
            self._start(points[0])
        codes, distances = self.nearest(points)
        far = np.flatnonzero(distances > self.radius)
        while len(far) and len(self) < limit:
            self._start(points[far[0]])
            near = np.square(points[far] - points[far[0]]).sum(1) / 2 <= self.radius
            codes[far[near]] = len(self) - 1
            self.counts[-1], far = 0, far[~near]
        added = np.bincount(codes, minlength=len(self))
        for code in np.flatnonzero((self.counts < _SETTLED) & (added > 0)):
            offsets = points[codes == code] - self.centres[code]
            self.centres[code] += offsets.sum(0) / (self.counts[code] + added[code])
        self.counts += added
        return codes

    def _start(self, point: Float32s) -> None:
        self.centres, self.counts = np.vstack([self.centres, point]), np.append(self.counts, 1)

    def refine(self, points: Float32s) -> None:
        """A step of k-means, which parts what the first points had lumped together."""
        codes = self.nearest(points)[0]
        used, self.counts = np.unique(codes, return_counts=True)
        self.centres = np.array([points[codes == code].mean(0) for code in used])

    def drop_noise(self) -> Int64s:
        """Drop each cluster that noise alone sets apart from a larger one. Gives the new codes.

        Such a cluster is a few points just outside the radius, or lies inside it and differs by
        little more than a speck.
        """
        kept, target = list[int](), np.arange(len(self))
        for code in np.argsort(-self.counts, kind="stable").tolist():
            squares = np.sort(np.square(self.centres[kept] - self.centres[code])) / self.radius
            distances, rest = squares.sum(1), squares[:, : -squares.shape[1] // _SPECK].sum(1)
            same = (distances < 2 / self.counts[code]) | ((distances < 1) & (rest < 0.1))
            if same.any():
                target[code] = kept[np.where(same, distances, np.inf).argmin()]
            else:
                kept.append(code)
        kept.sort()
        self.centres, self.counts = self.centres[kept], self.counts[kept]
        return np.searchsorted(kept, target)

    def arrays(self) -> Arrays:
        return {"centres": self.centres, "counts": self.counts, "radius": np.array([self.radius])}

    @classmethod
    def from_arrays(cls, arrays: Arrays, size: int, limit: int) -> Self:
        centres, counts, radius = arrays["centres"], arrays["counts"], arrays["radius"]
        require(centres, np.float32, (len(counts), size), "tiles' centres")
        require(counts, np.int64, (len(centres),), "tiles' counts")
        require(radius, np.float64, (1,), "tiles' radii")
        if len(counts) > limit or (counts < 1).any() or radius[0] < 0:
            raise ValueError("the tiles' codes are malformed")
        return cls(centres.copy(), counts.copy(), float(radius[0]))


def noise_radius(variance: float, size: int) -> float:
    """Gaussian noise on `size` numbers passes this squared distance about once in a million."""
    return variance * (size + 5 * np.sqrt(2 * size) + 16)
