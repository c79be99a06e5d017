"""Act in a tile world: plan from the picture, and again if the world departs from the plan."""

import hashlib
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.episode_memory import EpisodeMemory
from waypost.abstraction.estimators import Estimator, Observed
from waypost.abstraction.policy import Actor, Answers
from waypost.abstraction.tiles.estimator import Grids, Tiles
from waypost.abstraction.tiles.features import Codes, Shape
from waypost.abstraction.tiles.planning import budget
from waypost.arrays import Int64s
from waypost.cache import GoalCache
from waypost.deadline import check_deadline
from waypost.errors import InvalidInput, LimitExceeded, Refused
from waypost.experience.actions import ActionSpec
from waypost.experience.observations import Observations
from waypost.snapshot import Snapshot

if TYPE_CHECKING:  # Serving a model does not need Gymnasium.
    from waypost.experience.rollout import Batch

MAX_GOALS = 64


class Move(NamedTuple):
    """A step of a plan."""

    action: int
    route: Int64s
    """The agent's tiles from here on."""
    total: float
    """What the whole plan expects to earn."""

    @property
    def nbytes(self) -> int:
        return self.route.nbytes


@dataclass(frozen=True, eq=False)
class TileController:
    estimator: Tiles
    actions: ActionSpec
    env_id: str | None = None
    goals_only: bool = False
    """Whether the world's reward was never seen, or cannot be told from its pictures."""
    _moves: GoalCache = field(default_factory=GoalCache, init=False)

    def policy(
        self,
        goal: Observed | None = None,
        *,
        kind: str | None = None,
        strict: bool = False,
        max_states: int | None = None,
        **others: Any,
    ) -> "TilePolicy":
        """`goal` holds pictures of the level to be played, any of which will do. With none, the
        policy pursues the world's own reward. `max_states` lowers the budget of each search.
        """
        if given := [name for name, value in others.items() if value is not None]:
            message = f"a model of tiles lists no states, so it takes a goal and no {given[0]}"
            raise Refused("UNSUPPORTED", message)
        if kind not in (None, "vi"):
            raise InvalidInput("BAD_REQUEST", f"kind must be 'vi' for tiles, not {kind!r}")
        if max_states is not None and not (type(max_states) is int and max_states > 0):
            raise InvalidInput("BAD_REQUEST", "max_states must be a whole number above 0")
        if goal is None and self.goals_only:
            message = "this model saw no reward that pictures show, so its policy needs a goal"
            raise Refused("NO_REWARD", message)
        goals = None if goal is None else self._goals(goal, strict)
        return TilePolicy(self, self.estimator, self.actions, goals, max_states, strict)

    def _goals(self, goal: Observed, strict: bool) -> Grids:
        observations = self.estimator.spec.batch(goal, "goal")
        if not 1 <= len(observations[self.estimator.reader.picture]) <= MAX_GOALS:
            raise InvalidInput("BAD_REQUEST", f"goal must hold 1 to {MAX_GOALS} observations")
        goals = self.estimator.read(observations)
        if strict and goals.distance.min() > 1:
            raise Refused("UNKNOWN_OBSERVATION", "every goal has a tile like none that was seen")
        return goals

    def move(self, shape: Shape, state: Codes, goals: Codes | None, limit: int | None) -> Move:
        """A plan is kept under each of its states, so that following it needs no more search."""
        limit = min(limit or budget(len(state)), budget(len(state)))
        task = shape, None if goals is None else _digest(goals), limit
        if known := self._moves.peek((task, _digest(state))):
            return known
        check_deadline()
        if goals is None:
            course = self.estimator.planner.for_reward(shape, state, limit)
        else:
            course = self.estimator.planner.to_goal(shape, state, goals, limit)
        route = self.estimator.agent_tiles(course.states, shape)
        actions = course.actions or [self._stillest(shape, state)]
        moves = [Move(action, route[i:], course.total) for i, action in enumerate(actions)]
        for visited, move in zip(course.states, moves, strict=False):
            self._moves.put((task, _digest(visited)), move)
        return moves[0]

    def _stillest(self, shape: Shape, state: Codes) -> int:
        """The action that changes the fewest tiles."""
        count = self.actions.count
        following = self.estimator.rule.predict(np.tile(state, (count, 1)), shape, np.arange(count))
        return int((following != state).sum(1).argmin())

    def warm(self) -> None:
        self._stillest(self.estimator.shape, np.ones(np.prod(self.estimator.shape), np.uint8))

    def snapshot(self) -> Snapshot:
        meta = {"env_id": self.env_id, "goals_only": self.goals_only}
        return Snapshot(meta | {"actions": self.actions.to_json()})

    @classmethod
    def from_snapshot(cls, stored: Snapshot, tiles: Estimator) -> Self:
        assert isinstance(tiles, Tiles)
        actions, env_id = ActionSpec.from_json(stored.meta["actions"]), stored.meta["env_id"]
        if actions.count != tiles.rule.action_count or not isinstance(env_id, str | None):
            raise ValueError("the actions or the environment's id are not those of the rule")
        return cls(tiles, actions, env_id, bool(stored.meta["goals_only"]))


def _digest(codes: Codes) -> bytes:
    return hashlib.sha256(codes.tobytes()).digest()


@dataclass
class TilePolicy(Actor):
    controller: TileController
    estimator: Tiles
    action_spec: ActionSpec
    goals: Grids | None
    max_states: int | None
    strict: bool
    goal_states: Int64s | None = None
    unknown_count: int = 0
    memory: EpisodeMemory = field(default_factory=EpisodeMemory)
    predicted: list[float] = field(default_factory=list)
    """What the plan expected at the start of each episode that `player` has played."""
    _routes: dict[int, Int64s] = field(default_factory=dict)
    _stuck: set[int] = field(default_factory=set)

    def route(self, state: int) -> list[int]:
        """The agent's tiles in the plan for the latest observation in which it was on `state`."""
        return self._routes[state].tolist() if state in self._routes else [state]

    def player(self, batch: "Batch") -> NDArray[Any]:
        """A search that has failed is tried again only after 1, 2, 4, 8... steps of the episode."""
        shape, states, _ = self.estimator.read(self.estimator.spec.batch(batch.raw))
        actions = (batch.steps * 2654435761 >> 16) % self.action_spec.count
        for row, (env, step) in enumerate(
            zip(batch.envs.tolist(), batch.steps.tolist(), strict=True)
        ):
            if env in self._stuck and step & step - 1:
                continue
            try:
                actions[row], _, total = self._move(shape, states[row])
                self._stuck.discard(env)
            except (Refused, LimitExceeded):
                self._stuck.add(env)
                total = 0.0
            self.predicted += [total] * (step == 0)
        return actions

    def _decide(self, observations: Observations) -> Answers:
        shape, states, distance = self.estimator.read(observations)
        tiles, numbers = self.estimator.agent_tiles(states, shape), np.zeros(len(states), np.int64)
        self._routes = {}
        for row, state in enumerate(states):
            try:
                numbers[row], self._routes[int(tiles[row])], _ = self._move(shape, state)
            except Refused:
                if distance[row] <= 1:  # Otherwise a misread tile may be the cause.
                    raise
        return Answers(numbers, tiles, distance > 1, distance)

    def _move(self, shape: Shape, state: Codes) -> Move:
        if self.goals and self.goals.shape != shape:
            sizes = "{} × {} tiles, but the observation {} × {}".format(*self.goals.shape, *shape)
            raise InvalidInput("BAD_OBSERVATION", f"the goal has {sizes}")
        goals = self.goals.states if self.goals else None
        return self.controller.move(shape, state, goals, self.max_states)

    def _unknown(self, distance: float) -> str:
        return f"a tile is {distance:.3g} times as far from every known one as noise explains"
