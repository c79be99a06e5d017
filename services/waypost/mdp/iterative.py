"""Modified policy iteration: sweep the policy's equations a little, improve it, and repeat."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from waypost.mdp import reach, sweeps
from waypost.mdp.rows import Floats, Indices, action_values
from waypost.mdp.solution import Problem, Solution

_SHRINK = 0.05  # How far one evaluation brings its changes down.
_FORESIGHT = 0.3
_PATIENCE = 12  # Rounds in a row that get nowhere.
_MOST_SWEEPS = 200


@dataclass(frozen=True)
class Toll:
    """Every step costs at least `cost`, once `prize` for ending is taken out of the rewards.

    So a policy whose value is v takes at most (prize − v) / cost steps, whatever the discount.
    """

    cost: float
    prize: float

    @classmethod
    def of(cls, problem: Problem) -> Self | None:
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


def iterate(problem: Problem, toll: Toll | None) -> Solution | None:
    """Solve to the tolerance, or as nearly as rounding allows. None if the sweeps stall."""
    rows, discount, values, policy = problem.rows, problem.discount, problem.values, problem.policy
    fixed = int(np.count_nonzero(problem.fixed))
    in_place = fixed > 0
    foresight = _FORESIGHT if in_place and reach.is_map_like(rows) else 0.0
    order = _sweep_order(problem, by_steps=foresight > 0)
    chain, moving = sweeps.empty_chain(rows, order, fixed), order[fixed:]
    spare = values.copy()
    if not foresight and discount < 1:
        sweeps.improve(rows, discount, moving, values, values, policy)
    stalled = idle = 0
    least, wanted = np.inf, problem.tolerance * (1 - discount)
    for rounds in range(1, len(values) + 1000):
        sweeps.write_equations(rows, discount, policy, in_place, foresight, chain)
        shrink, most = _SHRINK / (1 + (rounds / 40) ** 2), min(16 + 8 * rounds, _MOST_SWEEPS)
        enough = max(wanted / 2, problem.rounding() / 2)
        left = sweeps.evaluate(chain, values, in_place, shrink, enough, most)
        if left > 1 and foresight:
            foresight, chain.action[:] = 0.0, -1
        stalled = stalled + 1 if left > 0.5 else 0

        low, high = sweeps.improve(
            rows, discount, moving, values, values if in_place else spare, policy
        )
        change = max(high, -low) if in_place else (high - low) / 2
        idle, least = (0, change) if change < least else (idle + 1, least)
        rounding = problem.rounding()
        spent = change <= rounding / 2 or (idle >= _PATIENCE and change < 1000 * rounding)
        wanted = problem.tolerance / _horizon(problem, toll, 0)
        if not in_place:
            if change <= 0.99 * wanted or spent:
                np.add(values, (low + high) / 2 / (1 - discount), out=values)
                return problem.solution(change, 1 / (1 - discount), rounds)
            np.subtract(spare, spare[0], out=values)
        elif change <= 2 * wanted or spent:
            residual = _residual(problem, spare)
            solution = problem.solution(residual, _horizon(problem, toll, residual), rounds)
            if solution.converged or spent:
                return solution
        if stalled >= _PATIENCE:
            break
    return None


def _sweep_order(problem: Problem, *, by_steps: bool) -> Indices:
    """The fixed states, then the rest. Sweeping `by_steps` from an end also sets a first policy."""
    ahead = np.flatnonzero(problem.fixed).astype(np.uint32)
    if by_steps:
        ahead = reach.backwards(problem.rows, problem.fixed, reach.LIKELY, problem.policy)
    behind = np.ones(len(problem.fixed), bool)
    behind[ahead] = False
    return np.concatenate([ahead, np.flatnonzero(behind).astype(np.uint32)])


def _residual(problem: Problem, spare: Floats) -> float:
    """Also makes the policy greedy for the values as they stand."""
    moving = np.flatnonzero(~problem.fixed).astype(np.uint32)
    low, high = sweeps.improve(
        problem.rows, problem.discount, moving, problem.values, spare, problem.policy
    )
    return max(high, -low, 0.0)


def _horizon(problem: Problem, toll: Toll | None, residual: float) -> float:
    """The values are within `residual` times this of the exact ones."""
    horizon = 1 / (1 - problem.discount) if problem.discount < 1 else np.inf
    if toll is None or residual >= toll.cost:
        return horizon
    steps = (toll.prize - float(problem.values.min())) / (toll.cost - residual)
    return min(horizon, max(steps, 1.0))
