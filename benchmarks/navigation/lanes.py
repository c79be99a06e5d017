"""The lane graph's size, detour and lasting ids, on each map given and on generated buildings.

    python -m benchmarks.navigation.lanes [MAP...]

The detour is the mean of (walk to the nearest lane + ride + walk from the nearest lane) / the best
8-connected route, over random trips of 10 m or more. Each pallet is put at a random spot, and the
map is trained again.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.common import cpu_timed, output, print_table
from benchmarks.navigation.sites import RADIUS, maps, trained
from testkit.lane_check import Lanes, Trips, with_pallet
from waypost.pictures.route_graph import draw_route_graph

PALLETS = 8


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
