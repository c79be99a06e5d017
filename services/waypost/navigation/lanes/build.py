"""`lane_graph`: lay out a floor's lanes under a site's rules, and measure and number them."""

import math
from collections.abc import Sequence
from numbers import Real

import numpy as np
import shapely

from waypost.arrays import Float64s, Int32s
from waypost.decisions.result import Decisions
from waypost.errors import InvalidInput, Refused
from waypost.maps.floor import Floor
from waypost.maps.grid import KEEPOUT
from waypost.navigation.lanes.costmap import Costmap, Line, Point, cell_of
from waypost.navigation.lanes.describing import described
from waypost.navigation.lanes.graph import LaneGraph, Station
from waypost.navigation.lanes.layout import lay_out
from waypost.navigation.lanes.network import check_node_count
from waypost.navigation.rules import Rule

_METRES, _CELLS, _RADII = 3.0, 8.0, 8  # The usual spacing, and the least default in radii.
_FEWEST_ACROSS, _MOST_ACROSS = 3, 48  # The default spacing halves or doubles to stay between.
_MOST_ACROSS_CELLS = 24  # A map in cells packs many more rooms into as many spacings.


def lane_graph(
    floor: Floor,
    decisions: Decisions | None = None,
    rules: Sequence[Rule] = (),
    spacing: float | None = None,
) -> LaneGraph:
    """`floor` is the floor under `rules`. `spacing` is the distance between lanes on open floor."""
    spacing = default_spacing(floor) if spacing is None else _checked(floor, spacing)
    if not floor.drivable.any():
        raise Refused("NO_FLOOR", f"the rules leave {floor.grid.name} nowhere to drive")
    poses = {rule.name: rule.pose for rule in rules if rule.pose}
    points = {name: _point(floor.grid.to_grid(np.array(pose[:2]))) for name, pose in poses.items()}
    stations = {name: point for name, point in points.items() if floor.line_is_clear(point, point)}
    places = _drivable(floor, decisions.points) if decisions else []
    exits = _drivable(floor, decisions.places.exits) if decisions else []

    area = np.count_nonzero(floor.drivable) * floor.grid.resolution**2
    check_node_count(area / spacing**2)
    costmap = Costmap(floor, spacing, _dividers(floor, rules))
    network = lay_out(costmap, list(dict.fromkeys(stations.values())), places, exits)
    nodes, edges = described(network, places, decisions)
    return LaneGraph(
        name=floor.grid.name,
        robot_radius=float(floor.safety.robot_radius),
        max_speed=float(floor.safety.max_speed),
        spacing=spacing,
        nodes=sorted(nodes.values(), key=lambda node: node.id),
        edges=sorted(edges, key=lambda edge: edge.id),
        stations=[
            Station(name, nodes[point], poses[name][2] if len(poses[name]) > 2 else None)
            for name, point in stations.items()
        ],
        blocked_stations=[name for name in poses if name not in stations],
    )


def default_spacing(floor: Floor) -> float:
    spacing = max(_METRES if floor.grid.frame else _CELLS, _RADII * floor.safety.robot_radius)
    extent = _extent(floor)
    while spacing > extent / _FEWEST_ACROSS:
        spacing /= 2
    while spacing < extent / (_MOST_ACROSS if floor.grid.frame else _MOST_ACROSS_CELLS):
        spacing *= 2
    return float(max(spacing, _least_spacing(floor)))


def _extent(floor: Floor) -> float:
    """The longer side of the box around the floor, which no rule changes and few pallets do."""
    open_once = floor.passable | (floor.grid.cells == KEEPOUT)
    sides = [np.ptp(np.flatnonzero(open_once.any(axis=axis))) + 1 for axis in (0, 1)]
    return float(max(sides)) * floor.grid.resolution


def _least_spacing(floor: Floor) -> float:
    return 4 * max(floor.safety.robot_radius, floor.grid.resolution)


def _checked(floor: Floor, spacing: float) -> float:
    least = _least_spacing(floor)
    if (
        isinstance(spacing, bool)
        or not isinstance(spacing, Real)
        or not least <= spacing < math.inf
    ):
        wanted = f"a finite number, at least {least:g} {floor.grid.units} on this map"
        raise InvalidInput("BAD_REQUEST", f"spacing must be {wanted}")
    return float(min(spacing, max(_extent(floor) / _FEWEST_ACROSS, least)))


def _drivable(floor: Floor, states: Int32s) -> list[Point]:
    """In the order of the states, which a distant change to the map leaves alone."""
    points = map(_point, floor.cells[np.sort(states)].astype(float))
    return [point for point in points if floor.drivable[cell_of(point)]]


def _point(cell: Float64s) -> Point:
    return float(cell[0]), float(cell[1])


def _dividers(floor: Floor, rules: Sequence[Rule]) -> list[Line]:
    """The sides of one-way zones, as far as they are on the map. Each side needs its own lane."""
    height, width = floor.grid.shape
    found = []
    for rule in rules:
        if rule.heading is not None:
            corners = np.array([*rule.polygon, rule.polygon[0]])
            steps = np.diff(corners, axis=0) @ (1, 1j) * np.exp(-1j * rule.heading)
            for index in np.flatnonzero(np.abs(steps.real) > np.abs(steps.imag)):
                side = shapely.LineString(floor.grid.to_grid(corners[index : index + 2]))
                if (side := shapely.clip_by_rect(side, 0, 0, width - 1, height - 1)).length:
                    found.append((_point(side.coords[0]), _point(side.coords[-1])))
    return found
