"""What a learner hands over, to be judged and to become a model."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from waypost.abstraction.controller import KINDS, Controller
from waypost.abstraction.counts import Counts
from waypost.abstraction.encoder import Encoder
from waypost.abstraction.estimators.observed import ObservedStates
from waypost.abstraction.planning import predicted_return
from waypost.arrays import Float32s, Int64s
from waypost.experience.actions import ActionSpec
from waypost.experience.observations import Observations
from waypost.experience.transitions import Transitions

if TYPE_CHECKING:
    from waypost.experience.rollout import Policy


class Unsuited(Exception):
    """An estimator cannot describe this world. The message says why."""


class Candidate(Protocol):
    """What the verdict needs of a model. `Learned` says what each is."""

    @property
    def name(self) -> str: ...
    @property
    def settled(self) -> bool: ...
    @property
    def hidden(self) -> str | None: ...
    @property
    def kinds(self) -> tuple[str, ...]: ...
    @property
    def wage(self) -> float | None: ...
    @property
    def teacher(self) -> Encoder | None: ...
    def player(self, actions: ActionSpec, kind: str) -> "Policy": ...
    def predicted_return(
        self, actions: ActionSpec, kind: str, starts: Observations, span: int
    ) -> float: ...


@dataclass(frozen=True)
class Learned:
    name: str
    """The estimator's, as in the setting."""
    estimator: ObservedStates
    counts: Counts
    discount: float
    """For planning on rewards."""
    q_values: Float32s | None = None
    """states × actions: the plan for the world's own reward, if the learner solved for it."""
    mean_q: Float32s | None = None
    """states × tasks × actions: the teacher's mean Q-values, where there was a teacher."""
    teacher: Encoder | None = None
    held_out: Transitions | None = None
    """Steps that nothing above was fitted on. The report and the gallery come from them."""
    figures: dict[str, Any] = field(default_factory=dict)
    """Added to the report."""
    problems: tuple[str, ...] = ()
    """Why the model fails, however it plays."""
    settled: bool = False
    """Whether learning ran its course, so that more steps are not expected to change the plan."""
    hidden: str | None = None
    """Where the past predicts what the state does not, if anywhere."""

    tested: Counts | None = None
    """The counts without the held-out steps, if `counts` has them too."""
    moves: Int64s | None = None
    """states × k: the moves that decisions are found on, if not each action's likeliest."""

    def controller(
        self, actions: ActionSpec, env_id: str | None = None, kind: str = "vi"
    ) -> Controller:
        plans = self.q_values, self.mean_q
        return Controller(self.estimator, self.counts, actions, self.discount, *plans, env_id, kind)

    @property
    def kinds(self) -> tuple[str, ...]:
        """Of its policies."""
        return KINDS[: 1 + (self.mean_q is not None)]

    @property
    def wage(self) -> float | None:
        """The least reward of a step that never ends the episode."""
        counts = self.counts
        going_on = np.setdiff1d(counts.pairs, counts.pairs[counts.ended])
        return float(counts.rewards[..., 0].flat[going_on].min()) if len(going_on) else None

    def player(self, actions: ActionSpec, kind: str) -> "Policy":
        return self.controller(actions).policy(kind=kind).player

    def predicted_return(
        self, actions: ActionSpec, kind: str, starts: Observations, span: int
    ) -> float:
        """From these first observations, in episodes that are cut off after `span` steps."""
        chosen = self.controller(actions).policy(kind=kind).actions
        states = self.estimator.locate_checked(starts).states
        return predicted_return(self.counts, chosen, states, span)
