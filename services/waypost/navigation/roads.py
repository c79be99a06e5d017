"""A sparse network of straight roads between cells of a floor."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise, product

from waypost.maps.floor import Floor
from waypost.maps.lines import narrowest_gap

Cell = tuple[int, int]

_LONGEST = 3.0  # Spacings, for a shortcut.
_SNAP = 0.4  # Spacings. A bend moves this far to share a node.
_STRETCH = 1.05  # A road is not built where the network already comes this close to its length.
_MARGIN = 1.3  # Radii that a shortcut keeps from walls, unless one of its ends is nearer.


class Roads:
    """Nodes, and two-way roads that are safe for the floor's robot. Lengths are in cells."""

    def __init__(self, floor: Floor, spacing: float) -> None:
        """`spacing` is the usual distance between nodes."""
        self._floor, self._longest, self._snap = floor, _LONGEST * spacing, _SNAP * spacing
        self._squares: dict[Cell, list[Cell]] = defaultdict(list)
        self._lines: set[tuple[Cell, Cell]] = set()
        self.neighbours: dict[Cell, list[Cell]] = {}
        """By node, in the order that they were added."""

    def __iter__(self) -> Iterator[tuple[Cell, Cell]]:
        """Each road, once in each direction."""
        return ((one, other) for one, others in self.neighbours.items() for other in others)

    def add_nodes(self, cells: Iterable[Cell]) -> None:
        """Add nodes, with shortcuts to those that they see."""
        lines = []
        for cell in cells:
            if cell not in self.neighbours:
                lines += [
                    (cell, other) for other in self._near(cell) if self._is_roomy(cell, other)
                ]
                self._squares[self._square(cell)].append(cell)
                self.neighbours[cell] = []
        self._build(lines)

    def add_road(self, path: list[Cell]) -> None:
        """Join the nodes at the ends of a path of legal moves, unless roads do about as well."""
        stops, start = [path[0]], 0
        while start < len(path) - 1:
            start = self._next_bend(path, start)
            stops.append(path[start])
        if self.joins(path[0], path[-1], _STRETCH * _length(stops)):
            return
        for index in range(1, len(stops) - 1):
            stops[index] = self._shared(*stops[index - 1 : index + 2])
        self.add_nodes(stops)
        self._build(list(pairwise(stops)))

    def rebuild(self) -> None:
        """Choose the roads afresh, because later nodes make some earlier roads needless."""
        self.neighbours = {cell: [] for cell in self.neighbours}
        self._build(list(self._lines))

    def joins(self, start: Cell, end: Cell, within: float) -> bool:
        """Whether the roads lead from `start` to `end` in at most that length, by A*."""
        driven, frontier = {start: 0.0}, [(0.0, start)]
        while frontier:
            _, cell = heapq.heappop(frontier)
            if cell == end:
                return True
            for onward in self.neighbours[cell]:
                length = driven[cell] + math.dist(cell, onward)
                estimate = length + math.dist(onward, end)
                if estimate <= within and length < driven.get(onward, math.inf):
                    driven[onward] = length
                    heapq.heappush(frontier, (estimate, onward))
        return False

    def _build(self, lines: list[tuple[Cell, Cell]]) -> None:
        """Build, shortest first, each of these clear lines that saves enough: a greedy spanner."""
        self._lines.update(lines)
        for length, one, other in sorted((math.dist(*line), *line) for line in lines):
            if not self.joins(one, other, _STRETCH * length):
                self.neighbours[one].append(other)
                self.neighbours[other].append(one)

    def _next_bend(self, path: list[Cell], start: int) -> int:
        """The path's end if in sight, else the best cell that sees both, else the farthest seen."""
        here, end, last = path[start], path[-1], len(path) - 1
        for clear in self._is_roomy, self._floor.line_is_clear:
            ahead = next((i for i in range(last, start, -1) if clear(here, path[i])), start)
            if ahead == last:
                return last
            if ahead > start + 1:
                break
        both = (
            i for i in range(start + 1, ahead + 1) if clear(path[i], end) and clear(here, path[i])
        )
        return min(both, key=lambda i: _length([here, path[i], end]), default=ahead)

    def _shared(self, before: Cell, bend: Cell, after: Cell) -> Cell:
        """A node close to `bend` that serves as well, or else `bend`."""
        close = sorted((math.dist(bend, node), node) for node in self._near(bend))
        for distance, node in close:
            if (
                distance <= self._snap
                and self._is_roomy(before, node)
                and self._is_roomy(node, after)
            ):
                return node
        return bend

    def _square(self, cell: Cell) -> Cell:
        return int(cell[0] // self._longest), int(cell[1] // self._longest)

    def _near(self, cell: Cell) -> Iterator[Cell]:
        column, row = self._square(cell)
        for square in product(range(column - 1, column + 2), range(row - 1, row + 2)):
            nodes = self._squares.get(square, ())
            yield from (node for node in nodes if math.dist(cell, node) <= self._longest)

    def _is_roomy(self, one: Cell, other: Cell) -> bool:
        """Whether the line is clear with room to spare."""
        gaps, reach = self._floor.gaps, self._floor.reach
        wanted = min(gaps[one[::-1]], gaps[other[::-1]], _MARGIN**2 * reach)
        return narrowest_gap(gaps, reach, *one, *other) >= wanted


def _length(stops: list[Cell]) -> float:
    return sum(map(math.dist, stops, stops[1:]))
