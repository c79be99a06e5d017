"""Value iteration to a set of goal states, on the transitions that were seen."""

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
from numpy.typing import NDArray

from waypost.abstraction.counts import Counts
from waypost.arrays import Int64s
from waypost.mdp import Mdp

_FLUKE = 0.9
"""Taken from each outcome's count, so that one misread picture is not mistaken for a short cut."""
_FAILURE = 100
"""Losing the goal for good costs this many of the longest routes."""
_STANDARD_ERRORS = 2
_ROUNDS = 3


def goal_values(counts: Counts, goals: Int64s, blurred: bool = False) -> NDArray[np.float64]:
    """Q-values, states × actions: minus the expected steps to any of `goals`, undiscounted.

    An action tried n times costs 1 + 1/n, as if it had once done nothing. An untried one's value is
    -inf, and so is every action's in a state from which no goal has been seen to be reachable.

    If the states are `blurred` regions of a continuous space, chance is partly an artefact of their
    size. An action then also costs its standard errors, and shares the risks of the state's others.
    """
    states, actions = counts.tries.shape
    is_goal = np.zeros(states, bool)
    is_goal[goals] = True
    possible = ~counts.ended | is_goal[counts.next_states]
    hops = _hops(counts, possible, goals)
    routed = np.isfinite(hops)
    lost = ~(possible & routed[counts.next_states])

    weights = counts.counts - _FLUKE
    weights /= np.bincount(counts.pairs, weights)[counts.pairs]
    risks = np.bincount(counts.pairs, weights * lost, states * actions).reshape(states, actions)
    if blurred:
        overall = (risks * counts.tries).sum(1) / np.maximum(counts.tries.sum(1), 1)
        risks += (overall[:, None] - risks) / (counts.tries + 1)
    costs = 1 + 1 / np.maximum(counts.tries, 1) + risks * _FAILURE * (hops[routed].max() + 1)

    # One more state, the last, stands for having lost the goal.
    targets = np.where(lost, states, counts.next_states)
    moving = (routed & ~is_goal)[counts.pairs // actions]
    entries = weights[moving], (counts.pairs[moving], targets[moving])
    transitions = scipy.sparse.csr_array(entries, ((states + 1) * actions, states + 1))
    doubt, origins = np.zeros_like(costs), counts.pairs // actions
    values = np.zeros(states + 1)
    for _ in range(_ROUNDS if blurred else 1):
        squares = weights * ~lost * np.square(values[targets] - values[origins])
        variances = np.bincount(counts.pairs, squares, costs.size).reshape(costs.shape)
        errors = np.sqrt(variances / np.maximum(counts.tries, 1))
        doubt = np.maximum(doubt, _STANDARD_ERRORS * errors)
        paid = np.pad((costs + doubt) * (routed & ~is_goal)[:, None], ((0, 1), (0, 0)))
        values = Mdp(transitions, -paid).solve(1.0, 1e-3).values

    ahead = np.bincount(counts.pairs, weights * values[targets], states * actions)
    usable = (counts.tries > 0) & routed[:, None]
    return np.where(usable, ahead.reshape(states, actions) - costs - doubt, -np.inf)


def _hops(counts: Counts, possible: NDArray[np.bool_], goals: Int64s) -> NDArray[np.float64]:
    """The fewest steps from each state to a goal, with luck."""
    edges = counts.next_states[possible], counts.pairs[possible] // counts.action_count
    backward = scipy.sparse.csr_matrix((np.ones(possible.sum()), edges), (counts.state_count,) * 2)
    return scipy.sparse.csgraph.dijkstra(backward, indices=goals, unweighted=True, min_only=True)
