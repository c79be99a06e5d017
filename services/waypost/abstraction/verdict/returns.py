"""The verdict in a world with rewards.

    share = (return - baseline) / (ceiling - baseline)

The baseline is the better of random actions and any one action repeated. The ceiling is the most
that anything suggests can be earned. A model passes if its gain is sure and its share is large.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from waypost.abstraction.learned import Candidate
from waypost.abstraction.policy import greedy_teacher
from waypost.abstraction.verdict import Verdict
from waypost.abstraction.verdict.trials import MAX_EPISODES, Trial
from waypost.arrays import Int64s
from waypost.experience.rollout import Batch, Policy, random_policy
from waypost.experience.simulator import Simulator
from waypost.run import Run

PASSING_SHARE, FINAL_SHARE = 0.6, 0.8
_STANDARD_ERRORS = 3
_EPISODES, _STEPS = 100, 50_000
"""A policy plays this many episodes, or this many steps if its episodes are long."""
_SCREENING_STEPS = 10_000
"""Shared among the trivial policies, to find the best of them."""
_MOST_STEPS = 200_000


@dataclass(frozen=True)
class Entry:
    learned: Candidate
    kind: str
    trial: Trial


class Referee:
    """Plays every model that it is given on the same seeds, and judges the best."""

    def __init__(self, simulator: Simulator, run: Run) -> None:
        self._simulator, self._run = simulator, run
        self._trials: list[Trial] = []
        self._best: Entry | None = None
        self._rivals: dict[str, Trial] = {}
        self._hidden: str | None = None
        self.best_episode = -math.inf
        """The most that one episode earned while learning."""

    @property
    def steps(self) -> int:
        return sum(trial.steps for trial in self._trials)

    def enter(self, finalists: Sequence[Candidate]) -> float:
        """Play each of these models' policies. Returns the best one's mean return."""
        entries = [self._entry(learned, kind) for learned in finalists for kind in learned.kinds]
        best = max(entries, key=lambda entry: entry.trial.mean)
        self._hidden = self._hidden or best.learned.hidden
        if teacher := best.learned.teacher:
            player = partial(greedy_teacher, teacher, self._simulator.action_count)
            self._rivals["teacher"] = trial = self._trial("the teacher", player)
            trial.play(_EPISODES, _STEPS)
        # A costlier estimator has to earn its place.
        if not self._best or best.trial.mean > self._best.trial.mean:
            self._best = best
        return best.trial.mean

    def set_bar(self, learned: Candidate) -> None:
        """Count this model's return toward the ceiling, though it may not be kept."""
        trial, bar = self._entry(learned, "vi").trial, self._rivals.get("without_max_states")
        if not bar or trial.mean > bar.mean:
            self._rivals["without_max_states"] = trial

    def _trial(self, name: str, player: Policy) -> Trial:
        self._trials.append(Trial(name, player, self._simulator, self._run))
        return self._trials[-1]

    def _entry(self, learned: Candidate, kind: str) -> Entry:
        player = learned.player(self._simulator.actions, kind)
        trial = self._trial(f"the {learned.name} model", player)
        trial.play(_EPISODES, _STEPS)
        return Entry(learned, kind, trial)

    @property
    def _span(self) -> int:
        """The steps after which an episode is cut off."""
        seen = max(trial.longest_unended for trial in self._trials)
        return seen or self._simulator.max_episode_steps

    @cached_property
    def _trivial(self) -> list[Trial]:
        simulator = self._simulator
        trials = [self._trial("random actions", random_policy(simulator, 0))]
        for number, action in enumerate(
            simulator.actions.to_env(np.arange(simulator.action_count))
        ):
            trials.append(self._trial(f"always action {action}", partial(_constant, number)))
        for trial in trials:
            trial.play(MAX_EPISODES / 8, _SCREENING_STEPS / len(trials))
        return trials

    def _baseline(self, trial: Trial) -> tuple[Trial, float]:
        """The best trivial policy, and the least gain over it that would not be luck.

        Both play on, until the gain is known to a tenth or they have played enough.
        """
        while True:
            rival = max(self._trivial, key=lambda trivial: trivial.mean)
            error, gain = math.hypot(trial.error, rival.error), trial.mean - rival.mean
            unsure = [
                one
                for one in (trial, rival)
                if one.error >= error / 2
                and one.episodes < MAX_EPISODES
                and one.steps < _MOST_STEPS
            ]
            if gain <= 0 and rival.episodes < trial.episodes and rival.steps < trial.steps:
                unsure = [rival]  # Its few episodes may have been lucky.
            elif error <= abs(gain) / 10 or not unsure:
                return rival, _STANDARD_ERRORS * error
            for one in unsure:
                one.play(2 * one.episodes)

    def verdict(self) -> Verdict:
        assert self._best
        learned, trial = self._best.learned, self._best.trial
        rival, luck = self._baseline(trial)
        for other in self._rivals.values():
            other.play(trial.episodes, _MOST_STEPS)
        actions, kind = self._simulator.actions, self._best.kind
        predicted = learned.predicted_return(actions, kind, trial.starts, self._span)
        ceilings = self._ceilings(learned, predicted)
        source = max(ceilings, key=ceilings.__getitem__)
        gain, room = trial.mean - rival.mean, ceilings[source] - rival.mean
        sure = gain > luck + 1e-6 * abs(rival.mean)
        share = min(gain / room, 1) if room > 0 else float(sure)
        short = room - gain > _STANDARD_ERRORS * trial.error + 1e-3 * abs(rival.mean)

        problems = []
        if not sure:
            problems.append(
                f"no gain: it returns {trial.mean:.4g}, and {rival.name} {rival.mean:.4g}"
            )
        elif share < PASSING_SHARE:
            problems.append(
                f"falls short: it returns {trial.mean:.4g}, but {source} {ceilings[source]:.4g}"
            )
        if problems:
            problems[0] += f"; {self._advice(learned, source, sure, short)}"
        played = {
            "kind": self._best.kind,
            "return": trial.mean,
            "standard_error": trial.error,
            "episodes": len(trial.returns),
            "predicted": predicted,
            "baseline": rival.mean,
            "baseline_policy": rival.name,
            **{name: one.mean for name, one in self._rivals.items()},
            "ceiling": ceilings[source],
            "share": share,
        }
        teacher = self._rivals.get("teacher")
        summary = [
            f"Returns {trial.mean:.4g} ± {trial.error:.2g} over {len(trial.returns)} fresh "
            f"episodes; {rival.name}: {rival.mean:.4g}.",
            f"The model predicts {predicted:.4g}"
            + (f", and its teacher returns {teacher.mean:.4g}." if teacher else "."),
        ]
        trusted = learned.settled and not self._hidden and not short
        final = trusted or (not problems and share >= FINAL_SHARE)
        return Verdict(learned, self._best.kind, played, summary, problems, share, final)

    def _ceilings(self, learned: Candidate, predicted: float) -> dict[str, float]:
        """Returns that seem attainable, under the words that introduce each."""
        ceilings = {"the model predicts": predicted}
        words = {"teacher": "its teacher returns", "without_max_states": _WITH_MORE_STATES}
        ceilings |= {words[name]: trial.mean for name, trial in self._rivals.items()}
        # A game's own randomness, such as sticky actions, also lets the past predict.
        vouched = learned.settled and (learned.name == "values" or not self._hidden)
        if not vouched:  # Nothing shows that the best episodes were only luck.
            played = max(trial.returns.max() for trial in self._trials)
            ceilings["some episodes earn"] = max(float(played), self.best_episode)
        if not (vouched and learned.name == "exact") and (wage := learned.wage or 0) > 0:
            ceilings["lasting a whole episode would earn"] = wage * self._span
        return ceilings

    def _advice(self, learned: Candidate, source: str, sure: bool, short: bool) -> str:
        if self._hidden and learned.name not in ("memory", "history"):
            cause = f"the past predicts what an observation does not ({self._hidden})"
            return f"{cause}, so a sensor is missing: add it, or stack frames"
        if source == _WITH_MORE_STATES:
            return "raise 'max_states'"
        if not sure and learned.settled and not short:
            return "that may be the best there is; to plan to goals instead, set keep='control'"
        if source == "its teacher returns":
            return "raise 'max_states' or 'transitions'"
        more = "teacher_steps" if "mean_q" in learned.kinds else "transitions"
        return f"raise {more!r}, or check that the observations show all that matters"


_WITH_MORE_STATES = "with more states it returns"


def _constant(number: int, batch: Batch) -> Int64s:
    return np.full(len(batch), number)
