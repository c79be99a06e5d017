"""The compiled loops of modified policy iteration: a full sweep, and a policy's cheaper sweeps."""

from typing import NamedTuple

import numpy as np

from waypost.compiled import compiled
from waypost.mdp.prefetch import prefetch
from waypost.mdp.rows import Floats, Indices, Ints, Rows, expected

_AHEAD = 8
_MEMORY = 3  # The sweeps that Anderson acceleration combines.


class Chain(NamedTuple):
    """One policy's equations, x = pay + keep · x + weights @ x, with states in sweep order."""

    order: Indices
    """The states: first the `fixed` ones whose values are known."""
    rank: Indices
    fixed: int
    action: Ints
    """The action that each equation was written for."""
    first: Indices
    """Each state has room for its longest row, so that one equation can be rewritten alone."""
    columns: Indices
    weights: Floats
    pay: Floats
    keep: Floats
    work: Floats


def empty_chain(rows: Rows, order: Indices, fixed: int) -> Chain:
    count = len(order)
    rank, first = _lay_out(rows, order)
    columns, weights = np.empty(first[-1], np.uint32), np.empty(first[-1])
    action, work = np.full(count, -1, np.int32), np.zeros((2 * _MEMORY + 1, count))
    return Chain(order, rank, fixed, action, first, columns, weights, *np.empty((2, count)), work)


@compiled
def _lay_out(rows: Rows, order: Indices) -> tuple[Indices, Indices]:
    actions = rows.rewards.shape[1]
    rank, first = np.empty(len(order), np.uint32), np.zeros(len(order) + 1, np.uint32)
    for place, state in enumerate(order):
        longest = 0
        for row in range(state * actions, (state + 1) * actions):
            longest = max(longest, np.int64(rows.first[row + 1] - rows.first[row]))
        rank[state], first[place + 1] = place, first[place] + longest
    return rank, first


@compiled
def improve(
    rows: Rows, discount: float, states: Indices, values: Floats, updated: Floats, policy: Ints
) -> tuple[float, float]:
    """Back up `states` into `updated`, which may be `values`. Returns the least and most change."""
    rewards, actions = rows.rewards.reshape(-1), rows.rewards.shape[1]
    low, high = np.inf, -np.inf
    for place, state in enumerate(states):
        prefetch(rows.first, states[min(place + 2 * _AHEAD, len(states) - 1)] * actions)
        soon = states[min(place + _AHEAD, len(states) - 1)] * actions
        entry = np.int64(rows.first[soon])
        prefetch(rewards, soon)
        prefetch(rows.successors, entry)
        prefetch(rows.chances, entry)
        prefetch(rows.chances, entry + 8)
        best, choice = -np.inf, 0
        for action in range(actions):
            row = state * actions + action
            value = rewards[np.uint64(row)] + discount * expected(rows, values, row)
            choice = action if value > best else choice
            best = value if value > best else best
        change = best - values[state]
        low, high = change if change < low else low, change if change > high else high
        updated[state], policy[state] = best, choice
    return low, high


@compiled
def write_equations(
    rows: Rows, discount: float, policy: Ints, in_place: bool, foresight: float, chain: Chain
) -> None:
    """Bring `chain` up to date with `policy`.

    A sweep in place reads old values for the successors that come later. On a map they are about to
    change much as this state does, so its change is scaled up as if they had, for up to `foresight`
    of its probability. Then the number of sweeps hardly grows with the length of the routes.
    """
    actions = rows.rewards.shape[1]
    for place in range(chain.fixed, len(chain.order)):
        state = chain.order[place]
        action = policy[state]
        if chain.action[place] == action:
            continue
        row = state * actions + action
        start, count = np.int64(rows.first[row]), np.int64(rows.first[row + 1] - rows.first[row])
        stay = later = 0.0
        for entry in range(start, start + count * in_place):
            column = chain.rank[rows.successors[entry]]
            stay += rows.chances[entry] * (column == place)
            later += rows.chances[entry] * (column > place)
        left = 1 - discount * (stay + min(later, foresight * (1 - stay)))
        scale = 1 / left if left > 1e-6 else 1.0
        slot = np.int64(chain.first[place])
        for index in range(np.int64(chain.first[place + 1]) - slot):
            entry = start + min(index, count - 1)
            chain.columns[slot + index] = chain.rank[rows.successors[entry]]
            chain.weights[slot + index] = scale * discount * rows.chances[entry] * (index < count)
        chain.action[place] = action
        chain.pay[place], chain.keep[place] = scale * rows.rewards[state, action], 1 - scale


@compiled
def evaluate(
    chain: Chain, values: Floats, in_place: bool, shrink: float, enough: float, most: int
) -> float:
    """Sweep until a sweep's largest change falls by `shrink`, or to `enough`, or `most` times.

    Returns the share of that change that is left. If it is over 1, `values` stay as they were.
    """
    x, results, changes = chain.work[0], chain.work[1 : _MEMORY + 1], chain.work[_MEMORY + 1 :]
    for place, state in enumerate(chain.order):
        x[place] = values[state]
    products = np.zeros((_MEMORY, _MEMORY))
    first = largest = 0.0
    for count in range(most):
        new, old, older = count % _MEMORY, (count - 1) % _MEMORY, (count - 2) % _MEMORY
        largest, own, with_old, with_older = _sweep(
            chain, x, results[new], changes[new], changes[old], changes[older], in_place
        )
        products[new, new] = own
        products[new, old] = products[old, new] = with_old
        products[new, older] = products[older, new] = with_older
        first = first if count else largest
        if largest <= max(shrink * first, enough) or count == most - 1:
            break
        one, two = _mixture(products, new, old, older, count)
        latest, before, earliest = results[new], results[old], results[older]
        for place in range(np.uint64(chain.fixed), np.uint64(len(x))):
            x[place] = (1 - one - two) * latest[place] + one * before[place] + two * earliest[place]
    if largest <= first:
        for place in range(chain.fixed, len(x)):
            values[chain.order[place]] = results[new, place]
    return 0.0 if largest <= enough else largest / first


@compiled
def _sweep(
    chain: Chain,
    x: Floats,
    result: Floats,
    change: Floats,
    old: Floats,
    older: Floats,
    in_place: bool,
) -> tuple[float, float, float, float]:
    """Returns the largest change, and the change's products with itself, `old` and `older`.

    A sweep that is not in place holds the first state's value still. Only differences matter to an
    MDP with no end, and they settle long before the common level would.
    """
    largest = own = with_old = with_older = drift = 0.0
    entry = np.uint64(chain.first[chain.fixed])
    for place in range(np.uint64(chain.fixed), np.uint64(len(x))):
        value, stop = (
            chain.pay[place] + chain.keep[place] * x[place],
            chain.first[place + np.uint64(1)],
        )
        while entry < stop:
            value += chain.weights[entry] * x[chain.columns[entry]]
            entry += np.uint64(1)
        step = value - x[place]
        if in_place:
            x[place] = value
        else:
            drift = drift if place else step
            value, step = value - drift, step - drift
        result[place], change[place] = value, step
        largest = abs(step) if abs(step) > largest else largest
        own += step * step
        with_old += step * old[place]
        with_older += step * older[place]
    return (largest if own < np.inf else np.inf), own, with_old, with_older


@compiled
def _mixture(products: Floats, new: int, old: int, older: int, count: int) -> tuple[float, float]:
    """Anderson acceleration: the shares of two earlier sweeps that leave the least change."""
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
