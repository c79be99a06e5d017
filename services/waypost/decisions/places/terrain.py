"""A floor as something to walk on, with its pillars taken away."""

from typing import NamedTuple, Self

import numpy as np

from waypost.arrays import Int32s
from waypost.decisions.places.pillars import without_pillars
from waypost.decisions.places.rings import Terrain
from waypost.decisions.places.voronoi import Vertices
from waypost.maps.floor import Floor
from waypost.maps.grid import GridMap


class ClearedFloor(NamedTuple):
    """Its states are the floor's and those of the pillars. Its cells are cropped to the floor."""

    terrain: Terrain
    cells: Int32s
    state_of: Int32s
    own: Int32s
    """The floor's own number for each state, or -1 on a pillar."""
    vertices: Vertices

    @classmethod
    def of(cls, state_of: Int32s, robot_radius: float) -> Self:
        """`state_of` has each cell's state, or -1. Walls stand `robot_radius` cells back."""
        rows, columns = (np.flatnonzero((state_of >= 0).any(axis)) for axis in (1, 0))
        box = state_of[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        state_of = np.pad(box, 1, constant_values=-1)
        free, vertices = without_pillars(state_of >= 0, robot_radius)
        floor = Floor(GridMap.from_floor("", free, 8))
        width = 2 * (np.sqrt(floor.gaps[free], dtype=np.float32) + np.float32(robot_radius - 0.5))
        terrain = Terrain.of(floor.successors(), 4, width)
        return cls(terrain, floor.cells, floor.state_of, state_of[free], vertices)
