"""Number and measure a finished network, in the map's frame."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import connected_components

from waypost.decisions.result import Decisions
from waypost.maps.lines import cells_on_line
from waypost.navigation.lanes import ids
from waypost.navigation.lanes.costmap import Line, Point, at, cell_of
from waypost.navigation.lanes.graph import Edge, Node
from waypost.navigation.lanes.narrows import Widths, add_waiting_points, narrow_stretches
from waypost.navigation.lanes.network import Network


def described(
    network: Network, places: list[Point], decisions: Decisions | None
) -> tuple[dict[Point, Node], list[Edge]]:
    floor, widths = network.costmap.floor, Widths(network.costmap)
    decision_points = {network.nearest_node(place) for place in places}
    add_waiting_points(network, widths)
    points, lanes, period = list(network.neighbours), network.lanes, ids.period(floor.grid)
    positions = floor.grid.to_positions(np.array(points))
    ends = floor.grid.to_positions(np.reshape(lanes, (-1, 2, 2)))
    node_ids = ids.node_ids(positions, period).tolist()
    lane_ids = dict(zip(lanes, ids.lane_ids(ends[:, 0], ends[:, 1], period).tolist(), strict=True))

    stretch_of: dict[Point | Line, str] = {}
    waiting_for = defaultdict(list)
    for members, inner in narrow_stretches(network, widths):
        name = f"narrow-{min(min(lane_ids[lane]) for lane in members)}"
        stretch_of |= dict.fromkeys([*members, *inner], name)
        for end in {node for lane in members for node in lane} - inner:
            waiting_for[end].append(name)

    nodes, pieces = {}, _pieces(network)
    for index, point in enumerate(points):
        score, traffic = _figures(decisions, floor.state_of[cell_of(point)])
        nodes[point] = Node(
            id=node_ids[index],
            x=float(positions[index, 0]),
            y=float(positions[index, 1]),
            piece=pieces[index],
            decision_point=point in decision_points,
            score=score,
            traffic=traffic,
            narrow=stretch_of.get(point),
            waiting_for=tuple(sorted(waiting_for[point])),
        )
    edges: list[Edge] = []
    for lane in lanes:
        width = float(widths.along(*lane).min())
        edges += _edges(network, lane, nodes, lane_ids[lane], width, stretch_of.get(lane))
    return nodes, edges


def _pieces(network: Network) -> list[int]:
    """Each node's strongly connected component, the largest first."""
    _, labels = connected_components(network.matrix(), connection="strong")
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels].tolist()


def _figures(decisions: Decisions | None, state: int) -> list[float]:
    """The score and the traffic. A node between cells may be on no state."""
    if decisions is None or state < 0:
        return [0.0, 0.0]
    return np.nan_to_num([decisions.score[state], decisions.traffic[state]]).tolist()


def _edges(
    network: Network,
    lane: Line,
    nodes: dict[Point, Node],
    numbers: list[int],
    width: float,
    narrow: str | None,
) -> Iterator[Edge]:
    """The lane's open directions."""
    floor, ways = network.costmap.floor, network.ways(*lane)
    cells, entries = cells_on_line(*lane[0], *lane[1])
    length = math.dist(*lane) * floor.grid.resolution
    limit = math.inf if floor.speed_limits is None else float(at(floor.speed_limits, cells).min())
    costly = bool(at(network.costmap.zones, cells).max() > 1)
    for way in np.flatnonzero(ways):
        yield Edge(
            id=numbers[way],
            start=nodes[lane[way]],
            end=nodes[lane[1 - way]],
            length=length,
            width=width * floor.grid.resolution,
            cost=length * float(floor.weights_at(cells) @ np.diff(entries)),
            in_zone=costly or limit < floor.safety.max_speed,
            speed_limit=round(limit, 6) if limit < math.inf else None,
            one_way=not all(ways),
            narrow=narrow,
        )
