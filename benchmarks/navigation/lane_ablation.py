"""The lane graph with each tuned number changed, on the maps given.

    python -m benchmarks.navigation.lane_ablation MAP...

A cell has the nodes of all the maps, and their mean detour.
"""

import math
import sys
from importlib import import_module
from unittest.mock import patch

import numpy as np

from benchmarks.common import print_table
from benchmarks.navigation.sites import trained
from testkit.lane_check import Lanes, Trips
from waypost.methods.opening import open_world

CHANGES = [
    ("Default spacing, 3 m", "build._METRES", 2.5, 4),
    ("Margin from walls, 1/6 spacing", "costmap._MARGIN", 1 / 12, 1 / 3),
    ("Closest two lanes in an aisle, 0.6 spacings", "costmap._CLOSEST_PAIR", 0.3, 1.2),
    ("Least turn of a corner, 50°", "seeds._CORNER", math.radians(25), math.radians(89)),
    ("Largest pillar, 1 spacing", "seeds._PILLAR", 0.5, 2),
    ("Way round that earns a passage, 1.5", "completing._STRETCH", 1.2, 3),
    ("Farthest cell from a lane, 0.75 spacings", "completing._FARTHEST", 0.4, 1.5),
    ("Cost of a bend, 0.5 spacings", "fitting._NODE_COST", 0.1, 2),
    ("Worth of a shortcut, 0.04", "shortcuts._WORTH", 0.01, math.inf),
    ("Worth of one that crosses, 0.15", "shortcuts._WORTH_A_NODE", 0.04, math.inf),
]


def measured(models, trips):
    graphs = [Lanes(model.route_graph()) for model in models]
    detours = [each.detours(lanes).mean() for each, lanes in zip(trips, graphs, strict=True)]
    return f"{sum(len(lanes.nodes) for lanes in graphs)}, {np.mean(detours):.3f}"


def changed(name, value, models, trips):
    module, constant = name.split(".")
    with patch.object(import_module(f"waypost.navigation.lanes.{module}"), constant, value):
        return (
            f"{math.degrees(value) if 'CORNER' in name else value:.3g}: {measured(models, trips)}"
        )


if __name__ == "__main__":
    models = [trained(open_world(path)) for path in sys.argv[1:]]
    trips = [Trips(model.navigator.floor) for model in models]
    print("Unchanged:", measured(models, trips), end="\n\n")
    rows = (
        (title, *(changed(name, value, models, trips) for value in values))
        for title, name, *values in CHANGES
    )
    print_table(["Number", "Less", "More"], rows)
