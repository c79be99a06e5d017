"""Play a batch of episodes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from waypost.decisions.options.arenas import Arena, Indices
from waypost.decisions.options.networks import Agent


@dataclass(frozen=True)
class Episodes:
    """Everything is [option, episode, ...]. The tensors carry gradients."""

    states: Indices
    """One more than the steps: the last is the final state."""
    actions: Indices
    mean: Tensor
    log_std: Tensor
    """With `mean`, each step's p(z | s, Ω)."""
    log_policy: Tensor
    """Each step's log π(· | s, z), for the z that was drawn."""
    values: Tensor
    log_q: Tensor
    """What the decoder gives each episode's option."""


def as_input(pictures: NDArray[np.float32]) -> Tensor:
    """Pictures as a convolution takes them."""
    return torch.from_numpy(pictures).permute(0, 3, 1, 2)


def play(
    agent: Agent,
    arena: Arena,
    shape: tuple[int, int, int],
    decoder_sees_start: bool,
    rng: np.random.Generator,
    on_step: Callable[[], None],
) -> Episodes:
    """Play a batch whose `shape` is options, episodes of each, and steps."""
    options, each, horizon = shape
    device = agent.by_option.device
    # Drawn on the CPU, whose generator a checkpoint holds.
    noise = torch.randn(horizon, options, each, agent.latent).to(device)
    gumbel = torch.rand(horizon, options, each, agent.actions).log_().neg_().log_().neg_().numpy()
    states = np.empty((horizon + 1, options, each), np.int64)
    rows, actions = np.empty_like(states[1:]), np.empty_like(states[1:])

    arena.forget()
    known = _Known(agent, arena, device)
    for which, episodes in _waves(options, each, arena.capacity):
        wave = states[0, which, episodes].shape
        now = arena.start(wave[0] * wave[1], rng).reshape(wave)
        states[0, which, episodes], memory = now, np.zeros_like(now)
        for t in range(horizon):
            on_step()
            at = (t, which, episodes)
            rows[at] = now * arena.memories + memory
            logits = known.logits(rows[at], which.start, noise[at])
            actions[at] = (logits + gumbel[at]).argmax(-1)
            after = arena.step(now.ravel(), actions[at].ravel()).reshape(wave)
            now, memory = after, arena.remember(now, actions[at], after)
            states[t + 1, which, episodes] = now

    # The same steps again in one pass, now with gradients.
    features, situations = known.encoded()
    states, rows, actions = (np.moveaxis(a, 0, -1).copy() for a in (states, rows, actions))
    index = torch.from_numpy(rows).to(device)
    seen = _take(situations, index)
    mean, log_std = agent.bottleneck(seen)
    logits = agent.logits(seen, index, mean + log_std.exp() * noise.permute(1, 2, 0, 3))
    visited = torch.from_numpy(states).to(device)
    starts = _take(features, visited[..., 0]) if decoder_sees_start else None
    log_q = agent.decode(_take(features, visited[..., -1]), starts)
    log_policy = logits.log_softmax(-1)
    return Episodes(states, actions, mean, log_std, log_policy, agent.values(seen), log_q)


def _waves(options: int, each: int, capacity: int) -> Iterator[tuple[slice, slice]]:
    """Cut a batch into blocks of options by episodes that the arena can run at once."""
    across = min(options, capacity)
    down = capacity // across
    for option in range(0, options, across):
        for episode in range(0, each, down):
            yield slice(option, option + across), slice(episode, episode + down)


def _take(table: Tensor, index: Tensor) -> Tensor:
    return table.index_select(0, index.flatten()).view(*index.shape, -1)


class _Known:
    """The arena's states, each encoded once a batch however often it is visited."""

    def __init__(self, agent: Agent, arena: Arena, device: torch.device) -> None:
        self._agent, self._arena, self._device = agent, arena, device
        self._features = self._situations = torch.empty(0, device=device)

    def encoded(self) -> tuple[Tensor, Tensor]:
        """Features by state, and situations by state and memory."""
        if len(self._features) < len(self._arena):
            pictures = as_input(self._arena.pictures(len(self._features)))
            new = self._agent.encoder(pictures.to(self._device))
            self._features = torch.cat([self._features, new])
            self._situations = torch.cat([self._situations, self._agent.situations(new)])
        return self._features, self._situations

    def logits(self, rows: Indices, first_option: int, noise: Tensor) -> NDArray[np.float32]:
        _, situations = self.encoded()
        with torch.no_grad():
            index = torch.from_numpy(rows).to(self._device)
            seen = _take(situations, index)
            mean, log_std = self._agent.bottleneck(seen, first_option)
            z = torch.addcmul(mean, log_std.exp(), noise)
            return self._agent.logits(seen, index, z).cpu().numpy()
