"""`Floor`: where on a map a robot may be, the moves between those cells, and what they cost."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from waypost.errors import InvalidInput, LimitExceeded
from waypost.maps.grid import KEEPOUT, OCCUPIED, STEPS, UNKNOWN, GridMap
from waypost.maps.lines import line_is_clear
from waypost.snapshot import Snapshot

MAX_FLOOR_CELLS = 10_000_000
MAX_SAFETY = 1e6
MAX_CLEARANCE_CELLS = 5_000  # Keeps the dearest move within what a `Graph` can search.

_COST_OF_DARKEST = 2.0  # A cell's own cost, from 0 to 100, adds up to this much a unit of length.
_UNKNOWN_AS_COST = 50


@dataclass(frozen=True)
class Safety:
    """How a robot keeps away from what is blocked. Lengths are in the map's units."""

    robot_radius: float = 0.0
    clearance_cost: float = 0.0
    """A unit of length at distance d from the nearest blocked cell costs 1 + this / d."""
    allow_unknown: bool = False

    def __post_init__(self) -> None:
        if not (0 <= self.robot_radius <= MAX_SAFETY and 0 <= self.clearance_cost <= MAX_SAFETY):
            raise ValueError("the robot's radius or the clearance cost is out of range")

    @classmethod
    def default_for(cls, grid: GridMap) -> Self:
        return cls(robot_radius=0.22, clearance_cost=0.5) if grid.frame else cls()


class Floor:
    """A map as one robot sees it. Its states are the drivable cells, row by row from the top."""

    def __init__(self, grid: GridMap, safety: Safety | None = None) -> None:
        self.grid = grid
        self.safety = safety or Safety.default_for(grid)
        if self.safety.clearance_cost > MAX_CLEARANCE_CELLS * grid.resolution:
            most = f"{MAX_CLEARANCE_CELLS * grid.resolution:g} on this map"
            raise InvalidInput("BAD_SETTING", f"setting 'clearance_cost' must be at most {most}")
        self.gaps = _squared_gaps(grid, self.safety)
        """Each cell's squared distance, in cells, to the nearest that is blocked or off the map."""
        self.reach = (self.safety.robot_radius / grid.resolution) ** 2 + 1e-6
        """The gap that a drivable cell exceeds. The addition settles ties such as 3 × 0.05 m."""
        self.drivable = self.gaps > self.reach
        rows, columns = np.nonzero(self.drivable)
        if not len(rows):
            radius = f"{self.safety.robot_radius:g} {grid.units}"
            problem = f"no cell is farther than robot_radius ({radius}) from all that is blocked"
            raise InvalidInput("NO_FLOOR", f"{grid.name} has nowhere to drive: {problem}")
        self.cells = np.stack([columns, rows], axis=1, dtype=np.int32)
        """Each state's (column, row)."""
        self.state_of = np.full(grid.shape, -1, np.int32)
        """Each cell's state, or -1."""
        self.state_of[rows, columns] = np.arange(len(rows))

    @property
    def clearance(self) -> NDArray[np.float32]:
        """Each cell's distance to the nearest blocked one, in the map's units."""
        return np.sqrt(self.gaps, dtype=np.float32) * np.float32(self.grid.resolution)

    @cached_property
    def weights(self) -> NDArray[np.float32]:
        """What a unit of length costs in each state: 1 or more."""
        return self.weights_at(self.cells)

    def weights_at(self, cells: NDArray[np.int32]) -> NDArray[np.float32]:
        """What a unit of length costs in cells that are not blocked."""
        columns, rows = cells.T
        clearance = np.sqrt(self.gaps[rows, columns]) * self.grid.resolution
        own = self.grid.cells[rows, columns]
        own_cost = np.where(own == UNKNOWN, _UNKNOWN_AS_COST, own) * (_COST_OF_DARKEST / OCCUPIED)
        return (1 + own_cost + self.safety.clearance_cost / clearance).astype(np.float32)

    @cached_property
    def move_lengths(self) -> NDArray[np.float64]:
        return np.hypot(*STEPS[: self.grid.moves].T) * self.grid.resolution

    def successors(self) -> NDArray[np.int32]:
        """States by moves: where each move leads, or -1. A diagonal needs both cells beside it."""
        padded = np.pad(self.state_of, 1, constant_values=-1)
        width = padded.shape[1]
        places = np.flatnonzero(padded >= 0)
        table = np.empty((len(self.cells), self.grid.moves), np.int32)
        for move, (across, down) in enumerate(STEPS[: self.grid.moves].tolist()):
            reached = padded.take(places + (down * width + across))
            if across and down:
                reached[(table[:, move - 4] < 0) | (table[:, (move - 3) % 4] < 0)] = -1
            table[:, move] = reached
        return table

    @cached_property
    def regions(self) -> NDArray[np.int32]:
        """A label for each state, shared by those that can reach each other."""
        return self.regions_of(self.drivable)

    def regions_of(self, drivable: NDArray[np.bool_]) -> NDArray[np.int32]:
        """`regions` if only these cells could be driven on; 0 for the other states."""
        return ndimage.label(drivable)[0][self.drivable]

    def line_is_clear(self, start: tuple[int, int], end: tuple[int, int]) -> bool:
        """Whether the robot can drive straight between two cells of the map."""
        return line_is_clear(self.gaps, self.reach, *start, *end)

    def describe(self) -> dict[str, Any]:
        """For a model's report."""
        return {
            "units": self.grid.units,
            **asdict(self.safety),
            "free_cells": int(self.grid.free.sum()),
            "keepout_cells": int((self.grid.cells == KEEPOUT).sum()),
            "drivable_regions": int(self.regions.max()),
            "largest_region": int(np.bincount(self.regions).max()),
        }

    def snapshot(self) -> Snapshot:
        grid = self.grid.snapshot()
        return Snapshot({"grid": grid.meta, "safety": asdict(self.safety)}, grid.arrays)

    @classmethod
    def from_snapshot(cls, stored: Snapshot) -> Self:
        grid = GridMap.from_snapshot(Snapshot(stored.meta["grid"], stored.arrays))
        return cls(grid, Safety(**stored.meta["safety"]))


def _squared_gaps(grid: GridMap, safety: Safety) -> NDArray[np.int32]:
    passable = grid.free | (grid.cells == UNKNOWN) if safety.allow_unknown else grid.free
    count = np.count_nonzero(passable)
    if count == 0:
        raise InvalidInput("NO_FLOOR", f"{grid.name} has no free cell")
    if count > MAX_FLOOR_CELLS:
        message = f"{grid.name} has {count:,} cells of floor; the limit is {MAX_FLOOR_CELLS:,}"
        raise LimitExceeded("MAP_TOO_LARGE", message)
    # SLAM tools save a small building in a wide field of unknown, so measure the building alone.
    rows, columns = np.flatnonzero(passable.any(axis=1)), np.flatnonzero(passable.any(axis=0))
    box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    walled = np.pad(passable[box], 1)
    down, across = ndimage.distance_transform_edt(
        walled, return_distances=False, return_indices=True
    )
    down -= np.arange(walled.shape[0], dtype=np.int32)[:, None]
    across -= np.arange(walled.shape[1], dtype=np.int32)
    gaps = np.zeros(grid.shape, np.int32)
    gaps[box] = (down**2 + across**2)[1:-1, 1:-1]
    return gaps
