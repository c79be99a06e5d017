"""Train the encoder."""

from functools import partial

import numpy as np
import torch

from waypost.abstraction.control.batches import Batches
from waypost.abstraction.control.components import principal_components
from waypost.abstraction.control.objective import SIZE, Objective
from waypost.abstraction.encoder import Encoder
from waypost.experience.transitions import Transitions
from waypost.neural import load_training_state, seeded, training_state
from waypost.run import Run
from waypost.snapshot import Snapshot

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
        start = 0
        if (saved := run.resume()) is not None:
            load_training_state(objective, optimiser, saved.arrays)
            start = saved.meta["encoder_updates"]

        for done in range(start, updates):
            progress = done / updates
            rate = _LEARNING_RATE * min((done + 1) / _WARM_UP, 1, 2 * (1 - progress))
            optimiser.param_groups[0]["lr"] = rate
            loss = objective(batches.draw(np.random.default_rng([seed, done])), progress)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            run.checkpoint(partial(_checkpoint, objective, optimiser, done + 1))
            run.report("encoder", done + 1, updates, loss=loss.item())
    return objective.encoder.freeze(SIZE)


def _checkpoint(objective: Objective, optimiser: torch.optim.Optimizer, done: int) -> Snapshot:
    return Snapshot({"encoder_updates": done}, training_state(objective, optimiser))


def is_checkpoint(snapshot: Snapshot) -> bool:
    """Whether this learner saved `snapshot`."""
    return "encoder_updates" in snapshot.meta
