"""Act in closed loop on a model's abstract states."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.counts import Counts
from waypost.abstraction.estimators import Observed
from waypost.abstraction.estimators.encoded import EncodedStates
from waypost.arrays import Int64s
from waypost.errors import Refused
from waypost.experience.actions import ActionSpec


class UnknownObservation(UserWarning):
    """A policy acted on an observation that is far from every state that it can act from."""


@dataclass(frozen=True)
class Step:
    """A policy's answer to one observation."""

    action: int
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

    @classmethod
    def of(cls, q_values: NDArray[np.floating], goals: Int64s | None = None) -> Self:
        is_goal = np.zeros(len(q_values), bool)
        if goals is not None:
            is_goal[goals] = True
        usable = (q_values > -np.inf).any(1) | is_goal
        return cls(q_values.argmax(1).astype(np.int32), usable, is_goal)

    @property
    def nbytes(self) -> int:
        return self.actions.nbytes + self.usable.nbytes + self.is_goal.nbytes


@dataclass
class Policy:
    estimator: EncodedStates
    counts: Counts
    action_spec: ActionSpec
    choices: Choices
    goal_states: Int64s | None
    """The states that the goal stands for; None if the policy pursues rewards."""
    strict: bool
    unknown_count: int = 0
    """How many unknown observations this policy has been shown."""

    @property
    def actions(self) -> NDArray[np.int32]:
        """The action in each state."""
        return self.choices.actions

    def act(self, observation: Observed) -> Any:
        """The next action. Warns of an unknown observation, or raises if the policy is strict."""
        step = self.step(observation)
        if step.unknown:
            # One wording, so that Python shows it once and does not remember each distance.
            message = "an observation is far from every known state; acting from the nearest"
            warnings.warn(message, UnknownObservation, stacklevel=2)
        return self.action_spec.to_env(np.array([step.action]))[0]

    def step(self, observation: Observed, *, route: bool = False) -> Step:
        """As `act`, with the detail, and with a flag in place of the warning."""
        z = self.estimator.encoder.encode(self.estimator.encoder.spec.one(observation))
        closeness = self.estimator.codebook.closeness(z)[0]
        state, distance = self._nearest(z, closeness)
        unknown = not distance <= self.estimator.codebook.radius
        if not self.choices.usable[state]:
            if self.goal_states is not None and not unknown and self._is_explored(state):
                raise Refused("NO_PATH", f"no route is known from state {state} to the goal")
            closeness[~self.choices.usable[self.estimator.codebook.states]] = -np.inf
            (state, distance), unknown = self._nearest(z, closeness), True
        self.unknown_count += unknown
        if unknown and self.strict:
            message = (
                f"the observation is {distance:.3g} from the nearest state with a known action; "
                f"known ones lie within {self.estimator.codebook.radius:.3g}"
            )
            raise Refused("UNKNOWN_OBSERVATION", message)
        states = self._route(state) if route else []
        return Step(int(self.actions[state]), state, states, unknown, distance)

    def _nearest(self, z: NDArray[np.float32], closeness: NDArray[np.float32]) -> tuple[int, float]:
        centre = closeness.argmax()
        offset = z[0] - self.estimator.codebook.centres[centre]
        return int(self.estimator.codebook.states[centre]), float(offset @ offset) ** 0.5

    def _is_explored(self, state: int) -> bool:
        """If not, a missing route says more about the data than about the world."""
        return bool(self.counts.tries[state].all())

    def _route(self, state: int) -> list[int]:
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
