"""`Floor`: where on a map a robot may be, the moves between those cells, and what they cost."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Float32s, Int32s
from waypost.compiled import compiled
from waypost.errors import InvalidInput, LimitExceeded
from waypost.maps.distances import squared_gaps
from waypost.maps.grid import KEEPOUT, OCCUPIED, STEPS, UNKNOWN, GridMap
from waypost.maps.lines import NO_ONE_WAY, Space, line_is_clear
from waypost.maps.regions import Regions
from waypost.snapshot import Snapshot

MAX_FLOOR_CELLS = 10_000_000
MAX_SAFETY = 1e6
MAX_CLEARANCE_CELLS = 5_000

_MAX_WEIGHT = 7_000  # Keeps the dearest move within what a `Graph` can search.
_COST_OF_DARKEST = 2.0  # A cell's own cost, from 0 to 100, adds up to this much a unit of length.
_UNKNOWN_AS_COST = 50

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Safety:
    """How a robot keeps away from what is blocked. Lengths are in the map's units."""

    robot_radius: float = 0.0
    clearance_cost: float = 0.0
    """A unit of length at distance d from the nearest blocked cell's centre costs 1 + this / d."""
    allow_unknown: bool = False
    max_speed: float = 1.0

    def __post_init__(self) -> None:
        if not (0 <= self.robot_radius <= MAX_SAFETY and 0 <= self.clearance_cost <= MAX_SAFETY):
            raise ValueError("the robot's radius or the clearance cost is out of range")
        if not 0 < self.max_speed <= MAX_SAFETY:
            raise ValueError("the robot's speed is out of range")

    @classmethod
    def default_for(cls, grid: GridMap) -> Self:
        return cls(robot_radius=0.22, clearance_cost=0.5) if grid.frame else cls()

    def passable(self, grid: GridMap) -> Mask:
        """The cells that are not blocked."""
        return grid.free | (grid.cells == UNKNOWN) if self.allow_unknown else grid.free

    def reach(self, grid: GridMap) -> float:
        """The squared radius in cells. The addition settles ties such as 3 × 0.05 m."""
        return (self.robot_radius / grid.resolution) ** 2 + 1e-6


class Floor:
    """A map as one robot sees it. Its states are cells, row by row from the top.

    They are the drivable cells, and any others in `states`. No move enters or leaves those.
    """

    def __init__(
        self,
        grid: GridMap,
        safety: Safety | None = None,
        speed_limits: Float32s | None = None,
        states: Mask | None = None,
    ) -> None:
        self.grid = grid
        self.safety = safety or Safety.default_for(grid)
        self.speed_limits = speed_limits
        """Each cell's limit, or inf."""
        self.against: NDArray[np.uint8] | None = None
        """For each cell, bit m is set if a one-way zone forbids `STEPS[m]` there."""
        self.reach = self.safety.reach(grid)
        self._check_size()
        self._measure()
        rows, columns = np.nonzero(self.drivable if states is None else self.drivable | states)
        if not len(rows):
            radius = f"{self.safety.robot_radius:g} {grid.units}"
            problem = f"no cell is farther than robot_radius ({radius}) from all that is blocked"
            raise InvalidInput("NO_FLOOR", f"{grid.name} has nowhere to drive: {problem}")
        self.cells = np.stack([columns, rows], axis=1, dtype=np.int32)
        """Each state's (column, row)."""
        self.state_of = np.full(grid.shape, -1, np.int32)
        """Each cell's state, or -1."""
        self.state_of[rows, columns] = np.arange(len(rows))

    def _check_size(self) -> None:
        grid, count = self.grid, np.count_nonzero(self.passable)
        if self.safety.clearance_cost > MAX_CLEARANCE_CELLS * grid.resolution:
            most = f"{MAX_CLEARANCE_CELLS * grid.resolution:g} on this map"
            raise InvalidInput("BAD_SETTING", f"setting 'clearance_cost' must be at most {most}")
        if count == 0:
            raise InvalidInput("NO_FLOOR", f"{grid.name} has no free cell")
        if count > MAX_FLOOR_CELLS:
            message = f"{grid.name} has {count:,} cells of floor; the limit is {MAX_FLOOR_CELLS:,}"
            raise LimitExceeded("MAP_TOO_LARGE", message)

    def _measure(self) -> None:
        self.gaps = squared_gaps(self.passable)
        """Each cell's squared distance, in cells, to the centre of the nearest blocked one."""
        self.drivable = self._fits(self.passable) if self.grid.frame else self.gaps > self.reach

    def _fits(self, passable: Mask) -> Mask:
        """The cells where the robot would fit, if only these were not blocked."""
        in_metres = self.grid.frame is not None
        return squared_gaps(passable, to_edges=in_metres) > self.reach * (4 if in_metres else 1)

    def restricted(
        self, closed: Mask | None, against: NDArray[np.uint8] | None, speed_limits: Float32s | None
    ) -> Self:
        """The same states, with `closed` cells as keepout, and these one-way zones and limits."""
        floor = copy.copy(self)
        floor.against, floor.speed_limits = against, speed_limits
        stale = ["space", "forward_space"] + ["weights"] * (speed_limits is not self.speed_limits)
        if closed is not None:
            cells = self.grid.cells.copy()
            cells[closed & (self.gaps > 0)] = KEEPOUT
            floor.grid = replace(self.grid, cells=cells)
            floor._measure()
            stale += ["weights", "clearance", "regions", "pinches"]
        for name in stale:
            vars(floor).pop(name, None)
        return floor

    @property
    def passable(self) -> Mask:
        return self.safety.passable(self.grid)

    @cached_property
    def clearance(self) -> Float32s:
        """From each cell's centre to what the radius is kept from, in the map's units.

        That is the nearest blocked cell's edge on a map in metres, and otherwise its centre.
        """
        if self.grid.frame is None:
            return np.sqrt(self.gaps, dtype=np.float32)
        halves = np.sqrt(squared_gaps(self.passable, to_edges=True), dtype=np.float32)
        return halves * np.float32(self.grid.resolution / 2)

    @cached_property
    def space(self) -> Space:
        against = NO_ONE_WAY if self.against is None else self.against
        return Space(self.gaps, self.reach, 0.5 if self.grid.frame else 0.0, against)

    @cached_property
    def forward_space(self) -> Space:
        """`space`, where one-way zones also forbid the moves 45° from those that they forbid."""
        if self.against is None:
            return self.space
        bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
        widened = np.packbits(bits @ (STEPS @ STEPS.T > 0) > 0, axis=1, bitorder="little")
        return self.space._replace(against=widened[:, 0][self.against])

    @cached_property
    def weights(self) -> Float32s:
        """What a unit of length costs in each state: 1 or more."""
        return self.weights_at(self.cells)

    def weights_at(self, cells: Int32s) -> Float32s:
        """What a unit of length costs in these cells."""
        places = self._places(cells)
        own_costs = np.arange(256) * (_COST_OF_DARKEST / OCCUPIED)
        own_costs[UNKNOWN] = own_costs[_UNKNOWN_AS_COST]
        distance = np.sqrt(np.maximum(self.gaps.take(places), 1)) * self.grid.resolution
        weights = (1 + own_costs).take(self.grid.cells.take(places))
        weights += self.safety.clearance_cost / distance
        if self.speed_limits is not None:
            weights *= np.maximum(self.safety.max_speed / self.speed_limits.take(places), 1)
        return np.minimum(weights, _MAX_WEIGHT).astype(np.float32)

    def _places(self, cells: Int32s) -> NDArray[np.intp]:
        return cells[:, 1].astype(np.intp) * self.grid.shape[1] + cells[:, 0]

    @cached_property
    def move_lengths(self) -> NDArray[np.float64]:
        return np.hypot(*STEPS[: self.grid.moves].T) * self.grid.resolution

    def successors(self, *, backwards: bool = False) -> Int32s:
        """States by moves: where each move leads, or -1. A diagonal needs both cells beside it.

        So that no door is lost, `pinches` are moves too. `backwards` lists the moves whose reverse
        is allowed.
        """
        table = np.empty((len(self.cells), self.grid.moves), np.int32)
        states = np.pad(np.where(self.drivable, self.state_of, -1), 1, constant_values=-1)
        _fill_successors(states, self.cells, self.pinches, self.space.against, 2 * backwards, table)
        return table

    @cached_property
    def pinches(self) -> Int32s:
        """Diagonal moves that are clear, though the robot fits in neither cell beside them.

        Each row has a move's (column, row), that of its end, and its number.
        """
        if self.grid.frame is None or self.grid.moves < 8:
            return np.empty((0, 5), np.int32)
        space = self.space._replace(against=NO_ONE_WAY)
        return np.array(_pinches(space, self.drivable, self.cells), np.int32).reshape(-1, 5)

    @cached_property
    def regions(self) -> Int32s:
        """A label for each state, or 0 if it is not drivable. No route joins two labels."""
        return self.grid.regions_of(self.drivable, self.pinches).labels.take(
            self._places(self.cells)
        )

    def line_is_clear(self, start: Sequence[float], end: Sequence[float]) -> bool:
        """Whether the robot may drive straight between two points, in fractional cells."""
        return line_is_clear(self.space, *map(float, start), *map(float, end))

    def describe(self) -> dict[str, Any]:
        """For a model's report."""
        regions = self.grid.regions_of(self.drivable, self.pinches)
        return {
            "units": self.grid.units,
            **asdict(self.safety),
            "free_cells": int(self.grid.free.sum()),
            "keepout_cells": int((self.grid.cells == KEEPOUT).sum()),
            "drivable_regions": regions.count,
            "largest_region": regions.largest[0]["cells"],
            "warnings": [regions.warning(self._cause_of(regions))] if regions.rooms > 1 else [],
        }

    def _cause_of(self, regions: Regions) -> str:
        """What parts the drivable floor into so many rooms."""
        keepout = self.grid.cells == KEEPOUT
        unmasked = self.passable | keepout
        if keepout.any() and self.grid.regions_of(self._fits(unmasked)).rooms < regions.rooms:
            return "the keepout mask"
        if self.grid.regions_of(unmasked).rooms < regions.rooms:
            return f"for a robot of radius {self.safety.robot_radius:g} {self.grid.units}, the map"
        return "the map"

    def snapshot(self) -> Snapshot:
        grid = self.grid.snapshot()
        arrays = dict(grid.arrays)
        if self.speed_limits is not None:
            arrays["speed_limits"] = self.speed_limits
        if len(self.cells) > np.count_nonzero(self.drivable):
            arrays["states"] = self.state_of >= 0
        return Snapshot({"grid": grid.meta, "safety": asdict(self.safety)}, arrays)

    @classmethod
    def from_snapshot(cls, stored: Snapshot) -> Self:
        grid = GridMap.from_snapshot(Snapshot(stored.meta["grid"], stored.arrays))
        limits, states = stored.arrays.get("speed_limits"), stored.arrays.get("states")
        for array, dtype in ((limits, np.float32), (states, np.bool_)):
            if array is not None and (array.dtype != dtype or array.shape != grid.shape):
                raise TypeError("the floor's arrays have the wrong type or shape")
        if limits is not None and not (limits > 0).all():
            raise ValueError("a speed limit is not positive")
        if states is not None and np.count_nonzero(states) > MAX_FLOOR_CELLS:
            raise ValueError("the floor has too many states")
        return cls(grid, Safety(**stored.meta["safety"]), limits, states)


@compiled
def _fill_successors(
    states: Int32s,
    cells: Int32s,
    pinches: Int32s,
    against: NDArray[np.uint8],
    flip: int,
    table: Int32s,
) -> None:
    """`states` has a border, and -1 where the robot does not fit. Move m obeys bit `m ^ flip`."""
    for state in range(len(cells)):
        x, y = cells[state, 0], cells[state, 1]
        for move in range(table.shape[1]):
            to_x, to_y = x + STEPS[move, 0], y + STEPS[move, 1]
            reached = states[to_y + 1, to_x + 1]
            if min(states[y + 1, x + 1], states[y + 1, to_x + 1], states[to_y + 1, x + 1]) < 0:
                reached = -1
            if reached >= 0 and against.size:
                banned = (against[y, x] | against[to_y, to_x]) >> (move ^ flip) & 1
                reached = -1 if banned else reached
            table[state, move] = reached
    for x, y, to_x, to_y, move in pinches:
        if not (against.size and (against[y, x] | against[to_y, to_x]) >> (move ^ flip) & 1):
            table[states[y + 1, x + 1], move] = states[to_y + 1, to_x + 1]


@compiled
def _pinches(space: Space, drivable: Mask, cells: Int32s) -> list[tuple[int, int, int, int, int]]:
    found = [(0, 0, 0, 0, 0) for _ in range(0)]
    for state in range(len(cells)):
        x, y = cells[state, 0] + 0, cells[state, 1] + 0  # The sums have 64 bits, as `found` does.
        if not drivable[y, x] or y + 1 == drivable.shape[0] or drivable[y + 1, x]:
            continue
        for move in (4, 5):  # Down and to the right, and down and to the left.
            to_x = x + STEPS[move, 0]
            if not 0 <= to_x < drivable.shape[1] or drivable[y, to_x] or not drivable[y + 1, to_x]:
                continue
            if line_is_clear(space, float(x), float(y), float(to_x), y + 1.0):
                found.append((x, y, to_x, y + 1, move))
                found.append((to_x, y + 1, x, y, move ^ 2))
    return found
