"""The junctions of a graph that has no geometry, by counting moves."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from waypost.arrays import Float64s, Int32s
from waypost.compiled import compiled
from waypost.decisions.places.rings import INSIDE, Junction, Ring, Terrain, exits, junction

OUTER = 2.1
"""The ring's outer edge, in radii. The corners of a square room are 2 from its centre."""

_MOST_NEIGHBOURS = 64
_DEEPER = 4  # Moves beyond a ball of several states. Stray states at the sides reach less far.
_THINNED = 6  # A ball stands for those whose centres are within its radius over this.
_GROWTH = 1.2
_SLACK = 1.5
"""A ball may grow to this many times the size at which its ring first parts, and one move more."""
_WORK = 20_000_000, 200  # States visited over all rings: this many, and this many for each state.


def graph_junctions(successors: Int32s) -> list[Junction] | None:
    """The smallest balls with three exits, none overlapping. None if rings seldom part at all.

    Most states of a maze lie in a passage, whose ring parts in two. Few states of a puzzle do.
    """
    count, (sources, actions) = len(successors), np.nonzero(successors >= 0)
    neighbours = neighbours_of(sources, successors[sources, actions], count)
    terrain = Terrain.of(neighbours, neighbours.shape[1], np.ones(count, np.float32))
    parts_at, taken = np.full(count, np.inf), np.zeros(count, bool)
    trying = neighbours[:, 0] >= 0
    found, moving, inner, work = [], trying.sum(), 0, _WORK[0] + _WORK[1] * count
    while work > 0 and trying.any():
        outer = float(max(round(OUTER * (inner + 0.5)), inner + _DEEPER if inner else 2))
        ring = Ring(float(inner), outer, outer, outer)
        forks, work = _survey(terrain, ring, taken, trying, parts_at, work)
        centres = np.flatnonzero(forks)
        central = np.append(forks, False)[neighbours[centres]].sum(1)
        # A stray chain of states makes a fork of one ball, but not of those beside it.
        agreed = np.count_nonzero(central >= min(inner, 2) * (inner < _THINNED))
        for centre in centres[np.argsort(-central, kind="stable")[:agreed]].tolist():
            states, widths = exits(terrain, centre, ring)
            inside = states[terrain.piece[states] == INSIDE]
            if not taken[inside].any():
                taken[inside] = True
                found.append(junction(terrain, states, len(widths), inner + 0.5))
        inner = max(inner + 1, int(inner * _GROWTH))
        trying &= inner <= _SLACK * parts_at + 1
    return found if (parts_at < np.inf).sum() * 2 >= moving else None


def neighbours_of(sources: NDArray[Any], targets: NDArray[Any], count: int) -> Int32s:
    """Each state's neighbours by one of these moves, in either direction, padded with -1."""
    moves = sparse.csr_array((np.ones(len(sources), bool), (sources, targets)), (count, count))
    both = (moves + moves.T).tocsr()
    degrees = np.diff(both.indptr)
    columns = np.arange(np.clip(degrees.max(), 1, _MOST_NEIGHBOURS))
    neighbours = np.full((count, len(columns)), -1, np.int32)
    present = columns < degrees[:, None]
    neighbours[present] = both.indices[(both.indptr[:-1, None] + columns)[present]]
    return neighbours


@compiled
def _survey(
    terrain: Terrain,
    ring: Ring,
    taken: NDArray[np.bool_],
    trying: NDArray[np.bool_],
    parts_at: Float64s,
    work: int,
) -> tuple[NDArray[np.bool_], int]:
    """The states whose ring has three exits, and the work left. A state stands for those near it.

    A state stops `trying` once its ball meets a place, or has no exit at all.
    """
    forks, waiting = np.zeros(len(trying), np.bool_), trying.copy()
    for centre in range(len(trying)):
        if not waiting[centre] or work <= 0:
            continue
        states, widths = exits(terrain, centre, ring)
        work -= len(states)
        free = len(widths) > 0
        for state in states:
            free = free and not (taken[state] and terrain.distance[state] <= ring.inner)
        forks[centre] = free and len(widths) > 2
        for state in states:
            if terrain.distance[state] > ring.inner / _THINNED:
                break
            waiting[state], trying[state] = False, free and trying[state]
            if len(widths) > 1:
                parts_at[state] = min(parts_at[state], ring.inner)
    return forks, work
