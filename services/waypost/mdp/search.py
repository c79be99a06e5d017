"""The compiled searches behind `Graph`. They run backwards, from the goals.

A state's label is the cost of the best route known from it: inf for none, -inf if it is blocked.
Both searches queue states in a ring of buckets by cost. Each bucket is a linked list in one pool
of entries, and a state that moves to a cheaper bucket leaves a stale entry behind.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Float64s, Int32s
from waypost.compiled import compiled
from waypost.mdp.prefetch import prefetch

LANDMARKS = 8  # One cache line a state.
NO_LANDMARKS = np.empty((0, LANDMARKS))
_MOST_BUCKETS = 1 << 14


class Costs(NamedTuple):
    half_steps: Float64s
    weights: NDArray[np.float32]
    uniform: Float64s
    """Each action's cost where all weights are equal; otherwise empty."""
    unit: float
    """The largest power of two that no move costs less than."""
    rounder: float
    """Adding this and taking it away rounds a cost to a multiple of `unit` / 2³⁰."""
    dearest: float


class Incoming(NamedTuple):
    """The moves into state s are entries `first[s]` up to `first[s + 1]`."""

    first: NDArray[np.int64]
    sources: Int32s
    actions: Int32s


@compiled
def move_cost(costs: Costs, state: int, action: int, successor: int) -> float:
    if len(costs.uniform):
        return costs.uniform[action]
    weight = np.float64(costs.weights[state]) + np.float64(costs.weights[successor])
    return (costs.half_steps[action] * weight + costs.rounder) - costs.rounder


@compiled
def move_costs(successors: Int32s, costs: Costs) -> Float64s:
    table = np.empty(successors.shape)
    for state in range(len(successors)):
        for action, successor in enumerate(successors[state]):
            possible = successor >= 0
            table[state, action] = (
                move_cost(costs, state, action, successor) if possible else np.inf
            )
    return table


@compiled
def reverses(successors: Int32s, opposite: Int32s) -> bool:
    for state in range(len(successors)):
        for action in range(len(opposite)):
            successor = successors[state, action]
            if successor >= 0 and successors[successor, opposite[action]] != state:
                return False
    return True


@compiled
def regions(successors: Int32s) -> Int32s:
    """Number the sets of states that moves join, in either direction, by union-find."""
    parent = np.empty(len(successors), np.int32)
    for state in range(len(parent)):
        parent[state] = state
    for state in range(len(parent)):
        for action in range(successors.shape[1]):
            one, other = state, successors[state, action]
            while other >= 0 and parent[one] != parent[other]:
                if parent[one] < parent[other]:
                    one, other = other, one
                above = parent[one]
                parent[one], one = parent[other], above
    count = 0
    for state in range(len(parent)):  # A parent has a lower number, so it is already renamed.
        is_root = parent[state] == state
        parent[state] = count if is_root else parent[parent[state]]
        count += is_root
    return parent


@compiled
def highest(groups: Int32s, heights: Float64s) -> Int32s:
    """The first highest state of each group. Groups are numbered in order of appearance."""
    best, count = np.empty(len(groups), np.int32), 0
    for state, group in enumerate(groups):
        if group == count or heights[state] > heights[best[group]]:
            best[group] = state
        count += group == count
    return best[:count]


@compiled
def _empty_ring(span: float) -> Int32s:
    """The heads of more than `span` empty buckets. Their number is a power of two."""
    size = 4
    while size < span + 2:
        size *= 2
    return np.full(size, -1, np.int32)


@compiled
def dijkstra(
    successors: Int32s, incoming: Incoming | None, costs: Costs, goals: Int32s, labels: Float64s
) -> Int32s:
    """Label every state, and list those with a route in the order that they were settled.

    This is Dijkstra's algorithm. No move is cheaper than a bucket is wide, so the states of the
    cheapest bucket cannot improve each other, and they need no sorting.
    """
    scale, actions = 1 / costs.unit, successors.shape[1]
    heads = _empty_ring(costs.dearest * scale)
    ring = len(heads) - 1
    pool = np.empty((successors.size + len(labels), 2), np.int32)  # (state, next entry)
    order = np.empty(len(labels), np.int32)
    used = settled = bucket = last_bucket = 0
    free = -1
    for goal in goals:
        if labels[goal] > 0:
            labels[goal] = 0
            pool[used, 0], pool[used, 1], heads[0] = goal, heads[0], used
            used += 1
    while bucket <= last_bucket:
        entry, heads[bucket & ring] = heads[bucket & ring], -1
        while entry >= 0:
            state, following = pool[entry, 0], pool[entry, 1]
            pool[entry, 1], free, entry = free, entry, following
            label = labels[state]
            if label * scale < bucket:
                continue
            order[settled] = state
            settled += 1
            moves = (
                actions if incoming is None else incoming.first[state + 1] - incoming.first[state]
            )
            for move in range(moves):
                if incoming is None:
                    source, action = successors[state, move], move
                else:
                    index = incoming.first[state] + move
                    source, action = incoming.sources[index], incoming.actions[index]
                if source < 0:
                    continue
                offer, before = label + move_cost(costs, source, action, state), labels[source]
                if offer < before:
                    labels[source] = offer
                    target = int(offer * scale)
                    if before * scale >= target + 1:
                        if free < 0:
                            pool[used, 1], free, used = -1, used, used + 1
                        new, free = free, pool[free, 1]
                        pool[new, 0], pool[new, 1] = source, heads[target & ring]
                        heads[target & ring] = new
                        prefetch(successors, source * actions)
                        last_bucket = max(last_bucket, target)
        bucket += 1
    return order[:settled]


@compiled
def breadth_first(
    successors: Int32s, actions: int, cost: float, goals: Int32s, labels: Float64s
) -> Int32s:
    """`dijkstra` for a reversible graph whose moves, all among the first `actions`, have one cost.

    This is breadth-first search, with no branch for a maze's twists to mispredict.
    """
    order, head, tail = np.empty(len(labels) + 1, np.int32), np.uint64(0), np.uint64(0)
    for goal in goals:
        if labels[goal] > 0:
            labels[goal], order[tail] = 0, goal
            tail += np.uint64(1)
    while head < tail:
        state = np.uint32(order[head])
        offer, head = labels[state] + cost, head + np.uint64(1)
        for action in range(np.uint64(actions)):
            source = successors[state, action]
            source = np.uint32(source if source >= 0 else np.int32(state))
            before = labels[source]
            labels[source], order[tail] = min(offer, before), source
            tail += np.uint64(offer < before)
    return order[:tail]


@compiled
def _at_least(landmarks: Float64s, state: int, other: int) -> float:
    """A lower bound on the cost between two states, from the triangle inequality."""
    bound = 0.0
    for index in range(LANDMARKS):
        gap = abs(landmarks[state, index] - landmarks[other, index])
        bound = gap if gap > bound else bound
    return bound


@compiled
def a_star(
    successors: Int32s, costs: Costs, landmarks: Float64s, goal: int, start: int, labels: Float64s
) -> bool:
    """A* on a reversible graph: label `start`, and every state that might lead to a better route.

    A state's estimate is its label plus the landmarks' bound on reaching it from `start`. Buckets
    are not final here, so they are narrow, and first in, first out; but a move that leaves the
    estimate as it was goes first. Returns False on giving up, once `dijkstra` would be quicker.
    """
    scale, actions = (16 if len(costs.uniform) else 256) / costs.unit, successors.shape[1]
    while costs.dearest * scale > _MOST_BUCKETS:
        scale /= 2
    heads = _empty_ring(2 * costs.dearest * scale)
    tails, ring = np.empty(len(heads), np.int32), len(heads) - 1
    pool = np.empty((len(labels) // 2 + 100, 2), np.int32)  # (state, next entry)
    queued_at = np.empty(len(pool))
    bucket = last_bucket = int(_at_least(landmarks, goal, start) * scale)
    labels[goal] = queued_at[0] = 0
    pool[0, 0], pool[0, 1], heads[bucket & ring], used = goal, -1, 0, 1
    while bucket <= last_bucket and bucket < labels[start] * scale:
        entry = heads[bucket & ring]
        if entry < 0:
            bucket += 1
            continue
        state, label, heads[bucket & ring] = pool[entry, 0], queued_at[entry], pool[entry, 1]
        estimate = label + _at_least(landmarks, state, start)
        if label > labels[state] or estimate >= labels[start]:
            continue
        if used + actions > len(pool):
            return False
        for action in range(actions):
            source = successors[state, action]
            if source < 0:
                continue
            offer = label + move_cost(costs, state, action, source)
            if offer >= labels[source]:
                continue
            labels[source] = queued_at[used] = offer
            onward = offer + _at_least(landmarks, source, start)
            target = max(bucket, int(onward * scale))
            slot, last_bucket = target & ring, max(last_bucket, target)
            pool[used, 0], pool[used, 1] = source, -1
            if heads[slot] < 0:
                heads[slot] = tails[slot] = used
            elif onward == estimate:
                pool[used, 1], heads[slot] = heads[slot], used
            else:
                pool[tails[slot], 1] = used
                tails[slot] = used
            used += 1
            prefetch(successors, source * actions)
    return True


@compiled
def trace(
    successors: Int32s, costs: Costs, landmarks: Float64s, labels: Float64s, start: int, goal: int
) -> tuple[Int32s, Int32s]:
    """The best route that takes the lowest action at each step; no states if there is none.

    A* leaves unlabelled the states whose estimate only equals the best cost. With its `landmarks`
    and `goal`, the walk tries such states too, and blocks each that leads nowhere.
    """
    total = labels[start]
    longest = int(min(len(labels), total / costs.unit + 1)) if 0 <= total < np.inf else 0
    states, actions = np.empty(longest + 1, np.int32), np.empty(longest + 1, np.int32)
    remaining = np.empty(longest + 1)
    states[0], actions[0], remaining[0] = start, -1, total
    depth = 0
    while 0 <= depth < longest:
        state = states[depth]
        if remaining[depth] == 0 and labels[state] == 0:
            return states[: depth + 1], actions[:depth]
        actions[depth] += 1
        if actions[depth] == successors.shape[1]:
            if len(landmarks) == 0:
                break
            labels[state] = -np.inf
            depth -= 1
            continue
        successor = successors[state, actions[depth]]
        if successor < 0:
            continue
        cost, left = move_cost(costs, state, actions[depth], successor), labels[successor]
        if left + cost != remaining[depth]:
            left = remaining[depth] - cost
            if len(landmarks) == 0 or not 0 <= left < labels[successor]:
                continue
            if left + _at_least(landmarks, successor, start) != total:
                continue
            if left < _at_least(landmarks, successor, goal):
                continue
        depth += 1
        states[depth], actions[depth], remaining[depth] = successor, -1, left
    return states[:0], actions[:0]
