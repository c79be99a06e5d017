"""Search forwards round a few blocked states, guided by the cost to go without them.

That cost is a lower bound which is exact almost everywhere, so the search stays near the
obstacles. It keeps its states in a hash table, and so takes no time for the rest of the graph.
"""

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Float64s, Int32s
from waypost.compiled import compiled
from waypost.mdp.search import Costs, move_cost

NO_ROUTE, GAVE_UP = -1.0, -2.0

_HASH = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio.


@compiled
def weighted_a_star(
    successors: Int32s,
    costs: Costs,
    to_go: Float64s,
    blocked: NDArray[np.bool_],
    horizon: float,
    start: int,
    weight: float,
    most_nodes: int,
) -> tuple[Int32s, Int32s, float]:
    """The states and actions from `start` to the goal or below `horizon`, and their cost.

    In place of a cost it may give NO_ROUTE or GAVE_UP. `most_nodes` is a power of two.
    """
    slots, last_slot = np.zeros(2 * most_nodes, np.int32), np.uint64(2 * most_nodes - 1)
    nodes = np.empty((most_nodes, 4), np.int32)  # (state, parent, action, expanded); 0 is unused.
    spent = np.empty(most_nodes)
    keys, queue = np.empty(4 * most_nodes), np.empty(4 * most_nodes, np.int32)
    nodes[1, 0], nodes[1, 1], nodes[1, 3], spent[1], used = start, 0, 0, 0.0, 2
    slots[_slot(slots, last_slot, nodes, start)] = 1
    queued = _push(keys, queue, 0, 0.0, 1)
    while queued:
        node, queued = queue[0], _pop(keys, queue, queued)
        if nodes[node, 3]:
            continue
        state, nodes[node, 3] = nodes[node, 0], 1
        if to_go[state] < horizon or to_go[state] == 0:
            states, actions = _unwind(nodes, node)
            return states, actions, spent[node]
        if used + successors.shape[1] > most_nodes or queued + successors.shape[1] > len(queue):
            return queue[:0], queue[:0], GAVE_UP
        for action in range(successors.shape[1]):
            successor = successors[state, action]
            if successor < 0 or blocked[successor] or to_go[successor] == np.inf:
                continue
            slot = _slot(slots, last_slot, nodes, successor)
            other = slots[slot]
            if other and nodes[other, 3]:
                continue
            offer = spent[node] + move_cost(costs, state, action, successor)
            if not other:
                other = slots[slot] = used
                nodes[other, 0], nodes[other, 3], used = successor, 0, used + 1
            elif offer >= spent[other]:
                continue
            nodes[other, 1], nodes[other, 2], spent[other] = node, action, offer
            queued = _push(keys, queue, queued, offer + weight * to_go[successor], other)
    return queue[:0], queue[:0], NO_ROUTE


@compiled
def _slot(slots: Int32s, last_slot: np.uint64, nodes: Int32s, state: int) -> np.uint64:
    """Where the table has `state`, or has room for it."""
    slot = (np.uint64(state) * _HASH >> np.uint64(40)) & last_slot
    while slots[slot] and nodes[slots[slot], 0] != state:
        slot = (slot + np.uint64(1)) & last_slot
    return slot


@compiled
def _push(keys: Float64s, queue: Int32s, size: int, key: float, node: int) -> int:
    """Add to a binary heap, and return its new size."""
    place = size
    while place and keys[(place - 1) >> 1] > key:
        parent = (place - 1) >> 1
        keys[place], queue[place], place = keys[parent], queue[parent], parent
    keys[place], queue[place] = key, node
    return size + 1


@compiled
def _pop(keys: Float64s, queue: Int32s, size: int) -> int:
    """Drop the heap's least entry, and return its new size."""
    size, place = size - 1, 0
    while 2 * place + 1 < size:
        child = 2 * place + 1 + (keys[2 * place + 2] < keys[2 * place + 1])
        if keys[child] >= keys[size]:
            break
        keys[place], queue[place], place = keys[child], queue[child], child
    keys[place], queue[place] = keys[size], queue[size]
    return size


@compiled
def _unwind(nodes: Int32s, last: int) -> tuple[Int32s, Int32s]:
    count, node = 0, last
    while node:
        count, node = count + 1, nodes[node, 1]
    states, actions, node = np.empty(count, np.int32), np.empty(count, np.int32), last
    for index in range(count - 1, -1, -1):
        states[index], actions[index], node = nodes[node, 0], nodes[node, 2], nodes[node, 1]
    return states, actions[1:]
