"""What an MDP's structure says before any value is known: where it ends, and which way that is."""

import numpy as np

from waypost.arrays import Int32s
from waypost.compiled import compiled
from waypost.mdp.rows import Indices, Mask, Rows

LIKELY = 0.9
"""A row's likely successors have at least this share of its highest chance of moving."""

_PROBE = 200


@compiled
def ends(rows: Rows) -> Mask:
    """The states that nothing leads out of: terminal or absorbing."""
    states, actions = rows.rewards.shape
    found = np.empty(states, np.bool_)
    for state in range(states):
        entry, stop = np.int64(rows.first[state * actions]), rows.first[(state + 1) * actions]
        while entry < stop and rows.successors[entry] == state:
            entry += 1
        found[state] = entry == stop
    return found


@compiled
def _most_to_leave(rows: Rows, state: int, start: int, stop: int) -> float:
    """The highest chance, among these entries, of a successor other than `state`."""
    most, entry = 0.0, np.uint64(start)
    while entry < stop:
        chance = rows.chances[entry] * (rows.successors[entry] != state)
        most, entry = chance if chance > most else most, entry + np.uint64(1)
    return most


@compiled
def is_map_like(rows: Rows) -> bool:
    """Whether the states within a few likely steps of one grow slowly in number, as on a map."""
    states, actions = rows.rewards.shape
    seen, queue = np.zeros(states, np.bool_), np.empty(states, np.int64)
    queue[0], seen[states // 2] = states // 2, True
    head, tail = 0, 1
    while head < min(tail, _PROBE):
        state = queue[head]
        head += 1
        for row in range(state * actions, (state + 1) * actions):
            start, stop = rows.first[row], rows.first[row + 1]
            least = LIKELY * _most_to_leave(rows, state, start, stop)
            for entry in range(start, stop):
                successor = rows.successors[entry]
                if rows.chances[entry] >= least and not seen[successor]:
                    queue[tail], seen[successor] = successor, True
                    tail += 1
    return tail < 1.8 * head


@compiled
def _incoming(rows: Rows, share: float) -> tuple[Int32s, Int32s]:
    """For each state, a linked list of the available rows that lead to it.

    Returns each list's first link, and the links: (state, action, next link).
    """
    states, actions = rows.rewards.shape
    heads, links = np.full(states, -1, np.int32), np.empty((len(rows.chances), 3), np.int32)
    count = 0
    for state in range(states):
        for action in range(actions):
            if rows.rewards[state, action] == -np.inf:
                continue
            row = state * actions + action
            start, stop = rows.first[row], rows.first[row + 1]
            least = share * _most_to_leave(rows, state, start, stop)
            for entry in range(start, stop):
                if rows.chances[entry] >= least:
                    successor = rows.successors[entry]
                    links[count, 0], links[count, 1], links[count, 2] = (
                        state,
                        action,
                        heads[successor],
                    )
                    heads[successor] = count
                    count += 1
    return heads, links


@compiled
def backwards(rows: Rows, targets: Mask, share: float, policy: Int32s) -> Indices:
    """The states that can reach `targets`, targets first and then by the number of steps.

    Only successors with `share` of their row's highest chance count. For each state found, `policy`
    gets an action that leads to an earlier one.
    """
    heads, links = _incoming(rows, share)
    seen, order = targets.copy(), np.empty(len(targets), np.uint32)
    head = tail = 0
    for state in range(len(targets)):
        if targets[state]:
            order[tail] = state
            tail += 1
    while head < tail:
        link = heads[order[head]]
        head += 1
        while link >= 0:
            state, action, link = links[link, 0], links[link, 1], links[link, 2]
            if not seen[state]:
                order[tail], seen[state], policy[state] = state, True, action
                tail += 1
    return order[:tail]


@compiled
def head_down(rows: Rows, policy: Int32s) -> None:
    """Where an action can lead to a lower state, choose the one that most surely does."""
    states, actions = rows.rewards.shape
    entry = np.uint64(0)
    for state in range(states):
        best = -np.inf
        for action in range(actions):
            down, up, stop = 0.0, 0.0, rows.first[state * actions + action + 1]
            while entry < stop:
                down += rows.chances[entry] * (rows.successors[entry] < state)
                up += rows.chances[entry] * (rows.successors[entry] > state)
                entry += np.uint64(1)
            if down - up > best and down > 0 and rows.rewards[state, action] > -np.inf:
                best, policy[state] = down - up, action


@compiled
def confine(rows: Rows, inside: Mask, safe: Mask) -> None:
    """Shrink `inside` until each of its states is `safe` or has an action that surely stays in it.

    The other actions are withdrawn: their rewards become -inf.
    """
    heads, links = _incoming(rows, 0.0)
    choices, leaving = np.zeros(len(inside), np.int32), np.empty(len(inside), np.int32)
    count = 0
    for state in range(len(inside)):
        for action in range(rows.rewards.shape[1]):
            choices[state] += rows.rewards[state, action] > -np.inf
        if not inside[state] or not (choices[state] or safe[state]):
            leaving[count], inside[state] = state, False
            count += 1
    while count:
        count -= 1
        link = heads[leaving[count]]
        while link >= 0:
            state, action, link = links[link, 0], links[link, 1], links[link, 2]
            choices[state] -= rows.rewards[state, action] > -np.inf
            rows.rewards[state, action] = -np.inf
            if inside[state] and not (choices[state] or safe[state]):
                leaving[count], inside[state] = state, False
                count += 1
