"""A policy that keeps taking one action in one place, and gets nowhere, tries something else."""

import numpy as np

from waypost.arrays import Float32s, Int64s

WINDOW = 200
"""The steps that are remembered, each as state × actions + action + 1, the latest first."""

PENALTY = 0.5
"""In steps to the goal: how much worse an action looks for each repeat."""


def repeats(recent: Float32s, states: Int64s, weights: Float32s, action_count: int) -> Float32s:
    """episodes × actions: how often each was lately taken in `states`, by their `weights`."""
    visited, taken = np.divmod(recent.clip(0, 2**31).astype(np.int64) - 1, action_count)
    shares = (weights[:, None] @ (states[:, :, None] == visited[:, None]))[:, 0]
    bins = np.arange(len(recent))[:, None] * action_count + taken
    sums = np.bincount(bins.ravel(), shares.ravel(), len(recent) * action_count)
    return sums.reshape(-1, action_count).astype(np.float32)


def remembered(recent: Float32s, pairs: Int64s) -> Float32s:
    return np.column_stack([pairs + 1, recent[:, :-1]]).astype(np.float32)
