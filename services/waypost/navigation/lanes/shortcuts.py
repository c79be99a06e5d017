"""Add the few lanes between existing nodes that shorten trips most, such as diagonals."""

import math
from itertools import pairwise

import numpy as np
from scipy.sparse.csgraph import dijkstra

from waypost.arrays import Float64s, Int32s
from waypost.compiled import compiled
from waypost.deadline import check_deadline
from waypost.navigation.lanes.costmap import APART, Line, Point
from waypost.navigation.lanes.network import Network

_MAX_LANES_A_NODE = 2
_WORTH = 0.04  # A lane that adds 1% to the network must cut the mean trip by this many percent,
_WORTH_A_NODE = 0.15  # or by this many if it needs a node where it crosses another.
_MOST_ENDS = 128  # Trips run between this many nodes.
_SEARCH_CALLS = 8  # scipy holds the GIL for a whole call, which would delay a service's replans.
_RIVALS = 6  # Spacings within which two shortcuts may serve the same trips.
_ROUND_SHARE = 0.003  # Of the nodes: the lanes added before trips are routed again.


def add_shortcuts(network: Network, candidates: list[Line]) -> None:
    """Greedily. No node is removed here, so each keeps its number."""
    number = {node: index for index, node in enumerate(network.neighbours)}
    spread = np.unique(np.linspace(0, len(number) - 1, _MOST_ENDS).astype(int))
    ends = np.array([number[node] for node in sorted(number)])[spread]
    pairs = np.array([(number[a], number[b]) for a, b in candidates], np.int32).reshape(-1, 2)
    costs = np.array([network.costmap.cost(*line) for line in candidates])
    left = np.arange(len(candidates))
    while len(left):
        check_deadline()
        matrix = network.matrix()
        searches = [dijkstra(matrix, False, some) for some in np.array_split(ends, _SEARCH_CALLS)]
        from_ends = np.ascontiguousarray(np.vstack(searches).T)
        savings = _savings(from_ends, from_ends[ends], pairs[left], costs[left])
        worth = savings * (matrix.sum() / 2) / costs[left]
        order = np.argsort(worth, kind="stable")
        order = order[worth[order] >= _WORTH]
        queue, added = list(zip(worth[order], left[order], strict=True)), list[Point]()
        later = []
        while queue and len(added) < _ROUND_SHARE * len(number):
            if network.lane_count >= _MAX_LANES_A_NODE * len(network.neighbours):
                return
            gain, index = queue.pop()
            start = candidates[index][0]
            if any(math.dist(start, other) < _RIVALS * network.costmap.spacing for other in added):
                later.append(index)
            else:
                added += [start] * _add(network, candidates[index], gain >= _WORTH_A_NODE)
        left = np.array([index for _, index in queue] + later, int)


def _add(network: Network, line: Line, may_cross: bool) -> bool:
    crossings = network.crossings(*line)
    chain = [line[0], *crossings, line[1]]
    if len(crossings) > may_cross or not all(network.accepts(*lane) for lane in pairwise(chain)):
        return False
    apart = APART * network.costmap.spacing
    if any(one == other for point in crossings for one, other in network.near(point, apart)):
        return False
    network.add_chain(chain)
    return True


@compiled
def _savings(from_ends: Float64s, trips: Float64s, pairs: Int32s, costs: Float64s) -> Float64s:
    """For each candidate, the mean share of a trip's cost that it would save."""
    savings = np.zeros(len(pairs))
    for index in range(len(pairs)):
        to_one, to_other = from_ends[pairs[index, 0]], from_ends[pairs[index, 1]]
        ahead = np.flatnonzero(to_other + costs[index] < to_one)
        for start in np.flatnonzero(to_one + costs[index] < to_other):
            for end in ahead:
                by_lane = to_one[start] + costs[index] + to_other[end]
                if by_lane < trips[start, end]:
                    savings[index] += 1 - by_lane / trips[start, end]
    return 2 * savings / np.isfinite(trips).sum()
