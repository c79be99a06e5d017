"""Lay out a floor's lanes. Each node is placed by what is near it, so the rest survive a change."""

from itertools import chain

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from waypost.deadline import check_deadline
from waypost.mdp.search import highest
from waypost.navigation.lanes.completing import complete
from waypost.navigation.lanes.costmap import Costmap, Line, Point, at, cell_of, least
from waypost.navigation.lanes.network import Network
from waypost.navigation.lanes.round_trips import restore_round_trips
from waypost.navigation.lanes.seeds import seeds
from waypost.navigation.lanes.shortcuts import add_shortcuts
from waypost.navigation.lanes.simplifying import LONGEST, simplify

_STRETCH = 1.5  # Of the way round, that earns a lane. Above √2, so no diagonals yet.
_LONGEST_SHORTCUT = 3.0  # Spacings.
_SPECK = 0.02  # Of the longest piece's lanes. A shorter piece is dropped, unless it has a station.


def lay_out(
    costmap: Costmap, stations: list[Point], places: list[Point], exits: list[Point]
) -> Network:
    """The robot must fit at each station and place. A place gets a node, or is very near one."""
    network = Network(costmap)
    for point, apart in chain(((station, 0) for station in stations), seeds(costmap, places)):
        check_deadline()
        near = network.near(point, apart * costmap.spacing)
        in_sight = any(least(costmap.clearance, *point, *node) > 0 for node, _ in near)
        if not in_sight and network.has_room_for(point):
            network.add_node(point)
    seeded = set(network.neighbours)
    fixed = {network.nearest_node(point) for point in stations + places}
    _seed_empty_regions(network)
    for one, other in _roomy_lines(network, LONGEST):
        check_deadline()
        within = _STRETCH * costmap.cost(one, other)
        joined = all(network.joins({a: 0}, {b: 0}, within) for a, b in ((one, other), (other, one)))
        if not joined and network.accepts(one, other):
            network.add_lane(one, other)
    complete(network, fixed, exits)
    simplify(network, fixed, seeded)
    restore_round_trips(network)
    _drop_traps(network, set(stations))
    _drop_specks(network, set(stations))
    if not network.lane_count and not stations:
        _span_small_floor(network)
    add_shortcuts(network, _roomy_lines(network, _LONGEST_SHORTCUT))
    _attach(network, [station for station in stations if station not in seeded], stations)
    return network


def _seed_empty_regions(network: Network) -> None:
    """Each gets a node on its roomiest cell."""
    costmap, regions = network.costmap, network.costmap.graph.regions
    cells = costmap.reach.cells
    seeded = {regions[costmap.reach.state_of[cell_of(node)]] for node in network.neighbours}
    for state in highest(regions, at(costmap.clearance, cells).astype(float)):
        x, y = cells[state].astype(float).tolist()
        empty = regions[state] not in seeded and costmap.floor.drivable[cell_of((x, y))]
        if empty and network.has_room_for((x, y)):
            network.add_node((x, y))


def _roomy_lines(network: Network, spacings: float) -> list[Line]:
    """Between nodes that are within that many spacings, cheapest first."""
    costmap, nodes = network.costmap, sorted(network.neighbours)
    pairs = KDTree(np.reshape(nodes, (-1, 2))).query_pairs(spacings * costmap.spacing)
    lines = [(nodes[a], nodes[b]) for a, b in pairs if costmap.is_roomy(nodes[a], nodes[b])]
    return sorted(lines, key=lambda line: (costmap.cost(*line), line))


def _drop_traps(network: Network, stations: set[Point]) -> None:
    """Remove each node whose lanes all lead in, or all out. Longer traps stay, as pieces."""
    traps = [
        node
        for node, around in network.neighbours.items()
        if {network.ways(node, other) for other in around} in ({(True, False)}, {(False, True)})
    ]
    for node in sorted(set(traps) - stations)[: len(network.neighbours) - 1]:
        network.remove_node(node)


def _drop_specks(network: Network, stations: set[Point]) -> None:
    nodes, costs = list(network.neighbours), network.matrix()
    _, pieces = connected_components(costs, directed=False)
    sizes = np.bincount(pieces, costs.sum(axis=1))
    kept = sizes > _SPECK * sizes.max()
    kept[[sizes.argmax(), *pieces[[node in stations for node in nodes]]]] = True
    for index in np.flatnonzero(~kept[pieces]):
        network.remove_node(nodes[index])


def _span_small_floor(network: Network) -> None:
    """Put a lane across a floor that has room for one, in place of its one node."""
    (node,) = network.neighbours
    cells = np.argwhere(network.costmap.floor.drivable)[:, ::-1].astype(float)
    cells = cells[np.linalg.norm(cells - node, axis=1) < network.costmap.spacing]
    ends = [node]
    for _ in range(2):
        x, y = cells[np.linalg.norm(cells - ends[-1], axis=1).argmax()].tolist()
        ends.append((x, y))
    network.remove_node(node)
    network.add_chain(ends[1:] if network.accepts(*ends[1:]) else [node])


def _attach(network: Network, crowded: list[Point], stations: list[Point]) -> None:
    """Join each station that is too near another to that one. Only these lanes break the rule."""
    clear = network.costmap.floor.line_is_clear
    for station in crowded:
        near = network.near(station, network.costmap.separation)
        others = [node for node, end in near if node == end and node in stations]
        network.add_node(station)
        for other in others:
            if not network.neighbours[station] and (clear(station, other) or clear(other, station)):
                network.add_lane(station, other)
