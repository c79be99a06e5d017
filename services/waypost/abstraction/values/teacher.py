"""The teacher: the shared encoder, with one output for each task and action."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from waypost.abstraction.encoder import Encoder, has_pictures
from waypost.abstraction.network import Network
from waypost.arrays import Float32s
from waypost.experience.observations import Observations, ObservationSpec
from waypost.experience.rollout import Rollout
from waypost.neural import Trainer, bfloat16_pays, choose_device
from waypost.run import Run
from waypost.snapshot import Snapshot

BATCH = 256
_HIDDEN = 128
_RATE = 3e-3
_GENTLE_RATE = 7e-4  # For pictures with several tasks, where the usual one blinds the network.


class Teacher:
    """A Q-network and its optimiser. Its values are in units of `unit` rewards."""

    def __init__(self, spec: ObservationSpec, tasks: int, actions: int, device: str) -> None:
        self.shape = (tasks, actions)
        self.unit = 0.0
        """The size of a typical reward, or 0 until one has been seen."""
        self.device = choose_device(device, gpu_pays=has_pictures(spec))
        self.network = Network(spec, tasks * actions, _HIDDEN, norm=True).to(self.device)
        self._rate = _GENTLE_RATE if has_pictures(spec) and tasks > 1 else _RATE
        self._trainer = Trainer(
            self.network, torch.optim.Adam(self.network.parameters(), fused=True)
        )
        self._half = bfloat16_pays(self.device)

    def scaled(self, rewards: Float32s) -> Float32s:
        """Rewards in the teacher's unit, which the first ones that are not 0 set for good."""
        if not self.unit and rewards.any():
            self.unit = float(np.abs(rewards[rewards != 0]).mean())
        return rewards / (self.unit or 1)

    def predict(self, observations: Observations) -> Tensor:
        """batch × tasks × actions."""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._half):
            return self.network(observations).view(-1, *self.shape)

    def q_values(self, observations: Observations) -> Float32s:
        with torch.no_grad():
            return self.predict(observations).cpu().numpy()

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def errors(
        self, observations: Observations, actions: NDArray[Any], targets: Float32s
    ) -> Tensor:
        """The squared error of each taken action's values. `targets` is batch × tasks."""
        taken = self.tensor(actions).view(-1, 1, 1).expand(-1, self.shape[0], 1)
        values = self.predict(observations).gather(2, taken).squeeze(2)
        return (values - self.tensor(targets)).square().mean(1)

    def descend(self, loss: Tensor, progress: float) -> None:
        """One gradient step. The rate falls to 0 as `progress` nears 1."""
        self._trainer.descend(loss, self._rate * (1 - progress))

    def freeze(self) -> Encoder:
        """An encoder that gives Q-values in the world's own rewards."""
        encoder = self.network.freeze()
        for name in ("head/weight", "head/bias"):
            encoder.weights[name] *= self.unit or 1
        return encoder

    def rounds(self, run: Run, total: int, extra: Rollout | None = None) -> Iterator[int]:
        """`Trainer.rounds`, whose checkpoints also hold the unit and `extra`."""

        def save() -> Snapshot:
            return Snapshot({"unit": self.unit}, extra.arrays() if extra else {})

        def load(saved: Snapshot) -> None:
            self.unit = saved.meta["unit"]
            if extra:
                extra.restore(saved.arrays)

        return self._trainer.rounds(run, total, save, load)


def explore(
    q_values: Float32s, pursued: NDArray[Any], epsilon: float, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Each environment's best action for the task it pursues, or with chance `epsilon` any."""
    count, _, action_count = q_values.shape
    best = q_values[np.arange(count), pursued].argmax(1)
    return np.where(rng.random(count) < epsilon, rng.integers(action_count, size=count), best)
