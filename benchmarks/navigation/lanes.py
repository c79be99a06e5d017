"""The lane graph's size, detour and lasting ids, on each map given and on generated buildings.

    python -m benchmarks.navigation.lanes [MAP...]

The detour is the mean of (walk to the nearest lane + ride + walk from the nearest lane) / the best
8-connected route, over random trips of 10 m or more. Each pallet is put at a random spot, and the
map is trained again.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.common import cpu_timed, output, print_table
from testkit.lane_check import Lanes, Trips, metric_map, with_pallet
from waypost.methods import prepare
from waypost.methods.opening import open_world
from waypost.pictures.route_graph import draw_route_graph
from waypost.run import Run

RADIUS, PALLETS = 0.3, 10


def office():
    """40 × 24 m: two corridors, and rooms of random widths with 1 m doors."""
    free, random = np.ones((240, 400), bool), np.random.default_rng(0)
    for top, bottom, doors in (0, 50, [50]), (70, 170, [70, 170]), (190, 239, [190]):
        walls = 20 + np.cumsum([0, *random.integers(35, 65, 12)])
        walls = [*walls[walls < 350], 380]
        free[[top, bottom], 20:381] = free[top:bottom, walls] = False
        for wall in walls[:-1]:
            free[doors, wall + 12 : wall + 22] = True
    return free


def hall():
    """50 × 40 m of open floor, with a few pillars."""
    free = np.ones((400, 500), bool)
    free[50::100, 50::100] = False
    return ndimage.minimum_filter(free, 6)


def racks():
    """36 × 30 m of aisles, turned by 30°."""
    free = np.ones((300, 360), bool)
    for left in range(30, 330, 30):
        free[30:140, left : left + 12] = free[165:270, left : left + 12] = False
    return ndimage.rotate(free, 30, order=0)


def maps(paths):
    yield from map(open_world, paths)
    yield from (metric_map(make(), name=make.__name__) for make in (office, hall, racks))


def trained(grid):
    return prepare(grid, None, 0, {"robot_radius": RADIUS}).run(Run())


def kept_after_pallets(floor, lanes):
    """For each pallet, the share of the nodes over 3 m from it that keep their id and place."""
    roomy = np.argwhere(floor.clearance > 2 * RADIUS)[:, ::-1]
    for position in floor.grid.to_positions(np.random.default_rng(0).choice(roomy, PALLETS)):
        later = Lanes(trained(with_pallet(floor.grid, position)).route_graph())
        yield lanes.kept_in(later, position).mean()


def row(grid):
    model = trained(grid)
    geojson, seconds = cpu_timed(model.route_graph)
    draw_route_graph(grid, geojson, output(f"{Path(grid.name).stem}-lanes.png"))
    lanes, floor = Lanes(geojson), model.navigator.floor
    detours, kept = Trips(floor, starts=40).detours(lanes), list(kept_after_pallets(floor, lanes))
    return (
        Path(grid.name).stem,
        len(lanes.nodes),
        len(lanes.pairs),
        f"{lanes.separation():.2f}",
        f"{lanes.clearance(grid):.3f}",
        f"{detours.mean():.3f}" if len(detours) else "no such trips",
        f"{np.mean(kept):.1%} ({np.min(kept):.0%})",
        f"{seconds:.1f}",
    )


if __name__ == "__main__":
    header = ["Map", "Nodes", "Lanes", "Separation, m", "Clearance, m", "Detour"]
    print_table([*header, "Nodes kept, mean (least)", "CPU s"], map(row, maps(sys.argv[1:])))
