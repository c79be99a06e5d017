"""The compiled loops of modified policy iteration: a full sweep, and a policy's cheaper sweeps.

A sweep is *in place* (Gauss-Seidel) when it reads and writes one array.
"""

from typing import NamedTuple

import numpy as np

from waypost.arrays import Float64s, Int32s
from waypost.compiled import compiled, vectorised
from waypost.mdp.rows import Indices, Mask, Rows

_MEMORY = 3  # The steps that Anderson acceleration combines.
_ONE = np.uint64(1)  # Sums of unsigned numbers spare numba's check for a negative index.


class Chain(NamedTuple):
    """A policy's equations: x changes by scale · (pay + weights @ x − x)."""

    first: Indices
    """Each state has room for its longest row, so that one equation can be rewritten alone."""
    columns: Indices
    weights: Float64s
    pay: Float64s
    scale: Float64s
    action: Int32s
    """The action that each equation was written for."""
    work: Float64s


def empty_chain(rows: Rows) -> Chain:
    first, count = _room(rows), len(rows.rewards)
    columns, weights = np.zeros(first[-1], np.uint32), np.zeros(first[-1])
    action, work = np.full(count, -1, np.int32), np.zeros((2 * _MEMORY + 3, count))
    return Chain(first, columns, weights, np.zeros(count), np.zeros(count), action, work)


@compiled
def _room(rows: Rows) -> Indices:
    states, actions = rows.rewards.shape
    first, row = np.zeros(states + 1, np.uint32), np.uint64(0)
    for state in range(states):
        longest, stop = np.uint64(0), row + np.uint64(actions)
        while row < stop:
            longest = max(longest, rows.first[row + _ONE] - rows.first[row])
            row += _ONE
        first[state + 1] = first[state] + longest
    return first


@compiled
def improve(
    rows: Rows, discount: float, fixed: Mask, values: Float64s, updated: Float64s, policy: Int32s
) -> tuple[float, float]:
    """Back up every state that is not fixed. Returns the least and the most change."""
    first, successors, chances, rewards = rows
    actions = np.uint64(rewards.shape[1])
    low, high = np.inf, -np.inf
    for state in range(np.uint64(len(values))):
        if fixed[state]:
            continue
        best, choice, action = -np.inf, np.uint64(0), np.uint64(0)
        entry = np.uint64(first[state * actions])
        while action < actions:
            ahead, stop = 0.0, first[state * actions + action + _ONE]
            while entry < stop:
                ahead += chances[entry] * values[successors[entry]]
                entry += _ONE
            value = rewards[state, action] + discount * ahead
            choice = action if value > best else choice
            best = value if value > best else best
            action += _ONE
        change = best - values[state]
        low, high = change if change < low else low, change if change > high else high
        updated[state], policy[state] = best, choice
    return low, high


@compiled
def write_equations(
    rows: Rows,
    discount: float,
    fixed: Mask,
    policy: Int32s,
    in_place: bool,
    foresight: float,
    chain: Chain,
) -> int:
    """Bring `chain` up to date with `policy`, and count the equations rewritten.

    A sweep in place reads old values for the successors that come later. On a map they are about to
    change much as this state does, so its change is scaled up as if they had, for up to `foresight`
    of its probability. Then the number of sweeps hardly grows with the length of the routes.
    """
    actions, rewritten = np.uint64(rows.rewards.shape[1]), 0
    for state in range(np.uint64(len(policy))):
        if chain.action[state] == policy[state] or fixed[state]:
            continue
        action = np.uint64(policy[state])
        entry, stop = (
            np.uint64(rows.first[state * actions + action]),
            rows.first[state * actions + action + _ONE],
        )
        slot, room = np.uint64(chain.first[state]), chain.first[state + _ONE]
        stay = later = 0.0
        while slot < room:
            successor = rows.successors[min(entry, stop - _ONE)]
            weight = discount * rows.chances[min(entry, stop - _ONE)] * (entry < stop)
            chain.columns[slot], chain.weights[slot] = successor, weight
            stay += weight * (successor == state)
            later += weight * (successor > state)
            entry, slot = entry + _ONE, slot + _ONE
        left = 1 - stay - min(later, foresight * (1 - stay))
        chain.scale[state] = 1 / left if in_place and left > 1e-6 else 1.0
        chain.action[state], chain.pay[state] = action, rows.rewards[state, action]
        rewritten += 1
    return rewritten


@compiled
def correct(
    chain: Chain, values: Float64s, in_place: bool, accelerated: bool, shrink: float, most: int
) -> tuple[Float64s, float]:
    """What to add to `values` to bring them near the policy's, and the share of error left.

    It takes up to `most` steps of two sweeps, until that share is about to be `shrink`. Sweeps that
    are not in place hold the first state's value still: only differences matter to an MDP with no
    end, and they settle long before the common level would.
    """
    x, between, owed = chain.work[0], chain.work[1], chain.work[2]
    results, changes = chain.work[3 : _MEMORY + 3], chain.work[_MEMORY + 3 :]
    products = np.zeros((_MEMORY, _MEMORY))
    _find_owed(chain, values, owed, x)
    first = size = 0.0
    for count in range(most):
        new, old, older = count % _MEMORY, (count + 2) % _MEMORY, (count + 1) % _MEMORY
        result = results[new]
        if in_place:
            _copy(x, result)
        _sweep(chain, owed, result if in_place else x, result if in_place else between)
        _sweep(chain, owed, result if in_place else between, result)
        drift = 0.0 if in_place else result[0] - x[0]
        size, with_old, with_older = _compare(
            x, result, drift, changes[new], changes[old], changes[older]
        )
        products[new, new] = size
        products[new, old] = products[old, new] = with_old
        products[new, older] = products[older, new] = with_older
        first = first if count else size
        one, two = _mixture(products, new, old, older, count if accelerated else 0)
        _mix(x, result, results[old], results[older], one, two)
        foreseen = size * min(size / products[old, old], 1) if count else size
        if not shrink * shrink * first < foreseen < 1e30 * first:
            break
    return x, np.sqrt(size / first) if size else 0.0


def largest_residual(chain: Chain, values: Float64s) -> float:
    x, _, owed = chain.work[:3]
    _find_owed(chain, values, owed, x)
    return float(np.abs(owed, out=owed).max(where=chain.scale > 0, initial=0))


@compiled
def _find_owed(chain: Chain, values: Float64s, owed: Float64s, zeroed: Float64s) -> None:
    """Each equation's residual. Solving for a correction keeps rounding as small as it is."""
    first, columns, weights, pay = chain[:4]
    entry = np.uint64(0)
    for state in range(np.uint64(len(values))):
        ahead, stop = 0.0, first[state + _ONE]
        while entry < stop:
            ahead += weights[entry] * values[columns[entry]]
            entry += _ONE
        owed[state], zeroed[state] = pay[state] + ahead - values[state], 0


@compiled
def _sweep(chain: Chain, owed: Float64s, x: Float64s, result: Float64s) -> None:
    first, columns, weights, _, scale = chain[:5]
    entry = np.uint64(0)
    for state in range(np.uint64(len(x))):
        change, stop = owed[state] - x[state], first[state + _ONE]
        while entry < stop:
            change += weights[entry] * x[columns[entry]]
            entry += _ONE
        result[state] = x[state] + scale[state] * change


@vectorised
def _compare(
    x: Float64s, result: Float64s, drift: float, change: Float64s, old: Float64s, older: Float64s
) -> tuple[float, float, float]:
    """Set `change`, and return its products with itself, `old` and `older`."""
    own = with_old = with_older = 0.0
    for state in range(len(x)):
        result[state] -= drift
        change[state] = step = result[state] - x[state]
        own += step * step
        with_old += step * old[state]
        with_older += step * older[state]
    return own, with_old, with_older


@compiled
def _copy(source: Float64s, out: Float64s) -> None:
    for state in range(len(out)):  # Far quicker, to compile and to run, than a slice assignment.
        out[state] = source[state]


@compiled
def _mix(
    out: Float64s, new: Float64s, old: Float64s, older: Float64s, one: float, two: float
) -> None:
    for state in range(len(out)):
        out[state] = (
            new[state] + one * (old[state] - new[state]) + two * (older[state] - new[state])
        )


@compiled
def _mixture(products: Float64s, new: int, old: int, older: int, count: int) -> tuple[float, float]:
    """Anderson acceleration: the shares of two earlier steps that leave the least change."""
    own = products[new, new]
    pull_one, pull_two = own - products[new, old], own - products[new, older]
    one = pull_one + products[old, old] - products[new, old]
    two = pull_two + products[older, older] - products[new, older]
    both = pull_one + pull_two - own + products[old, older]
    determinant = one * two - both * both
    if count >= 2 and min(one, two) > 1e-12 * own and determinant > 1e-8 * one * two:
        return (
            (pull_one * two - pull_two * both) / determinant,
            (pull_two * one - pull_one * both) / determinant,
        )
    return (pull_one / one if count and one > 1e-12 * own else 0.0), 0.0
