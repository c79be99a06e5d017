"""Decision points: the peaks of score × traffic."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waypost.arrays import Int32s
from waypost.compiled import compiled
from waypost.mdp.graph import checked_successors
from waypost.mdp.search import regions

_NEGLIGIBLE = 0.02  # Of the mean height: what is left on a speck of floor behind a wall.
_ABOVE_MEAN = 2.0
_PEAKS_ACROSS = 25


def decision_points(successors: ArrayLike, score: ArrayLike, traffic: ArrayLike) -> Int32s:
    """The states where score × traffic peaks, strongest first. A NaN score counts as 0.

    Corridors, where a state has at most two moves, cut the graph into areas: a room, a whole open
    floor, or one junction of a maze. Each area is judged by itself, so a quiet junction counts as
    well as a busy one. Its highest peak is a decision point, and so is each peak of twice its mean
    that is not close to a higher one. Close is a 25th of the area's width, or two moves. In a
    corridor, a peak needs twice the corridors' mean, or to be the highest of all.
    """
    table = checked_successors(successors)
    height = np.nan_to_num(np.multiply(score, traffic, dtype=np.float64)).reshape(len(table))
    is_peak = height > _NEGLIGIBLE * height.mean()
    for column in table.T:
        is_peak &= (column < 0) | (height >= height[column])
    peaks = np.flatnonzero(is_peak)
    peaks = peaks[np.argsort(-height[peaks], kind="stable")]

    corridor = (table >= 0).sum(axis=1) <= 2
    table[corridor[:, None] | corridor[table]] = -1
    areas = np.where(corridor, 0, regions(table) + 1)
    sizes = np.maximum(np.bincount(areas), 1)
    strong = height[peaks] >= _ABOVE_MEAN * (np.bincount(areas, height) / sizes)[areas[peaks]]
    labels, highest = np.unique(areas[peaks], return_index=True)
    strong[highest[(labels > 0) | (highest == 0)]] = True
    peaks = peaks[strong]
    reach = np.ceil(np.sqrt(sizes[areas[peaks]]) / _PEAKS_ACROSS).clip(2).astype(np.int32)
    ranked = peaks.astype(np.int32)
    return ranked[_spaced(table, ranked, reach)]


@compiled
def _spaced(successors: Int32s, states: Int32s, reach: Int32s) -> NDArray[np.bool_]:
    """Which of `states` to keep, if each one kept rules out the later ones within its `reach`."""
    kept = np.zeros(len(states), np.bool_)
    steps_left = np.full(len(successors), -1, np.int32)
    queue = np.empty(len(successors), np.int32)
    for index, origin in enumerate(states):
        if steps_left[origin] >= 0:
            continue
        kept[index] = True
        queue[0], steps_left[origin] = origin, reach[index]
        head, tail = 0, 1
        while head < tail:
            state = queue[head]
            head += 1
            for successor in successors[state]:
                if successor >= 0 and steps_left[successor] < steps_left[state] - 1:
                    queue[tail], steps_left[successor] = successor, steps_left[state] - 1
                    tail += 1
    return kept
