"""`Graph`: a world whose moves are certain, where value iteration is a shortest-path search."""

import copy
import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waypost.errors import InvalidInput
from waypost.mdp import detour, search
from waypost.mdp.search import Costs, Incoming

MAX_COST_RATIO = 10_000
"""Of the dearest move to the cheapest. The searches keep a bucket for each multiple."""

_DETOUR_NODES = 1 << 15  # Past this many states, `search` is quicker than a detour's heap.
_SEARCHES_BEFORE_LANDMARKS = 2  # They cost nine solved goals, which one plan should not wait for.


@dataclass(frozen=True)
class Route:
    states: NDArray[np.int32]
    """With both ends."""
    actions: NDArray[np.int32]
    cost: float


class Graph:
    """States and the moves between them. It never changes, and threads may share it.

    `successors[state, action]` is the next state, or -1 where there is no such move. A move costs
    `step_costs[action]` times the mean of its two ends' `weights`; both default to 1. Give
    `opposite` if `opposite[action]` undoes every `action` at the same cost.

    Each move's cost is rounded to about a billionth of the cheapest, so that sums are exact and
    equal routes tie exactly. Among them, a route takes the lowest action at each step.
    """

    def __init__(
        self,
        successors: ArrayLike,
        step_costs: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        opposite: ArrayLike | None = None,
    ) -> None:
        self.successors = checked_successors(successors)
        self.state_count, self.action_count = self.successors.shape
        self.costs = _checked_costs(
            _positive("step_costs", step_costs, self.action_count, np.float64),
            _positive("weights", weights, self.state_count, np.float32),
        )
        self.opposite = None if opposite is None else self._checked_opposite(np.asarray(opposite))
        # The states that lead to each one, by the opposite of each action.
        self._predecessors = None if opposite is None else self.successors
        self._unrestricted: Graph | None = None
        self._unguided_searches = 0

    def restricted(
        self,
        successors: NDArray[np.int32],
        predecessors: NDArray[np.int32] | None,
        weights: NDArray[np.float32],
    ) -> Self:
        """This reversible graph with fewer moves and no lower weights. It shares the landmarks.

        `predecessors[state, action]` is `successors` for the moves whose opposite is left. Without
        it, every move that is left must reverse. The tables are neither copied nor checked.
        """
        graph = copy.copy(self)
        for name in ("regions", "_even", "_landmarks"):
            vars(graph).pop(name, None)
        graph.successors, graph._unrestricted = successors, self._unrestricted or self
        graph._predecessors = successors if predecessors is None else predecessors
        graph.opposite = self.opposite if predecessors is None else None
        if not np.array_equal(weights, self.costs.weights):
            costs = _checked_costs(2 * self.costs.half_steps, weights)
            graph.costs = self.costs._replace(
                weights=weights, uniform=np.empty(0), dearest=costs.dearest
            )
        return graph

    @property
    def nbytes(self) -> int:
        """The memory that the graph holds when warm."""
        if self._unrestricted:
            return self.successors.nbytes * (1 + (self.opposite is None)) + 4 * self.state_count
        reversible = self.opposite is not None
        derived = 8 * self.state_count * (search.LANDMARKS if reversible else self.action_count + 1)
        return self.successors.nbytes + 8 * self.state_count + derived

    @cached_property
    def regions(self) -> NDArray[np.int32]:
        """Each state's region, numbered from 0. No move joins two regions."""
        return search.regions(self.successors)

    def warm(self) -> None:
        """Do now what the first search would otherwise wait for."""
        self.follow(self.cost_to_go(0), 0)
        (self._unrestricted or self)._unguided_searches = _SEARCHES_BEFORE_LANDMARKS
        self.search(0, 0)

    def move_costs(self) -> NDArray[np.float64]:
        """What each action costs in each state; inf where there is no such move."""
        return search.move_costs(self.successors, self.costs)

    def cost_to_go(self, goals: ArrayLike, blocked: ArrayLike | None = None) -> NDArray[np.float64]:
        """Each state's cost to the nearest of `goals`, or inf. `blocked` masks states to avoid."""
        return self.dijkstra(goals, blocked)[0]

    def dijkstra(
        self, goals: ArrayLike, blocked: ArrayLike | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        """`cost_to_go`, and the states with a route, each after all that its best moves lead to."""
        labels, ends = self._labels(blocked), checked_states(goals, self.state_count)
        moves = self.successors if self._predecessors is None else self._predecessors
        if self._even:
            order = search.breadth_first(moves, *self._even, ends, labels)
        else:
            order = search.dijkstra(moves, self._incoming, self.costs, ends, labels)
        return (labels if blocked is None else np.abs(labels, out=labels)), order

    def reachable(self, start: int, blocked: ArrayLike | None = None) -> NDArray[np.bool_]:
        """The states that some route from `start` leads to."""
        labels, starts = self._labels(blocked), checked_states(start, self.state_count)
        search.breadth_first(self.successors, self.action_count, 1.0, starts, labels)
        return np.isfinite(labels)

    def follow(self, cost_to_go: NDArray[np.float64], start: int) -> Route | None:
        """The best route from `start` down a `cost_to_go`, or None if there is none."""
        cost_to_go = np.ascontiguousarray(cost_to_go, np.float64)
        if cost_to_go.shape != (self.state_count,):
            raise InvalidInput("BAD_STATE", "cost_to_go must have one entry a state")
        return self._trace(cost_to_go, search.NO_LANDMARKS, self._state(start), -1)

    def search(self, start: int, goal: int, blocked: ArrayLike | None = None) -> Route | None:
        """The route that `follow` would give. Where moves reverse, it solves few states."""
        start, goal, labels = self._state(start), self._state(goal), self._labels(blocked)
        whole = self._unrestricted or self
        if whole.regions[start] != whole.regions[goal] or min(labels[start], labels[goal]) < 0:
            return None
        if whole._unguided_searches < _SEARCHES_BEFORE_LANDMARKS:
            whole._unguided_searches += 1
        elif self._predecessors is not None:
            guide = whole._landmarks
            done = search.a_star(self._predecessors, self.costs, guide, goal, start, labels)
            # The trace can fail only on a route so dear that its sums are no longer exact.
            if done and (
                (route := self._trace(labels, guide, start, goal)) or labels[start] == np.inf
            ):
                return route
        return self.follow(self.cost_to_go(goal, blocked), start)

    def detour(
        self,
        cost_to_go: NDArray[np.float64],
        start: int,
        goal: int,
        blocked: NDArray[np.bool_],
        listed: NDArray[np.int32],
        slack: float = 0.0,
    ) -> Route | None:
        """A route round `blocked` states, given the goal's `cost_to_go` without them.

        It costs at most 1 + `slack` times the least. `listed` holds at least the blocked states.
        """
        route = self.follow(cost_to_go, start)
        if route is None or not blocked[route.states].any():
            return route
        if blocked[start] or blocked[goal]:
            return None
        # A best route only descends, so below the lowest blocked state it is clear.
        horizon, weight = cost_to_go[listed].min(), 1 + max(slack, 1e-9)
        states, actions, cost = detour.weighted_a_star(
            self.successors, self.costs, cost_to_go, blocked, horizon, start, weight, _DETOUR_NODES
        )
        if cost == detour.GAVE_UP:
            return self.search(start, goal, blocked)
        if cost == detour.NO_ROUTE or not (rest := self.follow(cost_to_go, states[-1])):
            return None
        states, actions = np.append(states, rest.states[1:]), np.append(actions, rest.actions)
        return Route(states, actions, cost + rest.cost)

    def _trace(
        self, labels: NDArray[np.float64], landmarks: NDArray[np.float64], start: int, goal: int
    ) -> Route | None:
        states, actions = search.trace(self.successors, self.costs, landmarks, labels, start, goal)
        return Route(states, actions, float(labels[start])) if len(states) else None

    def _state(self, state: int) -> int:
        if not (isinstance(state, Integral) and 0 <= state < self.state_count):
            raise InvalidInput("BAD_STATE", f"states run from 0 to {self.state_count - 1}")
        return int(state)

    def _labels(self, blocked: ArrayLike | None) -> NDArray[np.float64]:
        """Where a search starts from. No route can improve on the -inf of a blocked state."""
        if blocked is None:
            return np.full(self.state_count, np.inf)
        if np.shape(blocked) != (self.state_count,):
            raise InvalidInput("BAD_STATE", "blocked must have one entry a state")
        return np.where(blocked, -np.inf, np.inf)

    @cached_property
    def _even(self) -> tuple[int, float] | None:
        """If every move reverses and costs the same: the actions that matter, and that cost."""
        if self._predecessors is None or not len(self.costs.uniform):
            return None
        used = np.flatnonzero([column.max() >= 0 for column in self._predecessors.T])
        costs = np.unique(self.costs.uniform[used])
        return (int(used[-1]) + 1, float(costs[0])) if len(costs) == 1 else None

    @cached_property
    def _incoming(self) -> Incoming | None:
        """None for a reversible graph, whose successors are its predecessors."""
        if self._predecessors is not None:
            return None
        moves = np.flatnonzero(self.successors >= 0)
        targets = self.successors.ravel()[moves]
        sources, actions = np.divmod(moves[np.argsort(targets, kind="stable")], self.action_count)
        first = np.append(0, np.bincount(targets, minlength=self.state_count).cumsum())
        return Incoming(first, sources.astype(np.int32), actions.astype(np.int32))

    @cached_property
    def _landmarks(self) -> NDArray[np.float64]:
        """Each state's cost to a few states far apart, in its own region."""
        table = np.empty((self.state_count, search.LANDMARKS))
        nearest = self.cost_to_go(search.highest(self.regions, np.zeros(self.state_count)))
        for index in range(search.LANDMARKS):
            table[:, index] = costs = self.cost_to_go(search.highest(self.regions, nearest))
            nearest = np.minimum(nearest, costs) if index else costs
        return table

    def _checked_opposite(self, opposite: NDArray[Any]) -> NDArray[np.int32]:
        actions = np.arange(self.action_count)
        if opposite.dtype.kind not in "iu" or not np.array_equal(np.sort(opposite), actions):
            raise InvalidInput("BAD_GRAPH", "opposite must name each action once")
        opposite = opposite.astype(np.int32)
        same_cost = np.array_equal(self.costs.half_steps[opposite], self.costs.half_steps)
        if not same_cost or not search.reverses(self.successors, opposite):
            raise InvalidInput("BAD_GRAPH", "opposite must undo every move, at the same cost")
        return opposite


def checked_states(states: ArrayLike, count: int) -> NDArray[np.int32]:
    """One or several of `count` states, as a flat array."""
    flat = np.ravel(states)
    if flat.dtype.kind not in "iu" or not flat.size or flat.min() < 0 or flat.max() >= count:
        raise InvalidInput("BAD_STATE", f"give one or more states, from 0 to {count - 1}")
    return flat.astype(np.int32)


def checked_successors(given: ArrayLike) -> NDArray[np.int32]:
    """A copy of a table of successors, without the moves that stay put."""
    successors = np.asarray(given)
    if successors.ndim != 2 or not successors.size or successors.dtype.kind not in "iu":
        raise InvalidInput("BAD_GRAPH", "successors must be whole numbers, states × actions")
    count = len(successors)
    if successors.min() < -1 or successors.max() >= count:
        raise InvalidInput("BAD_GRAPH", f"a successor must be -1 or a state below {count}")
    table = np.array(successors, np.int32, order="C")
    table[table == np.arange(count, dtype=np.int32)[:, None]] = -1
    return table


def _positive(name: str, given: ArrayLike | None, count: int, dtype: type) -> NDArray[Any]:
    values: NDArray[Any] = np.ones(count, dtype) if given is None else np.array(given, dtype)
    if values.shape != (count,) or not ((values > 1e-30) & (values < 1e30)).all():
        raise InvalidInput("BAD_GRAPH", f"{name} must be {count:,} positive, finite numbers")
    return values


def _checked_costs(steps: NDArray[np.float64], weights: NDArray[np.float32]) -> Costs:
    lightest, heaviest = float(weights.min()), float(weights.max())
    cheapest, dearest = float(steps.min()) * lightest, float(steps.max()) * heaviest
    if dearest > MAX_COST_RATIO * cheapest:
        message = f"the dearest move costs over {MAX_COST_RATIO:,} times the cheapest"
        raise InvalidInput("BAD_GRAPH", message)
    unit = 2.0 ** (math.frexp(cheapest)[1] - 1)
    rounder = unit * 2.0**22
    uniform = (steps * lightest + rounder) - rounder if lightest == heaviest else np.empty(0)
    return Costs(steps / 2, weights, uniform, unit, rounder, dearest)
