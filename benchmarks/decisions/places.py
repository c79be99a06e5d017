"""Whether places stand where the junctions are.

python -m benchmarks.decisions.places shapes|buildings|constants
python -m benchmarks.decisions.places halved MAP...
"""

import sys
from dataclasses import replace
from itertools import product
from unittest.mock import patch

import numpy as np

from benchmarks.common import print_table
from testkit.buildings import KINDS, TUNED_ON, matches, star
from testkit.lane_check import metric_map
from waypost.decisions.places import floors, pillars
from waypost.maps.floor import Floor
from waypost.maps.grid import FREE, OCCUPIED, GridMap
from waypost.methods import open_world

WIDTHS = 1, 2, 3, 4, 6, 10, 20, 60
STRAIGHT = 0, 180
SHAPES = {
    "corridor": STRAIGHT,
    "bend of 90°": (0, 90),
    "bend of 45°": (0, 135),
    "hairpin": (0, 50),
    "corridor with a pillar": STRAIGHT,
    "corridor with alcoves": STRAIGHT,
    "T": (0, 90, 180),
    "Y": (0, 120, 240),
    "crossing": (0, 90, 180, 270),
    "crossing at 60°": (0, 60, 180, 240),
}
CHANGES = [
    (floors, "OUTER", (2.0, 3.2)),
    (floors, "NESTED", (1.0, 2.0)),
    (floors, "FACING", (0.0,)),
    (floors, "FORKS", (1.15,)),
    (pillars, "LONE_PILLAR", (0.0, 2.5)),
    (pillars, "PILLAR_AMONG_PEERS", (0.0, 2.0)),
]


def found_in(grid):
    """Each place's column, row and radius, in cells."""
    floor = Floor(grid)
    found = floors.floor_junctions(floor.state_of, floor.safety.robot_radius, grid.resolution)
    rows = [(*floor.cells[j.states[0]], j.radius / grid.resolution) for j in found]
    return np.array(rows).reshape(-1, 3)


def shape_trials(name, widths):
    """Whether each drawing has just its junction. Under 3 cells, only square ones can be drawn."""
    rng, plain = np.random.default_rng(0), "with" not in name
    for width, (turned, ragged) in product(widths, ((0, 0), (1, 0), (1, 0.03))):
        if width < 3 and (turned or not plain or any(arm % 90 for arm in SHAPES[name])):
            continue
        building = star(width, SHAPES[name], length=4)
        if "pillar" in name:
            building.box(-width / 6, -width / 6, width / 6, width / 6, free=False)
        if "alcoves" in name:
            building.box(-2 * width, -width, -width, width)
            building.box(width, 0, 1.6 * width, 0.85 * width)
        free, known = building.draw(1, turned * rng.uniform(0, np.pi), ragged * width)
        found = found_in(GridMap.from_floor(name, free, 8))
        yield matches(found[:, :2], known) == len(found) == len(known)


def shapes():
    trials = {name: list(shape_trials(name, WIDTHS)) for name in SHAPES}
    print_table(["Shape", "Right"], ((name, f"{sum(t)} of {len(t)}") for name, t in trials.items()))


def tally(kind, seeds, resolution=0.05):
    """Places that are right, places and junctions; then the places, seed by seed."""
    counts, places = np.zeros(3, int), []
    for seed in seeds:
        angle = np.random.default_rng(seed).uniform(0, np.pi)
        free, known = kind(seed).draw(resolution, angle, ragged=0.03, specks=0.02, seed=seed)
        places.append((grid := metric_map(free, resolution), found := found_in(grid)))
        counts += matches(found[:, :2], known), len(found), len(known)
    return counts, places


def kept_when_halved(grid, found):
    """How many places have one of their own, within their radius, at half the resolution."""
    height, width = (side // 2 for side in grid.shape)
    free = grid.free[: 2 * height, : 2 * width].reshape(height, 2, width, 2).all((1, 3))
    frame = grid.frame and replace(grid.frame, resolution=2 * grid.resolution)
    cells = np.where(free, np.uint8(FREE), np.uint8(OCCUPIED))
    coarse = found_in(replace(grid, cells=cells, frame=frame, spawns=()))
    return matches(2 * coarse[:, :2] + 0.5, found)


def buildings():
    def row(kind):
        (right, found, known), places = tally(kind, range(100, 108))
        kept = sum(kept_when_halved(*place) for place in places)
        shares = (f"{share:.3f}" for share in (right / found, right / known, kept / found))
        return kind.__name__, "yes" if kind in TUNED_ON else "no", known, *shares

    header = ["Kind", "Tuned on", "Junctions", "Precision", "Recall", "Kept at half resolution"]
    print_table(header, map(row, KINDS))


def constants():
    def row(label):
        right, found, known = sum(tally(kind, range(100, 102), 0.1)[0] for kind in KINDS)
        trials = [right for name in SHAPES for right in shape_trials(name, (6, 14))]
        return (
            label,
            f"{right / found:.3f}",
            f"{right / known:.3f}",
            f"{sum(trials)} of {len(trials)}",
        )

    def rows():
        yield row("none")
        for module, name, values in CHANGES:
            for value in values:
                label = f"{name} {getattr(module, name)} → {value}"
                with patch.object(module, name, value):
                    changed = row(label)
                yield changed

    print_table(["Change", "Precision", "Recall", "Shapes right"], rows())


def halved(*paths):
    def row(path):
        found = found_in(grid := open_world(path))
        return grid.name, len(found), kept_when_halved(grid, found)

    print_table(["Map", "Places", "Kept at half resolution"], map(row, paths))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (shapes, buildings, constants, halved)}
    parts[sys.argv[1]](*sys.argv[2:])
