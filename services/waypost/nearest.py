"""Nearest-centre search by matrix products, in blocks of bounded size and the centres' own type."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Int64s

_BLOCK = 1 << 19  # Distances held at once.


class Centres:
    def __init__(self, points: NDArray[Any]) -> None:
        self.points = points
        self._origin = points.mean(0)  # Near the points, so that float32 keeps small distances.
        self._columns = np.ascontiguousarray((points - self._origin).T)
        self._halves = np.square(self._columns).sum(0) / 2

    def closeness(self, z: NDArray[Any]) -> NDArray[Any]:
        """points × centres: -‖z - centre‖² / 2, plus a constant for each point."""
        closeness = (z - self._origin) @ self._columns
        closeness -= self._halves
        return closeness

    def blocks(self, z: NDArray[Any]) -> Iterator[tuple[slice, NDArray[Any]]]:
        """`closeness`, for a few points at a time."""
        rows = max(16, _BLOCK // len(self.points))
        for start in range(0, max(len(z), 1), rows):
            yield slice(start, start + rows), self.closeness(z[start : start + rows])

    def nearest(
        self, z: NDArray[Any], progress: Callable[[int], None] | None = None
    ) -> tuple[Int64s, NDArray[Any]]:
        """The index of each point's nearest centre, and the distance to it."""
        chosen = np.empty(len(z), np.int64)
        for block, closeness in self.blocks(z):
            chosen[block] = closeness.argmax(1)
            if progress:
                progress(block.start)
        return chosen, np.linalg.norm(z - self.points[chosen], axis=1)

    def k_nearest(self, z: NDArray[Any], k: int) -> Int64s:
        """points × k: the nearest centres, of which the last is the farthest."""
        k = min(k, len(self.points))
        blocks = [(-each).argpartition(k - 1)[:, :k].copy() for _, each in self.blocks(z)]
        return np.concatenate(blocks)
