"""Learn from a simulator: try the cheapest estimator first, and keep what plays best."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from waypost.abstraction.coarsening import at_most, regrouped
from waypost.abstraction.exact.learning import ExactLearner, suits_memory
from waypost.abstraction.exact.states import bisimilar
from waypost.abstraction.learned import Learned, Unsuited
from waypost.abstraction.loop import ENVS, Learner, Loop
from waypost.abstraction.report import held_out_figures, problems_of
from waypost.abstraction.sensors import MAX_SENSORS, Sensors
from waypost.abstraction.settings import Settings
from waypost.abstraction.stages import Stage
from waypost.abstraction.verdict import Verdict
from waypost.abstraction.verdict.goals import goal_verdict
from waypost.abstraction.verdict.returns import Referee
from waypost.arrays import Int64s
from waypost.errors import Refused
from waypost.experience.rollout import Batch, collect
from waypost.experience.simulator import MAX_EPISODE_STEPS, Simulator
from waypost.run import Run

_FIRST_STEPS = 1000
_HELD_OUT_STEPS = 3000
_LEAST_STEPS = {"encoded": 100, "values": 20_000}
"""With fewer steps left, `auto` does not turn to these."""
_NOTHING_TO_GAIN = 0.99
"""Below this share of what seems attainable, a learner with steps left goes on."""
_UNEXPLORED = 0.1
_RAN_OUT = (
    "no reward: the steps ran out before any was seen; "
    "raise 'transitions', or set keep='control' if the world has none"
)


class Search:
    """One training run. Each method named after an estimator gives its finalists."""

    def __init__(self, simulator: Simulator, settings: Settings, seed: int, run: Run) -> None:
        self._simulator, self._settings, self._seed, self._run = simulator, settings, seed, run
        self._referee = Referee(simulator, run)
        self._loop = Loop(simulator, seed)
        self._other_steps = self._verdict_steps = 0
        self._best_goals: Verdict | None = None
        self._rewarded = self._listed = False
        self._hidden: str | None = None
        """The estimator, if any, whose states the past was found to add to."""
        self.tried: dict[str, str] = {}

    def best(self) -> tuple[Verdict, dict[str, Any]]:
        """The verdict on the model to keep, and figures on the search."""
        ladder: dict[str, Callable[[Run], Iterator[list[Learned]]]] = {
            "exact": self._exact,
            "memory": self._memory,
            "quantised": self._quantised,
            "history": self._history,
            "encoded": self._encoded,
            "values": self._values,
        }
        saved, verdict = self._run.resume(), None
        for index, name in enumerate(self._settings.estimators):
            try:
                stage = Stage(self._run, saved, index)
                verdicts = (
                    self._tiles(stage) if name == "tiles" else map(self._judge, ladder[name](stage))
                )
                for verdict in verdicts:
                    if verdict.final and verdict.share >= _NOTHING_TO_GAIN:
                        break
            except Unsuited as reason:
                self.tried[name] = f"passed over: {reason}"
            if verdict and self._suffices(verdict):
                break
        if verdict is None:
            reasons = "; ".join(f"{name} was {why}" for name, why in self.tried.items())
            raise Refused("UNSUPPORTED", f"no estimator suits {self._simulator.name}: {reasons}")
        if isinstance(verdict.learned, Learned):
            verdict = replace(verdict, learned=self._with_held_out(verdict.learned))
        steps = {
            "transitions": self._spent,
            "verdict_steps": self._verdict_steps + self._referee.steps,
        }
        return verdict, {"tried": self.tried, **steps}

    def _suffices(self, verdict: Verdict) -> bool:
        """Whether the estimators that are left have nothing to add."""
        if verdict.learned.name in ("memory", "history"):
            return verdict.final or not verdict.problems  # The rest cannot see what these can.
        # Goals that are shown as pictures may all be easy ones, so they do not clear exact states.
        at_best = "return" in verdict.played and verdict.share >= _NOTHING_TO_GAIN
        # Where better play lasts longer, a poor player's episodes do not show what can be earned.
        endless = self._rewarded and self._simulator.horizon >= MAX_EPISODE_STEPS
        if endless and not (at_best or verdict.learned.settled):
            return False
        return verdict.final and (at_best or self._hidden != "exact" or "memory" in self.tried)

    @property
    def _spent(self) -> int:
        return self._loop.step_count + self._other_steps

    @property
    def _left(self) -> int | None:
        cap = self._settings.transitions
        return cap and cap - self._spent

    def _tiles(self, run: Run) -> Iterator[Verdict]:
        """A rule that fails is never the last word, as the world may only look like tiles."""
        if all(len(part.kept_shape) < 3 for part in self._simulator.spec.parts):
            raise Unsuited("the observations hold no picture")
        from waypost.abstraction.tiles.candidate import goal_verdict as tile_goal_verdict
        from waypost.abstraction.tiles.learning import TileLearner

        learner = TileLearner(self._simulator, self._settings, self._seed, run)
        try:
            for candidate in learner.improve(self._left):
                verdict, self._other_steps = None, learner.step_count
                if candidate.paid and self._settings.keep != "control":
                    self._rewarded = True
                    self.tried["tiles"] = f"returned {self._referee.enter([candidate]):.4g}"
                    verdict = self._referee.verdict()
                    verdict = replace(verdict, final=verdict.final and not verdict.problems)
                if not verdict or (not verdict.final and candidate.reward_is_hidden):
                    goals, steps = tile_goal_verdict(candidate, self._simulator, self._run)
                    self._verdict_steps += steps
                    if not (verdict and goals.problems):
                        verdict = self._best_goals = goals
                        self.tried["tiles"] = f"reached {goals.share:.0%} of goals"
                assert verdict
                yield verdict
        finally:
            self._other_steps = learner.step_count

    def _exact(self, run: Run) -> Iterator[list[Learned]]:
        for (learned,) in self._looped(ExactLearner(self._simulator, self._settings), run):
            if self._left == 0 and (untried := learned.figures["untried_share"]) > _UNEXPLORED:
                cause = f"{untried:.0%} of the actions in known states were never tried"
                learned = replace(learned, problems=(f"unexplored: {cause}; raise 'transitions'",))
            self._listed = learned.settled
            merging = self._settings.keep == "auto" and learned.counts.rewards.any()
            yield [regrouped(learned, bisimilar(learned.counts)) if merging else learned]

    def _memory(self, run: Run) -> Iterator[list[Learned]]:
        self._need_evidence("exact")
        from waypost.abstraction.memory.learning import MemoryLearner

        return self._looped(MemoryLearner(self._simulator, self._settings), run)

    def _history(self, run: Run) -> Iterator[list[Learned]]:
        self._need_evidence("quantised")
        if 2 * Sensors(self._simulator.spec).count >= MAX_SENSORS:
            raise Unsuited("the observations are not a few numbers")
        from waypost.abstraction.memory.history import HistoryLearner

        # It gains more from many small rounds than from the steps of a plan that could not work.
        self._other_steps += self._loop.step_count
        self._loop = Loop(self._simulator, self._seed)
        return self._looped(HistoryLearner(self._simulator, self._settings), run)

    def _need_evidence(self, name: str) -> None:
        if self._settings.estimator == "auto" and self._hidden != name:
            raise Unsuited(f"{name} states do not need the past, or are too many")

    def _quantised(self, run: Run) -> Iterator[list[Learned]]:
        if Sensors(self._simulator.spec).sketched:
            raise Unsuited("the observations are not a few numbers")
        spec = self._simulator.spec
        listed = self._listed or self._left == 0 or all(part.categories for part in spec.parts)
        if self._played("exact") and listed:
            raise Unsuited("exact states already tell all the observations apart")
        from waypost.abstraction.quantised.learning import QuantisedLearner  # Imports torch.

        return self._looped(QuantisedLearner(self._simulator, self._settings), run)

    def _looped(self, learner: Learner, run: Run) -> Iterator[list[Learned]]:
        cap, auto = self._settings.transitions, self._settings.keep == "auto"
        if not self._loop.step_count:
            first = min(_FIRST_STEPS, max((cap or 10**9) // 8, 50))
            if self._left is not None and self._left < first:
                raise Unsuited("too few of the 'transitions' are left")
            self._loop.begin(first, run)
        # Steps to spare beyond the usual go to this learner, unless a teacher could use them.
        usual = learner.usual_steps
        budget = usual if not cap or (cap > 8 * usual and auto) else cap - self._other_steps
        for finalists in self._loop.improve(learner, budget, run):
            self._referee.best_episode, last = self._loop.best_episode, finalists[0]
            hidden = suits_memory(last) if learner.name == "exact" else last.hidden
            self._hidden = learner.name if hidden else None
            if auto and self._left == 0 and not (last.settled or last.counts.rewards.any()):
                finalists = [replace(last, problems=(_RAN_OUT,))]
            yield finalists
            if self._hidden == "exact" and self._settings.estimator == "auto":
                return  # The next estimator has memory, and goes on from these steps.

    def _encoded(self, run: Run) -> Iterator[list[Learned]]:
        few = not Sensors(self._simulator.spec).sketched
        if few and (self._played("exact") or self._played("quantised")):
            raise Unsuited("a few numbers need no encoder")
        from waypost.abstraction.control.learning import learn_control

        yield self._spending(learn_control, "encoded", run)

    def _values(self, run: Run) -> Iterator[list[Learned]]:
        if self._best_goals and not self._rewarded:
            raise Unsuited("no reward was seen")
        from waypost.abstraction.values.learning import learn_values

        yield self._spending(learn_values, "values", run)

    def _spending(self, learn: Callable[..., Learned], name: str, run: Run) -> list[Learned]:
        """Run a learner that collects its own steps, with what is left of `transitions`."""
        if self._spent and self._left is not None and self._left < _LEAST_STEPS[name]:
            raise Unsuited("too few of the 'transitions' are left")
        settings = self._settings.model_copy(update={"transitions": self._left})
        learned = learn(self._simulator, settings, self._seed, run)
        self._other_steps += learned.figures.pop("transitions")
        return [learned]

    def _played(self, name: str) -> bool:
        return not self.tried.get(name, "passed over").startswith("passed over")

    def _judge(self, finalists: list[Learned]) -> Verdict:
        """The verdict on the best model so far, which may be one of these."""
        name, cap = finalists[0].name, self._settings.max_states
        paying = [learned for learned in finalists if learned.counts.rewards.any()]
        by_return = bool(paying) and self._settings.keep != "control"
        finalists = paying if by_return else finalists[:1]
        if cap and finalists[0].counts.state_count > cap and by_return:
            self._referee.set_bar(finalists[0])
        finalists = [
            at_most(one, cap, by_return, self._run) if cap and one.counts.state_count > cap else one
            for one in finalists
        ]
        if by_return:
            self._rewarded = True
            self.tried[name] = f"returned {self._referee.enter(finalists):.4g}"
        elif self._rewarded:
            self.tried[name] = "saw no reward"
        else:
            return self._judge_goals(self._with_held_out(finalists[0]))
        verdict = self._referee.verdict()
        if verdict.learned.name == name:
            self.tried[name] = f"returned {verdict.played['return']:.4g}"
        if not verdict.final and verdict.learned.name == name:
            ceiling = f"{verdict.played['ceiling']:.4g} seems attainable"
            self.tried[name] += f", but {ceiling}" if verdict.share > 0 else ", no gain"
        return verdict

    def _judge_goals(self, learned: Learned) -> Verdict:
        verdict, steps = goal_verdict(learned, self._simulator, self._run)
        self._verdict_steps += steps
        figures = held_out_figures(learned, self._run)[0]
        problems = verdict.problems + problems_of(figures, learned.name)
        # Pictures that differ by episode, as in their lighting, cut exact states into islands.
        islands = learned.name == "exact" and figures["connected_share"] < 0.5
        islands = islands and Sensors(self._simulator.spec).sketched
        listed = learned.name == "exact" and learned.settled and not learned.hidden
        verdict = replace(
            verdict, problems=problems, final=(listed or not problems) and not islands
        )
        self.tried[learned.name] = f"reached {verdict.played['goals_reached']:.0%} of goals"
        self.tried[learned.name] += ", but its states fall into islands" if islands else ""
        best = self._best_goals
        if (
            not best
            or not problems
            or verdict.played["goals_reached"] > best.played["goals_reached"]
        ):
            self._best_goals = best = verdict
        return best

    def _with_held_out(self, learned: Learned) -> Learned:
        """Fresh steps, half of them at random, for the report's figures and the gallery."""
        if learned.held_out is not None:
            return learned
        rng, actions = np.random.default_rng(self._seed), self._simulator.actions
        plans = learned.counts.rewards[..., 0].any() and self._settings.keep != "control"
        player = learned.controller(actions).policy().player if plans else None

        def policy(batch: Batch) -> Int64s:
            random = rng.integers(actions.count, size=len(batch))
            return (
                np.where(rng.random(len(batch)) < 0.5, player(batch), random) if player else random
            )

        limit = min(self._simulator.max_episode_steps, _HELD_OUT_STEPS // ENVS)
        seed = self._seed + 2**31
        steps = collect(self._simulator, _HELD_OUT_STEPS, seed, self._run, policy, ENVS, limit)
        self._verdict_steps += len(steps)
        return replace(learned, held_out=steps)
