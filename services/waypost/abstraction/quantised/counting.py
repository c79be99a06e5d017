"""Counts from imagined steps. Each ends in the states around where it lands."""

import numpy as np

from waypost.abstraction.counts import Counts
from waypost.abstraction.estimators.quantiser import Quantiser
from waypost.abstraction.quantised.dynamics import Imagined
from waypost.arrays import Float32s
from waypost.run import Run

_TRIES = 32
"""Each imagined step is counted this many times, shared among its outcomes."""
_CHUNK = 2048


def imagined_counts(
    quantiser: Quantiser, imagined: Imagined, tasks: int, rng: np.random.Generator, run: Run
) -> Counts:
    states, actions, size = imagined.next_points.shape
    points, ends = imagined.next_points.reshape(-1, size), imagined.ends.reshape(-1, 1)
    found, shares = [], []
    for start in range(0, len(points), _CHUNK):
        run.report("counting", start, len(points))
        chunk = points[start : start + _CHUNK]
        near, weights, distances = quantiser.nearby(chunk, slack=0.5)
        offsets = (quantiser.centres[near] - chunk[:, None]) / (distances[:, -1:, None] + 1e-12)
        found.append(near)
        shares.append(barycentric(weights, offsets))
    near = np.concatenate(found)
    outcomes = np.column_stack([near, near[:, 0]])  # The last is a termination.
    edges = np.column_stack([np.concatenate(shares) * (1 - ends), ends]).cumsum(1, dtype=float)
    rounded = np.floor(_TRIES * edges / edges[:, -1:] + 0.999 * rng.random((len(edges), 1)))
    tries = np.diff(rounded, prepend=0).astype(np.int64)
    pairs, columns = np.nonzero(tries)
    sums = np.zeros((states, actions, tasks))
    sums[..., 0] = _TRIES * imagined.rewards
    ended = columns == near.shape[1]
    return Counts.summed(pairs, outcomes[pairs, columns], ended, tries[pairs, columns], sums)


def barycentric(weights: Float32s, offsets: Float32s) -> Float32s:
    """Tilt each row of weights, w ← w exp(λ · offset), until the weighted offsets sum to about 0.

    Otherwise every step drifts toward where the centres are dense, and plans ride that drift.
    These are two damped Newton steps toward maximum-entropy coordinates (Sukumar, 2004).
    """
    damping = np.float32(0.02) * np.eye(offsets.shape[2], dtype=np.float32)
    for _ in range(2):
        mean = weights[:, None] @ offsets
        centred = offsets - mean
        covariance = (centred * weights[..., None]).swapaxes(1, 2) @ centred
        tilt = np.linalg.solve(covariance + damping, -mean.swapaxes(1, 2))
        weights = weights * np.exp(np.clip((offsets @ tilt)[..., 0], -2, 2))
        weights /= weights.sum(1, keepdims=True)
    return weights
