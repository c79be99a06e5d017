"""The paper's objective on Column World, with its parts switched on or off."""

import numpy as np

from waypost.abstraction.settings import Settings
from waypost.abstraction.values.bottleneck import Bottleneck, Prior, fit_bottleneck
from waypost.abstraction.values.learning import teach
from waypost.experience.simulator import Simulator
from waypost.nearest import Centres
from waypost.neural import seeded
from waypost.run import Run


class MixturePrior(Prior):
    """The same Gaussians with no transitions: the next state does not depend on this one."""

    def moves(self, states, actions, after):
        return np.repeat(self.occupancy[after][:, None], states.shape[1], axis=1)


def column_teacher(seed, steps=300_000):
    settings = Settings(estimator="bottleneck", teacher_steps=steps, transitions=10_000)
    return teach(Simulator.from_id("Waypost/ColumnWorld-v0"), settings, seed, Run())


def squeezed(taught, beta, prior, updates, seed=0):
    """The fit's figures, the share of z's variance that is within columns, and the states used."""
    steps = taught.experience
    q_values = taught.teacher.encode(steps.frames)[:, None]
    with seeded(seed):
        model = Bottleneck(taught.network, steps, q_values)
        fitted = fit_bottleneck(model, 30, beta, updates, Run(), prior)
    z = fitted.encoder.encode(steps.spec.batch(np.eye(90).reshape(90, 30, 3)))
    within = z.reshape(30, 3, -1).var(0).mean(0).sum() / z.var(0).sum()
    used = len(np.unique(Centres(fitted.centres).nearest(z)[0]))
    return fitted.figures | {"row_share": float(within), "used": used}
