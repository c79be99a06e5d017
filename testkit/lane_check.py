"""Measure a nav2_route graph from its GeoJSON, with none of the code that laid it out."""

from dataclasses import replace
from functools import cache, cached_property
from itertools import product

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from waypost.maps.floor import Floor
from waypost.maps.grid import OCCUPIED, Frame, GridMap
from waypost.mdp import Graph


def metric_map(free, resolution=0.1, origin=(0, 0, 0), name="site"):
    return replace(GridMap.from_floor(name, free, 8), frame=Frame(resolution, *origin))


def with_pallet(grid, centre):
    """The map with a block of 1.2 m × 0.8 m at a position."""
    column, row = grid.to_cells([centre])[0]
    across, down = round(0.6 / grid.resolution), round(0.4 / grid.resolution)
    cells = grid.cells.copy()
    cells[max(row - down, 0) : row + down, max(column - across, 0) : column + across] = OCCUPIED
    return replace(grid, cells=cells)


class Lanes:
    def __init__(self, geojson):
        features = [(f["properties"], f["geometry"]) for f in geojson["features"]]
        self.nodes = {p["id"]: p["metadata"] for p, g in features if g["type"] == "Point"}
        self.edges = [p for p, g in features if g["type"] == "LineString"]
        self.positions = np.array([g["coordinates"] for _, g in features if g["type"] == "Point"])
        number = {key: index for index, key in enumerate(self.nodes)}
        arcs = [(number[edge["startid"]], number[edge["endid"]]) for edge in self.edges]
        self.arcs = np.array(arcs, np.int32).reshape(-1, 2)
        self.pairs = np.unique(np.sort(self.arcs), axis=0)
        self.lines = shapely.linestrings(self.positions[self.pairs])

    def matrix(self, costs=None):
        """Each edge's length, or its entry in `costs`."""
        if costs is None:
            costs = np.linalg.norm(np.subtract(*self.positions[self.arcs.T]), axis=1)
        return sparse.csr_array((costs, self.arcs.T), (len(self.nodes),) * 2)

    @cached_property
    def distances(self):
        return dijkstra(self.matrix())

    def nearest(self, position):
        return int(np.linalg.norm(self.positions - position, axis=1).argmin())

    def most_at_a_node(self):
        return int(np.bincount(self.pairs.ravel(), minlength=1).max())

    def separation(self, within=5.0):
        """The least distance between two nodes, or two lanes without a common node."""
        shapes = np.concatenate([shapely.points(self.positions), self.lines])
        ends = np.concatenate([np.arange(len(self.nodes)).repeat(2).reshape(-1, 2), self.pairs])
        one, other = shapely.STRtree(shapes).query(shapes, "dwithin", within)
        apart = (ends[one][:, :, None] != ends[other][:, None]).all(axis=(1, 2))
        return shapely.distance(shapes[one[apart]], shapes[other[apart]]).min(initial=within)

    def clearance(self, grid):
        """The least distance from a lane to the edge of a cell that is not free."""
        rows, columns = np.nonzero(~np.pad(grid.free, 1))
        squares = shapely.STRtree(shapely.box(columns - 1.5, rows - 1.5, columns - 0.5, rows - 0.5))
        lines = shapely.linestrings(grid.to_grid(self.positions)[self.pairs])
        return squares.query_nearest(lines, return_distance=True)[1].min() * grid.resolution

    def kept_in(self, later, change, beyond=3.0):
        """For each node far from the position `change`: whether `later` has its id at its place."""
        places = dict(zip(later.nodes, later.positions.tolist(), strict=True))
        far = np.linalg.norm(self.positions - change, axis=1) > beyond
        same = [
            places.get(key) == at
            for key, at in zip(self.nodes, self.positions.tolist(), strict=True)
        ]
        return np.array(same)[far]

    def farthest_reuse(self, later):
        """The greatest distance between the two places of any node id."""
        places = dict(zip(later.nodes, later.positions, strict=True))
        pairs = zip(self.nodes, self.positions, strict=True)
        return max(np.linalg.norm(places.get(key, at) - at) for key, at in pairs)


class Trips:
    """Random trips in a floor's largest region, and the length of the best route for each.

    Lanes need not pass the cells' centres, so these routes may come a quarter cell nearer to walls.
    """

    def __init__(self, floor, shortest=10.0, starts=20, seed=0):
        radius = max(floor.safety.robot_radius - floor.grid.resolution / 4, 0)
        floor = Floor(floor.grid, replace(floor.safety, robot_radius=radius))
        self.floor, moves = floor, np.arange(floor.grid.moves)
        self.graph = Graph(floor.successors(), floor.move_lengths, opposite=moves ^ 2)
        regions = self.graph.regions
        largest = np.flatnonzero(regions == np.bincount(regions).argmax())
        random, self.trips = np.random.default_rng(seed), []
        for start in random.choice(largest, starts).tolist():
            best, ends = self.graph.cost_to_go(start), random.choice(largest, 40).tolist()
            self.trips += [(start, end, best[end]) for end in ends if best[end] >= shortest]

    def detours(self, lanes):
        """(The walk to the nearest lane + the ride + the walk from a lane) / the best route."""
        grid, lane_at = self.floor.grid, {}
        for lane, line in enumerate(shapely.segmentize(lanes.lines, grid.resolution)):
            columns, rows = grid.to_cells(shapely.get_coordinates(line)).T
            lane_at |= dict.fromkeys(self.floor.state_of[rows, columns].tolist(), lane)
        lane_at.pop(-1, None)
        walks = self.graph.cost_to_go(list(lane_at))

        @cache
        def boarding(state):
            foot = self.graph.follow(walks, state).states[-1]
            position, pair = grid.to_positions(self.floor.cells[foot]), lanes.pairs[lane_at[foot]]
            return position, pair, np.linalg.norm(lanes.positions[pair] - position, axis=1)

        found = []
        for start, end, best in self.trips:
            (here, firsts, to), (there, lasts, onward) = boarding(start), boarding(end)
            rides = [
                to[a] + lanes.distances[firsts[a], lasts[b]] + onward[b]
                for a, b in product(range(2), repeat=2)
            ]
            ride = np.linalg.norm(there - here) if (firsts == lasts).all() else min(rides)
            found.append((walks[start] + ride + walks[end]) / best)
        return np.array(found)
