"""Teach from a log: copy its Q-values if it has them, and otherwise find them by Q-learning."""

import numpy as np
from torch import Tensor

from waypost.abstraction.values.teacher import BATCH, Teacher
from waypost.experience.transitions import Transitions
from waypost.run import Run

_ADVANTAGE_WEIGHT = 10  # The gaps between actions are small beside the values, and decide more.


def teach_offline(
    teacher: Teacher, log: Transitions, draws: int, discount: float, seed: int, run: Run
) -> None:
    updates = -(-draws // BATCH)
    loss_of = _QLearning(teacher, log, discount) if log.q_values is None else _Copying(teacher, log)
    for done in teacher.rounds(run, updates):
        run.report("teaching", done * BATCH, updates * BATCH)
        teacher.descend(loss_of(np.random.default_rng([seed, done])), done / updates)


class _QLearning:
    def __init__(self, teacher: Teacher, log: Transitions, discount: float) -> None:
        self.teacher, self.log, self.discount = teacher, log, discount
        self.rewards = teacher.scaled(log.rewards)
        # No return lies outside these, so the values of untried actions cannot run away.
        self.least = self.rewards.min(0, initial=0) / (1 - discount)
        self.most = self.rewards.max(0, initial=0) / (1 - discount)
        # Rare rewards are drawn more often and weigh less: the same gradient, with less noise.
        paying = log.rewards != 0
        shares = 1 + (paying / np.maximum(paying.mean(0), 1 / len(log))).mean(1) / 2
        self.cumulative = np.cumsum(shares)
        self.weights = (shares.mean() / shares).astype(np.float32)

    def __call__(self, rng: np.random.Generator) -> Tensor:
        log = self.log
        steps = np.searchsorted(self.cumulative, rng.random(BATCH) * self.cumulative[-1])
        next_values = self.teacher.q_values(log.take(log.after[steps])).max(2)
        next_values = next_values.clip(self.least, self.most) * ~log.terminations[steps, None]
        targets = self.rewards[steps] + self.discount * next_values
        errors = self.teacher.errors(log.take(log.before[steps]), log.actions[steps], targets)
        return (errors * self.teacher.tensor(self.weights[steps])).mean()


class _Copying:
    def __init__(self, teacher: Teacher, log: Transitions) -> None:
        assert log.q_values is not None
        self.teacher, self.log = teacher, log
        self.q_values = teacher.scaled(log.q_values)

    def __call__(self, rng: np.random.Generator) -> Tensor:
        steps = rng.integers(len(self.log), size=BATCH)
        predicted = self.teacher.predict(self.log.take(self.log.before[steps]))
        errors = predicted - self.teacher.tensor(self.q_values[steps])
        of_advantages = errors - errors.mean(2, keepdim=True)
        return errors.square().mean() + _ADVANTAGE_WEIGHT * of_advantages.square().mean()
