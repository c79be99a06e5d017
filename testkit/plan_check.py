"""Judge plans with code that shares nothing with Waypost: not its readers, frames or distances."""

import math
from dataclasses import dataclass, replace
from itertools import product

import numba
import numpy as np
import shapely
import yaml
from PIL import Image
from scipy import ndimage, sparse

_ROUNDING = 1e-6  # Metres.
_HEADING_ROUNDING = 0.005
_LINES, _SAMPLES = 24, 25  # Tried from an end of a trip, and points along a short line.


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

    def squares(self, rows, columns, shrink=0.0):
        offsets = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)]) * (0.5 - shrink)
        corners = self.centres(rows[:, None] + offsets[:, 0], columns[:, None] + offsets[:, 1])
        return shapely.polygons(corners)

    def pixels(self, points):
        """The rows and columns of `points`, and which of them are on the map."""
        x, y, yaw = self.origin
        point = (points[:, 0] - x + 1j * (points[:, 1] - y)) * np.exp(-1j * yaw) / self.resolution
        rows, columns = len(self.free) - 1 - np.floor(point.imag), np.floor(point.real)
        inside = (rows >= 0) & (rows < len(self.free)) & (columns >= 0)
        return rows.astype(int), columns.astype(int), inside & (columns < self.free.shape[1])


@dataclass(frozen=True)
class Trip:
    start: tuple
    goal: tuple
    tolerance: float = 0.0
    obstacles: tuple = ()


class RosJudge:
    """The robot is a disc, and blocked cells are squares. `rules` are dictionaries of fields."""

    def __init__(self, path, radius, keepout=None):
        self.map, self.radius = RosMap(path), radius
        self.cell = self.map.resolution
        self._points = self.map.centres(*np.indices(self.map.free.shape))
        self.open = self.map.free.copy()
        if keepout:
            mask = RosMap(keepout)
            zones = shapely.union_all(mask.squares(*np.nonzero(mask.occupied)), grid_size=1e-9)
            near = np.nonzero(self._cells_near(zones, self.cell))
            hit = shapely.intersects(zones, self.map.squares(*near, shrink=1e-3))
            self.open[near[0][hit], near[1][hit]] = False
        walled = np.pad(self.open, 1)
        rows, columns = np.nonzero(~walled & ndimage.binary_dilation(walled, np.ones((3, 3))))
        self._walls = shapely.STRtree(self.map.squares(rows - 1, columns - 1))
        doubtful = ndimage.distance_transform_edt(walled)[1:-1, 1:-1] < radius / self.cell + 1
        doubtful &= self.open
        self.drivable = self.open.copy()
        self.drivable[doubtful] = self.is_clear(self._points[doubtful])
        self.centres = self._points[self.drivable]
        """Of the drivable cells, row by row."""
        self.size = np.ptp(self.centres, axis=0).mean()
        self.margin = self._points[self.open & ~self.drivable]
        self.regions = ndimage.label(self.drivable)[0][self.drivable]
        self.set_rules([])

    def set_rules(self, rules):
        zones = [(rule, shapely.Polygon(rule["polygon"])) for rule in rules if "polygon" in rule]
        self._closed = [shape for rule, shape in zones if rule["kind"] == "closed"]
        self._one_way = [(shape, rule["heading"]) for rule, shape in zones if "heading" in rule]
        self._slow = [(shape, rule["speed"]) for rule, shape in zones if "speed" in rule]
        self._lattice = None

    def is_clear(self, points):
        """Whether the robot, at each point off the walls, keeps its radius from them."""
        clear = np.ones(len(points), bool)
        near = self._walls.query(shapely.points(points), "dwithin", self.radius + _ROUNDING)
        clear[near[0]] = False
        return clear

    def faults(self, plan, trip, top_speed=1.0):
        """What is wrong with a plan. Only its way out may come within the radius of anything."""
        path, corners = np.array(plan.path), np.array(plan.waypoints)[:, :2]
        steps = np.hypot(*np.diff(path, axis=0).T) / self.cell
        lengths, miss = np.hypot(*np.diff(corners, axis=0).T), math.dist(corners[-1], trip.goal[:2])
        checks = {
            "wrong start": tuple(corners[0]) == trip.start[:2],
            "wrong end": miss <= trip.tolerance * (1 + 1e-5),
            "stops short": not miss or not self.has_route(replace(trip, tolerance=0.0)),
            "wrong heading": trip.goal[2:] in ((), plan.waypoints[-1][2:]),
            "not cell by cell": (np.isclose(steps, 1) | np.isclose(steps, math.sqrt(2))).all(),
            "wrong length": math.isclose(steps.sum() * self.cell, plan.length, rel_tol=1e-6),
            "wrong duration": math.isclose(
                (lengths / plan.speeds).sum(), plan.duration, rel_tol=1e-5
            ),
            "too fast": self._obeys_speeds(corners, plan.speeds, top_speed),
            "bad way out": not plan.way_out or self._is_way_out(plan.way_out, corners, trip),
        }
        lines = {"path": path, "line": corners, "pose": np.reshape(plan.poses, (-1, 3))[:, :2]}
        for name, points in lines.items():
            if name != "path":
                checks[f"{name} against a one-way zone"] = self._obeys_one_way(points)
            if plan.way_out and len(points):
                points = points[np.isclose(points, plan.way_out[1], 0, 1e-6).all(1).argmax() :]
            if name == "path":
                checks["path against a one-way zone"] = self._obeys_one_way(points)
            checks[f"{name} too near"] = not len(points) or self._keeps_radius(points, trip)
        return [fault for fault, passed in checks.items() if not passed]

    def justifies(self, reason, trip):
        """Whether a refusal is right. Zones and obstacles may be rounded out to whole cells."""
        if self.has_route(trip):
            return False
        if reason == "START_BLOCKED":
            return self._clearances(np.array([trip.start[:2]]), trip, rounded=True).min() <= 0
        if reason == "GOAL_BLOCKED":
            gap = self._clearances(np.array([trip.goal[:2]]), trip, rounded=True).min()
            return gap <= self.radius + _ROUNDING and not self._within(trip, self._room(trip)).any()
        return reason == "NO_PATH"

    def has_route(self, trip):
        """Whether moves between cells join the trip's ends, by straight lines to and from them."""
        room = self._room(trip)
        goals = self._within(trip, room) | self._joined(trip, room, leaving=False)
        if not goals.any():
            return False
        starts = np.argwhere(self._joined(trip, room, leaving=True))
        return bool((_flood(room, self._lattice[1], starts) & goals).any())

    def _room(self, trip):
        """The cells with room for the robot."""
        if self._lattice is None:
            room, banned = self.drivable.copy(), np.zeros((*self.open.shape, 3, 3), bool)
            for zone in self._closed:
                room &= ~self._cells_near(zone, self.radius + 1.5 * self.cell)
            moves = self.map.centres(*np.indices((3, 3))) - self.map.centres(1, 1)
            for zone, heading in self._one_way:
                backwards = moves @ (math.cos(heading), math.sin(heading)) < -1e-9
                banned[self._cells_near(zone, 0.75 * self.cell)] |= backwards
            self._lattice = room, banned
        room = self._lattice[0].copy()
        for x, y, radius in trip.obstacles:
            room &= ~self._cells_near(shapely.Point(x, y), radius + self.radius + self.cell)
        return room

    def _within(self, trip, room):
        if not trip.tolerance:
            return np.zeros_like(room)
        return room & self._cells_near(shapely.Point(trip.goal[:2]), trip.tolerance - _ROUNDING)

    def _joined(self, trip, room, leaving):
        """Some cells within a diameter that a straight line joins to the start, or to the goal.

        From a start that is too near something, the line must gain on all that is too near.
        """
        end = np.array((trip.start if leaving else trip.goal)[:2])
        near = room & self._cells_near(shapely.Point(end), 2 * self.radius)
        gap = self._clearances(end[None], trip, rounded=True).min()
        if gap <= (0 if leaving else self.radius + _ROUNDING) or not near.any():
            return np.zeros_like(room)
        near.flat[np.delete(found := np.flatnonzero(near), np.s_[:: len(found) // _LINES + 1])] = 0
        fractions = np.linspace(0, 1, 2 * _SAMPLES)[:, None, None] ** 2  # Finest at the start.
        points = end + fractions * (self._points[near] - end)
        gaps = self._clearances(points.reshape(-1, 2), trip, rounded=True)
        gaps = gaps.reshape(-1, *points.shape[:2])
        roomy = self.radius + self.cell / 10  # Covers what lies between two samples.
        safe = ((gaps[:, :-1] > roomy) & (gaps[:, 1:] > roomy)).all(1)
        if leaving:
            safe |= ((np.diff(gaps, axis=1) > 1e-3 * self.cell) | (gaps[:, :-1] > roomy)).all(1) & (
                np.diff(gaps.clip(None, roomy), axis=1) >= 0
            ).all(1)
        safe = safe.all(0)
        lines = shapely.linestrings(points[[0, -1]].swapaxes(0, 1))
        directions = (self._points[near] - end) * (1 if leaving else -1)
        for zone, heading in self._one_way:  # A line counts as the moves on both sides of it.
            ahead = directions @ (math.cos(heading), math.sin(heading))
            forwards = ahead > 0.71 * np.hypot(*directions.T)
            safe &= forwards | ~shapely.dwithin(zone, lines, 1.5 * self.cell)
        near[near] = safe
        return near

    def _cells_near(self, shape, distance):
        """The cells whose centre is within a distance of a shape."""
        box = np.reshape(shapely.bounds(shape), (2, 2)) + distance * np.array([[-1], [1]])
        rows, columns, _ = self.map.pixels(np.array(list(product(*box.T))))
        window = tuple(
            slice(max(axis.min(), 0), max(axis.max() + 1, 0)) for axis in (rows, columns)
        )
        near = np.zeros(self.open.shape, bool)
        grown = shape.buffer(distance, quad_segs=64)  # At most 0.01% short.
        shapely.prepare(grown)
        near[window] = shapely.intersects_xy(grown, *np.moveaxis(self._points[window], 2, 0))
        return near

    def _clearances(self, points, trip, rounded=False):
        """From each point (column) to the walls, each closed zone and each obstacle (rows)."""
        shapes, (rows, columns, inside) = shapely.points(points), self.map.pixels(points)
        inside[inside] = self.open[rows[inside], columns[inside]]
        walls = self._walls.query_nearest(shapes, return_distance=True, all_matches=False)[1]
        zones = [
            shapely.distance(zone, shapes) - rounded * 1.5 * self.cell for zone in self._closed
        ]
        discs = [np.hypot(*(points - (x, y)).T) - radius for x, y, radius in trip.obstacles]
        return np.array([walls * inside, *zones, *discs])

    def _keeps_radius(self, points, trip):
        ends = np.stack([points, np.vstack([points[1:], points[-1:]])], axis=1)
        lines, least = shapely.linestrings(ends), self.radius - _ROUNDING
        whole = shapely.linestrings(np.vstack([points, points[-1:]]))
        return (
            self._clearances(points[:1], trip).min() > least
            and not self._walls.query(lines[:-1], "dwithin", least).size
            and all(zone.distance(whole) > least for zone in self._closed)
            and all(shapely.Point(x, y).distance(whole) > r + least for x, y, r in trip.obstacles)
        )

    def _obeys_one_way(self, points):
        steps = np.diff(points, axis=0)
        for zone, heading in self._one_way:
            ahead = steps @ (math.cos(heading), math.sin(heading))
            backwards = ahead < -_HEADING_ROUNDING * np.hypot(*steps.T) - _ROUNDING
            if self._crosses(zone, points, backwards):
                return False
        return True

    def _obeys_speeds(self, corners, speeds, top_speed):
        speeds = np.array(speeds)
        too_fast = (
            self._crosses(zone, corners, speeds > limit + 1e-6) for zone, limit in self._slow
        )
        return len(speeds) == len(corners) - 1 and (speeds <= top_speed).all() and not any(too_fast)

    def _crosses(self, zone, points, chosen):
        """Whether one of the chosen lines between `points` runs inside a zone."""
        lines = shapely.linestrings(np.stack([points[:-1], points[1:]], axis=1)[chosen])
        return (shapely.length(shapely.intersection(zone, lines)) > 1e-3 * self.cell).any()

    def _is_way_out(self, way_out, corners, trip):
        """It is needed, short, and the first line; and it enters nothing that it starts outside."""
        points = np.linspace(*way_out, _SAMPLES)
        gaps = self._clearances(points, trip)
        rounded = self._clearances(points[:1], trip, rounded=True).min()
        longest = max(2 * self.radius + self.cell, 2 * self.cell) + trip.tolerance * (rounded <= 0)
        return (
            np.array_equal(way_out, corners[:2])
            and rounded <= self.radius + _ROUNDING
            and math.dist(*way_out) <= longest + _ROUNDING
            and (gaps[gaps[:, 0] > 0] > 0).all()
            and gaps[0].min() >= min(gaps[0, 0], self.radius) - self.cell / 10
        )


@numba.njit(cache=True)
def _flood(room, banned, starts):
    """The cells that moves lead to from `starts`. `banned[row, column]` is 3 × 3 moves."""
    reached, waiting = np.zeros_like(room), [(row, column) for row, column in starts]
    for row, column in waiting:
        reached[row, column] = True
    while waiting:
        row, column = waiting.pop()
        for y in range(max(row - 1, 0), min(row + 2, room.shape[0])):
            for x in range(max(column - 1, 0), min(column + 2, room.shape[1])):
                if reached[y, x] or not (room[y, x] and room[y, column] and room[row, x]):
                    continue
                down, across = y - row + 1, x - column + 1
                if not (banned[row, column, down, across] or banned[y, x, down, across]):
                    reached[y, x] = True
                    waiting.append((y, x))
    return reached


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
