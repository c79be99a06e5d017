"""The route graph's size and detour, on generated buildings and on each map given.

    python -m benchmarks.navigation.route_graphs [MAP...]

The detour is the mean of (walk to the nearest node + route on the graph + walk from the nearest
node) / shortest route on the grid, over random trips of 10 m or more in the largest region.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

import waypost
from benchmarks.common import cpu_timed, output, print_table
from waypost.mdp import Graph
from waypost.pictures.route_graph import draw_route_graph

SWAGGER = {"depot": "470, 1.090", "warehouse": "780, 1.055", "willow": "2,252, disconnected"}
RESOLUTION = 0.05


def office():
    """40 × 24 m: two corridors, and rooms of random widths with 1 m doors."""
    free, random = np.ones((480, 800), bool), np.random.default_rng(0)
    for top, bottom, doors in (0, 100, [100]), (140, 340, [140, 340]), (380, 479, [380]):
        walls = 40 + np.cumsum([0, *random.integers(70, 130, 12)])
        walls = [*walls[walls < 700], 760]
        free[[top, bottom], 40:761] = free[top:bottom, walls] = False
        for wall in walls[:-1]:
            free[doors, wall + 25 : wall + 45] = True
    return free


def hall():
    """50 × 40 m of open floor, with a few pillars."""
    free = np.ones((800, 1000), bool)
    free[100::200, 100::200] = False
    return ndimage.minimum_filter(free, 12)


def racks():
    """36 × 30 m of aisles, turned by 30°."""
    free = np.ones((600, 720), bool)
    for left in range(60, 660, 60):
        free[60:280, left : left + 24] = free[330:540, left : left + 24] = False
    return ndimage.rotate(free, 30, order=0)


def saved(make):
    name = make.__name__
    Image.fromarray(np.where(make(), 254, 0).astype(np.uint8)).save(output(f"{name}.pgm"))
    fields = f"image: {name}.pgm\nresolution: {RESOLUTION}\norigin: [0, 0, 0]\nnegate: 0\n"
    output(f"{name}.yaml").write_text(fields + "free_thresh: 0.196\noccupied_thresh: 0.65\n")
    return output(f"{name}.yaml")


def network(geojson):
    """The nodes' positions, and the edges' lengths as a matrix."""
    features = [(f["properties"], f["geometry"]) for f in geojson["features"]]
    positions = np.array([g["coordinates"] for _, g in features if g["type"] == "Point"])
    ends = np.array([(p["startid"], p["endid"]) for p, _ in features if "startid" in p], np.int32)
    starts, stops = ends.reshape(-1, 2).T
    lengths = np.linalg.norm(positions[starts] - positions[stops], axis=1)
    return positions, sparse.csr_array((lengths, (starts, stops)), (len(positions),) * 2)


def detours(floor, geojson, shortest=10, starts=40):
    """Each trip's detour; inf where the graph has no route."""
    grid = Graph(floor.successors(), floor.move_lengths, opposite=np.arange(floor.grid.moves) ^ 2)
    positions, edges = network(geojson)
    columns, rows = floor.grid.to_cells(positions).T
    nodes = floor.state_of[rows, columns].tolist()
    walks = grid.cost_to_go(nodes)

    def nearest(state):
        return nodes.index(grid.follow(walks, state).states[-1])

    largest = np.flatnonzero(grid.regions == np.bincount(grid.regions).argmax())
    random, found = np.random.default_rng(0), []
    for start in random.choice(largest, starts):
        best, driven = grid.cost_to_go(start), dijkstra(edges, indices=nearest(start))
        for end in random.choice(largest, 50):
            if best[end] >= shortest:
                found.append((walks[start] + driven[nearest(end)] + walks[end]) / best[end])
    return np.array(found)


def row(path):
    model = waypost.train(path)
    geojson, seconds = cpu_timed(model.route_graph)
    draw_route_graph(model.layout(), geojson, output(f"{path.stem}-graph.png"))
    positions, edges = network(geojson)
    trips, name = detours(model.estimator.floor, geojson), path.stem.split("-2010")[0]
    area = model.state_count * model.estimator.floor.grid.resolution**2
    counts = f"{area:,.0f}", f"{len(positions):,}", f"{edges.nnz // 2:,}"
    detour = f"{trips.mean():.3f}" if len(trips) else "no such trips"
    return name, *counts, detour, np.isinf(trips).sum(), f"{seconds:.1f}", SWAGGER.get(name, "")


if __name__ == "__main__":
    header = ["Map", "Floor, m²", "Nodes", "Two-way edges", "Detour", "Trips with no route"]
    paths = [*map(Path, sys.argv[1:]), *map(saved, (office, hall, racks))]
    print_table([*header, "CPU s", "SWAGGER's nodes, detour"], map(row, paths))
