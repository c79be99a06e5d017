"""Generated buildings whose junctions are known, drawn at any angle and resolution."""

from dataclasses import dataclass, field
from itertools import pairwise, product

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from testkit.generated import maze

CROSS_ARMS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], bool)


@dataclass
class Building:
    """Strips of floor and of wall, each with two ends and a width. Later ones cover earlier."""

    strips: list = field(default_factory=list)
    junctions: list = field(default_factory=list)
    """(x, y, how far off a decision point may stand)."""

    def add(self, start, end, width, free=True, round_ends=False):
        self.strips.append((np.array(start, float), np.array(end, float), width, free, round_ends))

    def box(self, left, top, right, bottom, free=True):
        self.add((left, (top + bottom) / 2), (right, (top + bottom) / 2), bottom - top, free)

    def draw(self, resolution=1.0, angle=0.0, ragged=0.0, specks=0.0, seed=0):
        """The free cells, and the junctions in cells.

        Walls wander by about `ragged`, and there are `specks` blocked cells in a unit of area.
        """
        rng = np.random.default_rng(seed)
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        strips = [(a @ turn, b @ turn, *rest) for a, b, *rest in self.strips]
        spans = [(np.minimum(a, b) - w, np.maximum(a, b) + w) for a, b, w, *_ in strips]
        # A quarter of a cell off the grid, so that a width of n cells is drawn as n.
        low = (np.floor(np.min(spans, (0, 1)) / resolution) - 2.25) * resolution
        shape = np.ceil((np.max(spans, (0, 1)) - low) / resolution).astype(int)[::-1] + 2
        free = np.zeros(shape, bool)
        noise = ndimage.gaussian_filter(rng.standard_normal((*shape, 2)), (1, 1, 0))
        points = (np.indices(shape)[::-1].transpose(1, 2, 0) + 0.5) * resolution + low
        points += noise * (ragged / noise.std())
        for (start, end, width, is_free, round_ends), span in zip(strips, spans, strict=True):
            (left, top), (right, bottom) = ((span - low) / resolution).astype(int)
            length = np.hypot(*(end - start))
            (dx, dy), offset = (end - start) / length, points[top:bottom, left:right] - start
            past, aside = abs(offset @ (dx, dy) - length / 2) - length / 2, offset @ (-dy, dx)
            inside = np.hypot(past.clip(0), aside) < width / 2
            free[top:bottom, left:right][inside & (round_ends | (past < 0))] = is_free
        free &= rng.random(shape) >= specks * resolution**2
        known = np.array(self.junctions, float).reshape(-1, 3)
        cells = (known[:, :2] @ turn - low) / resolution - 0.5
        return free, np.column_stack([cells, known[:, 2] / resolution])


def matches(found, known):
    """How many of the `found` positions pair off with `known` junctions, each within its reach."""
    if not len(found) or not len(known):
        return 0
    near = cdist(np.array(found, float), known[:, :2]) <= known[:, 2]
    return int(near[linear_sum_assignment(near, maximize=True)].sum())


def star(width, degrees, length=6):
    """Corridors `length` widths long that leave one point at these angles."""
    building = Building(junctions=[(0, 0, width)] if len(degrees) > 2 else [])
    for angle in np.radians(degrees):
        end = (length * width + 4) * np.array([np.cos(angle), np.sin(angle)])
        building.add((0, 0), end, width, round_ends=True)
    return building


def wide_maze(seed):
    rng = np.random.default_rng(seed)
    width, wall = rng.uniform(1.2, 2.5), rng.uniform(0.2, 1.2)
    free, half = maze(7, seed, loops=0.15), (width + wall) / 2
    # A post with no wall attached would be a pillar, so it gets one back.
    for y, x in np.argwhere(~ndimage.binary_dilation(~free, CROSS_ARMS) & ~free):
        free[y, x + 1] = False
    free &= (labels := ndimage.label(free)[0]) == labels[1, 1]
    building = Building()
    for y, x in np.argwhere(free):
        across, down = (width if side % 2 else wall + 0.01 for side in (x, y))
        building.add((x * half - across / 2, y * half), (x * half + across / 2, y * half), down)
        if free[y - 1 : y + 2, x].sum() + free[y, x - 1 : x + 2].sum() > 4:
            building.junctions.append((x * half, y * half, width * 0.75))
    return building


def offices(seed):
    """A ladder of corridors. Rooms line the outside, each with one door."""
    rng = np.random.default_rng(seed)
    width, room, depth = rng.uniform(1.6, 2.6), rng.uniform(3.5, 5), rng.uniform(3, 5)
    building, height, length = Building(), 3 * room, 8 * room
    for x in (0, length / 2, length):
        building.add((x, -width / 2), (x, height + width / 2), width)
    for y, side in ((0, -1), (height, 1)):
        building.add((0, y), (length, y), width)
        building.junctions.append((length / 2, y, width))
        for index in (0, 1, 2, 5, 6, 7):
            middle, wall = (index + 0.5) * room, y + side * (width / 2 + 0.2)
            door = middle + rng.uniform(0, 0.2) * room * (1 if index < 4 else -1)
            building.add((middle, wall), (middle, wall + side * depth), room - 0.2)
            building.add((door, y), (door, wall + side * 0.3), rng.uniform(0.95, 1.2))
            building.junctions.append((door, y, width))
    return building


def warehouse(seed, shelf_lengths):
    """Blocks of shelves between aisles, with cross aisles and a way round."""
    rng = np.random.default_rng(seed)
    aisle, depth, length = rng.uniform(1.3, 2), rng.uniform(1, 1.6), rng.uniform(*shelf_lengths)
    cross = aisle * rng.uniform(1, 1.7)
    xs, ys = np.arange(4) * (length + cross), np.arange(7) * (aisle + depth)
    building = Building()
    for x in xs:
        building.add((x, -aisle / 2), (x, ys[-1] + aisle / 2), cross)
    for y in ys:
        building.add((0, y), (xs[-1], y), aisle)
    corners = set(product(xs[[0, -1]], ys[[0, -1]]))
    building.junctions = [(*at, cross * 0.75) for at in product(xs, ys) if at not in corners]
    return building


def streets(seed):
    """A skewed grid of corridors, each of its own width, whose ends stick out."""
    rng = np.random.default_rng(seed)
    skew = np.array([[1, 0], [rng.uniform(-0.5, 0.5), 1]])
    xs, ys = (np.cumsum(rng.uniform(7, 11, count)) for count in (4, 3))
    building = Building(junctions=[(*(at @ skew), 2) for at in np.array(list(product(xs, ys)))])
    ends = [[(x, 0), (x, ys[-1] + 7)] for x in xs] + [[(0, y), (xs[-1] + 7, y)] for y in ys]
    for start, end in np.array(ends) @ skew:
        building.add(start, end, rng.uniform(1.3, 3))
    return building


def wards(seed):
    """Wings that branch from a bent corridor, with alcoves along it and pillars in it."""
    rng = np.random.default_rng(seed)
    width, building = rng.uniform(2.2, 3.2), Building()
    headings = np.cumsum(rng.uniform(-0.5, 0.5, 5))
    steps = 14 * np.column_stack([np.cos(headings), np.sin(headings)])
    corners, pillars = np.vstack([(0, 0), steps.cumsum(0)]), []
    for index, (start, end) in enumerate(pairwise(corners)):
        building.add(start, end, width, round_ends=True)
        aside = (end - start)[::-1] * (1, -1) / 14 * (-1) ** index
        alcove, wing, pillar = (start + share * (end - start) for share in (0.2, 0.5, 0.85))
        building.add(alcove, alcove - aside * width * 0.85, 1.6)
        building.add(wing, wing + 9 * aside + rng.uniform(-0.25, 0.25) * (end - start), 1.6)
        building.junctions.append((*wing, width))
        pillars.append(pillar)
    for x, y in pillars:
        building.box(x - 0.25, y - 0.25, x + 0.25, y + 0.25, free=False)
    return building


def linked_rooms(seed):
    """Square rooms with doors between most. A room with three or four doors is a junction."""
    rng = np.random.default_rng(seed)
    side, building = rng.uniform(4, 6), Building()
    free = maze(4, seed, loops=0.7)
    for y, x in np.argwhere(free):
        middle = np.array([x, y]) * (side + 0.2) / 2
        if x % 2 and y % 2:
            building.box(*(middle - side / 2), *(middle + side / 2))
            if free[y - 1 : y + 2, x].sum() + free[y, x - 1 : x + 2].sum() > 4:
                building.junctions.append((*middle, 0.6 * side))
        else:
            through = np.array([1 - x % 2, 1 - y % 2])
            door = middle + through[::-1] * rng.uniform(-0.3, 0.3) * side
            building.add(door - 0.3 * through, door + 0.3 * through, 1.1)
    return building


def long_shelves(seed):
    return warehouse(seed, (6, 12))


def short_shelves(seed):
    return warehouse(seed, (2.2, 3.5))


TUNED_ON = wide_maze, offices, long_shelves, short_shelves
KINDS = *TUNED_ON, streets, wards, linked_rooms
