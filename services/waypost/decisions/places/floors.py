"""The junctions of a floor, where the distance to the walls sets the size of each ball.

Lengths are in cells. The constants are in units of c, the clearance at a junction's centre.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from waypost.arrays import Float32s, Float64s, Int32s, Int64s, joined
from waypost.compiled import compiled
from waypost.decisions.places.rings import INSIDE, Junction, Ring, Terrain, exits, junction, walk
from waypost.decisions.places.terrain import ClearedFloor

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

_FORK_COSINE = np.cos(np.radians(68))
_IN_LINE = np.cos(np.radians(20))
_LONE_OPENING = 0.25
_SAME_VERTEX = 0.1
_DOORWAY = 0.75  # Of the width on its narrower side.
_SPECK = 0.01  # Of the floor.
_CRANNY = 8  # Cells to walk in search of wider floor.


def floor_junctions(
    state_of: Int32s, robot_radius: float = 0.0, resolution: float = 1.0
) -> list[Junction]:
    """`state_of` has each cell's state, or -1. The true walls stand `robot_radius` behind those."""
    cleared = ClearedFloor.of(state_of, robot_radius / resolution)
    # Noise leaves specks of floor behind the walls, with less room than the widest spot has.
    pieces = ndimage.label(cleared.state_of >= 0)[0][cleared.state_of >= 0]
    least = min(_SPECK * len(pieces), float(cleared.terrain.width.max()) ** 2)
    sizeable = np.bincount(pieces) >= least
    found = (
        j
        for j in _Finder(cleared, robot_radius / resolution).junctions()
        if sizeable[pieces[j.states[0]]]
    )
    return [j for one in found if (j := _on_floor(one, cleared.own, cleared.cells, resolution))]


def cell_junctions(shape: tuple[int, ...], cell_of: Int64s) -> list[Junction]:
    """Those of the cells that states lie on, each with all its states. -1 leaves a state out."""
    safe = np.flatnonzero(cell_of >= 0).astype(np.int32)
    by_cell = safe[np.argsort(cell_of[safe], kind="stable")]
    cells, first, counts = np.unique(cell_of[by_cell], return_index=True, return_counts=True)
    numbers = np.full(shape, -1, np.int32)
    numbers.flat[cells] = np.arange(len(cells))
    found = []
    for one in floor_junctions(numbers):
        own = one.states
        rows = np.repeat(np.arange(len(own)), counts[own])
        states = joined(by_cell[first[cell] :][: counts[cell]] for cell in own)
        found.append(one.renumbered(rows, states, by_cell[first[one.mouths]]))
    return found


class _Finder:
    """The Voronoi vertices of a floor without pillars, narrowest first."""

    def __init__(self, floor: ClearedFloor, robot_radius: float) -> None:
        self.cells, self._terrain, found = floor.cells, floor.terrain, floor.vertices
        self._margin = robot_radius + 0.5
        order = np.argsort(found.inner, kind="stable")
        self._state_of, self._walls = floor.state_of, found.walls[order]
        self._centres = floor.state_of[found.cells[order, 1], found.cells[order, 0]]
        self._inner = found.inner[order].astype(np.float64)
        self._clearance = self._inner + self._margin
        self._openings = _screen(
            self._terrain, self._centres, found.inner[order], self._margin, (OUTER, NARROW)
        )

    def junctions(self) -> Iterator[Junction]:
        replaced, openings = self._openings_onto_wide_floor()
        yield from openings
        forks = np.flatnonzero((self._openings > 0) & ~replaced)
        waiting = np.full(len(self.cells), -1, np.int32)
        waiting[self._centres[forks]] = forks
        for index in forks[::-1].tolist():
            if waiting[self._centres[index]] >= 0:
                waiting[self._centres[index]] = -1
                group = np.array([index, *sorted(self._partners(index, waiting))])
                waiting[self._centres[group]] = -1
                found = (len(group) > 1 and self._merged(group)) or self._alone(index)
                waiting[found.states[found.piece == INSIDE]] = -1
                yield found

    def _ball(self, centre: int, inner: float, clearance: float, radius: float) -> Junction:
        """No cell is exactly as near a fourth wall as the third, so a larger ball is tried too."""
        terrain, ring = self._terrain, _ring(inner, clearance, self._margin, (OUTER, NARROW))
        states, widths = exits(terrain, centre, ring)
        found = junction(terrain, states, len(widths), radius)
        if inner:
            inner += min(0.45 * inner, 1.5 + 2 * _SAME_VERTEX * clearance)
            states, more = exits(terrain, centre, ring._replace(inner=inner, joined=inner + 1.5))
            if len(more) > len(widths):
                return junction(terrain, states, len(more), max(radius, inner))
        return found

    def _alone(self, index: int) -> Junction:
        inner, clearance = self._inner[index], self._clearance[index]
        radius = EXTENT * clearance - self._margin
        return self._ball(int(self._centres[index]), inner, clearance, radius)

    def _partners(self, index: int, waiting: Int32s) -> set[int]:
        """The narrower vertices that are part of this one's junction."""
        centre, clearance = int(self._centres[index]), self._clearance[index]
        others, away = self._within(centre, FORKS * clearance, waiting)
        facing = np.minimum(self._openings[others], min(FACING * clearance, self._openings[index]))
        partners = self._nested(centre, waiting) | set(others[away < facing].tolist())
        for other in set(others.tolist()) - partners:
            if self._forks_away(index, other) and self._forks_away(other, index):
                partners.add(other)
        if (middle := _uphill(self._terrain, centre)) != centre:
            waiting[centre] = index
            in_room = self._nested(middle, waiting)
            waiting[centre] = -1
            partners |= in_room if index in in_room else set()
        return partners - {index}

    def _within(self, centre: int, limit: float, waiting: Int32s) -> tuple[Int32s, Float32s]:
        states = walk(self._terrain, centre, float(limit))
        states = states[waiting[states] >= 0]
        return waiting[states], self._terrain.distance[states]

    def _nested(self, centre: int, waiting: Int32s) -> set[int]:
        """The vertices whose free disc lies within `NESTED` of here, with no door between."""
        clearance, nested = self._terrain.width[centre] / 2, set()
        others, away = self._within(centre, NESTED * clearance, waiting)
        far_side = away + self._terrain.width[self._centres[others]] / 2
        for other in others[far_side <= NESTED * clearance + 0.5].tolist():
            here, there = self.cells[[centre, self._centres[other]]]
            columns, rows = np.linspace(here, there, int(2 * clearance) + 2).round().astype(int).T
            line = self._state_of[rows, columns]
            widths = np.where(line >= 0, self._terrain.width[line], 0)
            if widths.min() >= _DOORWAY * min(widths[0], widths[-1]):
                nested.add(other)
        return nested

    def _forks_away(self, index: int, other: int) -> bool:
        here, there = self.cells[self._centres[[index, other]]]
        ways = self.cells[self._alone(index).mouths] - here
        cosines = ways @ (here - there) / np.hypot(*ways.T) / np.hypot(*(here - there))
        return len(ways) == 3 and np.count_nonzero(cosines > _FORK_COSINE) == 2

    def _merged(self, group: Int32s) -> Junction | None:
        """The smallest ball that holds those of a group, if it still has three exits."""
        terrain, clearance = self._terrain, self._clearance[group[0]]
        spread = np.hypot(*np.ptp(self.cells[self._centres[group]], axis=0)) + clearance
        near = walk(terrain, int(self._centres[group[0]]), spread).copy()
        needed = np.zeros(len(near))
        for index in group:
            walk(terrain, int(self._centres[index]), spread)
            needed = np.maximum(needed, terrain.distance[near] + self._inner[index])
        centre, inner = int(near[needed.argmin()]), needed.min()
        if inner == np.inf:
            return None
        clearance = max(clearance, terrain.width[centre] / 2)
        # The ring keeps about the outer edge that the widest vertex gave it.
        scale = np.clip(
            clearance - (inner + self._margin - clearance) / 2, clearance / 2, clearance
        )
        whole = self._ball(centre, inner, scale, max(EXTENT * clearance - self._margin, inner))
        return whole if len(whole.mouths) > 2 else None

    def _openings_onto_wide_floor(self) -> tuple[NDArray[np.bool_], list[Junction]]:
        """A narrow opening's vertex is far out on the floor, but the choice is not.

        It gives way to a junction at the opening, if that is in a row of its like or the floor goes
        on past it both ways. Returns which vertices gave way, and those junctions.
        """
        spans = self._walls - np.roll(self._walls, 1, axis=1)
        each, shortest = np.arange(len(spans)), np.hypot(*spans.T).argmin(0)
        spans = spans[each, shortest]
        middles, lengths = self._walls[each, shortest] - spans / 2, np.hypot(*spans.T)
        narrow = np.flatnonzero(lengths - 2 + 2 * self._margin < NARROW * self._clearance)
        alike = KDTree(middles[narrow]).query_ball_point(middles[narrow], 0.9 * lengths[narrow])
        openings, seen = {}, np.zeros(len(spans), bool)
        for index, same in zip(narrow.tolist(), alike, strict=True):
            if not seen[index] and self._leads_somewhere(index, middles[index], lengths[index]):
                openings[index] = narrow[same]
            seen[narrow[same]] = True
        firsts = list(openings)
        rows = KDTree(middles[firsts]).query_ball_point(middles[firsts], self._clearance[firsts])
        in_row = set()
        for index, row in zip(firsts, rows, strict=True):
            for other in (firsts[number] for number in row):
                along = middles[other] - middles[index]
                if abs(along @ spans[index]) > _IN_LINE * np.hypot(*along) * lengths[index]:
                    in_row |= {index, other}
        replaced, junctions = np.zeros(len(spans), bool), []
        for index, same in openings.items():
            if index in in_row or self._is_passed_by(index, lengths[index]):
                replaced[same] = True
                junctions.append(self._at_opening(index, middles[index], spans[index]))
        return replaced, junctions

    def _is_passed_by(self, index: int, length: float) -> bool:
        """Whether floor far wider than an opening goes on past it both ways."""
        clearance = self._clearance[index]
        if length - 2 + 2 * self._margin >= _LONE_OPENING * clearance:
            return False
        return bool(np.sum(self._terrain.width[self._alone(index).mouths] >= clearance) > 1)

    def _leads_somewhere(self, index: int, middle: Float64s, length: float) -> bool:
        """Whether an opening has an exit on each side, as no alcove or notch does."""
        column, row = np.floor(middle + 0.5).astype(int)
        inner, width = length / 2, length - 2 + 2 * self._margin
        outer = inner + max(2 * width + 2, NARROW * self._clearance[index])
        centre, ring = int(self._state_of[row, column]), Ring(inner, inner + 1.5, outer, outer)
        return centre >= 0 and len(exits(self._terrain, centre, ring)[1]) > 1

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
def _uphill(terrain: Terrain, state: int) -> int:
    """Where the floor stops widening, from a state."""
    start = -1
    while state != start:
        start = state
        for other in terrain.neighbours[start]:
            if other >= 0 and terrain.width[other] > terrain.width[state]:
                state = other
    return state


@compiled
def _ring(inner: float, clearance: float, margin: float, depths: tuple[float, float]) -> Ring:
    edge, (outer, narrow) = inner + margin, depths
    return Ring(inner, inner + 1.5, edge + (outer - 1) * clearance, edge + narrow * clearance)


@compiled
def _screen(
    terrain: Terrain, centres: Int32s, inner: Float32s, margin: float, depths: tuple[float, float]
) -> Float32s:
    """The width of each vertex's narrowest exit; 0 if it has under three, or repeats another."""
    tried, openings = np.zeros(len(terrain.width), np.bool_), np.zeros(len(centres), np.float32)
    widest = terrain.width.max()
    for index, centre in enumerate(centres):
        if tried[centre] and inner[index] > 0:
            continue
        clearance = inner[index] + margin
        ring = _ring(np.float64(inner[index]), clearance, margin, depths)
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
    """Whether three exits of the last search reach further than the clearance nearby.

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
        exits(terrain, centre, Ring(ring.inner, ring.joined, depth + 1, depth + 1))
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
