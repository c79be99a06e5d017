"""The loss that makes z hold what actions change, in tight clusters about one unit apart.

Three terms put things into z:

- inverse: z and the next z tell which action was taken;
- outcome: z and the action tell the reward, and whether the episode ends;
- reconstruction: a decoder redraws the frame from a noisy z. This keeps what seldom changes or only
  follows the agent, such as a key or a pushed box, which the inverse term ignores. The decoder
  also gets a glimpse of a distant frame of the episode, so z gains nothing by holding the lighting.

Three take things out, and are faded in once the first have found what there is:

- forward: z and the action tell the next z. Part of it is a logarithm, which charges much for
  something that moves a little at every step, and little for an action that sometimes fails;
- stillness: the length of each step in z, which drops a distractor even if it is predictable;
- size: ‖z‖².
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.linalg import vector_norm
from torch.nn import functional

from waypost.abstraction.control.batches import Batch
from waypost.abstraction.network import Network
from waypost.experience.transitions import Transitions
from waypost.neural import bfloat16_pays

SIZE = 32
"""The dimensions of z."""
_GLIMPSE = 8
_HIDDEN = 256
_SHARPNESS = 4.0  # Together with the noise, this sets the scale of z.
_NOISE = 0.3
_FADE_IN = 0.3


class Objective(nn.Module):
    """The encoder and the heads that train it."""

    def __init__(self, steps: Transitions, components: Tensor) -> None:
        super().__init__()
        self.steps, self.components = steps, components
        rewards = steps.rewards / (np.abs(steps.rewards).max() or 1)
        self.outcomes = np.column_stack([rewards, steps.terminations])
        self.encoder = Network(steps.spec, SIZE, _HIDDEN, norm=True)
        self.inverse = _mlp(2 * SIZE, steps.action_count)
        self.effects = _mlp(SIZE, steps.action_count * (SIZE + self.outcomes.shape[1]))
        self.glimpse = nn.Linear(components.shape[1], _GLIMPSE)
        self.decoder = _mlp(SIZE + _GLIMPSE, components.shape[1])

    def forward(self, batch: Batch, progress: float) -> Tensor:
        device = self.glimpse.weight.device
        actions, outcomes, real, components, noise = (
            torch.as_tensor(array).to(device)
            for array in (
                self.steps.actions[batch.steps],
                self.outcomes[batch.steps],
                batch.real,
                self.components[batch.frames].float(),
                _NOISE * torch.randn(*batch.frames.shape, SIZE),
            )
        )
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16_pays(device)):
            z = self.encoder(self.steps.take(batch.frames.ravel())).view(noise.shape)
            glimpse = self.glimpse(components).roll(1, dims=1)
            decoded = self.decoder(torch.cat([z + noise, glimpse], dim=3))
            start, move, actions = z[:, :, :-1][real], z.diff(dim=2)[real], actions[real]
            guesses = self.inverse(torch.cat([start, move], dim=1))
            effects = self.effects(start).view(len(start), self.steps.action_count, -1)

        taken = torch.arange(len(actions), device=device), actions
        misses = vector_norm(effects[..., :SIZE] - move[:, None], dim=2)
        inverse = functional.cross_entropy(guesses.float(), actions)
        inverse += functional.cross_entropy(-_SHARPNESS * misses, actions)
        outcome = (effects[taken][:, SIZE:] - outcomes[real]).square().sum(1).mean()
        reconstruction = (decoded - components).square().mean()
        # Once the heads can predict, what still comes as a surprise is appearance, not state.
        strictness = float(np.interp(progress, [0.4, 0.6], [1, 3.5]))
        forward = (strictness * misses[taken] + 0.3 * (misses[taken] + 0.05).log()).mean()
        stillness = vector_norm(move, dim=1).mean()
        size = z.square().sum(3).mean()

        # At its first weight, reconstruction finds everything, distractors too. It falls
        # slowly, or what is hard to predict, such as a puzzle's tiles, goes before it is learned.
        decoder_weight = float(np.interp(progress, [_FADE_IN, 0.5], [10, 1.7]))
        fade = min(progress / _FADE_IN, 1)
        keeping = inverse + outcome + decoder_weight * reconstruction
        return keeping + fade * (forward + 0.3 * stillness + 0.002 * size)


def _mlp(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, outputs))
