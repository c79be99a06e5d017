"""The quantised estimator's part in the loop.

The states are points in the space of standardised sensors. A network's imagined steps from them
fill the counts. The plan is solved twice: on states around the steps seen, and then with more
states where that first plan goes.
"""

import numpy as np

from waypost.abstraction.learned import Learned
from waypost.abstraction.loop import Fit, Learner
from waypost.abstraction.quantised.imagination import EPSILON, fit_world
from waypost.abstraction.sensors import sensor_names
from waypost.experience.transitions import Transitions
from waypost.neural import seeded
from waypost.run import Run

_MAX_STATES, _MAX_PAIRS = 30_000, 150_000
_ON_PLAN = 0.75
"""The largest share of the states that lie where the plan goes."""
_NEEDS_MEMORY = 0.1


class QuantisedLearner(Learner):
    name, usual_steps, growth, greedy_share, finalists = "quantised", 64_000, 2.0, 1 / 3, 3

    def fit(self, steps: Transitions, rng: np.random.Generator, run: Run) -> Fit:
        spread = steps.frames[""].std(0, dtype=np.float64)
        scale = np.where(spread > 1e-15, 1 / np.maximum(spread, 1e-15), 0).astype(np.float32)
        with seeded(int(rng.integers(2**31))):
            world = fit_world(steps, scale, rng, run)
            discount = self.settings.discount or max(0.99, 1 - 5 / self.simulator.horizon)
            most = min(_MAX_STATES, _MAX_PAIRS // steps.action_count)
            around = world.around_data(round(most * (1 - _ON_PLAN)), rng)
            fine = coarse = world.quantise(self.sensors.spec, around, rng, run)
            if world.rewards_vary:
                count = min(2 * len(steps), most - len(around))
                on_plan = world.along(
                    coarse.acting(coarse.plan(discount)), max(count, 60), rng, run
                )
                fine = world.quantise(
                    self.sensors.spec, np.concatenate([around, on_plan]), rng, run
                )
            errors = world.dynamics.persistent_error(world.steps)

        q_values, names = fine.plan(discount), np.array(sensor_names(self.sensors.spec))
        hidden = (
            f"in {names[world.kept][errors.argmax()]}" if errors.max() > _NEEDS_MEMORY else None
        )
        figures = {} if world.kept.all() else {"ignored_sensors": names[~world.kept].tolist()}
        learned = Learned(
            self.name,
            fine.estimator(),
            fine.counts,
            discount,
            q_values.astype(np.float32),
            figures=figures,
            settled=world.new_ground < 0.01,
            hidden=hidden,
        )
        plan, novelty = fine.acting(q_values), coarse.acting(coarse.novelty(rng))
        explorers = [world.policy(plan if world.rewards_vary else novelty, EPSILON, rng)]
        explorers.append(world.policy(novelty, EPSILON / 5, rng))
        return Fit(learned, world.policy(plan, 0, rng), explorers)

    def levelled_off(self, fit: Fit, steps: Transitions, returns: list[float]) -> bool:
        """After a round that lasted whole episodes where only that pays, or two with no gain."""
        least, most = steps.rewards[:, 0].min(), steps.rewards[:, 0].max()
        if returns and least == most > 0 and returns[-1] >= 0.999 * most * self.simulator.horizon:
            return True
        if len(returns) < 4 or not fit.learned.settled or max(returns) == min(returns):
            return False
        return max(returns[-2:]) - max(returns[:-2]) <= 0.1 * (max(returns) - min(returns))
