"""Judge plans with code that shares nothing with Waypost: not its readers, frames or distances."""

import math
from itertools import pairwise

import numpy as np
import yaml
from PIL import Image
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

_ROUNDING = 1e-7


class RosMap:
    """A trinary ROS map."""

    def __init__(self, path):
        keys = yaml.safe_load(path.read_text())
        pixels = np.asarray(Image.open(path.parent / keys["image"]).convert("RGBA"), float)
        grey = pixels[..., :3].mean(axis=2)
        p = grey / 255 if keys["negate"] else 1 - grey / 255
        known = (pixels[..., 3] == 255) & ((grey != 205) | bool(keys["negate"]))
        self.occupied = known & (p >= keys["occupied_thresh"])
        self.free = known & (p <= keys["free_thresh"])
        self.resolution, self.origin = keys["resolution"], keys["origin"]

    def centres(self, rows, columns):
        x, y, yaw = self.origin
        point = (columns + 0.5) + 1j * (len(self.free) - rows - 0.5)
        point = complex(x, y) + point * self.resolution * np.exp(1j * yaw)
        return np.stack([point.real, point.imag], axis=-1)

    def pixels(self, points):
        """The rows and columns of `points`, and which of them are on the map."""
        x, y, yaw = self.origin
        point = (points[:, 0] - x + 1j * (points[:, 1] - y)) * np.exp(-1j * yaw) / self.resolution
        rows, columns = len(self.free) - 1 - np.floor(point.imag), np.floor(point.real)
        inside = (rows >= 0) & (rows < len(self.free)) & (columns >= 0)
        return rows.astype(int), columns.astype(int), inside & (columns < self.free.shape[1])


class RosJudge:
    def __init__(self, path, radius, keepout=None):
        self.map, self.radius = RosMap(path), radius
        self.open = self.map.free.copy()
        rows, columns = np.nonzero(self.open)
        if keepout:
            mask = RosMap(keepout)
            row, column, inside = mask.pixels(self.map.centres(rows, columns))
            self.open[rows[inside], columns[inside]] = ~mask.occupied[row[inside], column[inside]]
        blocked_rows, blocked_columns = np.nonzero(~np.pad(self.open, 1))
        self._blocked = KDTree(self.map.centres(blocked_rows - 1, blocked_columns - 1))
        self.drivable = np.zeros_like(self.open)
        self.drivable[rows, columns] = self.is_clear(self.map.centres(rows, columns))
        self.centres = self.map.centres(*np.nonzero(self.drivable))
        """Of the drivable cells, row by row."""
        self.margin = self.map.centres(*np.nonzero(self.open & ~self.drivable))
        self.regions = connected_components(grid_graph(self.drivable), directed=False)[1]

    def is_clear(self, points):
        limit = self.radius + _ROUNDING
        return np.isinf(self._blocked.query(points, distance_upper_bound=limit)[0])

    def faults(self, plan, start, goal):
        """What is wrong with a plan. Only its way out of the margin may be within the radius."""
        path, corners = np.array(plan.path), np.array(plan.waypoints)[:, :2]
        steps = np.hypot(*np.diff(path, axis=0).T) / self.map.resolution
        clear = self.is_clear(path)
        out = int(clear.argmax())
        lines = [self._along(a, b) for a, b in pairwise(corners)]
        driven = np.concatenate([corners[:1], *lines])
        rows, columns, inside = self.map.pixels(np.concatenate([path, driven]))
        led_out = np.hypot(*(driven - path[0]).T) <= (out + 1) * 1.5 * self.map.resolution * (
            out > 0
        )
        checks = {
            "wrong ends": np.allclose([path[0], path[-1]], [start, goal], atol=1e-6, rtol=0),
            "waypoints' ends": np.array_equal(corners[[0, -1]], path[[0, -1]]),
            "not cell by cell": (np.isclose(steps, 1) | np.isclose(steps, math.sqrt(2))).all(),
            "wrong length": math.isclose(
                steps.sum() * self.map.resolution, plan.length, rel_tol=1e-6
            ),
            "closed cell": inside.all() and self.open[rows, columns].all(),
            "path too near": clear[out:].all(),
            "line too near": (self.is_clear(driven) | led_out).all(),
        }
        return [fault for fault, passed in checks.items() if not passed]

    def _along(self, a, b):
        """Points about a quarter of a cell apart, none of them on a cell's corner."""
        count = int(4 * math.dist(a, b) / self.map.resolution)
        return a + (b - a) * ((np.arange(count) + 1 / math.pi) / count)[:, None]


def grid_graph(floor, weights=None, diagonals=True):
    """Moves that cut no corner, between the cells of `floor` row by row, as a matrix for scipy."""
    index = np.full(np.add(floor.shape, 2), -1)
    index[1:-1, 1:-1][floor] = np.arange(count := floor.sum())
    weights = np.ones(count) if weights is None else weights
    rows, columns = np.nonzero(index >= 0)
    edges = []
    for down, across in [(0, 1), (1, 0), (1, 1), (1, -1)][: 4 if diagonals else 2]:
        target = index[rows + down, columns + across]
        sides = np.minimum(index[rows + down, columns], index[rows, columns + across])
        source = np.flatnonzero((target >= 0) & (sides >= 0))
        target = target[source]
        cost = math.hypot(down, across) * (weights[source] + weights[target]) / 2
        edges += [(cost, source, target), (cost, target, source)]
    cost, source, target = map(np.concatenate, zip(*edges, strict=True))
    return sparse.csr_array(
        (cost, (source.astype(np.int32), target.astype(np.int32))), (count, count)
    )


def movingai_floor(path):
    return np.array([[letter in ".GS" for letter in row] for row in path.read_text().split()[7:]])


def walked_length(floor, path):
    """The length of a path of cells, or NaN if it leaves the floor, jumps or cuts a corner."""
    x, y = np.array(path).T
    if min(x.min(), y.min()) < 0 or (np.maximum(abs(np.diff(x)), abs(np.diff(y))) != 1).any():
        return math.nan
    legal = floor[y, x].all() and floor[y[1:], x[:-1]].all() and floor[y[:-1], x[1:]].all()
    return np.hypot(np.diff(x), np.diff(y)).sum() if legal else math.nan
