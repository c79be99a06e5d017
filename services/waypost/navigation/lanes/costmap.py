"""`Costmap`: a floor as the layout of lanes sees it. Lengths are in cells."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from waypost.arrays import Float32s, Int32s
from waypost.compiled import compiled
from waypost.maps.floor import Floor
from waypost.maps.lines import cells_on_line, line_is_clear
from waypost.mdp import Graph

Point = tuple[float, float]
"""A fractional (column, row)."""
Line = tuple[Point, Point]

APART = 0.45  # Spacings between two nodes, unless the walls need them closer.
_CLOSEST_PAIR = 0.6  # Spacings between two lanes along one aisle.
_ROOMY = 0.3  # Of that margin, for any lane that is not needed.
_MARGIN = 1 / 6  # Spacings between the robot and a wall that its lane follows.
_LEAST_SEPARATION = 0.7  # Diagonal lanes between neighbouring cells are √½ apart.
_LEAST_RADIUS = 0.35  # Even a robot of no size keeps this far from the edges of blocked cells.
_OFF_CENTRE = 0.71  # A lane may pass where the robot lacks this much room at a cell's centre.
_TIGHT_COST = 5.0  # Of such a cell, so that paths prefer those where the robot surely fits.


class Costmap:
    """The costs depend on nearby walls alone, so a change to the map moves only nearby lanes.

    `dividers` are lines that lanes keep away from as they do from walls, but may cross.
    """

    def __init__(self, floor: Floor, spacing: float, dividers: Sequence[Line] = ()) -> None:
        resolution = floor.grid.resolution
        self.floor = floor
        self.spacing = spacing / resolution
        self.radius = floor.safety.robot_radius / resolution
        self.separation = max(2 * self.radius + 1e-4, _LEAST_SEPARATION)
        """Between a node and each lane that does not end on it."""
        self.berth = self.radius + _MARGIN * self.spacing
        """The clearance that lanes keep where there is room."""
        self.widest_aisle = self.berth + _CLOSEST_PAIR * self.spacing / 2
        """The clearance up to which an aisle gets one lane, not one along each wall."""
        self.comfort = self.radius + _ROOMY * _MARGIN * self.spacing
        """The clearance below which a lane is laid only if it is needed."""

        slack = _OFF_CENTRE * resolution if floor.grid.frame else 0
        radius = max(floor.safety.robot_radius - slack, 0)
        self.reach = Floor(floor.grid, replace(floor.safety, robot_radius=radius, clearance_cost=0))
        """The cells that a lane might cross. Only `floor` can tell whether a given lane may."""

        edge = 0 if floor.grid.frame else 0.5  # A map in cells measures to the walls' centres.
        self.clearance = np.maximum(floor.clearance / np.float32(resolution) - edge, 0)
        """From each cell's centre to the edge of the nearest blocked cell."""
        self.dividers = _rasterised(dividers, floor.drivable)
        self.room = np.minimum(self.clearance, np.float32(self.berth))
        if self.dividers.any():
            aside = np.maximum(ndimage.distance_transform_edt(~self.dividers), self.radius)
            np.minimum(self.room, aside, out=self.room, casting="same_kind")

        self.zones = np.ones_like(self.room)
        """What the map itself charges for a unit of length in each cell."""
        self.zones[self.reach.drivable] = self.reach.weights
        crowding = np.maximum(self.berth / np.maximum(self.room, max(self.radius, 0.5)), 1)
        self.costs: Float32s = (self.zones * crowding).astype(np.float32)
        """That, and more for each wall that is nearer than the berth."""

    @cached_property
    def graph(self) -> Graph:
        """The moves of `reach` at these costs, in both directions."""
        reach, cells = self.reach, self.reach.cells
        weights = at(self.costs, cells) * np.where(at(self.floor.drivable, cells), 1, _TIGHT_COST)
        lengths, moves = reach.move_lengths / reach.grid.resolution, np.arange(reach.grid.moves)
        return Graph(reach.successors(), lengths, np.minimum(weights, 1000), moves ^ 2)

    def cost(self, start: Point, end: Point) -> float:
        """The line's length, with the map's own charges."""
        return integral(self.zones, *start, *end)

    def is_clear(self, start: Point, end: Point) -> bool:
        """Whether a lane may be driven in this direction."""
        space = self.floor.space._replace(reach=_LEAST_RADIUS**2, half_side=0.5)
        off_walls = self.radius > 2 or line_is_clear(space, *start, *end)
        return off_walls and self.floor.line_is_clear(start, end)

    def is_roomy(self, start: Point, end: Point) -> bool:
        """Whether a line keeps the comfort, or nearly as much room as its ends."""
        ends = min(self.clearance[cell_of(start)], self.clearance[cell_of(end)])
        wanted = min(0.8 * ends, self.comfort)
        return bool(least(self.clearance, *start, *end) >= wanted)


def at(field: NDArray[np.generic], cells: Int32s) -> NDArray[np.float32]:
    return field[cells[:, 1], cells[:, 0]].astype(np.float32)


def cell_of(point: Point) -> tuple[int, int]:
    """The (row, column) that holds a point."""
    return int(point[1] + 0.5), int(point[0] + 0.5)


def _rasterised(lines: Sequence[Line], within: NDArray[np.bool_]) -> NDArray[np.bool_]:
    marked = np.zeros_like(within)
    for start, end in lines:
        columns, rows = cells_on_line(*start, *end)[0].T
        marked[rows, columns] = True
    return marked & within


@compiled
def integral(field: Float32s, x0: float, y0: float, x1: float, y1: float) -> float:
    """Of `field` along a line, by the midpoint rule."""
    length = math.hypot(x1 - x0, y1 - y0)
    samples, total = int(length) + 1, 0.0
    for sample in range(samples):
        along = (sample + 0.5) / samples
        total += field[int(y0 + along * (y1 - y0) + 0.5), int(x0 + along * (x1 - x0) + 0.5)]
    return total * length / samples


@compiled
def least(field: Float32s, x0: float, y0: float, x1: float, y1: float) -> float:
    """Of `field` along a line, looked at once a cell."""
    steps, found = int(math.hypot(x1 - x0, y1 - y0)) + 1, np.inf
    for step in range(steps + 1):
        along = step / steps
        value = field[int(y0 + along * (y1 - y0) + 0.5), int(x0 + along * (x1 - x0) + 0.5)]
        found = min(found, value)
    return found
