"""The history estimator's part in the loop: quantised states of the last two observations."""

from dataclasses import replace
from typing import cast

import numpy as np

from waypost.abstraction.episode_memory import EpisodeMemory
from waypost.abstraction.estimators.history import History, with_history
from waypost.abstraction.estimators.quantiser import Quantiser
from waypost.abstraction.loop import Fit
from waypost.abstraction.quantised.learning import QuantisedLearner
from waypost.abstraction.sensors import Sensors
from waypost.abstraction.settings import Settings
from waypost.arrays import Int64s
from waypost.experience.observations import ObservationSpec
from waypost.experience.rollout import Batch, Policy
from waypost.experience.simulator import Simulator
from waypost.experience.transitions import Transitions
from waypost.run import Run


class HistoryLearner(QuantisedLearner):
    name = "history"

    def __init__(self, simulator: Simulator, settings: Settings) -> None:
        super().__init__(simulator, settings)
        self.sensors = Sensors(ObservationSpec.of_vectors(2 * self.sensors.count + 1))

    def fit(self, steps: Transitions, rng: np.random.Generator, run: Run) -> Fit:
        readings = steps.frames[""]
        longer = steps.encoded(with_history(readings, np.roll(readings, 1, 0), steps.arrivals))
        # An episode's first frame has no past, so its step would teach the wrong dynamics.
        fit = super().fit(longer.select(steps.arrivals[steps.before] >= 0).compact(), rng, run)
        estimator = History(self.simulator.spec, cast(Quantiser, fit.learned.estimator))
        learned = replace(fit.learned, estimator=estimator)
        explorers = list(map(_remembering, fit.explorers))
        return replace(fit, learned=learned, greedy=_remembering(fit.greedy), explorers=explorers)


def _remembering(policy: Policy) -> Policy:
    memory = EpisodeMemory()

    def act(batch: Batch) -> Int64s:
        readings, slots = batch.observations[""], batch.envs
        kept = memory.rows("last", slots, readings.shape[1] + 1)
        actions = np.where(batch.steps > 0, kept[slots, -1], -1)
        chosen = policy(
            replace(batch, observations={"": with_history(readings, kept[slots], actions)})
        )
        kept[slots] = np.column_stack([readings, chosen])
        return chosen

    return act
