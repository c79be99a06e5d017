"""The junctions of a floor, where the distance to the walls sets the size of each ball.

Lengths are in cells. The constants are in units of c, the clearance at a junction's centre.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from waypost.arrays import Float32s, Float64s, Int32s
from waypost.compiled import compiled
from waypost.decisions.places.pillars import without_pillars
from waypost.decisions.places.rings import INSIDE, Junction, Ring, Terrain, exits, junction, walk
from waypost.maps.floor import Floor
from waypost.maps.grid import GridMap

OUTER = 2.6
"""The ring's outer edge. An alcove half as deep as its corridor is wide reaches 2.3, and a dead
end as deep as it is wide 2.8."""
NARROW = 0.4
"""An opening narrower than this is a door or an aisle. No exit is shallower."""
EXTENT = 1.35
"""A place's radius, which takes in the corners of a T."""
NESTED = 1.5
"""A ball that lies within this is part of the same junction, as in the corner of a room."""
FACING = 1.15
"""So is one that is this near, if their openings face each other. Two Ts stand 1.25 apart."""
FORKS = 2.0
"""So is one that is this near, if both fork away from each other, as in an oblique crossing."""

_FORK_COSINE = np.cos(np.radians(60))
_SAME_VERTEX = 0.1
_CRANNY = 8  # Cells to walk in search of wider floor.


def floor_junctions(
    state_of: Int32s, robot_radius: float = 0.0, resolution: float = 1.0
) -> list[Junction]:
    """`state_of` has each cell's state, or -1. The true walls stand `robot_radius` behind those."""
    rows, columns = (np.flatnonzero((state_of >= 0).any(axis)) for axis in (1, 0))
    box = state_of[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    state_of = np.pad(box, 1, constant_values=-1)
    finder = _Finder(state_of >= 0, robot_radius / resolution)
    own_states = state_of[finder.cells[:, 1], finder.cells[:, 0]]
    found = (_on_floor(j, own_states, finder.cells, resolution) for j in finder.junctions())
    return [j for j in found if j]


class _Finder:
    """The Voronoi vertices that have three exits, narrowest first, on the floor without pillars."""

    def __init__(self, drivable: NDArray[np.bool_], robot_radius: float) -> None:
        free, found = without_pillars(drivable, robot_radius)
        floor = Floor(GridMap.from_floor("", free, 8))
        self.cells, self._margin = floor.cells, robot_radius + 0.5
        width = 2 * (np.sqrt(floor.gaps[free], dtype=np.float32) + np.float32(robot_radius - 0.5))
        self._terrain = Terrain.of(floor.successors(), 4, width)
        order = np.argsort(found.inner, kind="stable")
        centres = floor.state_of[found.cells[order, 1], found.cells[order, 0]]
        openings = _screen(self._terrain, centres, found.inner[order], self._margin)
        kept = order[openings > 0]
        self._centres, self._openings = centres[openings > 0], openings[openings > 0]
        self._inner, self._walls = found.inner[kept].astype(np.float64), found.walls[kept]
        self._clearance = self._inner + self._margin

    def junctions(self) -> Iterator[Junction]:
        waiting = np.full(len(self.cells), -1, np.int32)
        waiting[self._centres] = np.arange(len(self._centres))
        middles: list[Float64s] = []
        for index, middle, across in self._openings_onto_wide_floor():
            waiting[self._centres[index]] = -1
            if not middles or np.hypot(*(middles - middle).T).min() >= np.hypot(*across):
                middles.append(middle)
                yield self._at_opening(index, middle, across)
        for index in range(len(self._centres))[::-1]:
            if waiting[self._centres[index]] >= 0:
                group = self._same_junction(index, waiting)
                waiting[self._centres[group]] = -1
                yield (len(group) > 1 and self._merged(group)) or self._alone(index)

    def _ball(self, centre: int, inner: float, clearance: float, radius: float) -> Junction:
        states, widths = exits(self._terrain, centre, _ring(inner, clearance, self._margin))
        return junction(self._terrain, states, len(widths), radius)

    def _alone(self, index: int) -> Junction:
        inner, clearance = self._inner[index], self._clearance[index]
        radius = EXTENT * clearance - self._margin
        return self._ball(int(self._centres[index]), inner, clearance, radius)

    def _same_junction(self, index: int, waiting: Int32s) -> Int32s:
        """A vertex, then the narrower ones that are part of its junction."""
        clearance, terrain = self._clearance[index], self._terrain
        states = walk(terrain, int(self._centres[index]), FORKS * clearance)
        states = states[waiting[states] >= 0]
        others, away = waiting[states], terrain.distance[states]
        facing = np.minimum(self._openings[others], min(FACING * clearance, self._openings[index]))
        same = (away + self._clearance[others] < NESTED * clearance) | (away < facing)
        for row in np.flatnonzero(~same):
            same[row] = self._forks_away(index, others[row]) and self._forks_away(
                others[row], index
            )
        return others[same]

    def _forks_away(self, index: int, other: int) -> bool:
        here, there = self.cells[self._centres[[index, other]]]
        ways = self.cells[self._alone(index).mouths] - here
        cosines = ways @ (here - there) / np.hypot(*ways.T) / np.hypot(*(here - there))
        return len(ways) == 3 and np.count_nonzero(cosines > _FORK_COSINE) == 2

    def _merged(self, group: Int32s) -> Junction | None:
        """The smallest ball that holds those of a group, if it still has three exits."""
        terrain, clearance = self._terrain, self._clearance[group[0]]
        near = walk(terrain, int(self._centres[group[0]]), clearance).copy()
        needed = np.zeros(len(near))
        for index in group:
            walk(terrain, int(self._centres[index]), FORKS * clearance)
            needed = np.maximum(needed, terrain.distance[near] + self._inner[index])
        inner, radius = needed.min(), max(EXTENT * clearance - self._margin, needed.min())
        if inner == np.inf:
            return None
        # The ring keeps about the outer edge that the widest vertex gave it.
        scale = max(clearance - (inner - self._inner[group[0]]) / 2, clearance / 2)
        whole = self._ball(int(near[needed.argmin()]), inner, scale, radius)
        return whole if len(whole.mouths) > 2 else None

    def _openings_onto_wide_floor(self) -> Iterator[tuple[int, Float64s, Int32s]]:
        """The vertex, middle and span of each narrow opening that is in a row of its like, or past
        which the floor goes on both ways. Its vertex is far out on the floor; the choice is not."""
        spans = self._walls - np.roll(self._walls, 1, axis=1)
        each, shortest = np.arange(len(spans)), np.hypot(*spans.T).argmin(0)
        spans = spans[each, shortest]
        middles, lengths = self._walls[each, shortest] - spans / 2, np.hypot(*spans.T)
        narrow = np.flatnonzero(lengths - 2 + 2 * self._margin < NARROW * self._clearance)
        nearby = KDTree(middles[narrow]).query_ball_point(middles[narrow], self._clearance[narrow])
        chosen = set()
        for index, others in zip(narrow.tolist(), nearby, strict=True):
            in_row = np.hypot(*(middles[narrow[others]] - middles[index]).T).max() > lengths[index]
            widths = self._terrain.width[self._alone(index).mouths]
            if in_row or np.count_nonzero(widths >= self._clearance[index]) > 1:
                chosen.update(narrow[others].tolist())
        return ((index, middles[index], spans[index]) for index in sorted(chosen))

    def _at_opening(self, index: int, middle: Float64s, across: Int32s) -> Junction:
        """A ball just before an opening. Its exits are that, and left, ahead and right."""
        terrain, vertex = self._terrain, int(self._centres[index])
        ahead = across[::-1] * np.array([0.5, -0.5])
        ahead *= np.sign(ahead @ (self.cells[vertex] - middle))
        states = walk(terrain, vertex, self._clearance[index] + 1)
        centre = int(states[np.hypot(*(self.cells[states] - middle - ahead).T).argmin()])
        inner = max(np.hypot(*ahead) - 1, 0) * 2**0.5
        radius = EXTENT * (inner + self._margin) - self._margin
        states = walk(terrain, centre, radius + 1.5)
        outside = states[terrain.distance[states] > inner + 1e-3]
        x, y = (self.cells[outside] - self.cells[centre]).T
        quadrants = np.round((np.arctan2(y, x) - np.arctan2(ahead[1], ahead[0])) / (np.pi / 2)) % 4
        used, pieces = np.unique(quadrants, return_inverse=True)
        terrain.piece[states], terrain.piece[outside] = INSIDE, pieces
        return junction(terrain, states, len(used), radius)


@compiled
def _ring(inner: float, clearance: float, margin: float) -> Ring:
    edge = inner + margin
    return Ring(inner, inner + 1.5, edge + (OUTER - 1) * clearance, edge + NARROW * clearance)


@compiled
def _screen(terrain: Terrain, centres: Int32s, inner: Float32s, margin: float) -> Float32s:
    """The width of each vertex's narrowest exit; 0 if it has under three, or repeats another."""
    tried, openings = np.zeros(len(terrain.width), np.bool_), np.zeros(len(centres), np.float32)
    widest = terrain.width.max()
    for index, centre in enumerate(centres):
        if tried[centre] and inner[index] > 0:
            continue
        clearance = inner[index] + margin
        ring = _ring(np.float64(inner[index]), clearance, margin)
        states, widths = exits(terrain, centre, ring)
        for state in states:
            if terrain.distance[state] > max(_SAME_VERTEX * clearance, 1.5 * (len(widths) > 2)):
                break
            tried[state] = True
        if len(widths) > 2 and (
            widest <= 2 * ring.outer or _leads_on(terrain, states, len(widths), ring)
        ):
            openings[index] = widths.min()
    return openings


@compiled
def _leads_on(terrain: Terrain, states: Int32s, count: int, ring: Ring) -> bool:
    """Whether three exits of the last search are as deep as the floor nearby is half wide.

    Otherwise they are crannies in the ragged wall of something far wider.
    """
    centre, ways = states[0], np.empty(count, np.int32)
    for state in states[::-1]:
        if terrain.piece[state] != INSIDE:
            ways[terrain.piece[state]] = state
    limit, depth = ring.outer + _CRANNY, 0.0
    while True:
        wider = terrain.width[walk(terrain, centre, limit)].max() / 2
        if wider <= max(depth, ring.outer):
            break
        limit, depth = ring.outer + _CRANNY + EXTENT * wider, wider
    if depth:
        exits(terrain, centre, Ring(ring.inner, ring.joined, depth, depth))
    return not depth or len(ways[terrain.piece[ways] != INSIDE]) > 2


def _on_floor(found: Junction, own: Int32s, cells: Int32s, resolution: float) -> Junction | None:
    """In the floor's `own` states and units. A centre or mouth on a pillar moves off it."""
    rows = np.flatnonzero(own[found.states] >= 0)
    states, pieces, mouths = found.states[rows], found.piece[rows], own[found.mouths]
    for piece in np.flatnonzero(mouths < 0):
        if not len(left := states[pieces == piece]):
            return None
        mouths[piece] = own[left[np.hypot(*(cells[left] - cells[found.mouths[piece]]).T).argmin()]]
    moved = found.renumbered(rows, own[states], mouths)
    radius = max(found.radius, 0.5) * resolution
    return moved._replace(radius=radius, distance=moved.distance * np.float32(resolution))
