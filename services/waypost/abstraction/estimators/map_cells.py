"""On a map, the states are the cells that a robot may drive on."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from waypost.abstraction.estimators import Estimator, Located, LocatedExactly, Observed
from waypost.arrays import Float64s, Int64s
from waypost.errors import InvalidInput
from waypost.maps.floor import Floor
from waypost.maps.grid import as_positions, spell
from waypost.maps.placing import states_at
from waypost.snapshot import Snapshot

if TYPE_CHECKING:
    from scipy.spatial import KDTree


class MapCells(Estimator):
    floor: Floor

    def __init__(self, floor: Floor) -> None:
        self.floor, self.grid = floor, floor.grid
        # A cell has a gap, a state and a flag; a state has a cell, a weight and a region.
        self.derived_bytes = 9 * floor.gaps.size + 16 * len(floor.cells)

    def positions(self, states: NDArray[np.intp]) -> NDArray[Any]:
        return self.floor.grid.to_positions(self.floor.cells[states])

    def locate(self, inputs: Observed) -> Located:
        """A position in the safety margin gets the nearest state, with its distance from it.

        It is marked unknown if that is over twice the radius, as in a gap too narrow to enter.
        """
        floor, positions = self.floor, as_positions(inputs, "position")
        states = np.empty(len(positions), np.int64)
        if states_at(floor.grid.placement, floor.state_of, positions, states):
            return LocatedExactly(states)
        outside, cells_away = np.flatnonzero(states < 0), np.zeros(len(states))
        cells = self._margin_cells(positions[outside])
        rim, tree = self._rim
        cells_away[outside], nearest = tree.query(cells)
        states[outside] = rim[nearest]
        distance = (cells_away * floor.grid.resolution).astype(np.float32)
        unknown = cells_away**2 > 4 * floor.reach + 2
        return Located(states, np.ones(len(states), np.float32), distance, unknown)

    def _margin_cells(self, positions: Float64s) -> Int64s:
        """The cells of positions that have no state. Refuses any that is not in the margin."""
        cells = self.floor.grid.to_cells(positions)
        if len(blocked := np.flatnonzero(self.floor.gaps[cells[:, 1], cells[:, 0]] == 0)):
            where = self.floor.grid.blocked_by(*cells[blocked[0]])
            message = f"position {spell(positions[blocked[0]])} is {where}"
            raise InvalidInput("POSITION_BLOCKED", message)
        return cells

    @cached_property
    def _rim(self) -> tuple[NDArray[np.int32], "KDTree"]:
        """The states at the edge of the drivable floor, and a tree of their cells."""
        from scipy.spatial import KDTree

        has_state = self.floor.state_of >= 0
        states = self.floor.state_of[has_state & ~ndimage.binary_erosion(has_state)]
        return states, KDTree(self.floor.cells[states])

    def warm(self) -> None:
        self.locate(self.floor.grid.to_cells([]))  # Loads the compiled code of both.
        if self.floor.reach >= 0.25:
            self._rim  # noqa: B018 (the margin's tree)

    def snapshot(self) -> Snapshot:
        return self.floor.snapshot()

    @classmethod
    def from_snapshot(cls, stored: Snapshot, state_count: int) -> Self:
        floor = Floor.from_snapshot(stored)
        if len(floor.cells) != state_count:
            raise ValueError("the scores are not those of this map")
        return cls(floor)
