"""Modified policy iteration: sweep the policy's equations a little, improve it, and repeat."""

from dataclasses import replace

import numpy as np

from waypost.arrays import Float64s
from waypost.mdp import reach, sweeps
from waypost.mdp.rows import renumbered
from waypost.mdp.solution import Problem, Solution

_SHRINK = 0.15  # How far one evaluation brings its changes down.
_FIRST_SHRINK = 0.0015  # On a map, the first changes dwarf the gaps between actions.
_FORESIGHT = 0.15
_PATIENCE = 12  # Rounds in a row that get nowhere.
_MOST_STEPS = 100
_NOISE = 3  # Roundings. A change this small may never get smaller.


def iterate(problem: Problem) -> Solution | None:
    """Solve to the tolerance, or as nearly as rounding allows. None if the sweeps stall."""
    rows, fixed = problem.rows, problem.fixed
    if not (fixed.any() and reach.is_map_like(rows)):
        return _iterate(problem, 0.0)
    # On a map, values spread outwards from the ends, and a sweep in that order carries them far.
    ahead = reach.backwards(rows, fixed, reach.LIKELY, problem.policy)
    behind = np.ones(len(fixed), bool)
    behind[ahead] = False
    order = np.concatenate([ahead, np.flatnonzero(behind).astype(np.uint32)])
    arrays = {name: getattr(problem, name)[order] for name in ("fixed", "values", "policy")}
    ordered = replace(problem, rows=renumbered(rows, order), **arrays)
    reach.head_down(ordered.rows, ordered.policy)
    solution = _iterate(ordered, _FORESIGHT)
    problem.values[order], problem.policy[order] = ordered.values, ordered.policy
    return solution and replace(solution, values=problem.values, policy=problem.policy)


def _iterate(problem: Problem, foresight: float) -> Solution | None:
    """Sweeps are in place if the MDP has an end. Otherwise its values float until the last step."""
    values, evaluator = problem.values, _Evaluator(problem, foresight)
    in_place, spare = evaluator.in_place, values.copy()
    if in_place and not foresight and problem.discount < 1:
        _improve(problem, values)
    idle, least, enough = 0, np.inf, 0.0
    for rounds in range(1, len(values) + 1000):
        evaluator.run(rounds, enough)
        low, high = _improve(problem, values if in_place else spare)
        change = max(high, -low, 0.0) if in_place else (high - low) / 2
        idle, least = (0, change) if change < least else (idle + 1, least)
        rounding, wanted = problem.rounding(), problem.tolerance / problem.horizon(0)
        is_noise = change <= _NOISE * rounding
        spent = change == 0 or (is_noise and idle >= _PATIENCE)
        if not in_place:
            if change <= 0.99 * wanted or spent:
                values += (low + high) / 2 / (1 - problem.discount)
                return problem.solution(change, rounds)
            np.subtract(spare, spare[0], out=values)
        elif change <= 2 * wanted or spent:
            low, high = _improve(problem, spare)
            solution = problem.solution(max(high, -low, 0.0), rounds)
            if solution.converged or spent:
                return solution
        if (evaluator.failures >= _PATIENCE and not is_noise) or idle >= 10 * _PATIENCE:
            break
        enough = max(wanted, rounding / 8) / change
    return None


def _improve(problem: Problem, updated: Float64s) -> tuple[float, float]:
    rows, discount, fixed = problem.rows, problem.discount, problem.fixed
    return sweeps.improve(rows, discount, fixed, problem.values, updated, problem.policy)


class _Evaluator:
    """Brings the values nearer to the policy's own, by plain sweeps where the quick ones fail."""

    def __init__(self, problem: Problem, foresight: float) -> None:
        self._problem, self._foresight = problem, foresight
        self._chain = sweeps.empty_chain(problem.rows)
        self.in_place = bool(problem.fixed.any())
        self.failures = 0
        """The latest runs in a row that did not halve the error."""

    def run(self, rounds: int, enough: float) -> None:
        """`enough` is the share of the error that the tolerance allows to be left."""
        values, first_on_map = self._problem.values, self._foresight and rounds == 1
        shrink = _FIRST_SHRINK if first_on_map else _SHRINK / (1 + (rounds / 40) ** 2)
        # The less the policy still changes, the more its exact values are worth having.
        shrink = min(shrink, 2 * (self._write() + 1) / len(values))
        effort = min(max(shrink, enough), 0.25), min(16 + 4 * rounds, _MOST_STEPS)
        self._correct(*effort)
        # With next to no discount, a residual as large as a step's cost can make a loop look best.
        toll = self._problem.toll
        for _ in range(_MOST_STEPS):
            if toll is None or self.failures >= _PATIENCE:
                break
            residual = sweeps.largest_residual(self._chain, values)
            if residual <= max(toll.cost / 4, _NOISE * self._problem.rounding()):
                break
            self._correct(min(toll.cost / 8 / residual, 0.25), _MOST_STEPS)

    def _correct(self, shrink: float, most: int) -> None:
        values, in_place = self._problem.values, self.in_place
        correction, left = sweeps.correct(self._chain, values, in_place, True, shrink, most)
        if not left <= 1:
            self._foresight, self._chain.action[:] = 0.0, -1
            self._write()
            correction, left = sweeps.correct(self._chain, values, in_place, False, shrink, most)
        values += correction
        self.failures = self.failures + 1 if left > 0.5 else 0

    def _write(self) -> int:
        problem = self._problem
        policy = problem.rows, problem.discount, problem.fixed, problem.policy
        return sweeps.write_equations(*policy, self.in_place, self._foresight, self._chain)
