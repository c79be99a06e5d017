"""Act in closed loop on a model's abstract states."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction import stalls
from waypost.abstraction.counts import Counts
from waypost.abstraction.encoder import Encoder
from waypost.abstraction.episode_memory import EpisodeMemory
from waypost.abstraction.estimators import Estimator, Observed
from waypost.abstraction.estimators.observed import ObservedStates
from waypost.arrays import Float32s, Int64s
from waypost.errors import InvalidInput, Refused
from waypost.experience.actions import ActionSpec
from waypost.experience.observations import Observations

if TYPE_CHECKING:  # Serving a model does not need Gymnasium.
    from waypost.experience.rollout import Batch


class UnknownObservation(UserWarning):
    """A policy acted on an observation that is far from every state that it can act from."""


@dataclass(frozen=True)
class Step:
    """A policy's answer to one observation."""

    action: Any
    """As the environment takes it: a whole number or an array."""
    state: int
    route: list[int]
    """The likeliest abstract states from here to the goal; empty unless asked for."""
    unknown: bool
    distance: float


@dataclass(frozen=True)
class Choices:
    """A solved objective."""

    actions: NDArray[np.int32]
    usable: NDArray[np.bool_]
    """The states that have an answer. Elsewhere `actions` is 0."""
    is_goal: NDArray[np.bool_]
    advantages: Float32s
    """Q(s, a) - max Q(s, ·). An action with no value is put below all that have one."""
    values: Float32s
    """max Q(s, ·)."""

    @classmethod
    def of(cls, q_values: NDArray[np.floating], goals: Int64s | None = None) -> Self:
        is_goal = np.zeros(len(q_values), bool)
        if goals is not None:
            is_goal[goals] = True
        known = q_values > -np.inf
        advantages = q_values - np.where(known.any(1), q_values.max(1), 0)[:, None]
        advantages[~known] = 2 * advantages[known].min(initial=0) or -1
        values = np.where(is_goal, 0, q_values.max(1)).astype(np.float32)
        best = q_values.argmax(1).astype(np.int32)
        return cls(best, known.any(1) | is_goal, is_goal, advantages.astype(np.float32), values)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in vars(self).values())

    def blend(self, states: Int64s, weights: Float32s) -> NDArray[Any]:
        """Each point's best action by the weighted Q-values of its states (points × k)."""
        if states.shape[1] == 1:
            return self.actions[states[:, 0]]
        return (weights[:, None] @ self.advantages[states])[:, 0].argmax(1)


class Answers(NamedTuple):
    """An entry for each observation."""

    numbers: NDArray[Any]
    """The actions, numbered from 0."""
    states: Int64s
    unknown: NDArray[np.bool_]
    distance: Float32s


class Actor(ABC):
    """What every policy offers, however it decides."""

    estimator: Estimator
    action_spec: ActionSpec
    goal_states: Int64s | None
    strict: bool
    unknown_count: int
    memory: EpisodeMemory

    def reset(self) -> None:
        """Start an episode: forget the past."""
        self.memory.clear()

    def act(self, observation: Observed) -> Any:
        """The next action, or for a batch of observations an array of actions.

        Warns of an unknown observation, or raises if the policy is strict.
        """
        actions, decided = self.answer(observation)
        if decided.unknown.any():
            # One wording, so that Python shows it once and does not remember each distance.
            message = "an observation is far from every known state; acting from the nearest"
            warnings.warn(message, UnknownObservation, stacklevel=2)
        return actions

    def predict(
        self,
        observation: Observed,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[NDArray[Any], Any]:
        """`act`, as Stable-Baselines3 calls it. A tuple holds the parts of a batch."""
        if isinstance(observation, tuple) and len(self.estimator.spec.parts) > 1:
            observation = {str(index): part for index, part in enumerate(observation)}
        if episode_start is not None:
            self.memory.clear(np.flatnonzero(episode_start))
        return np.asarray(self.act(observation)), state

    def step(self, observation: Observed, *, route: bool = False) -> Step:
        """As `act` for one observation, with the detail, and a flag in place of the warning."""
        decided = self._checked(self._decide(self.estimator.spec.one(observation)))
        state, action = int(decided.states[0]), self.action_spec.to_env(decided.numbers)[0]
        states = self.route(state) if route else []
        return Step(action, state, states, bool(decided.unknown[0]), float(decided.distance[0]))

    def answer(self, observation: Observed) -> tuple[Any, Answers]:
        """What `act` gives, with the detail, and without its warning."""
        spec, batched = self.estimator.spec, False
        try:
            observations = spec.one(observation)
        except InvalidInput as error:
            try:
                observations, batched = spec.batch(observation), True
            except InvalidInput as other:  # Of the two, name the fault that is not one of shape.
                raise (
                    other if "shape" in str(error) and "shape" not in str(other) else error
                ) from None
        decided = self._checked(self._decide(observations))
        actions = self.action_spec.to_env(decided.numbers)
        return np.array(actions) if batched else actions[0], decided

    def _checked(self, decided: Answers) -> Answers:
        count = int(np.count_nonzero(decided.unknown))
        self.unknown_count += count
        if count and self.strict:
            raise Refused("UNKNOWN_OBSERVATION", self._unknown(float(decided.distance.max())))
        return decided

    @abstractmethod
    def player(self, batch: "Batch") -> NDArray[Any]:
        """The policy as a rollout takes it. It never refuses."""

    @abstractmethod
    def route(self, state: int) -> list[int]:
        """The states that the policy expects to pass from `state` on."""

    @abstractmethod
    def _decide(self, observations: Observations) -> Answers: ...

    @abstractmethod
    def _unknown(self, distance: float) -> str:
        """Why an observation at this distance is refused."""


@dataclass
class Policy(Actor):
    estimator: ObservedStates
    counts: Counts
    action_spec: ActionSpec
    choices: Choices
    goal_states: Int64s | None
    """The states that the goal stands for; None if the policy pursues rewards."""
    strict: bool
    unknown_count: int = 0
    """How many unknown observations this policy has been shown."""
    memory: EpisodeMemory = field(default_factory=EpisodeMemory)
    """Row i of every batch is taken to continue the same episode."""

    @property
    def actions(self) -> NDArray[np.int32]:
        """The number of the action in each state."""
        return self.choices.actions

    def player(self, batch: "Batch") -> NDArray[Any]:
        self.memory.clear(batch.envs[batch.steps == 0])
        return self._decide(batch.observations, False, batch.envs).numbers

    def numbers(self, observations: Observations) -> NDArray[Any]:
        """The number of the action for each checked observation."""
        return self._decide(observations, refuse=False).numbers

    def _decide(
        self, observations: Observations, refuse: bool = True, slots: Int64s | None = None
    ) -> Answers:
        slots = np.arange(len(next(iter(observations.values())))) if slots is None else slots
        if not (size := self.estimator.memory_size):
            return self._choose(self.estimator.encode(observations), refuse, slots)
        kept = self.memory.rows("estimator", slots, size + 1)  # z, then the last action + 1.
        last = kept[slots, -1].clip(0, self.action_spec.count).astype(np.int64) - 1
        z = self.estimator.track(observations, kept[slots, :-1], last)
        decided = self._choose(z, refuse, slots)
        kept[slots] = np.column_stack([z, decided.numbers + 1])
        return decided

    def _choose(self, z: Float32s, refuse: bool, slots: Int64s) -> Answers:
        near, weights, distance = self.estimator.weigh(z)
        numbers, states = self.choices.blend(near, weights), near[:, 0]
        unknown = ~(distance <= self.estimator.radius)
        usable = self.choices.usable[near]
        if not usable.all() and (lost := ~usable.any(1)).any():
            # Unless all its actions were tried, a missing route says more about the data.
            dead_ends = states[lost & ~unknown & self.counts.tries[states].all(1)]
            if refuse and self.goal_states is not None and len(dead_ends):
                raise Refused("NO_PATH", f"no route is known from state {dead_ends[0]} to the goal")
            states[lost], distance[lost] = self.estimator.nearest_among(
                z[lost], self.choices.usable
            )
            numbers[lost], unknown[lost] = self.actions[states[lost]], True
            near, weights = near.copy(), weights.copy()
            near[lost], weights[lost] = states[lost, None], 1 / near.shape[1]
        if self.estimator.blurred and self.goal_states is not None:
            numbers = self._unstalled(slots, near, weights, stalls.PENALTY)
        elif not self.estimator.radius and unknown.any():
            # Among exact states the nearest may be nothing like it, so no guess is made twice.
            untried_first = 1 - 2 * float(self.choices.advantages[near].min())
            guesses = near[unknown], weights[unknown], untried_first
            numbers[unknown] = self._unstalled(slots[unknown], *guesses)
        return Answers(numbers, states, unknown, distance)

    def _unstalled(self, slots: Int64s, near: Int64s, weights: Float32s, penalty: float) -> Int64s:
        """Each best action, once it has lost `penalty` for each time it was lately taken here."""
        recent, count = self.memory.rows("stalls", slots, stalls.WINDOW), self.action_spec.count
        values = (weights[:, None] @ self.choices.advantages[near])[:, 0]
        numbers = (values - penalty * stalls.repeats(recent[slots], near, weights, count)).argmax(1)
        recent[slots] = stalls.remembered(recent[slots], near[:, 0] * count + numbers)
        return numbers

    def _unknown(self, distance: float) -> str:
        return (
            f"the observation is {distance:.3g} from the nearest state with a known action; "
            f"known ones lie within {self.estimator.radius:.3g}"
        )

    def route(self, state: int) -> list[int]:
        """Follow the likeliest step that leads somewhere new, until the goal or a loop."""
        counts, route = self.counts, {state: None}
        while self.choices.usable[state] and not self.choices.is_goal[state]:
            pair = state * counts.action_count + int(self.actions[state])
            entries = slice(*np.searchsorted(counts.pairs, [pair, pair + 1]))
            outcomes = counts.next_states[entries][np.argsort(-counts.counts[entries])].tolist()
            fresh = [s for s in outcomes if s not in route and self.choices.usable[s]]
            if not fresh:
                break
            route[state := fresh[0]] = None
        return list(route)


def greedy_teacher(teacher: Encoder, action_count: int, batch: "Batch") -> Int64s:
    """The teacher's best action for each episode's task."""
    q_values = teacher.encode(batch.observations).reshape(len(batch), -1, action_count)
    return q_values[np.arange(len(batch)), batch.tasks % q_values.shape[1]].argmax(1)
