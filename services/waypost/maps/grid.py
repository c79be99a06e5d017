"""`GridMap`: what a map file says, cell by cell, and where those cells lie in the world."""

import math
from dataclasses import asdict, astuple, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waypost.errors import InvalidInput, LimitExceeded
from waypost.snapshot import Snapshot

if TYPE_CHECKING:
    from waypost.maps.regions import Regions

# Cells hold ROS's occupancy values, where 1 to 99 is floor that costs more to cross.
FREE, OCCUPIED, KEEPOUT, UNKNOWN = 0, 100, 101, 255

STEPS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)], np.int32)
"""Each move's change of (column, row): right, down, left, up, then the diagonals from down-right.

The reverse of move `a` is `a ^ 2`.
"""

MAX_CELLS = 8192 * 8192
MAX_SIDE = 32_000  # Squared distances then fit in 32 bits.
MAX_COORDINATE = 1e9
MIN_RESOLUTION, MAX_RESOLUTION = 1e-4, 1e4


def check_size(name: str, width: int, height: int) -> None:
    """Readers call this before they allocate or decode anything."""
    if width * height > MAX_CELLS or max(width, height) > MAX_SIDE:
        limit = f"{MAX_CELLS:,} cells, and {MAX_SIDE:,} a side"
        message = f"{name} is {width:,} x {height:,} cells; the limit is {limit}"
        raise LimitExceeded("MAP_TOO_LARGE", message)


def as_positions(values: object, what: str) -> NDArray[np.float64]:
    """A batch of (x, y) as a new array with two columns."""
    try:
        positions = np.array(values, np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        positions = np.zeros(1)
    if positions.shape[1:] != (2,):
        if positions.shape != (0,):
            raise InvalidInput("BAD_POSITION", f"each {what} must be a pair of numbers, (x, y)")
        return positions.reshape(0, 2)
    return positions


def spell(position: ArrayLike) -> str:
    """A position as messages write it."""
    return "({:.10g}, {:.10g})".format(*np.asarray(position).tolist())


@dataclass(frozen=True)
class Frame:
    """Where a map lies in metres: the pose of its outer lower-left corner, and a cell's side."""

    resolution: float
    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0

    def __post_init__(self) -> None:
        if not MIN_RESOLUTION <= self.resolution <= MAX_RESOLUTION:
            limits = f"from {MIN_RESOLUTION:g} to {MAX_RESOLUTION:g} metres a cell"
            raise ValueError(f"resolution must be {limits}, but is {self.resolution}")
        for name, value in zip(("x", "y", "yaw"), astuple(self)[1:], strict=True):
            if not abs(value) <= MAX_COORDINATE:
                limit = f"a number within ±{MAX_COORDINATE:g}"
                raise ValueError(f"origin {name} must be {limit}, but is {value}")


@dataclass(frozen=True, eq=False)
class GridMap:
    """A map. A cell is (column, row) from the top left; a position is (x, y) in the map's frame."""

    name: str
    cells: NDArray[np.uint8]
    """Rows by columns of FREE, a cost from 1 to 99, OCCUPIED, KEEPOUT or UNKNOWN."""
    moves: int = 4
    """How many of STEPS may be taken: 4 or 8."""
    spawns: tuple[tuple[int, int], ...] = ()
    frame: Frame | None = None
    """Without a frame, a cell's position is its column and row."""

    default_method: ClassVar[str] = "routes"

    @classmethod
    def from_floor(
        cls,
        name: str,
        floor: ArrayLike,
        moves: int = 4,
        spawns: tuple[tuple[int, int], ...] = (),
    ) -> Self:
        """A map in cells that is free where `floor` is true and wall elsewhere."""
        return cls(name, np.where(floor, np.uint8(FREE), np.uint8(OCCUPIED)), moves, spawns)

    @property
    def shape(self) -> tuple[int, int]:
        return self.cells.shape[0], self.cells.shape[1]

    @property
    def free(self) -> NDArray[np.bool_]:
        return self.cells < OCCUPIED

    @property
    def resolution(self) -> float:
        """A cell's side, in the map's units."""
        return self.frame.resolution if self.frame else 1.0

    @property
    def units(self) -> str:
        return "metres" if self.frame else "cells"

    @property
    def yaw_doubt(self) -> str | None:
        """Why the origin's yaw needs a user's word: it moves some cell by over half a cell."""
        if self.frame is None:
            return None
        yaw, farthest = self.frame.yaw, math.hypot(self.shape[0] - 0.5, self.shape[1] - 0.5)
        if (shift := abs(2 * math.sin(yaw / 2)) * farthest) <= 0.5:
            return None
        return (
            f"the origin's yaw of {yaw:g} moves cells by up to {shift * self.resolution:.3g} m. "
            "Nav2 ignores it and other stacks apply it, so training needs origin_yaw set to "
            "'ignore' or 'apply'"
        )

    def with_yaw(self, choice: str | None) -> Self:
        """The map with its origin's yaw applied or ignored, as `origin_yaw` says."""
        if choice is None and (doubt := self.yaw_doubt):
            raise InvalidInput("AMBIGUOUS_YAW", f"{self.name}: {doubt}")
        if choice == "ignore" and self.frame:
            return replace(self, frame=replace(self.frame, yaw=0.0))
        return self

    @cached_property
    def placement(self) -> NDArray[np.float64]:
        """Six pairs. (position - [0]) @ [1:3] + [3] is the fractional (column, row).

        Adding [4] and rounding down gives the cell, which is on the map if it is below [5].
        """
        # A position on a border belongs to the cell on its greater side, despite rounding errors.
        half, size = 0.5 + 1e-9, self.shape[::-1]
        if self.frame is None:
            return np.array([(0, 0), (1, 0), (0, 1), (0, 0), (half, half), size])
        resolution, x, y, yaw = astuple(self.frame)
        cos, sin = math.cos(yaw) / resolution, math.sin(yaw) / resolution
        lower_left = -0.5, self.shape[0] - 0.5
        return np.array([(x, y), (cos, sin), (sin, -cos), lower_left, (half, 1 - half), size])

    def to_positions(self, cells: ArrayLike) -> NDArray[Any]:
        """The centres of `cells`: metres with a frame, otherwise the cells themselves."""
        if self.frame is None:
            return np.asarray(cells)
        back = self.placement[1:3].T * self.resolution**2
        # Rounding to a nanometre keeps 0.175 from reading 0.17500000000000002.
        return ((np.asarray(cells) - self.placement[3]) @ back + self.placement[0]).round(9)

    def to_grid(self, positions: NDArray[np.float64]) -> NDArray[np.float64]:
        """Positions as fractional (column, row), where a cell's centre is whole."""
        return (positions - self.placement[0]) @ self.placement[1:3] + self.placement[3]

    def cells_at(self, positions: NDArray[np.float64]) -> NDArray[np.int64]:
        """The cell that holds each position, or (-1, -1) where the map has none."""
        from waypost.maps.placing import cells_at  # Reading a map need not wait for numba.

        return cells_at(self.placement, positions)

    def to_cells(
        self, positions: ArrayLike, what: str = "position", reason: str = "OUTSIDE_MAP"
    ) -> NDArray[np.int64]:
        """The cell of each position in a batch. `what` and `reason` go into the error."""
        points = as_positions(positions, what)
        cells = self.cells_at(points)
        if cells.min(initial=0) < 0:
            bad = points[cells[:, 0].argmin()]
            if not np.isfinite(bad).all():
                raise InvalidInput("BAD_POSITION", f"{what} {spell(bad)} is not finite")
            raise InvalidInput(reason, f"{what} {spell(bad)} is off the map, which {self.span}")
        return cells

    @property
    def span(self) -> str:
        """The extent, as messages write it."""
        (left, right), (low, high) = self.extent()
        return f"spans x {left:.10g} to {right:.10g}, y {low:.10g} to {high:.10g} {self.units}"

    def blocked_by(self, column: int, row: int) -> str:
        """Where a position on a blocked cell is, as messages write it."""
        return {
            OCCUPIED: "on an occupied cell" if self.frame else "on a wall",
            KEEPOUT: "inside a keepout zone",
            UNKNOWN: "on an unknown cell",
        }[int(self.cells[row, column])]

    def corners(self) -> NDArray[np.float64]:
        """The positions of the image's outer corners: top left, top right, then the lower two."""
        height, width = self.shape
        return self.to_positions(np.array([(0, 0), (width, 0), (0, height), (width, height)]) - 0.5)

    def extent(self) -> list[list[float]]:
        """The least and greatest x, then y: of the outer edge in metres, or else of the cells."""
        if self.frame is None:
            return [[0, self.shape[1] - 1], [0, self.shape[0] - 1]]
        return [[float(axis.min()), float(axis.max())] for axis in self.corners().round(6).T]

    def known_window(self, keep: NDArray[Any] | None = None) -> tuple[slice, slice]:
        """The rows and columns worth showing: all that is known, the cells `keep`, and a border."""
        known = self.cells != UNKNOWN
        if keep is not None:
            known[keep[:, 1], keep[:, 0]] = True
        if not known.any():
            known[:] = True
        rows, columns = np.flatnonzero(known.any(axis=1)), np.flatnonzero(known.any(axis=0))
        border = int(max(np.ptp(rows), np.ptp(columns))) // 40
        return (
            slice(max(rows[0] - border, 0), min(rows[-1] + border + 1, self.shape[0])),
            slice(max(columns[0] - border, 0), min(columns[-1] + border + 1, self.shape[1])),
        )

    def regions_of(self, floor: NDArray[np.bool_], links: ArrayLike = ()) -> "Regions":
        from waypost.maps.regions import Regions  # Reading a map need not wait for scipy.

        return Regions(floor, links, self.to_positions, self.resolution**2 if self.frame else 0.0)

    def describe(self) -> dict[str, Any]:
        """The map's size, counts and disconnected regions, as JSON."""
        free = self.free
        regions = self.regions_of(free)
        x, y = self.extent()
        return {
            "name": self.name,
            "kind": "map",
            "width": self.shape[1],
            "height": self.shape[0],
            "units": self.units,
            "resolution": self.resolution,
            "origin": list(astuple(self.frame)[1:]) if self.frame else None,
            "extent": {"x": x, "y": y},
            "moves": self.moves,
            "free": int(free.sum()),
            "free_with_cost": int(free.sum() - (self.cells == FREE).sum()),
            "occupied": int((self.cells == OCCUPIED).sum()),
            "unknown": int((self.cells == UNKNOWN).sum()),
            "keepout": int((self.cells == KEEPOUT).sum()),
            "spawns": len(self.spawns),
            "regions": regions.count,
            "largest_regions": regions.largest,
            "warnings": [text for text in (self.yaw_doubt, regions.warning("the map")) if text],
        }

    def snapshot(self) -> Snapshot:
        frame = asdict(self.frame) if self.frame else None
        spawns = np.array(self.spawns, np.int32).reshape(-1, 2)
        meta = {"name": self.name, "moves": self.moves, "frame": frame}
        return Snapshot(meta, {"cells": self.cells, "spawns": spawns})

    @classmethod
    def from_snapshot(cls, stored: Snapshot) -> Self:
        """Rebuild what `snapshot` gave. Raises ValueError, TypeError or KeyError if it is wrong."""
        meta, cells, spawns = stored.meta, stored.arrays["cells"], stored.arrays["spawns"]
        if cells.dtype != np.uint8 or cells.ndim != 2:
            raise TypeError("the map's cells have the wrong type or shape")
        if not 0 < cells.size <= MAX_CELLS or max(cells.shape) > MAX_SIDE:
            raise ValueError("the map is empty or too large")
        if ((cells > KEEPOUT) & (cells != UNKNOWN)).any() or meta["moves"] not in (4, 8):
            raise ValueError("the map has an unknown kind of cell or move")
        if spawns.dtype != np.int32 or spawns.shape[1:] != (2,):
            raise TypeError("the map's spawns have the wrong type or shape")
        if ((spawns < 0) | (spawns >= cells.shape[::-1])).any():
            raise ValueError("a spawn is off the map")
        if (cells[spawns[:, 1], spawns[:, 0]] == UNKNOWN).any():
            raise ValueError("a spawn is on an unknown cell")
        frame = None if meta["frame"] is None else Frame(**meta["frame"])
        spawn_cells = tuple((column, row) for column, row in spawns.tolist())
        return cls(str(meta["name"]), cells, int(meta["moves"]), spawn_cells, frame)
