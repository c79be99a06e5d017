"""Coarser states for `options`: regions of a floor, each about as long as the floor is wide."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from waypost.arrays import Float32s, Int32s
from waypost.compiled import compiled
from waypost.decisions.places.graphs import neighbours_of
from waypost.decisions.places.ranking import ranked
from waypost.decisions.places.rings import INSIDE, Junction, Terrain, walk
from waypost.decisions.places.terrain import ClearedFloor
from waypost.decisions.points import decision_points
from waypost.decisions.result import Decisions
from waypost.maps.floor import Floor

MAX_REGIONS = 400
"""On a larger floor, the narrowest regions are widened until there are no more than this."""

_ROOM_REGIONS = 4  # A floor of no more is one room.
_ROOM_SIDE = 8  # Regions across such a room, if it is in metres.
_FEW_CELLS = 100


@dataclass(frozen=True)
class Regions:
    floor: Floor
    labels: Int32s
    """The region of each of the floor's states."""
    centres: Int32s
    """A state in the middle of each region."""

    @classmethod
    def of(cls, floor: Floor) -> Self | None:
        """None for a small map or a single room, in cells: there each cell is a good state."""
        # A corridor two cells wide has no cell in its middle, so its cells are split in four.
        squares = (
            ndimage.binary_opening(floor.drivable, np.ones((n, n), bool)).sum() for n in (2, 3)
        )
        split = 2 if 2 * next(squares) > len(floor.cells) > 2 * next(squares) else 1
        state_of = floor.state_of.repeat(split, 0).repeat(split, 1)
        cleared = ClearedFloor.of(
            state_of, split * floor.safety.robot_radius / floor.grid.resolution
        )
        terrain, free = cleared.terrain, cleared.state_of >= 0
        broad = ndimage.binary_opening(free, np.ones((2, 2), bool))[free]
        reach = np.where(
            broad | bool(floor.grid.frame), np.maximum(terrain.width / 2 + 0.5, 1.5), 0
        ).astype(np.float32)
        openness = ndimage.uniform_filter(free.astype(np.float32), 3)[free]
        order = np.lexsort((-openness, -reach)).astype(np.int32)
        order = order[cleared.own[order] >= 0]
        labels, centres = _tessellate(terrain, order, reach)
        one_room, merged = len(centres) <= _ROOM_REGIONS, len(centres) < len(floor.cells)
        if not floor.grid.frame and (one_room or (merged and len(floor.cells) <= _FEW_CELLS)):
            return None
        if one_room:
            reach = np.minimum(reach, np.float32(len(order) ** 0.5 / _ROOM_SIDE))
            labels, centres = _tessellate(terrain, order, reach)
        least, islands = np.float32(1), int(floor.regions.max())
        while len(centres) > MAX_REGIONS + islands and least < len(order):
            labels, centres = _tessellate(terrain, order, np.maximum(reach, least))
            least *= np.float32(1.3)
        own = np.empty(len(floor.cells), np.int32)
        own[cleared.own[order[::-1]]] = labels[order[::-1]]
        own[cleared.own[centres]] = np.arange(len(centres))
        return cls(floor, own, cleared.own[centres])

    @cached_property
    def _borders(self) -> tuple[Int32s, Int32s]:
        """The two states of each move from one region to another."""
        moves = self.floor.successors()[:, :4]
        sources, actions = np.nonzero((moves >= 0) & (self.labels[moves] != self.labels[:, None]))
        return sources.astype(np.int32), moves[sources, actions]

    @cached_property
    def successors(self) -> Int32s:
        """Each region's neighbours, padded with -1."""
        sources, targets = self._borders
        return neighbours_of(self.labels[sources], self.labels[targets], len(self.centres))

    def decisions(self, score: Float32s, traffic: Float32s) -> Decisions:
        """Each state has its region's figures. The places are the regions where those peak."""
        peaks = decision_points(self.successors, score, traffic)
        peaks = peaks[(self.successors[peaks] >= 0).sum(1) > 2]
        junctions = [self._junction(region) for region in peaks.tolist()]
        places, _ = ranked(junctions, (score * traffic)[peaks], traffic[peaks], len(self.labels))
        return Decisions(score[self.labels], traffic[self.labels], places)

    def _junction(self, region: int) -> Junction:
        floor, centre, (sources, targets) = self.floor, self.centres[region], self._borders
        inside = np.flatnonzero(self.labels == region)
        rim = np.unique(targets[self.labels[sources] == region])
        neighbours, pieces = np.unique(self.labels[rim], return_inverse=True)
        states = np.concatenate([[centre], inside[inside != centre], rim], dtype=np.int32)
        away = np.hypot(*(floor.cells[states] - floor.cells[centre]).T) * floor.grid.resolution
        radius = max(away[: len(inside)].max(), floor.grid.resolution / 2)
        away[len(inside) :] = np.inf
        piece = np.append(np.full(len(inside), INSIDE), pieces).astype(np.int32)
        mouths = self.centres[neighbours]
        return Junction(radius, states, away.astype(np.float32), piece, piece != INSIDE, mouths)


@compiled
def _tessellate(terrain: Terrain, order: Int32s, reach: Float32s) -> tuple[Int32s, Int32s]:
    """In `order`, each state that no centre covers becomes one.

    A centre takes the free states within its `reach`. It also covers those further on where the
    floor is narrower, such as a corner, and they go to the nearest centre.
    """
    labels, nearest = np.zeros(len(reach), np.int32), np.full(len(reach), np.inf, np.float32)
    covered, centres, count = np.zeros(len(reach), np.bool_), np.empty_like(order), 0
    for centre in order:
        if covered[centre]:
            continue
        for state in walk(terrain, centre, reach[centre] + terrain.width[centre] / 2):
            distance = terrain.distance[state]
            if distance <= reach[centre] + (terrain.width[centre] - terrain.width[state]) / 2:
                covered[state] = True
            if distance <= reach[centre]:
                distance = 0
            if distance < nearest[state] or state == centre:
                labels[state], nearest[state] = count, distance
        centres[count] = centre
        count += 1
    return labels, centres[:count]
