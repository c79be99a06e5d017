"""The agent: a conv encoder, the bottleneck p(z | s, Ω), the policy π(a | s, z) and the decoder.

The networks run once for each state in a batch, not once a step: a step only looks up their
outputs and draws z.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from waypost.decisions.options.recipe import Recipe
from waypost.decisions.options.vector_envs import IndexedVectorEnv

_WIDTH = 64
_FILTERS = 8
_SPREAD = 0.15  # How far apart the options start.
_SMOOTHNESS = 0.5
_LATENT = 2
"""The dimensions of z."""


class GridFeatures(nn.Module):
    """One convolution and one dense layer over a multi-channel grid; a vector is a 1 × 1 grid.

    The dense layer also reads each channel's sum and first moments. With them, states that lie
    close together start out alike.
    """

    usual: Tensor
    moments: Tensor

    def __init__(self, examples: Tensor) -> None:
        super().__init__()
        _, channels, height, width = examples.shape
        if height * width == 1:
            self.conv = nn.Conv2d(channels, _WIDTH, 1)
        else:
            self.conv = nn.Conv2d(channels, _FILTERS, 3, stride=2, padding=1)
        self.register_buffer("usual", examples.median(0, keepdim=True).values)
        grid = torch.cartesian_prod(*(4 * (torch.arange(n) + 0.5) / n - 2 for n in (height, width)))
        self.register_buffer("moments", functional.pad(grid, (1, 0), value=1).T.contiguous())
        self.moments /= self._moments(examples).square().mean().sqrt().clamp(min=1)
        self.dense = nn.Linear(self.conv(self.usual).numel(), _WIDTH)
        self.of_moments = nn.Linear(3 * channels, _WIDTH, bias=False)
        nn.init.normal_(self.conv.weight, std=0.5)
        nn.init.normal_(self.dense.weight, std=0.2)
        nn.init.normal_(self.of_moments.weight, std=_SMOOTHNESS)

    def forward(self, images: Tensor) -> Tensor:
        # Most of a picture is the same in every state, and would drown the part that differs.
        mixed = self.dense(self._filtered(images) - self._filtered(self.usual))
        return functional.layer_norm(mixed + self.of_moments(self._moments(images)), (_WIDTH,))

    def _filtered(self, images: Tensor) -> Tensor:
        return self.conv(images).permute(0, 2, 3, 1).flatten(1).relu()

    def _moments(self, images: Tensor) -> Tensor:
        every, usual = (p.permute(0, 2, 3, 1).flatten(1, 2) for p in (images, self.usual))
        return (self.moments @ every - self.moments @ usual).flatten(1)


class Outputs(NamedTuple):
    """The networks' outputs for some states."""

    features: Tensor
    """By state."""
    by_option: Tensor
    """By state and option: the mean and log deviation of z, then a term of the critic."""
    shared: Tensor
    """By state: the gate, the default logits, then the logits' weights on z."""
    by_time: Tensor
    """By state and time: the critic's other term."""


class Choice(NamedTuple):
    mean: Tensor
    log_std: Tensor
    """With `mean`, p(z | s, Ω)."""
    logits: Tensor
    """Of π(a | s, z)."""
    value: Tensor
    """The critic's term for the option."""


class Agent(nn.Module):
    def __init__(self, recipe: Recipe, envs: IndexedVectorEnv, examples: Tensor) -> None:
        super().__init__()
        self.actions, self.options = envs.actions, recipe.options
        self.gated, self.latent = "gate" in recipe.additions, (latent := _LATENT)
        self.encoder = GridFeatures(examples)
        self.trunk = nn.Linear(_WIDTH, _WIDTH)
        self.by_option = nn.Parameter(torch.zeros(_WIDTH, recipe.options, 2 * latent + 1))
        self.shared = nn.Linear(_WIDTH, latent + (1 + latent) * envs.actions)
        self.by_time = nn.Parameter(torch.zeros(_WIDTH, recipe.horizon))
        self.decoder_end = nn.Linear(_WIDTH, 2 * _WIDTH)
        self.decoder_start = nn.Linear(_WIDTH, 2 * _WIDTH)
        self.decoder = nn.Linear(2 * _WIDTH, recipe.options)
        nn.init.normal_(self.by_option[..., :latent], std=_SPREAD)
        nn.init.normal_(self.shared.weight[latent + envs.actions :], std=0.6 * _SPREAD)

    def forward(self, images: Tensor) -> Outputs:
        features = self.encoder(images)
        hidden = self.trunk(features).relu()
        by_option = (hidden @ self.by_option.flatten(1)).view(-1, 2 * self.latent + 1)
        return Outputs(features, by_option, self.shared(hidden), hidden @ self.by_time)

    def choose(self, outputs: Outputs, rows: Tensor, options: Tensor, noise: Tensor) -> Choice:
        """Draw z for a flat batch of steps. In `noise` and the result, the steps come last."""
        latent = self.latent
        own = outputs.by_option.index_select(0, rows * self.options + options).T.contiguous()
        shared = outputs.shared.index_select(0, rows).T.contiguous()
        mean, log_std, value = own.split(latent)
        gate, default, weights = shared.split([latent, self.actions, latent * self.actions])
        if self.gated:
            # One gate returns every option to the prior, even those that seldom come this way.
            gate = 2 * gate.sigmoid()
            mean, log_std = mean * gate, log_std * gate
        log_std = log_std.clamp(-4, 2)
        z = torch.addcmul(mean, log_std.exp(), noise)
        effects = weights.view(latent, self.actions, -1) * z.unsqueeze(1)
        return Choice(mean, log_std, default + effects.sum(0), value.squeeze(0))

    def decode(self, features: Tensor, ends: Tensor, starts: Tensor | None) -> Tensor:
        """The logits of q(Ω | s_f), or of q(Ω | s_f, s_0)."""
        if starts is None:
            return self.decoder(self.decoder_end(features).relu()).index_select(0, ends)
        hidden = self.decoder_end(features).index_select(0, ends)
        return self.decoder((hidden + self.decoder_start(features).index_select(0, starts)).relu())
