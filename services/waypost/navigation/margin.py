"""Lead a robot that starts too near a wall out to where it may drive."""

import heapq
import math

import numpy as np

from waypost.arrays import Int32s
from waypost.compiled import compiled
from waypost.maps.grid import STEPS


@compiled
def ways_out(
    gaps: Int32s, reach: float, state_of: Int32s, regions: Int32s, moves: int, column: int, row: int
) -> list[Int32s]:
    """The cells from a start in the margin to a drivable cell, for each region close by.

    The best way comes first. Nearness to a wall is so dear that a way leads straight off it, and
    none comes more than a cell nearer than the start is. One that is longer than the best by more
    than the radius does not count: it would squeeze the robot through a narrow door.
    """
    width = gaps.shape[1]
    least = max(math.sqrt(gaps[row, column]) - 1, 0.0) ** 2
    first = row * width + column
    came_from = {first: -1}
    costs = {first: 0.0}
    queue = [(0.0, 0.0, first)]
    ways = [np.empty((0, 2), np.int32) for _ in range(0)]
    found = {np.int32(0)}
    longest = np.inf
    while queue:
        cost, length, place = heapq.heappop(queue)
        row, column = divmod(place, width)
        if cost > costs[place] or length > longest:
            continue
        if gaps[row, column] > reach:
            if regions[state_of[row, column]] not in found:
                found.add(regions[state_of[row, column]])
                ways.append(_trace(came_from, place, width))
                longest = min(longest, length + math.sqrt(reach))
            continue
        for across, down in STEPS[:moves]:
            gap = _gap_after(gaps, column, row, across, down)
            if gap <= least:
                continue
            step, reached = math.hypot(across, down), place + down * width + across
            offer = cost + step * (reach / gap) ** 2
            if reached not in costs or offer < costs[reached]:
                costs[reached], came_from[reached] = offer, place
                heapq.heappush(queue, (offer, length + step, reached))
    return ways


@compiled
def _gap_after(gaps: Int32s, column: int, row: int, across: int, down: int) -> int:
    """The gap of the cell that a move leads to; 0 if it leaves the map or cuts a corner."""
    if not (0 <= row + down < gaps.shape[0] and 0 <= column + across < gaps.shape[1]):
        return 0
    if gaps[row + down, column] == 0 or gaps[row, column + across] == 0:
        return 0
    return gaps[row + down, column + across]


@compiled
def _trace(came_from: dict[int, int], place: int, width: int) -> Int32s:
    backwards = [place]
    while came_from[backwards[-1]] >= 0:
        backwards.append(came_from[backwards[-1]])
    cells = np.empty((len(backwards), 2), np.int32)
    for index, passed in enumerate(backwards[::-1]):
        cells[index, 1], cells[index, 0] = divmod(passed, width)
    return cells
