"""Which destinations `routes` sends its trips to."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waypost.arrays import Float64s, Int32s
from waypost.errors import InvalidInput
from waypost.mdp import Graph


class Destinations:
    """Every destination of a graph, from which batches are drawn.

    A destination is the states that share one of `labels`, or else one state. Regions
    that no move joins are served together, so a batch is a list of searches, each with a
    destination in every region. That way a small region is never missed.
    """

    def __init__(self, graph: Graph, labels: ArrayLike | None) -> None:
        self._graph = graph
        if labels is None:
            self._labels = np.arange(graph.state_count)
            self._regions = graph.regions
        else:
            self._labels = np.asarray(labels)
            self._regions = np.zeros(graph.state_count, np.int32)
            whole = self._labels.dtype.kind in "iu" and self._labels.shape == self._regions.shape
            if not whole or self._labels.max() < 0:
                raise InvalidInput("BAD_GRAPH", "places must give each state a label, or -1")
        self.shared = labels is not None
        labels, firsts = np.unique(self._labels, return_index=True)
        self._firsts = firsts[labels >= 0]
        self._sizes = np.bincount(self._regions[self._firsts])
        self.most = int(self._sizes.max())
        """The searches that it takes to reach every destination."""

    def draw(self, searches: int, random: np.random.Generator) -> list[Int32s]:
        """The goal states of each search: an even sample, or all of a region that is no larger."""
        starts = self._sizes.cumsum() - self._sizes
        counts = np.minimum(self._sizes, searches)
        line = self._line(searches)
        offset = random.random()
        batch = []
        for index in range(counts.max()):
            ahead = counts > index
            along = (index + offset) * self._sizes[ahead] / counts[ahead]
            goals = line[starts[ahead] + along.astype(int)]
            if self.shared:
                goals = np.flatnonzero(self._labels == self._labels[goals[0]])
            batch.append(goals.astype(np.int32))
        return batch

    def weights(self, searches: int) -> Float64s:
        """For each state, how many of its region's destinations each one drawn stands for."""
        return np.maximum(self._sizes / searches, 1)[self._regions]

    def _line(self, searches: int) -> NDArray[np.intp]:
        """A state of each destination, region by region, in strips so that even steps spread out.

        States with close numbers lie in one strip of a map, and along a strip the cost to the
        region's first state grows.
        """
        firsts, regions = self._firsts, self._regions[self._firsts]
        along = self._graph.cost_to_go(firsts[np.unique(regions, return_index=True)[1]])[firsts]
        strips = np.arange(len(firsts)) * int(searches**0.5) // len(firsts)
        return firsts[np.lexsort((along, strips, regions))]
