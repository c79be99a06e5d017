"""Add the lanes that a network lacks: through each passage that matters, and into each dead end.

Every cell belongs to its nearest lane. Where the cells of two lanes touch, the floor has a path
between them that crosses no other, so lanes along it keep the network planar.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from waypost.arrays import Float32s, Float64s, Int32s
from waypost.compiled import compiled
from waypost.deadline import check_deadline
from waypost.mdp.search import Costs, move_cost
from waypost.navigation.lanes.costmap import Line, Point, at, cell_of
from waypost.navigation.lanes.fitting import lay_along
from waypost.navigation.lanes.network import Network

_STRETCH = 1.5  # A passage gets a lane if the way round costs this many times as much,
_SLACK = 0.8  # and this many spacings more.
_FARTHEST = 0.75  # Spacings from any cell to a lane.
_MOST_ROUNDS = 12


def complete(network: Network, fixed: set[Point | None], exits: list[Point]) -> None:
    """A lane passes each of `exits`.

    Any node that is not `fixed` may give way to the only lane through a passage.
    """
    attempts = _Attempts(network)
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        cells, attempts.changed = _Catchments(network, attempts.too_tight), False
        missed = _add_passages(network, cells, attempts)
        if not attempts.changed and rounds_left > 2:
            attempts.changed = _make_way(network, missed, fixed)
        if not attempts.changed:
            _add_dead_ends(network, cells, attempts, exits)
        if not attempts.changed:
            return


class _Attempts:
    """Tries each path once, and learns from those that fail where the robot does not fit."""

    def __init__(self, network: Network) -> None:
        self._network, self._tried = network, set[bytes]()
        self.too_tight = np.zeros(len(network.costmap.reach.cells), bool)
        self.changed = False

    def lay_along(self, states: Int32s, dead_end: bool = False) -> bool:
        check_deadline()
        if states.tobytes() in self._tried:
            return False
        self._tried.add(states.tobytes())
        costmap = self._network.costmap
        cells = costmap.reach.cells[states]
        laid = lay_along(self._network, cells.astype(float), dead_end)
        tight = states[at(costmap.floor.drivable, cells) == 0]
        if not laid:
            self.too_tight[tight] = True
        self.changed |= laid or len(tight) > 0
        return laid


class _Catchments:
    """For each state: the nearest state under a lane, which lane that is, and how far away."""

    def __init__(self, network: Network, blocked: NDArray[np.bool_]) -> None:
        self._floor, self._graph = network.costmap.reach, network.costmap.graph
        lane_at = _rasterised(network.segments, self._floor.state_of, self._graph.state_count)
        self.costs, order = self._graph.dijkstra(
            np.flatnonzero(lane_at >= 0), blocked & (lane_at < 0)
        )
        check_deadline()
        steps = self._floor.move_lengths / self._floor.grid.resolution
        graph, zones = self._graph, at(network.costmap.zones, self._floor.cells)
        self.feet, self.walks = _descended(
            graph.successors, graph.costs, steps, zones, self.costs, order
        )
        self.lanes = np.where(self.feet >= 0, lane_at[self.feet], -1)

    def path_to(self, state: int) -> Int32s:
        """From the nearest lane."""
        route = self._graph.follow(self.costs, state)
        assert route is not None
        return route.states[::-1]

    def crossings(self) -> Int32s:
        """For each two lanes whose cells touch, the two states on the cheapest path between."""
        # Straight moves join all that diagonal ones do, and the first two cover every border.
        ahead = self._graph.successors[:, :2]
        here, there = self.lanes[:, None], self.lanes[ahead]
        near, move = np.nonzero((ahead >= 0) & (here != there) & (here >= 0) & (there >= 0))
        pairs = np.stack([near, ahead[near, move]], axis=1)
        pairs = pairs[np.argsort(self.costs[pairs].sum(axis=1), kind="stable")]
        low, high = np.sort(self.lanes[pairs]).T.astype(np.int64)
        # One number a pair: `unique` on rows is slow, and holds the GIL.
        return pairs[np.sort(np.unique(low << 32 | high, return_index=True)[1])]


def _add_passages(network: Network, cells: _Catchments, attempts: _Attempts) -> list[Line]:
    """Returns the two ends of each passage that needs a lane and has none."""
    check_deadline()
    costmap, missed = network.costmap, []
    for pair in cells.crossings().tolist():
        within = _STRETCH * (cells.walks[pair].sum() + 1) + _SLACK * costmap.spacing
        for one, other in pair, pair[::-1]:
            feet = costmap.reach.cells[cells.feet[[one, other]]].astype(float).tolist()
            start, end = ((x, y) for x, y in feet)
            starts, ends = _lane_ends(network, start), _lane_ends(network, end)
            if not network.joins(starts, ends, within):
                path = np.concatenate([cells.path_to(one), cells.path_to(other)[::-1]])
                missed += [] if attempts.lay_along(path) else [(start, end)]
    return missed


def _make_way(network: Network, missed: list[Line], fixed: set[Point | None]) -> bool:
    """Remove the nodes beside each passage that no other lane stands in for. Says if any went."""
    costmap, nodes = network.costmap, list(network.neighbours)
    piece = dict(zip(nodes, connected_components(network.matrix(), False)[1], strict=True))
    crowding = set()
    for ends in missed:
        if len({piece[node] for end in ends for node in _lane_ends(network, end)}) > 1:
            near = (line for end in ends for line in network.near(end, 2 * costmap.separation))
            crowding |= {one for one, other in near if one == other} - fixed
    for node in sorted(crowding)[: len(nodes) // 2]:
        network.remove_node(node)
    return bool(crowding)


def _lane_ends(network: Network, point: Point) -> dict[Point, float]:
    """The nodes of the lane at `point`, and the cost between it and each."""
    return {end: network.costmap.cost(point, end) for end in next(network.near(point, 1))}


def _add_dead_ends(
    network: Network, cells: _Catchments, attempts: _Attempts, exits: list[Point]
) -> None:
    costmap, reached = network.costmap, list[Point]()
    farthest = _FARTHEST * costmap.spacing
    far = np.flatnonzero(cells.walks > farthest)
    merit = cells.walks[far] + 3 * at(costmap.room, costmap.reach.cells[far])  # Far, off the wall.
    far = far[np.argsort(-merit, kind="stable")]
    targets = far[np.sort(np.unique(cells.lanes[far], return_index=True)[1])].tolist()
    for cell in map(cell_of, exits):
        state = int(costmap.reach.state_of[cell])
        if state >= 0 and cells.walks[state] > costmap.clearance[cell] + costmap.separation / 2:
            targets.append(state)
    for state in targets:
        end = tuple(costmap.reach.cells[state].tolist())
        alone = all(math.dist(end, other) > farthest for other in reached)
        if alone and attempts.lay_along(cells.path_to(state), dead_end=True):
            reached.append(end)


@compiled
def _rasterised(segments: Float64s, state_of: Int32s, states: int) -> Int32s:
    """For each state, the row of a segment that passes over it, or -1."""
    rows = np.full(states, -1, np.int32)
    for row in range(len(segments)):
        x0, y0, x1, y1 = segments[row]
        if math.isnan(x0):
            continue
        steps = int(max(abs(x1 - x0), abs(y1 - y0))) + 1
        for step in range(steps + 1):
            x, y = x0 + (x1 - x0) * step / steps, y0 + (y1 - y0) * step / steps
            state = state_of[int(y + 0.5), int(x + 0.5)]
            if state >= 0:
                rows[state] = row
    return rows


@compiled
def _descended(
    successors: Int32s,
    costs: Costs,
    steps: Float64s,
    zones: Float32s,
    labels: Float64s,
    order: Int32s,
) -> tuple[Int32s, Float64s]:
    """The state at which `Graph.follow` ends from each state, or -1, and the length of the way."""
    feet, walks = np.full(len(labels), -1, np.int32), np.zeros(len(labels))
    for state in order:
        feet[state] = state
        for move in range(successors.shape[1]):
            onward = successors[state, move]
            if (
                onward >= 0
                and labels[onward] + move_cost(costs, state, move, onward) == labels[state]
            ):
                feet[state], walks[state] = feet[onward], walks[onward] + steps[move] * zones[state]
                break
    return feet, walks
