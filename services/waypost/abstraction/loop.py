"""The learning loop: collect, estimate states, count, solve, play, and explore by plan.

Each round fits a model to all the steps so far, so a state that proved wrong is split by the next
fit. The steps are therefore all that a checkpoint needs.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from waypost.abstraction.learned import Learned
from waypost.abstraction.sensors import Sensors
from waypost.abstraction.settings import Settings
from waypost.abstraction.stages import Round
from waypost.arrays import Float64s
from waypost.experience.rollout import Policy, collect
from waypost.experience.simulator import Simulator
from waypost.experience.transitions import Transitions
from waypost.run import Run
from waypost.snapshot import Snapshot

ENVS = 16
LONGEST_EPISODE = 1000
"""Learning cuts episodes here, so that a round has several."""

_STEP_FIELDS = ("before", "actions", "rewards", "terminations")


@dataclass(frozen=True)
class Fit:
    """One round's model. Its policies act on sensor readings, in place of observations."""

    learned: Learned
    greedy: Policy
    explorers: list[Policy]
    finished: bool = False
    """Whether the model itself shows that more steps would gain nothing."""


class Learner(ABC):
    """One kind of estimator, as the loop drives it."""

    name: str
    usual_steps: int
    """The most that it takes, unless the setting `transitions` says otherwise."""
    growth: float
    """Each round multiplies the steps by this."""
    greedy_share: float
    """Of a round's steps, in which the plan itself is played."""
    finalists: int
    """How many rounds' models go to the verdict: the last, and those that played best."""

    def __init__(self, simulator: Simulator, settings: Settings) -> None:
        self.simulator, self.settings, self.sensors = simulator, settings, Sensors(simulator.spec)

    @abstractmethod
    def fit(self, steps: Transitions, rng: np.random.Generator, run: Run) -> Fit:
        """Estimate the states, count and solve. May raise `Unsuited`."""

    def levelled_off(self, fit: Fit, steps: Transitions, returns: list[float]) -> bool:
        """Whether to ask for a verdict, given what each earlier round's plan earned."""
        return fit.finished


class Loop:
    """`steps` holds all that has been collected, and passes from one learner to the next."""

    def __init__(self, simulator: Simulator, seed: int) -> None:
        self._simulator, self._seed, self._sensors = simulator, seed, Sensors(simulator.spec)
        self.steps: Transitions

    @property
    def step_count(self) -> int:
        return len(self.steps) if hasattr(self, "steps") else 0

    @property
    def best_episode(self) -> float:
        return float(self._whole_returns(self.steps).max(initial=-np.inf))

    def begin(self, count: int, run: Run) -> None:
        self.steps = self._collect(None, count, 0, run)

    def improve(self, learner: Learner, budget: int, run: Run) -> Iterator[list[Learned]]:
        """Yield the best models whenever the plan stops improving, and at `budget` steps in all.

        The caller judges them, and asks for more only if they fall short.
        """
        sizes, returns = self._resume(run)
        fits: dict[int, Learned] = {}
        while True:
            figures = {"return": returns[-1]} if returns else {}
            shown = Round(run, f"learning {learner.name} states", len(self.steps), budget, figures)
            fit = self._fit(learner, len(self.steps), shown)

            room, best = budget - len(self.steps), _best(sizes, returns, learner.finalists - 1)
            fits = {n: fits.get(n) or self._fit(learner, n, shown).learned for n in best}
            if room <= 0 or learner.levelled_off(fit, self.steps, returns):
                # What the last round found out about the world holds for earlier models too.
                found: dict[str, Any] = {
                    "settled": fit.learned.settled,
                    "hidden": fit.learned.hidden,
                }
                yield [fit.learned, *(replace(earlier, **found) for earlier in fits.values())]
            if room <= 0 or fit.finished:
                return

            # Play the plan, then explore. All of these steps are learned from.
            count = min(max(round(len(self.steps) * (learner.growth - 1)), self._least), room)
            greedy = min(max(round(count * learner.greedy_share), self._longest), count)
            shares = np.diff(np.linspace(greedy, count, len(fit.explorers) + 1).round()).astype(int)
            plays = zip([fit.greedy, *fit.explorers], [greedy, *shares.tolist()], strict=True)
            parts = [
                self._collect(policy, share, len(self.steps) + index, shown)
                for index, (policy, share) in enumerate(plays)
                if share
            ]
            fits[len(self.steps)] = fit.learned
            sizes.append(len(self.steps))
            returns.append(self._mean_return(parts[0]))
            self.steps = Transitions.join([self.steps, *parts])
            run.checkpoint(partial(self._snapshot, sizes, returns))

    @property
    def _longest(self) -> int:
        return min(self._simulator.horizon, LONGEST_EPISODE)

    @property
    def _least(self) -> int:
        """A round has room for an episode of each policy."""
        return max(3 * self._longest, 1000)

    def _fit(self, learner: Learner, size: int, run: Run) -> Fit:
        rng = np.random.default_rng([self._seed, size])
        return learner.fit(self.steps.select(slice(size)).compact(), rng, run)

    def _collect(self, policy: Policy | None, count: int, part: int, run: Run) -> Transitions:
        limit = min(self._simulator.max_episode_steps, LONGEST_EPISODE)
        seed, read = self._seed + (part << 32), self._sensors.read
        return collect(self._simulator, count, seed, run, policy, ENVS, limit, read)

    def _mean_return(self, played: Transitions) -> float:
        """Of the episodes that were not cut short by the round's end, if there are any."""
        whole = self._whole_returns(played)
        return float(whole.mean() if len(whole) else played.rewards[:, 0].sum())

    def _whole_returns(self, steps: Transitions) -> Float64s:
        whole = np.bincount(steps.episodes, steps.terminations) > 0
        whole |= np.bincount(steps.episodes) >= self._longest
        return np.bincount(steps.episodes, steps.rewards[:, 0])[whole].astype(np.float64)

    def _snapshot(self, sizes: list[int], returns: list[float]) -> Snapshot:
        arrays = {name: getattr(self.steps, name) for name in _STEP_FIELDS}
        meta = {"sizes": list(sizes), "returns": list(returns)}
        return Snapshot(meta, arrays | {"frames": self.steps.frames[""]})

    def _resume(self, run: Run) -> tuple[list[int], list[float]]:
        if (saved := run.resume()) is None:
            return [], []
        fields: dict[str, Any] = {name: saved.arrays[name] for name in _STEP_FIELDS}
        self.steps = replace(self.steps, frames={"": saved.arrays["frames"]}, **fields)
        return list(saved.meta["sizes"]), list(saved.meta["returns"])


def _best(sizes: list[int], returns: list[float], count: int) -> list[int]:
    """The sizes of the rounds that played best. Of equals, the later had more to learn from."""
    return [size for _, size in sorted(zip(returns, sizes, strict=True), reverse=True)[:count]]
