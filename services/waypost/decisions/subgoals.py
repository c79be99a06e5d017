"""A planner over subgoals and a controller for each, learning a task whose goal is not given.

Controllers come from before the task: they know the way to each subgoal and how long it is. The
task is learned by Q-learning, where reaching the goal pays 1 and nothing else pays. Moves are
certain, so the step size is 1 and a value γⁿ is kept as n, the steps to go. The planner takes an
action of its own, or hands over to a controller if that gets to the goal sooner.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Int32s
from waypost.compiled import compiled
from waypost.mdp import Graph

UNKNOWN = 1 << 29
"""More steps than any route has."""

_EPSILON = 0.1
"""The share of steps that explore, once the planner knows a way."""
_SUBGOAL_SHARE = 0.05  # Of the exploring steps, those that set out for a subgoal.


class Controllers(NamedTuple):
    """By state, then subgoal."""

    actions: Int32s
    steps: Int32s
    """UNKNOWN where there is no route, and at the subgoal itself."""
    arrivals: Int32s
    """The state in which the route ends."""

    @classmethod
    def towards(cls, graph: Graph, subgoals: list[NDArray[np.intp]]) -> Self:
        """Each subgoal is a set of states. Every move of `graph` costs 1."""
        states = np.arange(graph.state_count)
        found = cls(*np.zeros((3, len(states), len(subgoals)), np.int32))
        for index, subgoal in enumerate(subgoals):
            steps = graph.cost_to_go(subgoal)
            actions = np.append(steps, np.inf)[graph.successors].argmin(1)
            moving = (steps > 0) & (steps < np.inf)
            arrivals = np.where(moving, graph.successors[states, actions], states)
            for _ in range(len(states).bit_length()):  # Each pass doubles the steps followed.
                arrivals = arrivals[arrivals]
            found.actions[:, index], found.arrivals[:, index] = actions, arrivals
            found.steps[:, index] = np.where(moving, steps, UNKNOWN)
        return found


class Task(NamedTuple):
    successors: Int32s
    """By state and action. An action that changes nothing leads to the state itself."""
    goal: NDArray[np.bool_]
    starts: Int32s
    limit: int
    """The steps after which an episode is cut off."""


class QTable(NamedTuple):
    """By state: the best action tried and its steps to go, which is all of Q that matters."""

    action: Int32s
    steps: Int32s

    @classmethod
    def empty(cls, states: int) -> Self:
        return cls(np.full(states, -1, np.int32), np.full(states, UNKNOWN, np.int32))


@compiled
def best(q: QTable, controllers: Controllers, state: int) -> tuple[int, int]:
    """The planner's action and steps to go, or -1 and UNKNOWN."""
    action, steps = q.action[state], q.steps[state]
    for subgoal in range(controllers.steps.shape[1]):
        via = controllers.steps[state, subgoal] + q.steps[controllers.arrivals[state, subgoal]]
        if via < steps:
            action, steps = controllers.actions[state, subgoal], via
    return action, steps


@compiled
def practise(
    task: Task, q: QTable, controllers: Controllers, steps: int, rng: np.random.Generator
) -> int:
    """Play whole episodes, learning from each, until `steps` are taken. Returns the steps taken."""
    states, actions = np.empty(task.limit + 1, np.int32), np.empty(task.limit, np.int32)
    subgoals, taken = controllers.steps.shape[1], 0
    while taken < steps:
        state = states[0] = task.starts[int(rng.random() * len(task.starts))]
        length, subgoal = 0, -1
        while length < task.limit and not task.goal[state]:
            action = best(q, controllers, state)[0]
            if subgoal >= 0 and (action >= 0 or controllers.steps[state, subgoal] == UNKNOWN):
                subgoal = -1
            if subgoal < 0 and (action < 0 or rng.random() < _EPSILON):
                action = int(rng.random() * task.successors.shape[1])
                if subgoals and rng.random() < _SUBGOAL_SHARE:
                    subgoal = int(rng.random() * subgoals)
            if subgoal >= 0 and controllers.steps[state, subgoal] < UNKNOWN:
                action = controllers.actions[state, subgoal]
            state = task.successors[state, action]
            actions[length], states[length + 1] = action, state
            length += 1
        taken += length
        if task.goal[state]:
            q.steps[state] = 0
        # Backwards, so that one success informs the whole episode.
        for t in range(length - 1, -1, -1):
            to_go = 1 + best(q, controllers, states[t + 1])[1]
            if to_go < q.steps[states[t]]:
                q.action[states[t]], q.steps[states[t]] = actions[t], to_go
    return taken


@compiled
def follow(task: Task, q: QTable, controllers: Controllers, state: int, actions: Int32s) -> int:
    """Write the planner's actions from `state`. Returns how many, or -1 if they miss the goal."""
    length = 0
    while not task.goal[state]:
        action = best(q, controllers, state)[0]
        if action < 0 or length == task.limit:
            return -1
        actions[length], state = action, task.successors[state, action]
        length += 1
    return length


@compiled
def success(task: Task, q: QTable, controllers: Controllers) -> float:
    """The share of starts from which the planner reaches the goal in time."""
    actions, reached = np.empty(task.limit, np.int32), 0
    for start in task.starts:
        reached += follow(task, q, controllers, start, actions) >= 0
    return reached / len(task.starts)
