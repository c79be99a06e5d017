"""The maps that lane graphs are measured on."""

import numpy as np
from scipy import ndimage

from testkit.buildings import long_shelves, offices, short_shelves, wide_maze
from testkit.lane_check import metric_map
from waypost.methods import prepare
from waypost.methods.opening import open_world
from waypost.run import Run

RADIUS = 0.3


def maps(paths):
    """Those given, then generated buildings that are turned and ragged, then an open hall."""
    yield from map(open_world, paths)
    for make in wide_maze, offices, long_shelves, short_shelves:
        free, _ = make(seed=0).draw(resolution=0.1, angle=0.3, ragged=0.02)
        yield metric_map(free, name=make.__name__)
    free = np.ones((400, 500), bool)
    free[50::100, 50::100] = False
    yield metric_map(ndimage.minimum_filter(free, 6), name="hall")


def trained(grid):
    """Destinations are few, since they weigh the decision points but do not place them."""
    return prepare(grid, None, 0, {"robot_radius": RADIUS, "destinations": 32}).run(Run())
