"""The agent: a conv encoder, the bottleneck p(z | s, Ω), the policy π(a | s, z) and the decoder.

Whatever depends on the state alone is computed once a state, not once a step. Episodes are laid out
as [option, episode, ...], so that each option's own weights apply in one batched product.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from waypost.decisions.options.recipe import Recipe

_WIDTH = 64
_FILTERS = 8
_STEERING = 2
"""The dimensions of z, not counting one that only says when to stop."""


class Encoder(nn.Module):
    """One convolution and one dense layer over a multi-channel grid; a vector is a 1 × 1 grid."""

    usual: Tensor

    def __init__(self, examples: Tensor) -> None:
        super().__init__()
        _, channels, height, width = examples.shape
        if height * width == 1:
            self.conv = nn.Conv2d(channels, _WIDTH, 1)
        else:
            self.conv = nn.Conv2d(channels, _FILTERS, 3, stride=2, padding=1)
        self.register_buffer("usual", examples.median(0, keepdim=True).values)
        self.dense = nn.Linear(self.conv(self.usual).numel(), _WIDTH)
        nn.init.normal_(self.conv.weight, std=0.5)
        nn.init.normal_(self.dense.weight, std=0.2)

    def forward(self, pictures: Tensor) -> Tensor:
        # Most of a picture is the same in every state, and would drown the part that differs.
        change = self.conv(pictures).relu() - self.conv(self.usual).relu()
        return functional.layer_norm(self.dense(change.permute(0, 2, 3, 1).flatten(1)), (_WIDTH,))


class Agent(nn.Module):
    """A situation is a state together with what the agent remembers of its last move.

    With `habits`, logits for each situation, the policy starts from those. Its last action is then
    Stay, which alone reads the first dimension of z, so that stopping can be told from steering.
    """

    habits: Tensor | None

    def __init__(
        self, recipe: Recipe, examples: Tensor, actions: int, memories: int, habits: Tensor | None
    ) -> None:
        super().__init__()
        self.actions = actions
        self.latent = _STEERING + (habits is not None)
        self.register_buffer("habits", habits, persistent=False)
        self.encoder = Encoder(examples)
        self.trunk = nn.Linear(_WIDTH, memories * _WIDTH)
        self.by_option = nn.Parameter(torch.zeros(recipe.options, _WIDTH, 2 * self.latent))
        self.gate = nn.Linear(_WIDTH, self.latent) if recipe.additions else None
        self.policy = nn.Linear(_WIDTH, (1 + self.latent) * actions)
        self.critic_by_option = nn.Parameter(torch.zeros(recipe.options, _WIDTH, 1))
        self.critic_by_time = nn.Parameter(torch.zeros(recipe.horizon, _WIDTH))
        self.decoder_end = nn.Linear(_WIDTH, 2 * _WIDTH)
        self.decoder_start = nn.Linear(_WIDTH, 2 * _WIDTH)
        self.decoder = nn.Linear(2 * _WIDTH, recipe.options)
        # Options that all act alike give the decoder nothing to learn, so they start far apart.
        nn.init.normal_(self.by_option[..., : self.latent], std=0.4)
        nn.init.normal_(self.policy.weight[actions:], std=0.25)

    def situations(self, features: Tensor) -> Tensor:
        """A row for each state and memory, at state * memories + memory."""
        return self.trunk(features).relu().view(-1, _WIDTH)

    def bottleneck(self, seen: Tensor, first_option: int = 0) -> tuple[Tensor, Tensor]:
        """The mean and the log standard deviation of p(z | s, Ω)."""
        heads = _each_option(seen, self.by_option[first_option:])
        if self.gate is not None:
            # One gate returns every option to the prior, even those that seldom come this way.
            heads = heads * (2 * self.gate(seen).sigmoid()).tile(2)
        return heads[..., : self.latent], heads[..., self.latent :].clamp(-4, 2)

    def logits(self, seen: Tensor, rows: Tensor, z: Tensor) -> Tensor:
        """π(a | s, z): each situation has default logits, and its own weights on z."""
        weights = self.policy(seen).unflatten(-1, (1 + self.latent, self.actions))
        default, effects = weights[..., 0, :], weights[..., 1:, :] * z.unsqueeze(-1)
        if self.habits is None:
            return default + effects.sum(-2)
        default = default + self.habits[rows]
        moves = (default + effects[..., 1:, :].sum(-2))[..., :-1].log_softmax(-1)
        return torch.cat([moves, (default + effects[..., 0, :])[..., -1:]], -1)

    def values(self, seen: Tensor) -> Tensor:
        """The critic, for whole episodes."""
        by_option = _each_option(seen, self.critic_by_option).squeeze(-1)
        return by_option + (seen * self.critic_by_time).sum(-1)

    def decode(self, ends: Tensor, starts: Tensor | None) -> Tensor:
        """log q(Ω | s_f), or log q(Ω | s_f, s_0), of each episode's own option."""
        hidden = self.decoder_end(ends)
        if starts is not None:
            hidden = hidden + self.decoder_start(starts)
        log_q = self.decoder(hidden.relu())[..., : len(ends)].log_softmax(-1)
        return log_q.diagonal(dim1=0, dim2=2).T


def _each_option(seen: Tensor, weights: Tensor) -> Tensor:
    options = len(seen)
    products = seen.reshape(options, -1, _WIDTH) @ weights[:options]
    return products.view(*seen.shape[:-1], -1)
