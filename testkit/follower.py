"""A robot that knows the lanes but not its goal, and is told its way only at certain nodes.

It is told one lane at its start, and one at each of those nodes. Anywhere else it takes the turn
that most best routes take from the lane that it came by. Whoever tells it knows these habits, and
chooses the shortest way that they allow. Once it can see the goal, it takes the best route there.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from waypost.maps.floor import Floor, Safety


class Follower:
    """Its trips are those of `shortest` or more between two nodes."""

    def __init__(self, lanes, grid, shortest=10.0):
        self.lanes, self._grid, self._open = lanes, grid, Floor(grid, Safety())
        self._best, before = dijkstra(lanes.matrix(), return_predecessors=True)
        self._trips = np.isfinite(self._best) & (self._best >= shortest)
        self._sight = np.array([self._seen_from(position) for position in lanes.positions])
        tails, heads = lanes.arcs.T
        self._lengths = np.linalg.norm(lanes.positions[heads] - lanes.positions[tails], axis=1)
        self._turns = np.argwhere(heads[:, None] == tails)
        self._habits = self._commonest_turns(before)

    def _seen_from(self, position):
        eye, nodes = self._grid.to_grid(position), self._grid.to_grid(self.lanes.positions)
        return np.array([self._open.line_is_clear(eye, node) for node in nodes])

    def _commonest_turns(self, before):
        """Whether each turn is the habit. Of turns that are as common, the straightest is."""
        routes = np.isfinite(self._best).astype(int)  # From each start, the routes through a node.
        for start, distances in enumerate(self._best):
            for node in np.argsort(-distances, kind="stable"):
                if before[start, node] >= 0:
                    routes[start, before[start, node]] += routes[start, node]
        (a, b), (_, c) = (self.lanes.arcs[arcs].T for arcs in self._turns.T)
        counts = (routes[:, c] * ((before[:, c] == b) & (before[:, b] == a))).sum(axis=0)
        at = self.lanes.positions @ (1, 1j)
        order = np.lexsort((np.abs(np.angle((at[c] - at[b]) / (at[b] - at[a]))), -counts))
        habits = np.zeros(len(self._turns), bool)
        habits[order[np.unique(self._turns[order, 0], return_index=True)[1]]] = True
        return habits

    def nodes_in(self, centres, radii):
        """Whether each node is in one of these discs and in sight of its centre, or is nearest."""
        inside = np.zeros(len(self.lanes.nodes), bool)
        for centre, radius in zip(np.asarray(centres, float), radii, strict=True):
            away = np.linalg.norm(self.lanes.positions - centre, axis=1)
            away[~self._seen_from(centre)] = np.inf
            inside |= np.isfinite(away) & (away <= max(radius, away.min()))
        return inside

    def detours(self, told):
        """For each trip, the length driven / the best on the lanes; inf if it never arrives."""
        tails, heads = self.lanes.arcs.T
        turns = self._turns[self._habits | told[heads[self._turns[:, 0]]]].astype(np.int32)
        moves = sparse.csr_array((self._lengths[turns[:, 1]], turns.T), (len(heads),) * 2)
        by_first_lane = self._lengths[:, None] + dijkstra(moves)
        onward, found = np.where(self._sight, self._best, np.inf), []
        for start, goals in enumerate(self._trips):
            driven = np.where(np.arange(len(told)) == start, 0, np.inf)
            np.minimum.at(driven, heads, by_first_lane[tails == start].min(axis=0, initial=np.inf))
            found += list(
                (driven[:, None] + onward[:, goals]).min(axis=0) / self._best[start, goals]
            )
        return np.array(found)
