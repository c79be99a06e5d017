"""Transfer: learn a goal-driven task with a model's decision points as subgoals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from waypost.decisions.points import decision_points
from waypost.decisions.subgoals import Controllers, QTable, Task, follow, practise, success
from waypost.errors import LimitExceeded, Refused
from waypost.mdp import Graph
from waypost.methods.minigrid import peak_states
from waypost.model import Model
from waypost.settings import MethodSettings

MAX_CONTROLLER_ENTRIES = 50_000_000
"""States × subgoals."""

_FEWEST_SUBGOALS, _MOST_SUBGOALS = 16, 64
_MOST_STARTS = 4_096
_TEST_EVERY = 0.03  # Of the steps so far.


class Settings(MethodSettings):
    success: float = Field(0.9, gt=0, le=1)
    """Stop when the planner reaches the goal from this share of the starts."""
    steps: int = Field(10_000_000, ge=1, le=10**12)
    """Stop after this many steps in any case."""
    episode_steps: int | None = Field(None, ge=1, le=10_000_000)
    """By default twice the longest best route to the goal, and at least 100."""
    seed: int = Field(0, ge=0)


@dataclass(frozen=True)
class LearnedGoal:
    reached: bool
    """Whether the planner became as successful as was asked."""
    curve: list[tuple[int, float]]
    """Steps taken so far, and the share of starts from which the planner then succeeded."""
    _model: Model
    _actions: NDArray[np.intp]
    _planner: tuple[Task, QTable, Controllers]

    @property
    def steps(self) -> int:
        return self.curve[-1][0]

    @property
    def success(self) -> float:
        return self.curve[-1][1]

    def actions(self, start: ArrayLike) -> list[int]:
        """The world's own actions by which the planner gets from `start` to the goal."""
        taken = np.empty(self._planner[0].limit, np.int32)
        length = follow(*self._planner, _state(self._model, start), taken)
        if length < 0:
            raise Refused("NO_PATH", "the planner has learned no way to the goal from that start")
        return self._actions[taken[:length]].tolist()


def learn_goal(
    model: Model,
    goal: ArrayLike,
    *,
    start: ArrayLike | None = None,
    subgoals: ArrayLike | None = None,
    **settings: Any,
) -> LearnedGoal:
    """Learn by trial and error to reach `goal`, of which the learner is told only on arrival.

    Episodes are played in the model's own transitions, from `start` or else from anywhere.
    `subgoals` are positions, by default the strongest decision points.
    """
    parsed = Settings.parse(settings)
    rng = np.random.default_rng(parsed.seed)
    actions = np.flatnonzero((model.graph.successors >= 0).any(0))
    if not len(actions):
        raise Refused("NO_PATH", f"nothing can move in {model.origin.world}")
    graph = Graph(model.graph.successors[:, actions])
    task = _task(model, graph, goal, start, parsed.episode_steps, rng)
    planner = (task, QTable.empty(graph.state_count), _controllers(model, graph, subgoals))

    steps, curve = 0, [(0, 0.0)]
    while curve[-1][1] < parsed.success and steps < parsed.steps:
        steps += practise(*planner, int(1 + _TEST_EVERY * steps), rng)
        curve.append((steps, success(*planner)))
    return LearnedGoal(curve[-1][1] >= parsed.success, curve, model, actions, planner)


def _task(
    model: Model,
    graph: Graph,
    goal: ArrayLike,
    start: ArrayLike | None,
    limit: int | None,
    rng: np.random.Generator,
) -> Task:
    """Starts from which the goal cannot be reached in time are left out."""
    at_goal = model.values(goal) == 0
    states = np.arange(graph.state_count, dtype=np.int32)
    starts = states[model.table.poses] if model.table_navigator else states
    if start is not None:
        starts = states[[_state(model, start)]]
    fewest = graph.cost_to_go(np.flatnonzero(at_goal))[starts]
    limit = limit or max(2 * int(fewest[fewest < np.inf].max(initial=0)), 100)
    starts = starts[(fewest > 0) & (fewest <= limit)]
    if not len(starts):
        raise Refused("NO_PATH", f"no start is between 1 and {limit:,} steps from the goal")
    successors = np.where(graph.successors < 0, states[:, None], graph.successors)
    return Task(
        np.ascontiguousarray(successors), at_goal, rng.permutation(starts)[:_MOST_STARTS], limit
    )


def _controllers(model: Model, graph: Graph, subgoals: ArrayLike | None) -> Controllers:
    if subgoals is None:
        most = min(_MOST_SUBGOALS, MAX_CONTROLLER_ENTRIES // graph.state_count)
        subgoals = default_subgoals(model)[:most]
    if len(model.abstract_states(subgoals)) * graph.state_count > MAX_CONTROLLER_ENTRIES:
        message = f"states × subgoals must be at most {MAX_CONTROLLER_ENTRIES:,}"
        raise LimitExceeded("TOO_MANY_SUBGOALS", message)
    sets = [np.flatnonzero(model.values(position) == 0) for position in np.asarray(subgoals)]
    return Controllers.towards(graph, sets)


def default_subgoals(model: Model) -> NDArray[Any]:
    """The decision points. If they are few, as in a chain of rooms, the busiest spots follow."""
    points, traffic = model.decisions.points, model.decisions.traffic
    if len(points) < _FEWEST_SUBGOALS:
        even = np.ones_like(traffic)
        if model.table_navigator:
            busiest = peak_states(model.table, even, traffic)
        else:
            busiest = decision_points(model.graph.successors, even, traffic)
        points = np.append(points, busiest[~np.isin(busiest, points)])[:_FEWEST_SUBGOALS]
    return np.asarray(model.positions(points))


def _state(model: Model, position: Any) -> int:
    return int(model.abstract_states([position])[0])
