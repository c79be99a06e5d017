"""`MapModel`: a learned map, whose states are the cells that a robot may drive on."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waypost.errors import InvalidInput
from waypost.maps.floor import Floor
from waypost.maps.grid import GridMap, as_positions
from waypost.maps.placing import states_at
from waypost.mdp import Graph
from waypost.model.answers import Located, LocatedExactly, Observed
from waypost.model.base import Findings, Model
from waypost.navigation.navigator import Navigator
from waypost.navigation.overlay import Endpoint, ObstacleOverlay
from waypost.navigation.plan import Guidance, Plan
from waypost.snapshot import Snapshot

if TYPE_CHECKING:
    from scipy.spatial import KDTree

    from waypost.mdp import Mdp


def graph_of(floor: Floor) -> Graph:
    """The floor's moves and their costs."""
    opposite = np.arange(floor.grid.moves) ^ 2
    return Graph(floor.successors(), floor.move_lengths, floor.weights, opposite)


class MapModel(Model):
    kind = "map"

    def __init__(self, findings: Findings, floor: Floor) -> None:
        super().__init__(findings)
        if self.state_count != len(floor.cells):
            raise ValueError("the scores are not those of this map")
        self.floor = floor
        self.graph = graph_of(floor)
        self._navigator = Navigator(self)

    @cached_property
    def mdp(self) -> "Mdp":
        from waypost.mdp import Mdp

        return Mdp.from_graph(self.graph)

    def layout(self) -> GridMap:
        return self.floor.grid

    def positions(self, states: ArrayLike) -> NDArray[Any]:
        return self.floor.grid.to_positions(self.floor.cells[np.asarray(states, np.intp)])

    def locate(self, inputs: Observed) -> Located:
        """A position in the safety margin gets the nearest state, with its distance from it.

        It is marked unknown if that is over twice the radius, as in a gap too narrow to enter.
        """
        floor, positions = self.floor, as_positions(inputs, "position")
        states = np.empty(len(positions), np.int64)
        if states_at(floor.grid.placement, floor.state_of, positions, states):
            return LocatedExactly(states)
        outside, cells_away = np.flatnonzero(states < 0), np.zeros(len(states))
        cells = self._margin_cells(positions[outside])
        rim, tree = self._rim
        cells_away[outside], nearest = tree.query(cells)
        states[outside] = rim[nearest]
        distance = (cells_away * floor.grid.resolution).astype(np.float32)
        unknown = cells_away**2 > 4 * floor.reach + 2
        return Located(states, np.ones(len(states), np.float32), distance, unknown)

    def _margin_cells(self, positions: NDArray[np.float64]) -> NDArray[np.int64]:
        """The cells of positions that have no state. Refuses any that is not in the margin."""
        cells = self.floor.grid.to_cells(positions)
        if len(blocked := np.flatnonzero(self.floor.gaps[cells[:, 1], cells[:, 0]] == 0)):
            place = Endpoint("position", positions[blocked[0]], *cells[blocked[0]])
            raise InvalidInput(
                "POSITION_BLOCKED", ObstacleOverlay(self.floor).refusal(place).message
            )
        return cells

    @cached_property
    def _rim(self) -> tuple[NDArray[np.intp], "KDTree"]:
        """The states at the edge of the drivable floor, and a tree of their cells."""
        from scipy.spatial import KDTree

        states = np.flatnonzero((self.graph.successors[:, :4] < 0).any(axis=1))
        return states, KDTree(self.floor.cells[states])

    def plan(
        self,
        start: ArrayLike,
        goal: ArrayLike,
        *,
        via: ArrayLike = (),
        tolerance: float = 0.0,
        obstacles: Any = (),
        **unknown: Any,
    ) -> Plan:
        """A best route from `start` through each of `via` to `goal`.

        A goal or via point that cannot be reached gives way to the nearest cell that can, within
        `tolerance`. `obstacles` are discs, (x, y, radius), that hold for this plan only.
        """
        for name in unknown:
            known = "the options are via, tolerance and obstacles"
            raise InvalidInput("BAD_REQUEST", f"a plan has no option {name!r}; {known}")
        return self._navigator.plan(start, goal, via, tolerance, obstacles)

    def guide(
        self, position: ArrayLike, goal: ArrayLike, *, tolerance: float = 0.0, obstacles: Any = ()
    ) -> Guidance:
        return self._navigator.guide(position, goal, tolerance, obstacles)

    def values(self, goal: ArrayLike) -> NDArray[np.float64]:
        return 0.0 - self._navigator.cost_to_go(goal)

    def cost_matrix(self, stations: ArrayLike, *, tolerance: float = 0.0) -> NDArray[np.float64]:
        rows = list(self.cost_rows(stations, tolerance))
        return np.array(rows).reshape(len(rows), len(rows))

    def cost_rows(self, stations: ArrayLike, tolerance: float) -> Iterator[NDArray[np.float64]]:
        """The rows of `cost_matrix`, each solved only when it is asked for."""
        return self._navigator.cost_rows(stations, tolerance)

    def route_graph(self) -> dict[str, Any]:
        from waypost.navigation.route_graph import route_graph

        return route_graph(self.floor, self.graph, self.decisions)

    def warm(self) -> None:
        self.graph.warm()
        self._navigator.warm()
        self.locate(self.floor.grid.to_cells([]))  # Loads the compiled code of both.
        if self.floor.reach >= 1:
            self._rim  # noqa: B018 (the margin's tree)

    @cached_property
    def nbytes(self) -> int:
        stored = sum(a.nbytes for a in (*vars(self.decisions).values(), *self.extras.values()))
        # A cell has a kind, gap, state and flag; a state has a cell, weight, region and claim.
        return stored + self.graph.nbytes + 10 * self.floor.gaps.size + 21 * self.state_count

    def body(self) -> Snapshot:
        return self.floor.snapshot()

    @classmethod
    def from_body(cls, findings: Findings, body: Snapshot) -> Self:
        return cls(findings, Floor.from_snapshot(body))
