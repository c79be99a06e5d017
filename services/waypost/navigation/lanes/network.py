"""`Network`: nodes and straight lanes, kept planar while they are laid out.

One rule holds throughout: a node is the separation away from every other node, and from every lane
that does not end on it, and no lanes cross. Lanes without a common node are then that far apart.
"""

import heapq
import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

from waypost.arrays import Float64s
from waypost.compiled import compiled
from waypost.errors import LimitExceeded
from waypost.maps.lines import squared_distance
from waypost.navigation.lanes.costmap import Costmap, Line, Point, least

MAX_NODES = 8_000  # With twice as many lanes, each still has an id of 16 bits.
MAX_LANES_AT_A_NODE = 6
_SHARPEST = math.cos(math.radians(30))  # Lanes at a smaller angle would overlap for a long way.
_TOUCHING = 1e-12  # A squared distance.


def check_node_count(count: float) -> None:
    if count > MAX_NODES:
        message = f"the lane graph needs over {MAX_NODES:,} nodes; a greater spacing may do"
        raise LimitExceeded("GRAPH_TOO_LARGE", message)


class Network:
    def __init__(self, costmap: Costmap) -> None:
        self.costmap = costmap
        self.neighbours: dict[Point, dict[Point, float]] = {}
        """By node, the cost of the lane to each neighbour: inf against a one-way lane."""
        self._rows: dict[Line, int] = {}
        self._table = np.full((64, 4), np.nan)  # Each lane, and each node as a lane of no length.
        self._used = 0

    @property
    def lanes(self) -> list[Line]:
        return [(one, other) for one, other in self._rows if one != other]

    @property
    def lane_count(self) -> int:
        return len(self._rows) - len(self.neighbours)

    @property
    def segments(self) -> Float64s:
        """Rows of (x0, y0, x1, y1) for the lanes and the nodes. Removed ones are NaN."""
        return self._table[: self._used]

    def matrix(self) -> sparse.csr_array:
        """The costs of the open directions, with the nodes in the order of `neighbours`."""
        number = {node: index for index, node in enumerate(self.neighbours)}
        arcs = [
            (number[node], number[other], cost)
            for node, others in self.neighbours.items()
            for other, cost in others.items()
            if cost < math.inf
        ]
        starts, ends, costs = np.reshape(arcs, (-1, 3)).T
        return sparse.csr_array((costs, (starts.astype(int), ends.astype(int))), (len(number),) * 2)

    def add_node(self, point: Point) -> None:
        """A point on a lane splits it."""
        if point in self.neighbours:
            return
        check_node_count(len(self.neighbours) + 1)
        under = [line for line in self.near(point, math.sqrt(_TOUCHING)) if line[0] != line[1]]
        self.neighbours[point] = {}
        self._record((point, point))
        for one, other in under:
            ways = self.ways(one, other)
            self.remove_lane(one, other)
            self.add_lane(one, point, ways)
            self.add_lane(point, other, ways)

    def add_lane(self, one: Point, other: Point, ways: tuple[bool, bool] = (False, False)) -> None:
        """`ways` says which of its directions are already known to be open."""
        cost, clear = self.costmap.cost(one, other), self.costmap.is_clear
        self.neighbours[one][other] = cost if ways[0] or clear(one, other) else math.inf
        self.neighbours[other][one] = cost if ways[1] or clear(other, one) else math.inf
        self._record((min(one, other), max(one, other)))

    def remove_lane(self, one: Point, other: Point) -> None:
        del self.neighbours[one][other], self.neighbours[other][one]
        self._table[self._rows.pop((min(one, other), max(one, other)))] = np.nan

    def remove_node(self, node: Point) -> None:
        for other in list(self.neighbours[node]):
            self.remove_lane(node, other)
        del self.neighbours[node]
        self._table[self._rows.pop((node, node))] = np.nan

    def ways(self, one: Point, other: Point) -> tuple[bool, bool]:
        """Whether a lane is open forwards, and backwards."""
        return self.neighbours[one][other] < math.inf, self.neighbours[other][one] < math.inf

    def is_full(self, point: Point) -> bool:
        return len(self.neighbours.get(point, ())) >= MAX_LANES_AT_A_NODE

    def has_room_for(self, point: Point) -> bool:
        """Whether a node may stand here, on a lane or off it."""
        near = list(self.near(point, self.costmap.separation))
        return not near or (len(near) == 1 and near[0][0] != near[0][1] and _is_on(point, near[0]))

    def accepts(self, one: Point, other: Point) -> bool:
        """Whether a lane may be added, with its ends if they are new."""
        clear = self.costmap.is_clear
        return (
            not (self.is_full(one) or self.is_full(other))
            and fits(self.segments, *one, *other, self.costmap.separation)
            and (clear(one, other) or clear(other, one))
        )

    def add_chain(self, stops: list[Point]) -> None:
        for stop in stops:
            self.add_node(stop)
        for one, other in pairwise(stops):
            self.add_lane(one, other)

    def near(self, point: Point, distance: float) -> Iterator[Line]:
        """The lanes within `distance`, and the nodes as lanes of no length, nearest first."""
        squared = squared_distances(self.segments, *point)
        rows = np.flatnonzero(squared < distance**2)
        for x0, y0, x1, y1 in self._table[rows[np.argsort(squared[rows], kind="stable")]].tolist():
            yield (x0, y0), (x1, y1)

    def crossings(self, one: Point, other: Point) -> list[Point]:
        """Where the line crosses lanes, away from their ends and its own."""
        return [(x, y) for x, y in _crossings(self.segments, *one, *other).tolist()]

    def nearest_node(self, point: Point) -> Point | None:
        """The nearest within a spacing that is in sight."""
        for node, end in self.near(point, self.costmap.spacing):
            if node == end and least(self.costmap.clearance, *point, *node) > 0:
                return node
        return None

    def joins(self, starts: dict[Point, float], ends: dict[Point, float], within: float) -> bool:
        """Whether lanes lead from a start to an end for at most `within`, with their own costs."""
        best, frontier = dict(starts), sorted((cost, node) for node, cost in starts.items())
        while frontier:
            cost, node = heapq.heappop(frontier)
            if cost + ends.get(node, math.inf) <= within:
                return True
            for onward, step in self.neighbours[node].items():
                if cost + step <= within and cost + step < best.get(onward, math.inf):
                    best[onward] = cost + step
                    heapq.heappush(frontier, (cost + step, onward))
        return False

    def _record(self, line: Line) -> None:
        if self._used == len(self._table):
            self._table = np.concatenate([self._table, np.full_like(self._table, np.nan)])
        self._rows[line], self._table[self._used] = self._used, (*line[0], *line[1])
        self._used += 1


def _is_on(point: Point, line: Line) -> bool:
    return squared_distance(*point, *line[0], *line[1]) < _TOUCHING


@compiled
def squared_distances(segments: Float64s, x: float, y: float) -> Float64s:
    squared = np.full(len(segments), np.inf)
    for row in range(len(segments)):
        x0, y0, x1, y1 = segments[row, 0], segments[row, 1], segments[row, 2], segments[row, 3]
        if not math.isnan(x0):
            squared[row] = squared_distance(x, y, x0, y0, x1, y1)
    return squared


@compiled
def fits(segments: Float64s, ax: float, ay: float, bx: float, by: float, separation: float) -> bool:
    """Whether the lane from a to b keeps the network's rule. An end may be a node, or on a lane."""
    limit = separation**2
    if (ax - bx) ** 2 + (ay - by) ** 2 < limit:
        return False
    left, right = min(ax, bx) - separation, max(ax, bx) + separation
    low, high = min(ay, by) - separation, max(ay, by) + separation
    for row in range(len(segments)):
        x0, y0, x1, y1 = segments[row, 0], segments[row, 1], segments[row, 2], segments[row, 3]
        if not ((x0 > left or x1 > left) and (x0 < right or x1 < right)):
            continue
        if not ((y0 > low or y1 > low) and (y0 < high or y1 < high)):
            continue
        from_a = squared_distance(ax, ay, x0, y0, x1, y1)
        from_b = squared_distance(bx, by, x0, y0, x1, y1)
        touches = min(from_a, from_b) < _TOUCHING
        if (max(from_a, from_b) if touches else min(from_a, from_b)) < limit:
            return False
        px, py, qx, qy = (ax, ay, bx, by) if from_a < from_b else (bx, by, ax, ay)
        for x, y in ((x0, y0), (x1, y1)):
            away = math.hypot(x - px, y - py)
            if away**2 < _TOUCHING:
                continue
            if squared_distance(x, y, ax, ay, bx, by) < limit:
                return False
            along = (x - px) * (qx - px) + (y - py) * (qy - py)
            if touches and along > _SHARPEST * away * math.hypot(qx - px, qy - py):
                return False
        if not touches and _crossing(ax, ay, bx, by, x0, y0, x1, y1) > 0:
            return False
    return True


@compiled
def _crossings(segments: Float64s, ax: float, ay: float, bx: float, by: float) -> Float64s:
    shares = np.array([_crossing(ax, ay, bx, by, x0, y0, x1, y1) for x0, y0, x1, y1 in segments])
    shares = shares[shares > 0]
    return np.column_stack((ax + shares * (bx - ax), ay + shares * (by - ay)))


@compiled
def _crossing(
    ax: float, ay: float, bx: float, by: float, x0: float, y0: float, x1: float, y1: float
) -> float:
    """The share of the way from a to b at which the other segment crosses, or 0."""
    before, after = _side(x0, y0, x1, y1, ax, ay), _side(x0, y0, x1, y1, bx, by)
    parts = _side(ax, ay, bx, by, x0, y0) * _side(ax, ay, bx, by, x1, y1) < 0
    return before / (before - after) if parts and before * after < 0 else 0.0


@compiled
def _side(x0: float, y0: float, x1: float, y1: float, x: float, y: float) -> float:
    return (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)
