"""The paper's objective: a Gaussian z predicts the Q-values, and β weighs its KL to an HMM prior.

The best such z depends on an observation only through its Q-values. So the encoder's first layers
are the teacher's, and stay fixed; this trains the layers after them, the Q head and the prior.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from waypost.abstraction.counts import Counts
from waypost.abstraction.network import frozen_layer
from waypost.arrays import Float32s
from waypost.experience.transitions import Transitions
from waypost.nearest import Centres
from waypost.run import Run
from waypost.snapshot import Arrays, nest

_UPDATES, _BATCH, _LEARNING_RATE = 600, 256, 1e-3
_RECOUNT_EVERY = 200
_HIDDEN = 64
_CANDIDATES = 4  # The sum over pairs of states keeps this many nearest at each end.
_FIRST_LOG_SD = -4.0


@dataclass(frozen=True)
class Fitted:
    weights: Arrays
    """For `read_out`."""
    centres: Float32s
    figures: dict[str, float]


class GaussianEncoder(nn.Module):
    """q(z | s) and the Q head. Both start as the identity."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(size, _HIDDEN)
        self.shift, self.log_sd = nn.Linear(_HIDDEN, size), nn.Linear(_HIDDEN, size)
        self.head = nn.Linear(size, size)
        for layer in (self.shift, self.log_sd, self.head):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)
        nn.init.eye_(self.head.weight)

    def forward(self, described: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log of the standard deviation."""
        hidden = functional.relu(self.hidden(described))
        return described + self.shift(hidden), self.log_sd(hidden) + _FIRST_LOG_SD


class Prior(nn.Module):
    """p(z, z′ | a) = Σᵢⱼ ρᵢ Nᵢ(z) Tₐᵢⱼ Nⱼ(z′). Gradients move the Nᵢ; ρ and T are counted."""

    def __init__(self, centres: Float32s, spread: float) -> None:
        super().__init__()
        self.centres = nn.Parameter(torch.tensor(centres))
        self.log_spread = nn.Parameter(torch.tensor(spread).log())

    def recount(self, counts: Counts) -> None:
        self._matrix, self._tries = counts.matrix(end_state=False), counts.tries
        visits = self._tries.sum(1) + 1
        self._occupancy = visits / visits.sum()

    def _emit(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """The nearest states, and the log density of z under each, less a constant."""
        search = Centres(self.centres.detach().numpy())
        states = torch.from_numpy(search.k_nearest(z.detach().numpy(), _CANDIDATES))
        squares = (z[:, None] - self.centres[states]).square().sum(2)
        return states, -squares / (2 * self.log_spread.exp() ** 2) - z.shape[1] * self.log_spread

    def log_density(self, z: Tensor, actions: Tensor, next_z: Tensor, ended: Tensor) -> Tensor:
        """As in the paper, no gradient passes through Nⱼ(z′), and a last step has only ρᵢ Nᵢ(z)."""
        states, emitted = self._emit(z)
        with torch.no_grad():
            next_states, next_emitted = self._emit(next_z)
            moves = self._log_moves(states, actions, next_states)
            onward = torch.logsumexp(moves + next_emitted[:, None], 2) * ~ended[:, None]
            occupancy = torch.tensor(np.log(self._occupancy[states.numpy()]))
        return torch.logsumexp(occupancy + emitted + onward, 1)

    def _log_moves(self, states: Tensor, actions: Tensor, next_states: Tensor) -> Tensor:
        """log T, batch × from × to, with one more try shared out by occupancy."""
        pairs = (states * self._tries.shape[1] + actions[:, None]).numpy()
        rows, columns = np.broadcast_arrays(pairs[:, :, None], next_states.numpy()[:, None])
        tries = self._tries.ravel()[rows]
        seen = self._matrix[rows.ravel(), columns.ravel()].reshape(rows.shape) * tries
        return torch.tensor(np.log((seen + self._occupancy[columns]) / (tries + 1)))


def fit_bottleneck(
    steps: Transitions, described: Float32s, centres: Float32s, beta: float, run: Run
) -> Fitted:
    """Train on `steps`, given each of their frames `described`, and a prior's first `centres`."""
    targets = torch.from_numpy(described)
    encoder = GaussianEncoder(described.shape[1])
    variance = np.square(Centres(centres).nearest(described)[1]).mean() / described.shape[1]
    prior = Prior(centres, float(np.sqrt(variance + np.exp(2 * _FIRST_LOG_SD))))
    optimiser = torch.optim.Adam(encoder.parameters(), _LEARNING_RATE, fused=True)
    # Adam ignores scale, so with this `eps` the prior learns as if its term had no β.
    optimiser.add_param_group({"params": prior.parameters(), "eps": 1e-8 * beta})
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, _UPDATES)
    for done in range(_UPDATES):
        run.report("fitting the bottleneck", done, _UPDATES)
        if done % _RECOUNT_EVERY == 0:
            with torch.no_grad():
                states, _ = Centres(prior.centres.numpy()).nearest(encoder(targets)[0].numpy())
            prior.recount(Counts.of(states, steps, len(centres)))
        error, divergence = _terms(encoder, prior, steps, targets, _BATCH)
        optimiser.zero_grad()
        (error + beta * divergence).backward()
        optimiser.step()
        schedule.step()
    weights = nest("hidden", frozen_layer(encoder.hidden.weight, encoder.hidden.bias))
    weights |= nest("shift", frozen_layer(encoder.shift.weight, encoder.shift.bias))
    error, divergence = _terms(encoder, prior, steps, targets, 8 * _BATCH)
    figures = {"q_head_error": error.item(), "divergence_bits": divergence.item() / math.log(2)}
    return Fitted(weights, prior.centres.detach().numpy(), figures)


def _terms(
    encoder: GaussianEncoder, prior: Prior, steps: Transitions, targets: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """The Q head's error and KL(q(z, z′) ‖ p(z, z′ | a)), over `count` random steps."""
    batch = torch.randint(len(steps.actions), (count,)).numpy()
    actions, ended = torch.tensor(steps.actions[batch]), torch.tensor(steps.terminations[batch])
    described = targets[np.concatenate([steps.before[batch], steps.after[batch]])]
    mean, log_sd = encoder(described)
    z, next_z = (mean + log_sd.exp() * torch.randn_like(mean)).chunk(2)
    error = (encoder.head(z) - described[:count]).square().sum(1) / 2
    entropy, next_entropy = (log_sd + 0.5).sum(1).chunk(2)
    log_density = prior.log_density(z, actions, next_z, ended)
    return error.mean(), -(entropy + next_entropy.detach() * ~ended + log_density).mean()
