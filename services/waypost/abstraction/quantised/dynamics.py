"""A small network that predicts one step: the change in each sensor, the reward, and the end."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from waypost.arrays import Float32s
from waypost.experience.transitions import Transitions
from waypost.neural import Trainer
from waypost.run import Run

_HIDDEN, _BATCH, _LEARNING_RATE = 64, 256, 1e-2
_RARE = 0.05
"""Terminations, and outlying rewards, each make up at least this share of a batch."""
_STANDARD_ERRORS, _LEAST_INFLUENCE = 4, 0.02
"""An input matters if shuffling it adds this much, surely and as a share, to an output's error."""


class Imagined(NamedTuple):
    """points × actions."""

    next_points: Float32s
    rewards: Float32s
    ends: Float32s
    """The probability of termination."""


@dataclass(frozen=True)
class _Scale:
    """Takes numbers to a mean of 0 and a variance of 1, and back into the range that they had."""

    mean: Any
    spread: Any
    low: Any
    high: Any

    @classmethod
    def of(cls, values: Float32s) -> "_Scale":
        values = values if len(values) else np.zeros((1, *values.shape[1:]), np.float32)
        return cls(values.mean(0), values.std(0) + 1e-20, values.min(0), values.max(0))

    def to(self, values: Float32s) -> Tensor:
        return torch.tensor(np.clip((values - self.mean) / self.spread, -1e4, 1e4))

    def back(self, outputs: Tensor) -> Float32s:
        return np.clip(outputs.numpy() * self.spread + self.mean, self.low, self.high)


class Dynamics(nn.Module):
    """Works on `steps` whose frames are standardised sensors.

    A last step's reward has its own output, so that a prize is never predicted beside the goal,
    where a plan could collect it for ever.
    """

    def __init__(self, steps: Transitions) -> None:
        super().__init__()
        points, ends, rewards = steps.frames[""], steps.terminations, steps.rewards[:, 0]
        self._size, self._action_count, self._can_end = (
            points.shape[1],
            steps.action_count,
            ends.any(),
        )
        self._change = _Scale.of(points[steps.after] - points[steps.before])
        self._reward, self._last_reward = _Scale.of(rewards[~ends]), _Scale.of(rewards[ends])
        layers: list[nn.Module] = []
        for inputs in (self._size, _HIDDEN, _HIDDEN):
            layers += [nn.Linear(inputs, _HIDDEN), nn.SiLU()]
        self.step = nn.Sequential(
            *layers, nn.Linear(_HIDDEN, steps.action_count * (self._size + 1))
        )
        self.end = nn.Sequential(nn.Linear(self._size, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, 2))

    def _examples(self, steps: Transitions) -> list[Tensor]:
        points, ends, rewards = steps.frames[""], steps.terminations, steps.rewards[:, 0]
        before, after = points[steps.before], points[steps.after]
        paid = self._reward.to(rewards).where(torch.tensor(~ends), self._last_reward.to(rewards))
        inputs = map(torch.tensor, (before, steps.actions, after))
        return [*inputs, self._change.to(after - before), paid, torch.tensor(ends).float()]

    def _errors(self, examples: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """For each step: each change's absolute error, the reward's squared, and the end's loss."""
        points, actions, after, changes, rewards, ends = examples
        outputs = self.step(points).view(len(points), self._action_count, -1)
        outputs = outputs[torch.arange(len(points)), actions]
        predicted, surprise = outputs[:, -1], torch.zeros(len(points))
        if self._can_end:
            logits, last = self.end(after).unbind(1)
            predicted = predicted.lerp(last, ends)
            surprise = functional.binary_cross_entropy_with_logits(
                4 * logits, ends, reduction="none"
            )
        return (outputs[:, :-1] - changes).abs(), (predicted - rewards).square(), surprise

    def fit(self, steps: Transitions, updates: int, rng: np.random.Generator, run: Run) -> None:
        """Minimise the log of each output's error, so that a noisy one drowns no other."""
        examples, weights = self._examples(steps), np.ones(len(steps))
        for rare in (steps.terminations, np.abs(examples[4].numpy()) > 3):
            weights[rare] = max(1, _RARE * len(steps) / max(rare.sum(), 1))
        draws = torch.tensor(rng.choice(len(steps), (updates, _BATCH), p=weights / weights.sum()))
        trainer = Trainer(self, torch.optim.Adam(self.parameters(), betas=(0.9, 0.99), fused=True))
        for done, batch in enumerate(draws):
            run.report("fitting the dynamics", done, updates)
            changes, rewards, ends = self._errors([column[batch] for column in examples])
            sizes = torch.cat([changes.mean(0), (rewards.mean(0, keepdim=True) + 1e-4).sqrt()])
            rate = _LEARNING_RATE * min(1, (done + 1) / 30, 1.5 * (1 - done / updates))
            trainer.descend((sizes + 1e-2).log().mean() + ends.mean(), rate)

    @torch.no_grad()
    def imagine(self, points: Float32s) -> Imagined:
        outputs = self.step(torch.from_numpy(points)).view(len(points), self._action_count, -1)
        after = points[:, None] + self._change.back(outputs[..., :-1])
        logits, last = self.end(torch.from_numpy(after)).unbind(2)
        ends = torch.sigmoid(4 * logits).numpy() * self._can_end
        rewards = self._reward.back(outputs[..., -1])
        return Imagined(after, rewards + ends * (self._last_reward.back(last) - rewards), ends)

    @torch.no_grad()
    def useful_sensors(self, held_out: Transitions, rng: np.random.Generator) -> NDArray[np.bool_]:
        """Those that actions move, directly or not, and all that these or outcomes depend on."""
        examples, order = self._examples(held_out), torch.tensor(rng.permutation(len(held_out)))
        errors = torch.column_stack(self._errors(examples))

        def affected(points: Tensor, actions: Tensor, after: Tensor) -> NDArray[np.bool_]:
            added = (
                torch.column_stack(self._errors([points, actions, after, *examples[3:]])) - errors
            )
            least = _STANDARD_ERRORS * added.std(0) / len(added) ** 0.5
            return (added.mean(0) > least.clamp(min=_LEAST_INFLUENCE)).numpy()

        points, actions, after = examples[:3]
        influences = np.array(
            [
                affected(points[order].where(one, points), actions, after[order].where(one, after))
                for one in torch.eye(self._size, dtype=torch.bool)
            ]
        )
        # Shuffling can upset an output that was only memorised, so it must beat a plain regression
        # of the sensor's change on its own value.
        own, changes = points - points.mean(0), examples[3] - examples[3].mean(0)
        slopes = (own * changes).sum(0) / (own.square().sum(0) + 1e-12)
        explained = (
            errors[:, : self._size].mean(0) < (changes - slopes * own).abs().mean(0)
        ).numpy()
        links = influences[:, : self._size] & explained
        useful = affected(points, actions[order], after)[: self._size] & explained
        for _ in range(self._size):
            useful |= links[useful].any(0)
        useful |= influences[:, self._size :].any(1)
        for _ in range(self._size):
            useful |= links[:, useful].any(1)
        return useful

    @torch.no_grad()
    def persistent_error(self, steps: Transitions) -> Float32s:
        """For each sensor, the lag-1 autocovariance of its error, over its change's variance."""
        points = steps.frames[""]
        imagined = self.imagine(points[steps.before]).next_points
        errors = points[steps.after] - imagined[np.arange(len(steps)), steps.actions]
        errors = np.clip(errors / np.maximum(self._change.spread, 1e-4), -3, 3)
        follows = np.diff(steps.episodes) == 0
        return (errors[1:] * errors[:-1])[follows].sum(0) / len(steps)
