"""Plans in a listed MiniGrid world, in its own actions."""

import numpy as np
from numpy.typing import ArrayLike

from waypost.arrays import Float64s
from waypost.cache import GoalCache
from waypost.decisions.result import Places
from waypost.errors import Refused
from waypost.experience.state_table import WON
from waypost.maps.grid import spell
from waypost.mdp import Graph
from waypost.navigation.directions import Directions
from waypost.navigation.plan import Plan
from waypost.navigation.state_index import StateIndex


class TableNavigator:
    def __init__(self, index: StateIndex, places: Places) -> None:
        self._index, self._table, self._goals = index, index.table, GoalCache()
        self.graph = Graph(index.table.safe_successors)
        self.nbytes = self.graph.nbytes
        self._directions = Directions(self._table.floor, self._table.states[:, :2], places)
        self._without_exits = set() if len(places.exits) else set(self._cells(places.centres))

    def plan(self, start: ArrayLike, goal: ArrayLike, **options: object) -> Plan:
        """The fewest MiniGrid actions from `start` to `goal`. A turn repeats the cell in `path`."""
        for name in options:
            raise Refused("UNSUPPORTED", f"a plan in a MiniGrid world takes no {name!r}")
        return self._plan(start, self.cost_to_go(goal), "the goal")

    def plan_mission(self, start: ArrayLike | None = None) -> Plan:
        won = np.flatnonzero(self._table.outcomes == WON)
        if not len(won):
            why = "it has no mission, or too many ways to put its objects down"
            raise Refused("NO_PATH", f"no listed state of {self._table.floor.name} is a win: {why}")
        cost = self._goals.get("mission", lambda: self.graph.cost_to_go(won))
        return self._plan(self._table.states[0] if start is None else start, cost, "a win")

    def cost_to_go(self, goal: ArrayLike) -> Float64s:
        key = self._index.rows([goal], "goal").tobytes()
        return self._goals.get(key, lambda: self.graph.cost_to_go(self._index.goal_states(goal)))

    def warm(self) -> None:
        self.plan(self._table.states[0], self._table.states[0])

    def _plan(self, start: ArrayLike, cost_to_go: Float64s, end: str) -> Plan:
        (state,) = self._index.first_states([start], "start").tolist()
        route = self.graph.follow(cost_to_go, state)
        if route is None:
            cell = spell(self._table.states[state, :2])
            raise Refused("NO_PATH", f"no actions lead from {cell} to {end}")
        path = self._cells(route.states)
        entered = [cell for step, cell in enumerate(path) if not step or cell != path[step - 1]]
        decisions, turns = self._directions.along(route.states)
        decisions += [cell for cell in entered if cell in self._without_exits]
        return Plan(
            path, route.actions.tolist(), len(entered) - 1.0, route.cost, decisions, turns=turns
        )

    def _cells(self, states: ArrayLike) -> list[tuple[float, ...]]:
        return list(map(tuple, self._table.states[np.asarray(states, np.intp), :2].tolist()))
