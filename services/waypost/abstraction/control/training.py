"""Train the encoder."""

import numpy as np
import torch

from waypost.abstraction.control.batches import Batches
from waypost.abstraction.control.components import principal_components
from waypost.abstraction.control.objective import SIZE, Objective
from waypost.abstraction.encoder import Encoder
from waypost.experience.transitions import Transitions
from waypost.neural import Trainer, seeded
from waypost.run import Run

_LEARNING_RATE = 2e-3
_WARM_UP = 50
_SAMPLE = 3000


def train_encoder(
    steps: Transitions, updates: int, device: torch.device, seed: int, run: Run
) -> Encoder:
    batches = Batches(steps)
    with seeded(seed):
        sample = np.random.default_rng(seed).choice(steps.seen, _SAMPLE)
        objective = Objective(steps, principal_components(steps, sample, run))
        objective.encoder.standardise(steps.take(sample))
        objective.to(device)
        optimiser = torch.optim.AdamW(objective.parameters(), betas=(0.9, 0.99), fused=True)
        trainer = Trainer(objective, optimiser)
        for done in trainer.rounds(run, updates):
            progress = done / updates
            rate = _LEARNING_RATE * min((done + 1) / _WARM_UP, 1, 2 * (1 - progress))
            loss = objective(batches.draw(np.random.default_rng([seed, done])), progress)
            trainer.descend(loss, rate)
            run.report("encoder", done + 1, updates, loss=loss.item())
    return objective.encoder.freeze(SIZE)
