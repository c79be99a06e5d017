"""A model whose states were learned from observations."""

import hashlib
import warnings
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waypost.abstraction.codebook import Codebook
from waypost.abstraction.counts import Counts
from waypost.abstraction.encoder import Encoder
from waypost.abstraction.gallery import Gallery
from waypost.abstraction.goals import goal_values
from waypost.abstraction.lower_bound import cautious_values
from waypost.arrays import Int64s
from waypost.errors import InvalidInput, LimitExceeded, Refused
from waypost.experience.observations import numbers_of
from waypost.mdp import Mdp
from waypost.model.abstract_policy import AbstractPolicy, Choices, UnknownObservation
from waypost.model.answers import Located, Observed
from waypost.model.base import Findings, Model
from waypost.snapshot import Snapshot, nest, unnest


class AbstractModel(Model):
    kind = "abstraction"

    def __init__(
        self,
        findings: Findings,
        encoder: Encoder,
        emissions: Codebook,
        counts: Counts,
        gallery: Gallery,
        discount: float,
        mean_q: NDArray[np.float32] | None = None,
        env_id: str | None = None,
    ) -> None:
        super().__init__(findings)
        self.encoder, self.emissions, self.counts = encoder, emissions, counts
        self.gallery, self.discount = gallery, discount
        self.mean_q = mean_q
        """states × tasks × actions, if the model had a teacher."""
        self.env_id = env_id
        """The environment that the model was learned in, if it came from an id."""

    @cached_property
    def mdp(self) -> Mdp:
        """With the first task's rewards. If episodes terminate, they do so in one more state."""
        ends = bool(self.counts.ended.any())
        rewards = np.pad(self.counts.rewards[..., 0], ((0, int(ends)), (0, 0)))
        return Mdp(self.counts.matrix(end_state=ends), rewards)

    def locate(self, inputs: Observed) -> Located:
        return self._locate(inputs, "observations")

    def _locate(self, inputs: Observed, field: str) -> Located:
        z = self.encoder.encode(self.encoder.layout.batch(inputs, field))
        states, confidence, distance = self.emissions.locate(z)
        return Located(states, confidence, distance, ~(distance <= self.emissions.radius))

    def policy(
        self,
        goal: Observed | None = None,
        *,
        goal_states: ArrayLike | None = None,
        rewards: ArrayLike | None = None,
        kind: str = "vi",
        strict: bool = False,
    ) -> AbstractPolicy:
        objectives = sum(given is not None for given in (goal, goal_states, rewards))
        if kind not in ("vi", "mean_q"):
            raise InvalidInput("BAD_REQUEST", f"kind must be 'vi' or 'mean_q', not {kind!r}")
        if objectives > 1:
            raise InvalidInput("BAD_REQUEST", "give only one of goal, goal_states and rewards")
        if objectives and kind == "mean_q":
            raise InvalidInput("BAD_REQUEST", "kind='mean_q' pursues only the world's own reward")
        if goal is not None:
            goal_states = self._states_shown(goal, strict)
        goals = None if goal_states is None else self._checked_goals(goal_states)
        if goals is not None:
            choices = self.solved(
                ("goals", _key(goals)), lambda: Choices.of(goal_values(self.counts, goals), goals)
            )
        elif rewards is not None:
            paid = self._checked_rewards(rewards)
            choices = self.solved(("rewards", _key(paid)), lambda: self._for_arriving(paid))
        else:
            choices = self.solved(kind, lambda: self._for_own_reward(kind))
        return AbstractPolicy(self.encoder, self.emissions, self.counts, choices, goals, strict)

    def _states_shown(self, goal: Observed, strict: bool) -> Int64s:
        """The states of the goal's known observations, or failing any, of the nearest to known."""
        found = self._locate(goal, "goal")
        if not len(found.states):
            raise InvalidInput("BAD_REQUEST", "goal holds no observations")
        if not found.unknown.all():
            return found.states[~found.unknown]
        message = "every observation in the goal is far from every known state"
        if strict:
            raise Refused("UNKNOWN_OBSERVATION", f"{message}: {found.distance.min():.3g} or more")
        warnings.warn(f"{message}; heading for the nearest", UnknownObservation, stacklevel=3)
        return found.states[[found.distance.argmin()]]

    def _checked_goals(self, goal_states: ArrayLike) -> Int64s:
        given = list(goal_states) if isinstance(goal_states, set | frozenset) else goal_states
        goals = np.unique(numbers_of(given, "goal_states", "BAD_STATE"))
        if (
            goals.dtype.kind not in "iu"
            or not goals.size
            or goals[0] < 0
            or goals[-1] >= self.state_count
        ):
            message = (
                f"goal_states must be one or more whole numbers from 0 to {self.state_count - 1}"
            )
            raise InvalidInput("BAD_STATE", message)
        return goals.astype(np.int64)

    def _checked_rewards(self, rewards: ArrayLike) -> NDArray[np.float64]:
        paid = numbers_of(rewards, "rewards", "BAD_REQUEST")
        if paid.shape != (self.state_count,):
            message = f"rewards has shape {paid.shape}, but there are {self.state_count} states"
            raise InvalidInput("BAD_REQUEST", message)
        return paid.astype(np.float64)

    def _for_arriving(self, paid: NDArray[np.float64]) -> Choices:
        """A state's reward is paid for each step that ends in it."""
        rewards = (self.counts.matrix(end_state=False) @ paid).reshape(self.counts.tries.shape)
        return Choices.of(cautious_values(self.counts, rewards, self.discount))

    def _for_own_reward(self, kind: str) -> Choices:
        if kind == "mean_q":
            if self.mean_q is None:
                raise Refused("NO_TEACHER", "kind='mean_q' needs a model made with keep='values'")
            return Choices.of(self.mean_q[:, 0])
        rewards = self.counts.rewards[..., 0]
        if not rewards.any():
            raise Refused("NO_REWARD", "this model saw no reward, so its policy needs a goal")
        return Choices.of(cautious_values(self.counts, rewards, self.discount))

    def warm(self) -> None:
        for part in self.encoder.layout.parts:
            part.warm()
        self.emissions.locate(self.emissions.centres[:1])
        goal_values(self.counts, self.counts.next_states[:1])

    def body(self) -> Snapshot:
        encoder = self.encoder.snapshot()
        meta = {"encoder": encoder.meta, "discount": self.discount, "env_id": self.env_id}
        arrays = (
            nest("encoder", encoder.arrays)
            | nest("emissions", self.emissions.arrays())
            | nest("counts", self.counts.arrays())
            | nest("gallery", vars(self.gallery))
        )
        return Snapshot(meta, arrays if self.mean_q is None else arrays | {"mean_q": self.mean_q})

    @classmethod
    def from_body(cls, findings: Findings, body: Snapshot) -> Self:
        meta, arrays, states = body.meta, body.arrays, len(findings.decisions.score)
        try:
            encoder = Encoder.from_snapshot(Snapshot(meta["encoder"], unnest("encoder", arrays)))
        except LimitExceeded as error:
            raise ValueError(error) from error
        emissions = Codebook.from_arrays(unnest("emissions", arrays), states, encoder.size)
        counts = Counts.from_arrays(unnest("counts", arrays), states)
        gallery = Gallery.from_arrays(unnest("gallery", arrays), states)
        mean_q, discount, env_id = arrays.get("mean_q"), meta["discount"], meta["env_id"]
        if not (0 < discount < 1 and isinstance(env_id, str | None)):
            raise ValueError("the discount or the environment's id is malformed")
        if mean_q is not None and not (
            mean_q.shape == counts.rewards.swapaxes(1, 2).shape and np.isfinite(mean_q).all()
        ):
            raise ValueError("the mean Q-values have the wrong shape, or are not finite")
        return cls(findings, encoder, emissions, counts, gallery, discount, mean_q, env_id)


def _key(array: NDArray[Any]) -> bytes:
    return hashlib.sha256(array.tobytes()).digest()
