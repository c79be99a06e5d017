"""The objective of Biza et al., "Learning Discrete State Abstractions With Deep Variational
Inference". The encoder q(z | s), the Q head and the prior train together, to minimise

    ½ ‖head(z) - Q(s)‖² + β KL(q(z, z′ | s, s′) ‖ p(z, z′ | a))

where p is an HMM whose Gaussians become the states. The encoder's hidden layers start as the
teacher's. Its last layer and the Q head start at random.
"""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from waypost.abstraction.clustering import kmeans_plus_plus, lloyd
from waypost.abstraction.counts import Counts
from waypost.abstraction.encoder import Encoder
from waypost.abstraction.network import Network
from waypost.abstraction.readout import scales_of
from waypost.arrays import Float32s
from waypost.experience.transitions import Transitions
from waypost.nearest import Centres
from waypost.neural import Trainer
from waypost.run import Run

SIZE = 32
"""The dimensions of z."""
_BATCH, _LEARNING_RATE = 128, 2e-3
_WARM_UP = 0.25
"""The share of the updates in which only the Q head counts. The prior then starts from k-means."""
_RECOUNTS = 6
_CANDIDATES = 4  # The sum over pairs of states keeps this many nearest at each end.
_FIRST_LOG_SD = -3.0


@dataclass(frozen=True)
class Fitted:
    encoder: Encoder
    """Gives the mean of z."""
    centres: Float32s
    figures: dict[str, float]


class Prior(nn.Module):
    """p(z, z′ | a) = Σᵢⱼ ρᵢ Nᵢ(z) Tₐᵢⱼ Nⱼ(z′). Gradients move the Nᵢ; ρ and T are counted."""

    def __init__(self, centres: Float32s, spread: float) -> None:
        super().__init__()
        self.centres = nn.Parameter(torch.tensor(centres))
        self.log_spread = nn.Parameter(torch.tensor(spread).log())

    def recount(self, counts: Counts) -> None:
        self._matrix, self._tries = counts.matrix(end_state=False), counts.tries
        visits = self._tries.sum(1) + 1
        self.occupancy = visits / visits.sum()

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
            moves = torch.tensor(self.moves(states.numpy(), actions.numpy(), next_states.numpy()))
            onward = torch.logsumexp(moves.log() + next_emitted[:, None], 2) * ~ended[:, None]
            occupancy = torch.tensor(np.log(self.occupancy[states.numpy()]))
        return torch.logsumexp(occupancy + emitted + onward, 1)

    def moves(self, states: NDArray[Any], actions: NDArray[Any], after: NDArray[Any]) -> Any:
        """T, batch × from × to, with one more try shared out by occupancy."""
        pairs = states * self._tries.shape[1] + actions[:, None]
        rows, columns = np.broadcast_arrays(pairs[:, :, None], after[:, None])
        tries = self._tries.ravel()[rows]
        seen = self._matrix[rows.ravel(), columns.ravel()].reshape(rows.shape) * tries
        return (seen + self.occupancy[columns]) / (tries + 1)


class Bottleneck(nn.Module):
    """The encoder and the Q head, on `steps` whose frames have these teacher's `q_values`."""

    def __init__(self, teacher: Network, steps: Transitions, q_values: Float32s) -> None:
        super().__init__()
        self.steps, self.encoder = steps, copy.deepcopy(teacher).cpu()
        self.encoder.head = nn.Linear(teacher.head.in_features, 2 * SIZE)
        # Values and advantages, each on its own scale, as the gaps between actions are small.
        scales, means = scales_of(q_values), q_values.mean(2, keepdims=True)
        values = (means - means.mean(0)) / scales["spread"][:, None]
        advantages = q_values - means
        advantages /= advantages.std((0, 2), keepdims=True) + 1e-20
        self.targets = torch.tensor(np.concatenate([values, advantages], axis=2)).flatten(1)
        self.head = nn.Linear(SIZE, self.targets.shape[1])

    def forward(self, count: int, prior: Prior | None) -> tuple[Tensor, Tensor]:
        """The Q head's error and the divergence from `prior`, over `count` random steps."""
        steps, batch = self.steps, torch.randint(len(self.steps), (count,)).numpy()
        frames = np.append(steps.before[batch], steps.after[batch])
        mean, log_sd = self.encoder(steps.take(frames)).chunk(2, dim=1)
        log_sd = log_sd + _FIRST_LOG_SD
        z, next_z = (mean + log_sd.exp() * torch.randn_like(mean)).chunk(2)
        error = (self.head(z) - self.targets[frames[:count]]).square().sum(1).mean() / 2
        if prior is None:
            return error, torch.zeros(())
        actions, ended = torch.tensor(steps.actions[batch]), torch.tensor(steps.terminations[batch])
        entropy, next_entropy = (log_sd + 0.5).sum(1).chunk(2)
        log_density = prior.log_density(z, actions, next_z, ended)
        return error, -(entropy + next_entropy.detach() * ~ended + log_density).mean()

    def encode(self, run: Run) -> Float32s:
        frames, total = self.steps.frames, self.steps.frame_count
        return self.encoder.freeze(SIZE).encode(frames, lambda n: run.report("encoding", n, total))


def fit_bottleneck(
    model: Bottleneck, states: int, beta: float, updates: int, run: Run, kind: type[Prior] = Prior
) -> Fitted:
    """Train `model`, with a prior of at most `states` Gaussians. Call it inside `seeded`."""
    optimiser = torch.optim.Adam(model.parameters(), fused=True)
    trainer, prior, first = Trainer(model, optimiser), None, int(_WARM_UP * updates)
    recounts = set(np.linspace(first, updates, _RECOUNTS, endpoint=False).astype(int))
    for done in range(updates):
        run.report("fitting the bottleneck", done, updates)
        if done in recounts:
            z = model.encode(run)
            if prior is None:
                centres = lloyd(kmeans_plus_plus(z, states, np.random.default_rng(0), run), z, run)
                variance = np.square(Centres(centres).nearest(z)[1]).mean() / SIZE
                prior = kind(centres, float(np.sqrt(variance + np.exp(2 * _FIRST_LOG_SD))))
                # Adam ignores scale, so with this `eps` the prior learns as if its term had no β.
                optimiser.add_param_group({"params": prior.parameters(), "eps": 1e-8 * beta})
            found, _ = Centres(prior.centres.detach().numpy()).nearest(z)
            prior.recount(Counts.of(found, model.steps, len(prior.centres)))
        error, divergence = model(_BATCH, prior)
        trainer.descend(error + beta * divergence, _LEARNING_RATE * min(1, 2 - 2 * done / updates))
    assert prior is not None
    error, divergence = model(8 * _BATCH, prior)
    figures = {"q_head_error": error.item(), "divergence_bits": divergence.item() / math.log(2)}
    return Fitted(model.encoder.freeze(SIZE), prior.centres.detach().numpy(), figures)
