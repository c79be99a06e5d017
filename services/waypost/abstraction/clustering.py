"""k-means."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Float32s, Int64s
from waypost.nearest import Centres
from waypost.run import Run

_SEEDING_POINTS = 30_000
_SAME = 1e-6  # A squared distance that is only rounding.
_ROUNDS = 10


def kmeans_plus_plus(z: Float32s, count: int, rng: np.random.Generator, run: Run) -> Float32s:
    """Up to `count` points of `z`, well spread. Fewer, if `z` has no more."""
    z = z[rng.permutation(len(z))[:_SEEDING_POINTS]]
    chosen, squares = [0], np.full(len(z), np.inf)
    while len(chosen) < count:
        run.report("finding states", len(chosen), count)
        offsets = z - z[chosen[-1]]
        squares = np.minimum(squares, np.einsum("ij,ij->i", offsets, offsets))
        if squares.max() < _SAME:
            break
        chosen.append(int(rng.choice(len(z), p=squares / squares.sum())))
    return z[chosen]


def lloyd(centres: Float32s, z: Float32s, run: Run) -> Float32s:
    """Move each centre to the mean of its points, several times. One with no points is dropped."""
    for done in range(_ROUNDS):
        run.report("clustering", done, _ROUNDS)
        _, labels = np.unique(Centres(centres).nearest(z)[0], return_inverse=True)
        centres = means_by(labels, z)
    return centres


def means_by(labels: Int64s, points: NDArray[Any]) -> Float32s:
    """The mean of the points with each label from 0 up; zeros for a label that none has."""
    sums = [np.bincount(labels, column) for column in points.reshape(len(points), -1).T]
    means = np.stack(sums, axis=1) / np.maximum(np.bincount(labels), 1)[:, None]
    return means.astype(np.float32).reshape(-1, *points.shape[1:])
