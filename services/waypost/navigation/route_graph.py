"""A nav2_route graph of a floor, from its decision points and its traffic."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from waypost.arrays import Float64s, Int32s
from waypost.compiled import compiled
from waypost.decisions.points import spaced
from waypost.decisions.result import Decisions
from waypost.maps.floor import Floor
from waypost.mdp import Graph
from waypost.mdp.search import Costs, highest, move_cost
from waypost.navigation.roads import Cell, Roads

_SCALES = 0, 2, 3  # Spacings between the nodes whose connection is checked. 0 takes every node.
_WALKING = 0.8  # Spacings³: the most for the walks of a territory's cells, added up.
_FARTHEST = 2.5  # Spacings: the most for any one walk.
_BERTH = 1.8  # Radii from a wall at which a road's path costs double.
_SPECK = 0.01  # Of the floor. A smaller region with no road gets no node.


def route_graph(floor: Floor, graph: Graph, decisions: Decisions) -> dict[str, Any]:
    """GeoJSON in which every edge is straight and safe, and each region's nodes are connected.

    Nodes go first on decision points and then on busy cells, until every cell has a short walk to
    one. Straight edges join those that see each other, and bends are added where the way between
    neighbours is still much longer than it could be.
    """
    area = graph.state_count * floor.grid.resolution**2
    spacing = max(2 * (area / 1000) ** 0.125, area**0.5 / 40)  # 1.8 m in 400 m², 2.2 m in 2,000.
    spacing = max(spacing / floor.grid.resolution, 4)
    states, roads = _spread(floor, graph, decisions, spacing), Roads(floor, spacing)
    roads.add_nodes(_cells(floor, states))
    toll = (_BERTH**2 * floor.reach / floor.gaps[floor.drivable]) ** 4
    direct = Graph(graph.successors, floor.move_lengths, 1 + toll, graph.opposite)
    for scale in _SCALES:
        for path in _ways_between(floor, direct, _apart(graph, states, scale * spacing)):
            roads.add_road(path)
    roads.rebuild()
    return _geojson(floor, graph, decisions, roads)


def _spread(floor: Floor, graph: Graph, decisions: Decisions, spacing: float) -> Int32s:
    """Decision points, and then a busy cell in each territory that has too much walking."""
    traffic, lengths = decisions.traffic.astype(float), floor.move_lengths / floor.grid.resolution
    plain = Graph(graph.successors, lengths, opposite=graph.opposite)
    seeds = np.concatenate([decisions.points, highest(graph.regions, traffic)])
    states, clearance = _apart(graph, seeds, spacing), np.sqrt(floor.gaps[floor.drivable])
    while True:
        walks, owners = _territories(plain, states)
        farthest = _most_in_territory(walks, owners)
        crowded = np.bincount(owners, walks)[owners] > _WALKING * spacing**3
        merit = np.minimum(walks, 2 * clearance)  # Far from the node, but not against a wall.
        fit = crowded & (merit > 0.85 * _most_in_territory(merit, owners))
        fit |= (farthest > _FARTHEST * spacing) & (walks > 0.6 * farthest) & ~crowded
        found = np.flatnonzero(fit).astype(np.int32)
        if not len(found):
            return states
        found = found[np.argsort(-traffic[found], kind="stable")]
        busiest = found[np.sort(np.unique(owners[found], return_index=True)[1])]
        states = np.concatenate([states, _apart(graph, busiest, spacing)])


def _territories(graph: Graph, nodes: Int32s) -> tuple[Float64s, Int32s]:
    """Each state's cost to the nearest of `nodes`, and which one that is."""
    labels, order = graph.dijkstra(nodes)
    return labels, _owners(graph.successors, graph.costs, labels, order)


def _most_in_territory(values: Float64s, owners: Int32s) -> Float64s:
    most = np.zeros(len(values))
    np.maximum.at(most, owners, values)
    return most[owners]


def _apart(graph: Graph, states: Int32s, steps: float) -> Int32s:
    return states[spaced(graph.successors, states, np.full(len(states), int(steps), np.int32))]


def _cells(floor: Floor, states: Int32s) -> list[Cell]:
    return [(column, row) for column, row in floor.cells[states].tolist()]


def _ways_between(floor: Floor, graph: Graph, nodes: Int32s) -> Iterator[list[Cell]]:
    """The best path between each two nodes whose territories touch, cheapest first."""
    labels, owners = _territories(graph, nodes)
    # Straight moves join all that diagonal ones do, and the first two of them cover every border.
    ahead = graph.successors[:, :2]
    near, action = np.nonzero((ahead >= 0) & (owners[ahead] != owners[:, None]))
    crossings = np.stack([near, ahead[near, action]], axis=1)
    crossings = crossings[np.argsort(labels[crossings].sum(axis=1), kind="stable")]
    _, cheapest = np.unique(np.sort(owners[crossings]), axis=0, return_index=True)
    for crossing in crossings[np.sort(cheapest)].tolist():
        back, on = (graph.follow(labels, state) for state in crossing)
        assert back and on
        yield _cells(floor, np.concatenate([back.states[::-1], on.states]))


@compiled
def _owners(successors: Int32s, costs: Costs, labels: Float64s, order: Int32s) -> Int32s:
    """The node at which `Graph.follow` ends from each state."""
    owners = np.empty(len(labels), np.int32)
    for state in order:
        owners[state] = state
        for action in range(successors.shape[1]):
            successor = successors[state, action]
            if (
                successor >= 0
                and labels[successor] + move_cost(costs, state, action, successor) == labels[state]
            ):
                owners[state] = owners[successor]
                break
    return owners


def _geojson(floor: Floor, graph: Graph, decisions: Decisions, roads: Roads) -> dict[str, Any]:
    share = np.bincount(graph.regions) / graph.state_count
    large = (share >= _SPECK) | (share == share.max())
    state_of = {cell: int(floor.state_of[cell[::-1]]) for cell in roads.neighbours}
    kept = [
        c for c, state in state_of.items() if roads.neighbours[c] or large[graph.regions[state]]
    ]
    ids = {cell: index for index, cell in enumerate(kept)}
    positions = floor.grid.to_positions(np.array(kept)).astype(float).tolist()
    points, features = set(decisions.points.tolist()), []
    for cell, index in ids.items():
        state = state_of[cell]
        properties = {
            "id": index,
            "score": float(np.nan_to_num(decisions.score[state])),
            "traffic": float(decisions.traffic[state]),
            "decision_point": state in points,
        }
        features.append(_feature("Point", positions[index], properties))
    for start, end in sorted((ids[one], ids[other]) for one, other in roads):
        line = [list(positions[start]), list(positions[end])]
        features.append(
            _feature("LineString", line, {"id": len(features), "startid": start, "endid": end})
        )
    return {"type": "FeatureCollection", "name": floor.grid.name, "features": features}


def _feature(kind: str, coordinates: list[Any], properties: dict[str, Any]) -> dict[str, Any]:
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "properties": properties, "geometry": geometry}
