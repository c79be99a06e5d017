"""`Controller`: the part of a model that solves for an objective, and gives its policy."""

import hashlib
import warnings
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waypost.abstraction.belief_planning import belief_choices, sample_beliefs
from waypost.abstraction.counts import Counts
from waypost.abstraction.estimators import Estimator, Observed
from waypost.abstraction.estimators.filter import Filter
from waypost.abstraction.estimators.observed import ObservedStates
from waypost.abstraction.goals import goal_values
from waypost.abstraction.lower_bound import cautious_values
from waypost.abstraction.policy import Choices, Policy, UnknownObservation
from waypost.arrays import Float32s, Int64s
from waypost.cache import GoalCache
from waypost.errors import InvalidInput, Refused
from waypost.experience.actions import ActionSpec
from waypost.experience.observations import numbers_of
from waypost.snapshot import Snapshot

KINDS = ("vi", "mean_q")


@dataclass(frozen=True, eq=False)
class Controller:
    estimator: ObservedStates
    counts: Counts
    actions: ActionSpec
    discount: float
    q_values: Float32s | None = None
    """states × actions: the plan for the world's own reward, if the learner solved for it."""
    mean_q: Float32s | None = None
    """states × tasks × actions, if the model had a teacher."""
    env_id: str | None = None
    """The environment that the model was learned in, if it came from an id."""
    kind: str = "vi"
    """The kind of policy that played best."""
    _solved: GoalCache = field(default_factory=GoalCache, init=False)

    def policy(
        self,
        goal: Observed | None = None,
        *,
        goal_states: ArrayLike | None = None,
        rewards: ArrayLike | None = None,
        kind: str | None = None,
        strict: bool = False,
    ) -> Policy:
        """Give at most one of `goal` (observations, any of which will do), `goal_states`
        and `rewards` (one a state). With none, the policy pursues the world's own reward.
        """
        objectives = sum(given is not None for given in (goal, goal_states, rewards))
        kind = kind or ("vi" if objectives else self.kind)
        if kind not in KINDS:
            raise InvalidInput("BAD_REQUEST", f"kind must be 'vi' or 'mean_q', not {kind!r}")
        if objectives > 1:
            raise InvalidInput("BAD_REQUEST", "give only one of goal, goal_states and rewards")
        if objectives and kind == "mean_q":
            raise InvalidInput("BAD_REQUEST", "kind='mean_q' pursues only the world's own reward")
        if goal is not None:
            goal_states = self._states_shown(goal, strict)
        goals = None if goal_states is None else self._checked_goals(goal_states)
        if goals is not None:
            choices = self._solved.get(("goals", _key(goals)), lambda: self._for_goals(goals))
        elif rewards is not None:
            paid = self._checked_rewards(rewards)
            choices = self._solved.get(("rewards", _key(paid)), lambda: self._for_arriving(paid))
        else:
            choices = self._solved.get(kind, lambda: self._for_own_reward(kind))
        return Policy(self.estimator, self.counts, self.actions, choices, goals, strict)

    def _states_shown(self, goal: Observed, strict: bool) -> Int64s:
        """The states of the goal's known observations, or failing any, of the nearest to known."""
        z = self.estimator.encode(self.estimator.spec.batch(goal, "goal"))
        if not len(z):
            raise InvalidInput("BAD_REQUEST", "goal holds no observations")
        states, weights, distance = self.estimator.weigh(z)
        if (known := distance <= self.estimator.radius).any():
            return states[known[:, None] & (2 * weights >= weights[:, :1])]
        message = "every observation in the goal is far from every known state"
        if strict:
            raise Refused("UNKNOWN_OBSERVATION", f"{message}: {distance.min():.3g} or more")
        warnings.warn(f"{message}; heading for the nearest", UnknownObservation, stacklevel=4)
        return states[distance.argmin()]

    def _checked_goals(self, goal_states: ArrayLike) -> Int64s:
        given = list(goal_states) if isinstance(goal_states, set | frozenset) else goal_states
        count = self.counts.state_count
        goals = np.unique(numbers_of(given, "goal_states", "BAD_STATE"))
        if goals.dtype.kind not in "iu" or not goals.size or goals[0] < 0 or goals[-1] >= count:
            message = f"goal_states must be one or more whole numbers from 0 to {count - 1}"
            raise InvalidInput("BAD_STATE", message)
        return goals.astype(np.int64)

    def _checked_rewards(self, rewards: ArrayLike) -> NDArray[np.float64]:
        paid = numbers_of(rewards, "rewards", "BAD_REQUEST")
        if paid.shape != (count := self.counts.state_count,):
            message = f"rewards has shape {paid.shape}, but there are {count} states"
            raise InvalidInput("BAD_REQUEST", message)
        return paid.astype(np.float64)

    def _for_goals(self, goals: Int64s) -> Choices:
        counts = self.counts
        known = Choices.of(goal_values(counts, goals, self.estimator.blurred), goals)
        arrives = counts.probabilities * known.is_goal[counts.next_states]
        return self._under_doubt(known, np.bincount(counts.pairs, arrives, counts.tries.size))

    def _under_doubt(self, known: Choices, rewards: NDArray[Any]) -> Choices:
        """`known` is the plan for known states. A filter's beliefs need one of their own."""
        if not isinstance(self.estimator, Filter):
            return known
        beliefs = self._solved.get("beliefs", partial(sample_beliefs, self.estimator))
        rewards = rewards.reshape(self.counts.tries.shape)
        return belief_choices(self.estimator, beliefs, known, rewards, self.discount)

    def _for_arriving(self, paid: NDArray[np.float64]) -> Choices:
        """A state's reward is paid for each step that ends in it."""
        rewards = (self.counts.matrix(end_state=False) @ paid).reshape(self.counts.tries.shape)
        known = Choices.of(cautious_values(self.counts, rewards, self.discount))
        return self._under_doubt(known, rewards)

    def _for_own_reward(self, kind: str) -> Choices:
        if kind == "mean_q":
            if self.mean_q is None:
                raise Refused("NO_TEACHER", "kind='mean_q' needs a model made with keep='values'")
            return Choices.of(self.mean_q[:, 0])
        rewards = self.counts.rewards[..., 0]
        if not rewards.any():
            raise Refused("NO_REWARD", "this model saw no reward, so its policy needs a goal")
        if self.q_values is not None:
            return self._under_doubt(Choices.of(self.q_values), rewards)
        return Choices.of(cautious_values(self.counts, rewards, self.discount))

    def warm(self) -> None:
        self._for_goals(self.counts.next_states[:1])

    def snapshot(self) -> Snapshot:
        plans = {"q_values": self.q_values, "mean_q": self.mean_q}
        arrays = {name: plan for name, plan in plans.items() if plan is not None}
        meta = {"actions": self.actions.to_json(), "discount": self.discount, "env_id": self.env_id}
        return Snapshot(meta | {"kind": self.kind}, arrays)

    @classmethod
    def from_snapshot(cls, stored: Snapshot, estimator: Estimator, counts: Counts | None) -> Self:
        if not isinstance(estimator, ObservedStates) or counts is None:
            raise TypeError("a controller needs learned states and their counts")
        mean_q = stored.arrays.get("mean_q")
        discount, env_id = stored.meta["discount"], stored.meta["env_id"]
        if not (0 < discount < 1 and isinstance(env_id, str | None)):
            raise ValueError("the discount or the environment's id is malformed")
        if mean_q is not None and not (
            mean_q.shape == counts.rewards.swapaxes(1, 2).shape and np.isfinite(mean_q).all()
        ):
            raise ValueError("the mean Q-values have the wrong shape, or are not finite")
        if (actions := ActionSpec.from_json(stored.meta["actions"])).count != counts.action_count:
            raise ValueError("the actions are not those that were counted")
        q_values, kind = stored.arrays.get("q_values"), stored.meta.get("kind", "vi")
        if q_values is not None and not (
            (q_values.dtype.name, q_values.shape) == ("float32", counts.tries.shape)
            and np.isfinite(q_values.max())
        ):
            raise ValueError("the plan's Q-values have the wrong type or shape")
        if kind not in KINDS[: 1 + (mean_q is not None)]:
            raise ValueError("the default policy is not one that the model has")
        return cls(estimator, counts, actions, discount, q_values, mean_q, env_id, kind)


def _key(array: NDArray[Any]) -> bytes:
    return hashlib.sha256(array.tobytes()).digest()
