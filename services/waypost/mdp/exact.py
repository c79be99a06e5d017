"""Policy iteration with exact linear solves, for the MDPs that sweeps cannot settle."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import sparse

from waypost.arrays import Float64s, Int32s
from waypost.errors import Refused
from waypost.mdp import reach
from waypost.mdp.rows import Mask, Rows, action_values, as_matrix
from waypost.mdp.solution import Problem, Solution

_NOISE = 100  # Roundings. An action must gain more than this to replace another.


def solve_exactly(problem: Problem, resting: Mask) -> Solution:
    """At discount 1, the policy must surely reach a fixed state, or one where it is `resting`."""
    rows, discount, values, policy = problem.rows, problem.discount, problem.values, problem.policy
    matrix, stopped = as_matrix(rows), problem.fixed | resting
    states, actions = np.arange(len(values)), rows.rewards.shape[1]
    well_mixed = not reach.is_map_like(rows)
    for rounds in range(1, len(values) + 1000):  # noqa: B007 (the last count is reported)
        moving, steps = np.flatnonzero(~stopped), 1.0
        if len(moving):
            onward = discount * matrix[moving * actions + policy[moving]]
            solve = _solver(sparse.eye_array(len(moving)) - onward[:, moving], well_mixed)
            for _ in range(2):  # The second pass corrects the first's rounding.
                owed = rows.rewards[moving, policy[moving]] + onward @ values - values[moving]
                values[moving] += solve(owed)
            steps = float(solve(np.ones(len(moving))).max())
        worth = action_values(rows, values, discount)
        gain = np.where(problem.fixed, 0, worth.max(axis=1) - values)
        kept = np.where(stopped, 0, worth[states, policy] - values)
        better = gain > np.abs(kept).max() + _NOISE * problem.rounding()
        proposal = np.where(better, worth.argmax(axis=1), policy).astype(np.int32)
        if discount == 1:
            better &= ~_endless(rows, proposal, stopped & ~better)
        if not better.any():
            break
        policy[better], stopped[better] = proposal[better], False
    if discount < 1:  # At discount 1, a tie could start a loop.
        policy[~stopped] = worth.argmax(axis=1)[~stopped]
    return problem.solution(float(np.abs(gain).max()), rounds, steps)


def _solver(system: sparse.sparray, well_mixed: bool) -> Callable[[Float64s], Float64s]:
    """A well-mixed chain has dense LU factors, but it is just what a Krylov method is quick on."""
    from scipy.sparse.linalg import gmres, splu

    factors = cache(lambda: splu(system.tocsc()))

    def solve(owed: Float64s) -> Float64s:
        if well_mixed:
            found, failed = gmres(system, owed, rtol=1e-9, restart=40, maxiter=10)
            if not failed:
                return found
        return factors().solve(owed)

    return solve


def _endless(rows: Rows, policy: Int32s, stopped: Mask) -> Mask:
    """The states from which an improved policy never stops. It gains there, or rounding misled."""
    chosen = np.arange(rows.rewards.shape[1]) == policy[:, None]
    followed = rows._replace(rewards=np.where(chosen, rows.rewards, -np.inf))
    endless = np.ones(len(policy), bool)
    endless[reach.backwards(followed, stopped, 0.0, policy.copy())] = False
    refuse_gain(endless & (followed.rewards > 0).any(axis=1))
    return endless


def refuse_gain(gaining: Mask) -> None:
    if gaining.any():
        cause = f"state {gaining.argmax()} can be rewarded again and again without ending"
        raise Refused("UNBOUNDED", f"at discount 1, {cause}; use a discount below 1")
