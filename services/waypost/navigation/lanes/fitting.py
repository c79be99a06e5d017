"""Turn a path of cells into the few straight lanes that follow it and fit the network."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from waypost.arrays import Float32s, Float64s
from waypost.compiled import compiled
from waypost.navigation.lanes.costmap import Line, Point, at, integral, least
from waypost.navigation.lanes.network import Network, fits, squared_distances

_NODE_COST = 0.5  # Spacings of driving that a new node must save.
_SLIDE_COST = 0.6  # Of a cell by which a chain's end moves along the network.
_MOST_BENDS_TRIED = 400


def lay_along(network: Network, path: Float64s, dead_end: bool = False) -> bool:
    """Add a chain of lanes for a path that starts on the network. Returns whether one fits.

    The path ends on the network too, unless it is a `dead_end`. The bends are sought on the path,
    and failing that on the floor around it.
    """
    first, last = ((x, y) for x, y in path[[0, -1]].tolist())
    for widely in False, True:
        starts = _junctions(network, first, widely)
        ends = _free_ends(network, path) if dead_end else _junctions(network, last, widely)
        for shared in starts.keys() & ends.keys():
            del (starts if starts[shared] > ends[shared] else ends)[shared]
        bends = _around(network, path) if widely else _on(network, path)
        if starts and ends and (chain := _cheapest_chain(network, starts, bends, ends)):
            network.add_chain(chain)
            return True
    return False


def _junctions(network: Network, point: Point, widely: bool) -> dict[Point, float]:
    """Where a chain may join the network near `point`, and what that costs."""
    costmap, found = network.costmap, dict[Point, float]()
    lines: list[Line] = list(network.near(point, 1))
    if widely:
        ends = {end for line in lines for end in line}
        lines += [(end, other) for end in sorted(ends) for other in network.neighbours[end]]
    for one, other in lines:
        found |= {end: 0.0 for end in (one, other) if not network.is_full(end)}
        if not (length := math.dist(one, other)):
            continue
        way = (np.array(other) - one) / length
        foot, step = (np.array(point) - one) @ way, costmap.separation / 4
        for along in foot + step * np.arange(-8, 9):
            x, y = (one + along * way).tolist()
            if 0 < along < length and network.has_room_for((x, y)):
                found[x, y] = _NODE_COST * costmap.spacing
    return {end: cost + _SLIDE_COST * math.dist(point, end) for end, cost in found.items()}


def _free_ends(network: Network, path: Float64s) -> dict[Point, float]:
    """The last third of a path. Stopping short costs more than the driving that it saves."""
    tail = [(x, y) for x, y in path[len(path) * 2 // 3 :].tolist()]
    dearest = 2 * float(at(network.costmap.costs, path.astype(np.int32)).max())
    return {end: dearest * (len(tail) - 1 - index) for index, end in enumerate(tail)}


def _on(network: Network, path: Float64s) -> Float64s:
    return path[:: max(int(network.costmap.spacing / 24), 1 + len(path) // _MOST_BENDS_TRIED)]


def _around(network: Network, path: Float64s) -> Float64s:
    """Drivable cells near a path."""
    costmap, span = network.costmap, math.ceil(2 * network.costmap.separation)
    left, top = np.maximum(path.min(axis=0) - span, 0).astype(int)
    right, bottom = (path.max(axis=0) + span + 1).astype(int)
    cells = np.argwhere(costmap.floor.drivable[top:bottom, left:right])[:, ::-1] + (left, top)
    cells = cells[KDTree(path).query(cells, distance_upper_bound=span)[0] < np.inf]
    step = math.ceil(math.sqrt(len(cells) / _MOST_BENDS_TRIED)) or 1
    return np.concatenate([cells[(cells % step == 0).all(axis=1)], _on(network, path)])


def _cheapest_chain(
    network: Network, starts: dict[Point, float], bends: Float64s, ends: dict[Point, float]
) -> list[Point]:
    """By A* over straight lines. The exact tests are made only on a line that is about to win."""
    costmap = network.costmap
    points = np.array([*starts, *bends, *ends])
    stops: list[Point] = [(x, y) for x, y in points.tolist()]
    first_bend, first_end = len(starts), len(points) - len(ends)
    fees = np.array(
        [*starts.values(), *[_NODE_COST * costmap.spacing] * len(bends), *ends.values()]
    )
    to_ends = np.linalg.norm(points[:, None] - points[first_end:], axis=2) + fees[first_end:]
    ahead = np.where(np.arange(len(points)) < first_end, to_ends.min(axis=1), 0)
    segments = _within(network.segments, points, costmap.separation)
    waiting = np.ones(len(points), bool)
    for index in range(first_bend, first_end):
        waiting[index] = squared_distances(segments, *stops[index]).min() >= costmap.separation**2

    offers = np.full((len(points), len(points)), np.inf)  # The cost of reaching a row by a column.
    best = np.where(np.arange(len(points)) < first_bend, fees, np.inf)
    chains: dict[int, list[Point]] = {}
    while math.isfinite((totals := np.where(waiting, best + ahead, np.inf)).min()):
        here = int(totals.argmin())
        chain = [stops[here]]
        if here >= first_bend:
            before = int(offers[here].argmin())
            chain = chains[before] + chain
            if not _may_extend(network, chain):
                offers[here, before] = np.inf
                best[here] = offers[here].min()
                continue
        if here >= first_end:
            return chain
        chains[here], waiting[here] = chain, False
        open_to = waiting & (np.arange(len(points)) >= first_bend)
        limits = costmap.radius, costmap.separation
        lines = _line_costs(
            costmap.costs, costmap.clearance, segments, points, here, open_to, *limits
        )
        offers[:, here] = best[here] + lines + fees
        best = np.minimum(best, offers[:, here])
    return []


def _may_extend(network: Network, chain: list[Point]) -> bool:
    """Whether the chain's last lane is clear, and fits its earlier ones."""
    costmap, (one, other) = network.costmap, chain[-2:]
    earlier = np.array([(*a, *b) for a, b in pairwise(chain[:-1])]).reshape(-1, 4)
    return costmap.is_clear(one, other) and fits(earlier, *one, *other, costmap.separation)


def _within(segments: Float64s, points: Float64s, margin: float) -> Float64s:
    """The segments that come into the box around the points."""
    low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
    one, other = segments[:, :2], segments[:, 2:]
    return segments[
        ((np.maximum(one, other) >= low) & (np.minimum(one, other) <= high)).all(axis=1)
    ]


@compiled
def _line_costs(
    costs: Float32s,
    clearance: Float32s,
    segments: Float64s,
    points: Float64s,
    start: int,
    wanted: NDArray[np.bool_],
    radius: float,
    separation: float,
) -> Float64s:
    """From one point to each wanted other; inf if the line does not fit, or is surely blocked."""
    found = np.full(len(points), np.inf)
    x, y = points[start]
    lowest = max(radius - 0.71, 0)  # A point is at most that far from its cell's centre.
    for end in np.flatnonzero(wanted):
        x1, y1 = points[end]
        if fits(segments, x, y, x1, y1, separation) and least(clearance, x, y, x1, y1) > lowest:
            found[end] = integral(costs, x, y, x1, y1)
    return found
