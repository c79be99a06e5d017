"""The small worlds that the options benchmarks learn, and how their results are judged."""

import numpy as np
from scipy import ndimage
from scipy.stats import mannwhitneyu

from waypost.maps.grid import GridMap
from waypost.maps.text_maps import parse_text_map
from waypost.methods import prepare
from waypost.run import Run

ROOMS = {
    "5 x 5 room": "..... ..... ..S.. ..... .....",
    "corridor room": "##S## ##.## ..... ..... ..... ..... .....",
    "2 x 2 room": ".S ..",
    "two rooms": "...#... .S..... ...#... ...#...",
    "ring": "S..... .####. .####. ......",
}


def room(name):
    return parse_text_map(ROOMS[name].replace(" ", "\n"), name)


def random_room(seed):
    """A 7 x 7 floor with a quarter of its cells walled, spawning in the middle."""
    floor = np.random.default_rng(seed).random((7, 7)) > 0.25
    floor[3, 2:5] = True
    return GridMap.from_floor(f"random room {seed}", np.pad(floor, 1), spawns=((4, 4),))


def maze(side, seed):
    """A maze without loops, grown from a corner, with a spawn in the middle."""
    rng = np.random.default_rng(seed)
    floor = np.zeros((side, side), bool)
    floor[1, 1] = True
    growing = [(1, 1)]
    while growing:
        y, x = growing[-1 if rng.random() < 0.7 else rng.integers(len(growing))]
        around = [(y, x + 2), (y + 2, x), (y, x - 2), (y - 2, x)]
        fresh = [(v, u) for v, u in around if 0 < min(v, u) <= max(v, u) < side and not floor[v, u]]
        if fresh:
            v, u = fresh[rng.integers(len(fresh))]
            floor[v, u] = floor[(v + y) // 2, (u + x) // 2] = True
            growing.append((v, u))
        else:
            growing.remove((y, x))
    middle = side // 2 | 1
    return GridMap.from_floor(f"maze {side} x {side}", floor, spawns=((middle, middle),))


def learn(world, method="options", seed=0, run=None, **settings):
    return prepare(world, method, seed, settings).run(run or Run())


def widened(narrow, width, wall=1):
    """A maze with corridors `width` cells wide and walls `wall` thick, and each cell's ways on."""
    free = narrow.free
    ways = free * ndimage.convolve(free.astype(int), [[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    repeats = np.where(np.arange(len(free)) % 2, width, wall)
    ways = ways.repeat(repeats, 0).repeat(repeats, 1)
    return GridMap.from_floor(f"{narrow.name}, {width} wide", ways > 0), ways[ways > 0]


def junction_auroc(score, ways):
    """The chance that a visited cell of a junction outscores a visited cell of a corridor."""
    ways = np.where(np.isnan(score), 0, ways)
    junctions, corridors = score[ways > 2], score[ways == 2]
    return mannwhitneyu(junctions, corridors).statistic / (len(junctions) * len(corridors))


def line_contrast(model):
    """For two options: the cells on the line between their halves, and their share of all score.

    A cell is on the line if its mean distances to the two options' end states differ by at most
    one step.
    """
    cells = model.positions(np.arange(model.state_count))
    first, second = (
        abs(cells[:, None] - cells[ends]).sum(-1).mean(-1) for ends in model.extras["end_states"]
    )
    line = abs(first - second) <= 1
    score = model.decisions.score
    return int(line.sum()), np.nansum(score[line]) / np.nansum(score)
