"""Play a batch of episodes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from waypost.decisions.options.networks import Agent, Outputs
from waypost.decisions.options.vector_envs import IndexedVectorEnv, Indices, TabularVectorEnv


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


def as_input(images: NDArray[np.float32]) -> Tensor:
    """Pictures as a convolution takes them."""
    return torch.from_numpy(images).permute(0, 3, 1, 2)


def play(
    agent: Agent,
    envs: IndexedVectorEnv,
    shape: tuple[int, int, int],
    decoder_sees_start: bool,
    rng: np.random.Generator,
    on_step: Callable[[], None],
) -> Episodes:
    """Play a batch whose `shape` is options, episodes of each, and steps."""
    options, each, horizon = shape
    count, device = options * each, agent.by_option.device
    chosen = torch.arange(options, device=device).repeat_interleave(each)
    # Drawn on the CPU, whose generator a checkpoint holds.
    noise = torch.randn(agent.latent, horizon, count).to(device)
    gumbel = torch.rand(horizon, agent.actions, count).log_().neg_().log_().neg_().numpy()
    states = np.empty((horizon + 1, count), np.int64)
    actions = np.empty_like(states[1:])

    envs.clear_states()
    listed = _encode(agent, envs) if isinstance(envs, TabularVectorEnv) else None
    for first in range(0, count, envs.capacity):
        wave = slice(first, first + envs.capacity)
        now = states[0, wave] = envs.reset(len(chosen[wave]), rng)
        for t in range(horizon):
            on_step()
            with torch.no_grad():
                # Without a list, only the states of this step are encoded, in their order.
                outputs = listed or _encode(agent, envs, now)
                index = torch.from_numpy(now if listed else np.arange(len(now))).to(device)
                logits = agent.choose(outputs, index, chosen[wave], noise[:, t, wave]).logits
            taken = actions[t, wave] = (logits.cpu().numpy() + gumbel[t, :, wave]).argmax(0)
            now = states[t + 1, wave] = envs.step(now, taken)

    # The same steps again in one pass, now with gradients.
    outputs, index = listed or _encode(agent, envs), torch.from_numpy(states[:-1]).to(device)
    choice = agent.choose(outputs, index.flatten(), chosen.repeat(horizon), noise.flatten(1))
    values = choice.value + outputs.by_time.T.gather(1, index).flatten()
    starts, ends = torch.from_numpy(states[[0, -1]]).to(device)
    guesses = agent.decode(outputs.features, ends, starts if decoder_sees_start else None)
    log_q = guesses[:, :options].log_softmax(1).gather(1, chosen.unsqueeze(1))

    def by_episode(steps: Tensor) -> Tensor:
        return steps.view(-1, horizon, options, each).permute(2, 3, 1, 0)

    return Episodes(
        states.T.reshape(options, each, -1),
        actions.T.reshape(shape),
        by_episode(choice.mean),
        by_episode(choice.log_std),
        by_episode(choice.logits.log_softmax(0)),
        by_episode(values).squeeze(-1),
        log_q.view(options, each),
    )


def _encode(agent: Agent, envs: IndexedVectorEnv, states: Indices | None = None) -> Outputs:
    return agent(as_input(envs.images(states)).to(agent.by_option.device))
