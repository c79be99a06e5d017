"""Pillars: obstacles too small, for the space that they stand in, to make two ways of one."""

import numpy as np
from scipy import ndimage

from waypost.arrays import Float64s, Int32s
from waypost.decisions.places.voronoi import Mask, Vertices, vertices

LONE_PILLAR = 1.55
"""The greatest diameter, in units of the least clearance among the vertices around it. A square
that fills half of a corridor's width has 1.41."""
PILLAR_AMONG_PEERS = 1.0
"""The same among obstacles of about its size, which are more likely shelves or pallets."""
SPECK = 0.25
"""The same in units of the greatest clearance, for one that stands close to a wall."""

_ROUNDS = 4  # One pillar hides how much room the next has.


def without_pillars(free: Mask, margin: float) -> tuple[Mask, Vertices]:
    """A floor on which pillars count as free, and its vertices. Arguments are as for `vertices`."""
    found = vertices(free, margin)
    obstacles, count = ndimage.label(~free, np.ones((3, 3), bool))
    size = _diameters(obstacles, count) - 2 * margin
    size[:2] = np.inf  # The floor, and the wall around it.
    for _ in range(_ROUNDS):
        touched = obstacles[found.walls[..., 1], found.walls[..., 0]]
        clearance = found.inner[:, None] + margin + 0.5
        least, most = np.full(count + 1, np.inf), np.zeros(count + 1)
        # Between two bumps of a ragged wall lies a vertex that says nothing of the room.
        across = np.hypot(*(np.roll(found.walls, 1, axis=1) - np.roll(found.walls, 2, axis=1)).T).T
        one_wall = np.roll(touched, 1, axis=1) == np.roll(touched, 2, axis=1)
        bumps = (one_wall & (across < size[touched] / 2 + clearance)) | (
            ~one_wall & one_wall.any(1, keepdims=True)
        )
        np.minimum.at(least, touched, np.where(bumps, np.inf, clearance))
        np.maximum.at(most, touched, clearance)
        least = np.minimum(least, most)
        limit = np.full(count + 1, LONE_PILLAR)
        one, other = touched, np.roll(touched, 1, axis=1)
        peers = (one != other) & (size[one] < 2 * size[other]) & (size[other] < 2 * size[one])
        limit[one[peers]] = limit[other[peers]] = PILLAR_AMONG_PEERS
        pillars = (most > 0) & ((size < limit * least) | (size < SPECK * most))
        if not pillars.any():
            break
        free = free | pillars[obstacles]
        found = vertices(free, margin)
    return free, found


def _diameters(labels: Int32s, count: int) -> Float64s:
    """Each label's greatest extent in any of eight directions."""
    rows, columns = np.nonzero((labels > 0) & ndimage.binary_dilation(labels == 0))
    owners, widest = labels[rows, columns], np.zeros(count + 1)
    for angle in np.arange(8) * np.pi / 8:
        along = rows * np.sin(angle) + columns * np.cos(angle)
        low, high = np.full(count + 1, np.inf), np.full(count + 1, -np.inf)
        np.minimum.at(low, owners, along)
        np.maximum.at(high, owners, along)
        widest = np.maximum(widest, high - low + 1)
    return widest
