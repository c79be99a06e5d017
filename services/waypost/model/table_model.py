"""`TableModel`: a learned MiniGrid world, whose states are listed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waypost.decisions.result import Decisions
from waypost.errors import InvalidInput, Refused
from waypost.experience.observations import numbers_of
from waypost.experience.state_table import LOST, WON, StateTable
from waypost.maps.grid import KEEPOUT, OCCUPIED, GridMap, spell
from waypost.mdp import Graph, Mdp
from waypost.model.answers import Located, LocatedExactly, Observed
from waypost.model.base import Findings, Model
from waypost.navigation.plan import Plan
from waypost.snapshot import Snapshot


def pooled(
    groups: NDArray[np.int64], count: int, score: NDArray[Any], traffic: NDArray[Any]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The score a visit, and the traffic, of each group of states; NaN where none was visited."""
    visited = ~np.isnan(score)
    visits = np.bincount(groups, traffic, count)
    bits = np.bincount(groups[visited], (score * traffic)[visited], count)
    unused = np.where(np.bincount(groups[visited], minlength=count) > 0, 0, np.nan)
    mean = np.divide(bits, visits, out=unused, where=visits > 0)
    return mean.astype(np.float32), visits.astype(np.float32)


@dataclass(frozen=True)
class _Index:
    """The states, grouped by the first few numbers of their rows."""

    keys: NDArray[np.void]
    groups: NDArray[np.int64]
    """Each state's group."""
    first: NDArray[np.int64]
    """Each group's state that the start reaches soonest."""
    score: NDArray[np.float32]

    @classmethod
    def of(cls, rows: NDArray[np.int16], decisions: Decisions) -> Self:
        keys, first, groups = np.unique(_keys(rows), return_index=True, return_inverse=True)
        score, _ = pooled(groups, len(keys), decisions.score, decisions.traffic)
        return cls(keys, groups, first, score)


def _keys(rows: NDArray[np.int16]) -> NDArray[np.void]:
    return np.ascontiguousarray(rows).view(f"V{2 * rows.shape[1]}").ravel()


class TableModel(Model):
    """A position is (x, y), (x, y, heading) or a whole row of `table.states`.

    The shorter ones fit several states. As a goal any of them will do, and a score is their mean
    over visits. Otherwise the position means the one that the start reaches soonest.
    """

    kind = "table"

    def __init__(self, findings: Findings, table: StateTable) -> None:
        super().__init__(findings)
        if self.state_count != len(table.states):
            raise ValueError("the scores are not those of this table")
        self.table = table
        self.graph = Graph(table.safe_successors)

    @cached_property
    def mdp(self) -> Mdp:
        return Mdp.from_graph(self.graph)

    def layout(self) -> GridMap:
        return self.table.floor

    def positions(self, states: ArrayLike) -> NDArray[Any]:
        return self.table.states[np.asarray(states, np.intp), :2].astype(np.int64)

    def locate(self, inputs: Observed) -> Located:
        rows = self._rows(inputs, "position")
        index = self._indexes[rows.shape[1]]
        return LocatedExactly(index.first[self._groups(rows, "position")])

    def scores_at(self, inputs: Observed, located: Located) -> NDArray[np.float32]:
        index = self._indexes[self._rows(inputs, "position").shape[1]]
        return index.score[index.groups[located.states]]

    def goal_states(self, goal: ArrayLike) -> NDArray[np.int64]:
        """The states that count as being at `goal`."""
        rows = self._rows([goal], "goal")
        states = np.flatnonzero(self._indexes[rows.shape[1]].groups == self._groups(rows, "goal"))
        return states[self.table.outcomes[states] != LOST]

    def plan(self, start: ArrayLike, goal: ArrayLike, **options: Any) -> Plan:
        """The fewest MiniGrid actions from `start` to `goal`. A turn repeats the cell in `path`."""
        for name in options:
            raise self.unsupported(f"plans with {name!r}")
        return self._plan(start, self._cost_to_go(goal), "the goal")

    def plan_mission(self, start: ArrayLike | None = None) -> Plan:
        """The fewest actions that win the episode, by default from the world's own start."""
        won = np.flatnonzero(self.table.outcomes == WON)
        if not len(won):
            why = "it has no mission, or too many ways to put its objects down"
            raise Refused("NO_PATH", f"no listed state of {self.origin.world} is a win: {why}")
        cost = self.solved("mission", lambda: self.graph.cost_to_go(won))
        return self._plan(self.table.states[0] if start is None else start, cost, "a win")

    def values(self, goal: ArrayLike) -> NDArray[np.float64]:
        return 0.0 - self._cost_to_go(goal)

    def _cost_to_go(self, goal: ArrayLike) -> NDArray[np.float64]:
        key = self._rows([goal], "goal").tobytes()
        return self.solved(key, lambda: self.graph.cost_to_go(self.goal_states(goal)))

    def _plan(self, start: ArrayLike, cost_to_go: NDArray[np.float64], end: str) -> Plan:
        rows = self._rows([start], "start")
        state = self._indexes[rows.shape[1]].first[self._groups(rows, "start")[0]]
        route = self.graph.follow(cost_to_go, int(state))
        if route is None:
            raise Refused("NO_PATH", f"no actions lead from {spell(rows[0, :2])} to {end}")
        path = [tuple(cell) for cell in self.positions(route.states).tolist()]
        entered = [cell for step, cell in enumerate(path) if not step or cell != path[step - 1]]
        decisions = [cell for cell in entered if cell in self._decision_cells]
        return Plan(path, route.actions.tolist(), len(entered) - 1.0, route.cost, decisions)

    @cached_property
    def _decision_cells(self) -> set[tuple[int, ...]]:
        return {tuple(cell) for cell in self.positions(self.decisions.points).tolist()}

    @cached_property
    def _indexes(self) -> dict[int, _Index]:
        states = self.table.states
        return {n: _Index.of(states[:, :n], self.decisions) for n in (2, 3, states.shape[1])}

    def _rows(self, inputs: object, what: str) -> NDArray[np.int16]:
        """Check a batch of positions. `what` is "position", "start" or "goal"."""
        given = numbers_of(inputs, f"each {what}", "BAD_POSITION")
        given = given.reshape(0, 2) if given.shape == (0,) else given
        if given.ndim != 2 or given.shape[1] not in self._indexes:
            forms = f"(x, y), (x, y, heading) or a whole state of {max(self._indexes)} numbers"
            raise InvalidInput("BAD_POSITION", f"each {what} must be {forms}")
        rest = given[:, 2:].astype(np.float64)
        if ((rest % 1 != 0) | (abs(rest) >= 2**15)).any() or not np.isin(
            rest[:, :1], range(4)
        ).all():
            rule = "a heading is 0 (east), 1, 2 or 3, and a state holds small whole numbers"
            raise InvalidInput("BAD_POSITION", f"bad {what}: {rule}")
        outside = "OUTSIDE_MAP" if what == "position" else f"{what.upper()}_OUTSIDE_MAP"
        cells = self.table.floor.to_cells(given[:, :2], what, outside)
        kinds = self.table.floor.cells[cells[:, 1], cells[:, 0]]
        blocked = (kinds == OCCUPIED) | ((kinds == KEEPOUT) & (what != "position"))
        for index in np.flatnonzero(blocked)[:1]:
            why = "in a wall" if kinds[index] == OCCUPIED else "in lava"
            raise _refusal(what, f"{what.upper()}_BLOCKED", f"{spell(cells[index])} is {why}")
        return np.hstack([cells, rest]).astype(np.int16)

    def _groups(self, rows: NDArray[np.int16], what: str) -> NDArray[np.int64]:
        known, keys = self._indexes[rows.shape[1]].keys, _keys(rows)
        groups = np.searchsorted(known, keys).clip(max=len(known) - 1)
        for row in rows[known[groups] != keys][:1].tolist():
            reason = "UNKNOWN_STATE" if what == "position" else "NO_PATH"
            raise _refusal(what, reason, f"{tuple(row)} cannot be reached in this layout")
        return groups

    def warm(self) -> None:
        self.plan(self.table.states[0], self.table.states[0])

    @cached_property
    def nbytes(self) -> int:
        stored = sum(array.nbytes for array in self._snapshot().arrays.values())
        # The indexes copy the rows, and the table keeps safe successors and places.
        derived = self.table.states.nbytes + self.table.successors.nbytes + 44 * self.state_count
        return stored + derived + self.graph.nbytes

    def body(self) -> Snapshot:
        return self.table.snapshot()

    @classmethod
    def from_body(cls, findings: Findings, body: Snapshot) -> Self:
        return cls(findings, StateTable.from_snapshot(body))


def _refusal(what: str, reason: str, problem: str) -> InvalidInput | Refused:
    """As on a map, a bad position is wrong input, and a bad start or goal is a refusal."""
    return (InvalidInput if what == "position" else Refused)(reason, f"{what} {problem}")
