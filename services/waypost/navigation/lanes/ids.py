"""Ids that come from position alone, so that none can come to mean another place.

Squares fixed to the world's origin are numbered on a torus that is wider than the site. A node
takes its square's number, and a lane's directions take two numbers for the square of its middle.
Nav2's messages carry ids in 16 bits, and nodes and edges share them.
"""

import numpy as np

from waypost.arrays import Float64s, Int64s
from waypost.maps.grid import GridMap

_NODE_SQUARES, _LANE_SQUARES = 181, 128  # A side. 181² + 2 × 128² is just under 2¹⁶.
_NARROWEST_METRES = 72.4  # Squares of 0.4 m, too small for two nodes of a robot 0.6 m wide.
_FORWARDS = 1.0, 0.4  # No lane along a wall or a diagonal is near a right angle to this.


def period(grid: GridMap) -> float:
    """The torus's width. It doubles in steps, so that a map can grow or be cropped within it."""
    rows, columns = grid.known_window()
    corners = [(x, y) for x in (columns.start, columns.stop) for y in (rows.start, rows.stop)]
    extent = np.ptp(grid.to_positions(np.array(corners, float)), axis=0).max()
    narrowest = _NARROWEST_METRES if grid.frame else _NODE_SQUARES
    return narrowest * 2 ** max(np.ceil(np.log2(extent / narrowest)), 0)


def node_ids(positions: Float64s, period: float) -> Int64s:
    return _squares(positions / period, _NODE_SQUARES)


def lane_ids(starts: Float64s, ends: Float64s, period: float) -> Int64s:
    """For each lane, the id from its start to its end, and then the id of the way back."""
    squares = _squares((starts + ends) / 2 / period, _LANE_SQUARES)
    backwards = (ends - starts) @ _FORWARDS < 0
    return _NODE_SQUARES**2 + 2 * squares[:, None] + np.stack([backwards, ~backwards], axis=1)


def _squares(points: Float64s, side: int) -> Int64s:
    """Each point's square. Of several in one, all but the most central take the nearest free."""
    floors, offsets = np.divmod(points * side + 0.5, 1)
    homes = floors.astype(np.int64) % side
    numbers = homes @ (1, side)
    order = np.argsort(np.hypot(*(offsets - 0.5).T), kind="stable")
    free = np.ones(side**2, bool)
    free[numbers] = False
    steps = np.argwhere(np.ones((side, side))) - side // 2
    steps = steps[np.argsort((steps**2).sum(axis=1), kind="stable")]
    for index in np.delete(order, np.unique(numbers[order], return_index=True)[1]):
        around = (homes[index] + steps) % side @ (1, side)
        numbers[index] = around[free[around].argmax()]
        free[numbers[index]] = False
    return numbers
