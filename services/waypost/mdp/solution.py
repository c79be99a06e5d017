"""What solving an MDP starts from, and what it gives."""

from dataclasses import dataclass

import numpy as np

from waypost.mdp.rows import Floats, Ints, Mask, Rows

ROUNDING = 4 * float(np.finfo(float).eps)
"""The relative error of one backup."""


@dataclass(frozen=True)
class Solution:
    values: Floats
    policy: Ints
    """Each state's best action for `values`; -1 in a terminal state."""
    residual: float
    """The most that one more backup would change a value."""
    error_bound: float
    """No finite value is farther than this from the exact one."""
    converged: bool
    """Whether `error_bound` is within the tolerance."""
    iterations: int
    """The times that the policy was improved."""

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.policy.nbytes


@dataclass(frozen=True)
class Problem:
    """A solver updates `values` and `policy` in place, except for the `fixed` states."""

    rows: Rows
    discount: float
    tolerance: float
    fixed: Mask
    values: Floats
    policy: Ints

    def solution(self, residual: float, horizon: float, iterations: int) -> Solution:
        """`horizon` bounds the number of steps over which a residual adds up."""
        bound = (residual * horizon if residual else 0.0) + self.rounding()
        return Solution(
            self.values, self.policy, residual, bound, bound <= self.tolerance, iterations
        )

    def rounding(self) -> float:
        return ROUNDING * float(max(self.values.max(), -self.values.min()))
