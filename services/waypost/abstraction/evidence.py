"""The test behind every split: does something that a state ignores predict what happens next?"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Float64s, Int64s

DECISIVE = 10.0
"""Nats. By Ville's inequality, chance reaches this about once in e¹⁰ = 22,000 tests."""
_PRIOR_STEPS = 10


def labels_of(*columns: NDArray[Any]) -> Int64s:
    """Number the distinct rows that these columns form, from 0."""
    labels = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        if column.dtype.kind == "f":
            column = np.unique(column, return_inverse=True)[1]
        labels = np.unique(labels * (int(column.max()) + 1) + column, return_inverse=True)[1]
    return labels


def others_alike(*columns: NDArray[Any]) -> Int64s:
    """For each step, how many others agree with it in all these columns."""
    labels = labels_of(*columns)
    return np.bincount(labels)[labels] - 1


def evidence(context: Int64s, extra: Int64s, outcomes: Int64s) -> Float64s:
    """For each step, log p(outcome | context, extra) / p(outcome | context).

    Both are counted from the other steps alone, so an `extra` that says nothing scores below 0.
    """
    alike = others_alike(context, outcomes)
    guess = np.maximum(alike, 1) / np.maximum(others_alike(context), 1)
    finer = labels_of(context, extra)
    refined = others_alike(finer, outcomes) + _PRIOR_STEPS * guess
    refined /= others_alike(finer) + _PRIOR_STEPS
    return np.where(alike > 0, np.log(refined / guess), 0)
