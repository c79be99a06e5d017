"""Solve an MDP: settle the states that need no solver, and choose one for the rest."""

from dataclasses import replace

import numpy as np

from waypost.arrays import Int32s
from waypost.mdp import reach
from waypost.mdp.exact import refuse_gain, solve_exactly
from waypost.mdp.iterative import iterate
from waypost.mdp.rows import Mask, Rows, as_matrix
from waypost.mdp.solution import Problem, Solution, Toll

_NEARLY_ONE = 0.999  # Above it, 1 / (1 − discount) is often far more steps than any policy takes.


def solve(rows: Rows, discount: float, tolerance: float) -> Solution:
    ends = reach.ends(rows)
    policy = rows.rewards.argmax(axis=1).astype(np.int32)
    states = np.flatnonzero(ends)
    pay = np.zeros(len(ends))
    pay[states] = rows.rewards[states, policy[states]]
    terminal = pay == -np.inf
    pay[terminal], policy[terminal] = 0, -1
    if discount == 1:
        return _solve_undiscounted(rows, tolerance, ends & (pay == 0), policy)
    problem = Problem(rows, discount, tolerance, ends, pay / (1 - discount), policy)
    if discount > _NEARLY_ONE and len(states):
        problem = replace(problem, toll=Toll.of(problem))
    return iterate(problem) or solve_exactly(problem, ends)


def _solve_undiscounted(rows: Rows, tolerance: float, ends: Mask, policy: Int32s) -> Solution:
    """Set aside the lost states, where every policy risks paying for ever, and solve the others."""
    resting = _resting(rows, ends, policy)
    safe, lost = _withdraw_risks(rows, resting, policy)
    _refuse_gain_while_lost(rows, lost)
    ending = policy.copy()
    problem = Problem(safe, 1.0, tolerance, ends | lost, np.zeros(len(ends)), policy)
    problem = replace(problem, toll=Toll.of(problem))
    if problem.toll is None or (solution := iterate(problem)) is None:
        problem.values[:], policy[:] = 0, ending
        solution = solve_exactly(problem, resting)
    solution.values[lost] = -np.inf
    return solution


def _resting(rows: Rows, ends: Mask, policy: Int32s) -> Mask:
    """The ends, and the states that can go on for ever at no cost. Sets their `policy` to do so."""
    resting = ends | (rows.rewards == 0).any(axis=1)
    if (resting != ends).any():
        free = rows._replace(rewards=np.where(rows.rewards == 0, 0, -np.inf))
        reach.confine(free, resting, ends)
        policy[resting & ~ends] = free.rewards[resting & ~ends].argmax(axis=1)
    return resting


def _withdraw_risks(rows: Rows, targets: Mask, policy: Int32s) -> tuple[Rows, Mask]:
    """The rows without the actions that risk being lost, and the lost states.

    `policy` is set to reach `targets`: surely, or from a lost state with some chance if it has any.
    """
    sure = np.ones(len(targets), bool)
    if len(reach.backwards(rows, targets, reach.LIKELY, policy)) == len(targets):
        return rows, ~sure
    safe = rows._replace(rewards=rows.rewards.copy())
    while len(found := reach.backwards(safe, targets, 0.0, policy)) < np.count_nonzero(sure):
        sure[:] = False
        sure[found] = True
        reach.confine(safe, sure, targets)
        safe.rewards[~sure] = -np.inf
    return safe, ~sure


def _refuse_gain_while_lost(rows: Rows, lost: Mask) -> None:
    """A lost state is not worth -inf if a reward can come round again."""
    paying = np.flatnonzero(lost[:, None] & (rows.rewards > 0))
    if not len(paying):
        return
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    entries, actions = as_matrix(rows).tocoo(), rows.rewards.shape[1]
    sources = entries.row // actions
    moves = sparse.csr_array((entries.data, (sources, entries.col)), (len(lost), len(lost)))
    _, loops = connected_components(moves, connection="strong")
    repeating = np.setdiff1d(paying, entries.row[loops[sources] != loops[entries.col]])
    refuse_gain(np.isin(np.arange(len(lost)), repeating // actions))
