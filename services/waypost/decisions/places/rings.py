"""The exits of a ball: the connected pieces of the ring around it that reach its outer edge."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Float32s, Float64s, Int32s
from waypost.compiled import compiled

INSIDE = -1
DEEP = 3.0
"""A passage this many times as long as it is wide is no alcove."""

_DIAGONAL = 2**0.5
_ROUNDING = 1e-3


class Terrain(NamedTuple):
    """An undirected graph to walk in, with space for one search at a time."""

    neighbours: Int32s
    """By state, padded with -1."""
    straight: int
    """The columns of `neighbours` that are 1 away. Any others are √2 away."""
    width: Float32s
    """Of the free space at each state."""
    distance: Float32s
    """From the centre of the last search. Infinite where it did not come."""
    neck: Float32s
    """The narrowest spot on the widest way out from the ball of the last search."""
    piece: Int32s
    reached: Int32s
    """The number of states that the last search came to, then those states, nearest first."""
    queues: Int32s

    @classmethod
    def of(cls, neighbours: Int32s, straight: int, width: Float32s) -> Self:
        count = len(neighbours)
        distance, reached = np.full(count, np.inf, np.float32), np.zeros(count + 1, np.int32)
        neck, piece = np.empty_like(distance), np.empty_like(reached)
        queues = np.empty((2, count + 1), np.int32)
        return cls(neighbours, straight, width, distance, neck, piece, reached, queues)


@compiled
def walk(terrain: Terrain, centre: int, limit: float) -> Int32s:
    """The states within `limit`, nearest first. The array lasts until the next search.

    With two lengths of step, Dijkstra's heap is two queues: each fills in order of distance.
    """
    distance, reached, queues = terrain.distance, terrain.reached, terrain.queues
    distance[reached[1 : reached[0] + 1]] = np.inf
    heads, tails, count = np.zeros(2, np.int64), np.zeros(2, np.int64), 0
    queues[0, 0], tails[0], distance[centre], terrain.piece[centre] = centre, 1, 0, 0
    while heads[0] < tails[0] or heads[1] < tails[1]:
        # `piece` says which queue holds a state's live entry.
        if heads[1] < tails[1] and terrain.piece[queues[1, heads[1]]] != 1:
            heads[1] += 1
            continue
        queue = int(
            heads[0] == tails[0]
            or (
                heads[1] < tails[1]
                and distance[queues[1, heads[1]]] < distance[queues[0, heads[0]]]
            )
        )
        state = queues[queue, heads[queue]]
        heads[queue] += 1
        count += 1
        reached[count] = state
        for column in range(terrain.neighbours.shape[1]):
            other, queue = terrain.neighbours[state, column], int(column >= terrain.straight)
            further = np.float32(distance[state] + (_DIAGONAL if queue else 1.0))
            if other >= 0 and further < distance[other] and further <= limit + _ROUNDING:
                distance[other], terrain.piece[other] = further, queue
                queues[queue, tails[queue]] = other
                tails[queue] += 1
    reached[0] = count
    return reached[1 : count + 1]


class Ring(NamedTuple):
    """Walking distances from a centre."""

    inner: float
    """The ball's edge."""
    joined: float
    """Pieces of the ring that meet within this are one."""
    outer: float
    """A piece is an exit if a state in it has distance + width of at least this."""
    narrow: float
    """A piece that is deep for its own width need only reach this far."""


@compiled
def exits(terrain: Terrain, centre: int, ring: Ring) -> tuple[Int32s, Float64s]:
    """The states within reach, and the width of each exit. `terrain.piece` has each state's exit.

    The pieces grow outwards. Two that meet become one, unless both are exits by then. Those that
    never become exits, such as corners and alcoves, are `INSIDE` like the ball.
    """
    states, piece, distance = walk(terrain, centre, ring.outer), terrain.piece, terrain.distance
    parent, count = terrain.queues[0], 0
    reach, opening = np.empty(len(states)), np.empty(len(states))
    piece[states] = INSIDE
    for state in states:
        if distance[state] <= ring.inner + _ROUNDING:
            continue
        own, nearest, neck = INSIDE, np.inf, 0.0
        for other in terrain.neighbours[state]:
            if other < 0 or distance[other] == np.inf or piece[other] == INSIDE:
                continue
            met, neck = _root(parent, piece[other]), max(neck, terrain.neck[other])
            if own == INSIDE or met == own:
                own, nearest = met, min(nearest, distance[other])
            elif distance[state] <= ring.joined + _ROUNDING or not (
                _is_exit(ring, reach[own], opening[own])
                and _is_exit(ring, reach[met], opening[met])
            ):
                parent[met] = own
                reach[own], opening[own] = (
                    max(reach[own], reach[met]),
                    max(opening[own], opening[met]),
                )
            elif distance[other] < nearest:
                own, nearest = met, distance[other]
        if own == INSIDE:
            own = parent[count] = count
            reach[own] = opening[own] = 0
            count += 1
        piece[state] = own
        reach[own] = max(reach[own], distance[state] + terrain.width[state])
        width = terrain.width[state]
        if distance[state] <= ring.inner + _DIAGONAL + _ROUNDING:
            opening[own], neck = max(opening[own], width), width
        elif width > 2 * (neck + 1):  # A room behind a door.
            opening[own] = min(opening[own], neck)
        terrain.neck[state] = min(neck, width)

    numbers, widths = np.full(count, INSIDE, np.int32), np.empty(count)
    found = 0
    for own in range(count):
        if parent[own] == own and _is_exit(ring, reach[own], opening[own]):
            numbers[own], widths[found] = found, opening[own]
            found += 1
    for state in states:
        if piece[state] != INSIDE:
            piece[state] = numbers[_root(parent, piece[state])]
    return states, widths[:found]


@compiled
def _is_exit(ring: Ring, reach: float, opening: float) -> bool:
    deep = ring.inner + DEEP * (opening + 1)
    return reach + _ROUNDING >= min(max(deep, ring.narrow), ring.outer)


@compiled
def _root(parent: Int32s, piece: int) -> int:
    while parent[piece] != piece:
        parent[piece] = parent[parent[piece]]
        piece = parent[piece]
    return piece


class Junction(NamedTuple):
    """A ball with its exits, before any trip has passed through it."""

    radius: float
    states: Int32s
    """Those of the place and of its rim, the centre first."""
    distance: Float32s
    """Of each of `states` from the centre."""
    piece: Int32s
    """The exit that each of `states` lies in, or `INSIDE`."""
    rim: NDArray[np.bool_]
    """Which of `states` lie in an exit, and next to the inside."""
    mouths: Int32s
    """A state in the middle of each exit."""

    @property
    def members(self) -> NDArray[np.bool_]:
        """Which of `states` belong to the place."""
        return (self.piece == INSIDE) | (self.distance <= self.radius)

    def renumbered(self, rows: NDArray[np.intp], states: Int32s, mouths: Int32s) -> "Junction":
        """With other `states`, each of which stands where the one in that row did."""
        return Junction(
            self.radius, states, self.distance[rows], self.piece[rows], self.rim[rows], mouths
        )


def junction(terrain: Terrain, reached: Int32s, count: int, radius: float) -> Junction:
    """The last search, with its `count` exits, as a place that extends to `radius`."""
    states, rim, mouths = _outlined(terrain, reached, radius, count)
    return Junction(radius, states, terrain.distance[states], terrain.piece[states], rim, mouths)


@compiled
def _outlined(
    terrain: Terrain, states: Int32s, radius: float, count: int
) -> tuple[Int32s, NDArray[np.bool_], Int32s]:
    rim, mouths = np.zeros(len(states), np.bool_), np.empty(count, np.int32)
    best = np.full(count, -np.inf)
    for index, state in enumerate(states):
        piece = terrain.piece[state]
        if piece == INSIDE:
            continue
        for other in terrain.neighbours[state]:
            if other >= 0 and terrain.distance[other] < np.inf and terrain.piece[other] == INSIDE:
                rim[index] = True
        merit = terrain.width[state] - 3 * abs(terrain.distance[state] - radius - 0.5)
        if merit > best[piece]:
            best[piece], mouths[piece] = merit, state
    kept = rim | (terrain.piece[states] == INSIDE) | (terrain.distance[states] <= radius)
    return states[kept], rim[kept], mouths
