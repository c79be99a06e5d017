"""What solving an MDP starts from, and what it gives."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from waypost.arrays import Float64s, Int32s
from waypost.mdp.rows import Mask, Rows, action_values

ROUNDING = 4 * float(np.finfo(float).eps)
"""The relative error of one backup."""


@dataclass(frozen=True)
class Solution:
    values: Float64s
    policy: Int32s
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
class Toll:
    """Every step costs at least `cost`, once `prize` for ending is taken out of the rewards.

    So a policy whose value is v takes at most (prize − v) / cost steps, whatever the discount.
    """

    cost: float
    prize: float

    @classmethod
    def of(cls, problem: "Problem") -> Self | None:
        rows, moving = problem.rows, ~problem.fixed
        paid = action_values(rows, problem.values * problem.fixed, problem.discount)[moving]
        unpaid = rows._replace(rewards=np.zeros_like(rows.rewards))
        ending = action_values(unpaid, problem.fixed.astype(float), problem.discount)[moving]
        ending += 1 - problem.discount
        free, scale = paid >= 0, np.abs(paid[paid > -np.inf]).max(initial=0) or 1.0
        if not ending[free].all():
            return None
        prize = ((paid[free] + scale) / ending[free]).max(initial=0)
        cost = (prize * ending - paid).min(initial=scale)
        return cls(float(cost), float(prize)) if cost > 1e-6 * scale else None


@dataclass(frozen=True)
class Problem:
    """A solver updates `values` and `policy` in place, except for the `fixed` states."""

    rows: Rows
    discount: float
    tolerance: float
    fixed: Mask
    values: Float64s
    policy: Int32s
    toll: Toll | None = None

    def solution(self, residual: float, iterations: int, steps: float = np.inf) -> Solution:
        """`steps` stands in for the horizon where nothing else bounds it."""
        horizon = self.horizon(residual)
        bound = self.rounding() + (residual and residual * (horizon if horizon < np.inf else steps))
        return Solution(
            self.values, self.policy, residual, bound, bound <= self.tolerance, iterations
        )

    def horizon(self, residual: float) -> float:
        """The values are within `residual` times this of the exact ones."""
        horizon = 1 / (1 - self.discount) if self.discount < 1 else np.inf
        if self.toll is None or residual >= self.toll.cost:
            return horizon
        steps = (self.toll.prize - float(self.values.min())) / (self.toll.cost - residual)
        return min(horizon, max(steps, 1.0))

    def rounding(self) -> float:
        return ROUNDING * float(max(self.values.max(), -self.values.min()))
