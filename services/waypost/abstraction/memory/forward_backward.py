"""The compiled passes of a cloned HMM, in which each hidden state emits one view for certain.

Only the clones of the view at hand can be the state, so a message has one entry for each of them,
and a step uses one block of the transition matrix: its first view's clones by its second's.
"""

from typing import NamedTuple

import numpy as np

from waypost.arrays import Float32s, Float64s, Int64s
from waypost.compiled import compiled, vectorised

_BEAM = 1e-4  # A message's entries below this share of its greatest are not passed on.


class Chain(NamedTuple):
    """All frames of all episodes, in order of time."""

    views: Int64s
    blocks: Int64s
    """The block of the step that leaves each frame, or -1 at an episode's last."""
    actions: Int64s


class Shape(NamedTuple):
    """Where things are in the flat arrays. Each is a list of offsets, with the total last."""

    states: Int64s
    """By view."""
    entries: Int64s
    """By block."""
    messages: Int64s
    """By frame."""


@vectorised
def forward(
    chain: Chain, shape: Shape, transitions: Float32s, starts: Float32s
) -> tuple[Float32s, float]:
    """P(state | the past) for each frame, and the log-likelihood of the steps."""
    alphas, likelihood = np.zeros(shape.messages[-1], np.float32), 0.0
    for frame, view in enumerate(chain.views):
        alpha = alphas[shape.messages[frame] : shape.messages[frame + 1]]
        block = chain.blocks[frame - 1]
        if block < 0:
            alpha += starts[shape.states[view] : shape.states[view + 1]]
            alpha /= alpha.sum()
            continue
        before = alphas[shape.messages[frame - 1] : shape.messages[frame]]
        _pass_on(before, transitions[shape.entries[block] :], alpha)
        total = alpha.sum()
        alpha /= total
        likelihood += np.log(total)
    return alphas, likelihood


@vectorised
def backward(chain: Chain, shape: Shape, transposed: Float32s) -> Float32s:
    """P(the future | state) for each frame, scaled so that the greatest is 1."""
    betas = np.zeros(shape.messages[-1], np.float32)
    for frame in range(len(chain.views) - 1, -1, -1):
        beta = betas[shape.messages[frame] : shape.messages[frame + 1]]
        block = chain.blocks[frame]
        if block < 0:
            beta[:] = 1
            continue
        after = betas[shape.messages[frame + 1] : shape.messages[frame + 2]]
        _pass_on(after, transposed[shape.entries[block] :], beta)
        beta /= beta.max()
    return betas


@vectorised
def _pass_on(message: Float32s, block: Float32s, out: Float32s) -> None:
    least, width = _BEAM * message.max(), len(out)
    for row, weight in enumerate(message):
        if weight > least:
            for column, chance in enumerate(block[row * width : (row + 1) * width]):
                out[column] += weight * chance


@vectorised
def expected_counts(
    chain: Chain, shape: Shape, transitions: Float32s, alphas: Float32s, betas: Float32s
) -> tuple[Float32s, Float32s]:
    """How often each transition was taken, and how often each state began an episode."""
    counts, starts = np.zeros_like(transitions), np.zeros(shape.states[-1], np.float32)
    for frame, view in enumerate(chain.views):
        here, there = shape.messages[frame], shape.messages[frame + 1]
        alpha, block = alphas[here:there], chain.blocks[frame]
        if chain.blocks[frame - 1] < 0:
            posterior = alpha * betas[here:there]
            starts[shape.states[view] : shape.states[view + 1]] += posterior / posterior.sum()
        if block < 0:
            continue
        beta = betas[there : shape.messages[frame + 2]]
        least, total = _BEAM * alpha.max(), np.float32(0)
        for adding in (False, True):
            for row, weight in enumerate(alpha):
                if weight > least:
                    at = shape.entries[block] + row * len(beta)
                    chances, out = transitions[at : at + len(beta)], counts[at : at + len(beta)]
                    if adding:
                        for column in range(len(beta)):
                            out[column] += weight / total * chances[column] * beta[column]
                    else:
                        for column in range(len(beta)):
                            total += weight * chances[column] * beta[column]
    return counts, starts


@compiled
def merge_losses(
    chain: Chain, shape: Shape, tries: Float64s, alphas: Float32s, betas: Float32s
) -> Float64s:
    """states × the most clones: the log-likelihood lost by merging a state with each of its view's.

    Each frame is judged as if the two were merged there alone (Petrov et al., 2006). The loss of a
    pair is the sum of its two entries.
    """
    losses = np.zeros((shape.states[-1], np.diff(shape.states).max()))
    for frame, view in enumerate(chain.views):
        if chain.blocks[frame] < 0:
            continue
        span = slice(shape.messages[frame], shape.messages[frame + 1])
        alpha, beta = alphas[span], betas[span]
        first, tried = shape.states[view], tries[shape.states[view] :, chain.actions[frame]]
        joint = alpha.astype(np.float64) * beta
        total = joint.sum()
        for one in np.flatnonzero(joint > 1e-3 * total):
            for other in range(len(alpha)):
                both = tried[one] + tried[other] + 1e-9
                mixed = (tried[one] * beta[one] + tried[other] * beta[other]) / both
                apart = joint[one] + joint[other]
                merged = max(total - apart, 0.0) + (alpha[one] + alpha[other]) * mixed
                if other != one:
                    losses[first + one, other] += joint[one] / apart * np.log(total / merged)
    return losses
