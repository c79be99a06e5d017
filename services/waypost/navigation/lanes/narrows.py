"""How wide a lane's passage is, and the stretches where two robots cannot pass."""

import math

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from waypost.arrays import Float64s
from waypost.compiled import compiled
from waypost.deadline import check_deadline
from waypost.maps.lines import squared_to_cell
from waypost.navigation.lanes.costmap import Costmap, Line, Point, cell_of
from waypost.navigation.lanes.network import Network


class Widths:
    """The width at a point of a lane is the clearance on its left plus that on its right."""

    def __init__(self, costmap: Costmap) -> None:
        free = np.pad(costmap.clearance > 0, 1)
        rim = np.argwhere(ndimage.binary_dilation(free) & ~free)[:, ::-1] - 1.0
        self._tree, self._step = KDTree(rim), max(costmap.radius / 4, 0.5)
        self._farthest = costmap.spacing  # A side counts for no more.
        self.passing = 2 * max(2 * costmap.radius, 1)
        """The width that two robots need."""

    def along(self, one: Point, other: Point) -> Float64s:
        """At evenly spaced points, with both ends."""
        check_deadline()
        length = math.dist(one, other)
        near = self._tree.query_ball_point(np.add(one, other) / 2, length / 2 + self._farthest + 1)
        points = np.linspace(one, other, math.ceil(length / self._step) + 1)
        return _widths(self._tree.data[near], points, self._farthest)

    def is_narrow(self, network: Network, lane: Line) -> bool:
        """Robots never meet head on in a one-way lane."""
        return all(network.ways(*lane)) and bool(self.along(*lane).min() < self.passing)


def add_waiting_points(network: Network, widths: Widths) -> None:
    """Split each narrow lane short of its narrow part, so that no robot waits in a junction."""
    back = network.costmap.separation  # Leaves room for the robot that comes out.
    for lane in [lane for lane in network.lanes if widths.is_narrow(network, lane)]:
        spots = []
        for end, other in lane, lane[::-1]:
            along = widths.along(end, other)
            share = (along < widths.passing).argmax() / (len(along) - 1) - back / math.dist(*lane)
            if share > 0 and len(network.neighbours[end]) > 2:
                spots.append(end + share * np.subtract(other, end))
        for x, y in np.reshape(spots, (-1, 2)).tolist():
            if network.has_room_for((x, y)):
                network.add_node((x, y))


def narrow_stretches(network: Network, widths: Widths) -> list[tuple[list[Line], set[Point]]]:
    """Each stretch's lanes and inner nodes. Its other nodes have room to wait while one passes."""
    narrow = {lane for lane in network.lanes if widths.is_narrow(network, lane)}

    def lanes_at(node: Point) -> set[Line]:
        return {(min(node, other), max(node, other)) for other in network.neighbours[node]}

    inner = {
        node
        for node in network.neighbours
        if lanes_at(node) <= narrow
        and 2 * network.costmap.clearance[cell_of(node)] < widths.passing
    }
    stretches = []
    while narrow:
        lanes, nodes = [narrow.pop()], set[Point]()
        for lane in lanes:  # The list grows as the stretch is found.
            for node in inner.intersection(lane):
                nodes.add(node)
                lanes += lanes_at(node) & narrow
                narrow -= lanes_at(node)
        stretches.append((lanes, nodes))
    return stretches


@compiled
def _widths(walls: Float64s, points: Float64s, farthest: float) -> Float64s:
    start = complex(points[0, 0], points[0, 1])
    way = complex(points[-1, 0], points[-1, 1]) - start
    length, widths = abs(way), np.full((len(points), 2), farthest**2)
    for x, y in walls:
        offset = (complex(x, y) - start) * length / way  # Along the lane, and across it.
        if max(-offset.real, offset.real - length) > abs(offset.imag) / 2:
            continue  # A wall beyond an end is on neither side.
        side = int(offset.imag > 0)
        for index in range(len(points)):
            squared = squared_to_cell(x - points[index, 0], y - points[index, 1], 0.5)
            widths[index, side] = min(widths[index, side], squared)
    return np.sqrt(widths).sum(axis=1)
