"""What a learner hands over, to be judged and to become a model."""

from dataclasses import dataclass, field
from typing import Any

from waypost.abstraction.controller import Controller
from waypost.abstraction.counts import Counts
from waypost.abstraction.encoder import Encoder
from waypost.abstraction.estimators.observed import ObservedStates
from waypost.arrays import Float32s, Int64s
from waypost.experience.actions import ActionSpec
from waypost.experience.transitions import Transitions


class Unsuited(Exception):
    """An estimator cannot describe this world. The message says why."""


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
