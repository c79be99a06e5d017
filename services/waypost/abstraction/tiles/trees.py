"""Decision trees over categories, pruned by minimum description length.

A tree is an array with a row (feature, value, yes, no) for each node, the root first. A node sends
a sample to `yes` if that feature has that value. In a leaf the feature is `LEAF`, and the value is
the commonest label.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Float64s, Int32s, Int64s, require
from waypost.compiled import compiled

LEAF = -1
MAX_NODES = 1001


def fit_tree(samples: NDArray[np.uint8], labels: NDArray[Any], costs: Float64s) -> Int32s:
    """A test stays if it saves more nats on the labels than its feature's cost and its value's."""
    names, numbers = np.unique(labels, return_inverse=True)
    nodes, nats, prices = _grow(samples, numbers, len(names), int(samples.max()) + 1, costs)
    kept = np.zeros(len(nodes), bool)
    for node in np.flatnonzero(nodes[:, 0] != LEAF)[::-1]:
        split = prices[node] + nats[nodes[node, 2:4]].sum()
        if split < nats[node]:
            nats[node] = split
        else:
            nodes[node, 0] = LEAF
    kept[0] = True
    for node in np.flatnonzero(nodes[:, 0] != LEAF):
        kept[nodes[node, 2:4]] = kept[node]
    nodes = nodes[kept]
    leaves = nodes[:, 0] == LEAF
    nodes[:, 2:4] = (np.cumsum(kept) - 1)[nodes[:, 2:4]]
    nodes[leaves, 1], nodes[leaves, 2:4] = names[nodes[leaves, 4]], 0
    return np.ascontiguousarray(nodes[:, :4])


@compiled
def _grow(
    samples: NDArray[np.uint8], labels: Int64s, kinds: int, values: int, costs: Float64s
) -> tuple[Int32s, Float64s, Float64s]:
    """Greedily. Also each node's commonest label, its labels' nats and the price of its test."""
    count, features = samples.shape
    nodes = np.zeros((MAX_NODES, 5), np.int32)
    nats, prices = np.zeros(MAX_NODES), np.zeros(MAX_NODES)
    order, spans = np.arange(count), np.zeros((MAX_NODES, 2), np.int64)
    table, totals = np.zeros((features, values, kinds), np.int32), np.zeros(kinds, np.int64)
    n_log_n = np.zeros(count + 1)
    for n in range(2, count + 1):
        n_log_n[n] = n * np.log(n)
    spans[0, 1], made, node = count, 1, -1
    while node + 1 < made:
        node += 1
        low, high = spans[node, 0], spans[node, 1]
        totals[:] = 0
        for at in range(low, high):
            totals[labels[order[at]]] += 1
        nodes[node, 0], nats[node] = LEAF, n_log_n[high - low]
        for kind in range(kinds):
            nats[node] -= n_log_n[totals[kind]]
            if totals[kind] > totals[nodes[node, 4]]:
                nodes[node, 4] = kind
        if nats[node] < 1 or made + 2 > MAX_NODES:
            continue
        table[:] = 0
        for at in range(low, high):
            row = order[at]
            label = labels[row]
            for feature in range(features):
                table[feature, samples[row, feature], label] += 1
        best = -np.inf
        for feature in range(features):
            most, choice, seen = 0.0, 0, 0
            for value in range(values):
                size = 0
                for kind in range(kinds):
                    size += table[feature, value, kind]
                if size == 0:
                    continue
                seen += 1
                gain = nats[node] - n_log_n[size] - n_log_n[high - low - size]
                for kind in range(kinds):
                    n = table[feature, value, kind]
                    gain += n_log_n[n] + n_log_n[totals[kind] - n]
                if gain > most:
                    most, choice = gain, value
            price = costs[feature] + np.log(seen)
            # A test that pays half its price may lead to one that pays for both.
            if 2 * most > price and most - price > best:
                best, prices[node] = most - price, price
                nodes[node, 0], nodes[node, 1] = feature, choice
        if nodes[node, 0] == LEAF:
            continue
        middle = low
        for at in range(low, high):
            if samples[order[at], nodes[node, 0]] == nodes[node, 1]:
                order[at], order[middle] = order[middle], order[at]
                middle += 1
        nodes[node, 2], nodes[node, 3] = made, made + 1
        spans[made, 0], spans[made, 1] = low, middle
        spans[made + 1, 0], spans[made + 1, 1] = middle, high
        made += 2
    return nodes[:made], nats[:made], prices[:made]


def leaves_of(nodes: Int32s, samples: NDArray[np.uint8]) -> Int64s:
    """The leaf that each sample falls in."""
    at, rows = np.zeros(len(samples), np.int64), np.arange(len(samples))
    while len(rows := rows[nodes[at[rows], 0] != LEAF]):
        feature, value, yes, no = nodes[at[rows]].T
        at[rows] = np.where(samples[rows, feature] == value, yes, no)
    return at


def check_trees(nodes: Int32s, roots: Int32s, features: int, labels: int) -> None:
    """Compiled code can walk these trees: each path stays in bounds, and ends."""
    require(nodes, np.int32, (len(nodes), 4), "trees")
    tests = np.flatnonzero(nodes[:, 0] != LEAF)
    children = nodes[tests, 2:]
    require(nodes[tests, 0], np.int32, tests.shape, "trees' features", features)
    require(nodes[tests, 1], np.int32, tests.shape, "trees' values", 256)
    require(children, np.int32, children.shape, "trees' branches", len(nodes))
    leaves = np.delete(nodes[:, 1], tests)
    require(leaves, np.int32, leaves.shape, "trees' labels", labels)
    reached = np.append(roots, children)
    if (children <= tests[:, None]).any() or len(np.unique(reached)) < len(reached):
        raise ValueError("a tree's branches loop or join")
