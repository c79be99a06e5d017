"""Train the options with A2C until empowerment saturates."""

import math
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor

from waypost.decisions.options.episodes import Episodes, as_input, play
from waypost.decisions.options.measured import Measured, summary
from waypost.decisions.options.networks import Agent
from waypost.decisions.options.objective import actor_critic_loss, bottleneck, empowerment
from waypost.decisions.options.recipe import Progress, Recipe
from waypost.decisions.options.vector_envs import IndexedVectorEnv, Indices
from waypost.errors import Refused
from waypost.neural import Trainer, choose_device, seeded
from waypost.run import Run
from waypost.snapshot import Snapshot

_EXAMPLES = 64
_TABLE_STEPS, _STEPPED_EPISODES = 1 << 18, 1024  # To measure on.
_GPU_PAYS = (
    1 << 22
)  # Picture values. Below it a step is a few small calls, which a CPU does faster.


class Learner:
    """Make and use one inside `neural.seeded`."""

    def __init__(
        self, envs: IndexedVectorEnv, recipe: Recipe, seed: int, device: str, run: Run
    ) -> None:
        self.envs, self.recipe, self._run = envs, recipe, run
        images = envs.images()
        self.device = choose_device(device, gpu_pays=images.size >= _GPU_PAYS)
        self._agent = Agent(recipe, envs, as_input(images[:: -(-len(images) // _EXAMPLES)])).to(
            self.device
        )
        optimiser = torch.optim.Adam(self._agent.parameters(), betas=(0.9, 0.99), fused=True)
        self._trainer = Trainer(self._agent, optimiser)
        self._rng = np.random.default_rng(seed)
        self.progress = Progress.start(recipe)
        self._bits = 0.0

    def train(self) -> None:
        for _ in self._trainer.rounds(self._run, save=self._snapshot, load=self._restore):
            if self.progress.finished(self.recipe):
                break
            self.update()

    def update(self) -> None:
        """Play one batch, and take one step on the policy, the critic and the decoder."""
        recipe, progress = self.recipe, self.progress
        ramp = progress.ramp(recipe)
        played = self.play(recipe.batch // progress.options)
        final = empowerment(played.log_q.detach(), progress.options)
        self._bits = final.mean().item() / math.log(2)
        if not math.isfinite(self._bits):
            raise Refused("DIVERGED", "training gave numbers that are not finite; lower `beta`")
        final = final + recipe.novelty * (1 - ramp) * _surprisal(played.states[..., -1]).to(final)

        loss = actor_critic_loss(
            final - final.mean(),
            bottleneck(played.mean, played.log_std),
            played.log_policy,
            torch.from_numpy(played.actions).to(self.device),
            played.values,
            ramp * recipe.beta,
            recipe.entropy_at(self._bits),
        )
        self._trainer.descend(loss - played.log_q.mean(), progress.learning_rate(recipe))
        confidence = played.log_q.exp().mean().item()
        self.progress = progress.after(recipe, final.numel(), self._bits, confidence)

    def play(self, each: int) -> Episodes:
        """Fresh episodes, `each` for every option in play."""
        shape = (self.progress.options, each, self.recipe.horizon)
        sees_start = "start" in self.recipe.additions and not self.envs.one_start
        return play(self._agent, self.envs, shape, sees_start, self._rng, self._report)

    def _report(self) -> None:
        progress = self.progress
        self._run.report(
            "options",
            progress.episodes,
            progress.expected(self.recipe),
            episodes=progress.episodes,
            empowerment_bits=self._bits,
            options=progress.options,
            beta=progress.ramp(self.recipe) * self.recipe.beta,
        )

    def _snapshot(self) -> Snapshot:
        meta = {
            "progress": asdict(self.progress),
            "bits": self._bits,
            "rng": self._rng.bit_generator.state,
        }
        return Snapshot(meta)

    def _restore(self, saved: Snapshot) -> None:
        self._rng.bit_generator.state = saved.meta["rng"]
        self.progress, self._bits = Progress(**saved.meta["progress"]), saved.meta["bits"]


def discover(envs: IndexedVectorEnv, recipe: Recipe, seed: int, device: str, run: Run) -> Measured:
    """Train options in `envs`, then measure them. A step's score is its bottleneck's KL."""
    with seeded(seed):
        learner = Learner(envs, recipe, seed, device, run)
        learner.train()
        progress = learner.progress
        episodes = _TABLE_STEPS // recipe.horizon if recipe.cheap_steps else _STEPPED_EPISODES
        with torch.no_grad():
            played = learner.play(max(episodes // progress.options, 4))
    bits = bottleneck(played.mean, played.log_std).cpu().numpy() / math.log(2)
    reached = max(empowerment(played.log_q, progress.options).mean().item() / math.log(2), 0.0)
    report = summary(envs, recipe, reached, progress.options, progress.episodes)
    report |= {"saturated": progress.saturated, "device": learner.device.type}
    return Measured(played.states, played.actions, bits, np.ones(bits.shape, bool), report)


def _surprisal(ends: Indices) -> Tensor:
    """-log of the share of the batch that ends where each episode does."""
    return torch.from_numpy(np.log(ends.size / np.bincount(ends.ravel())[ends]))
