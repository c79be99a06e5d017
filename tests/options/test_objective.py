import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Normal, kl_divergence

from waypost.decisions.options.objective import (
    actor_critic_loss,
    bottleneck,
    empowerment,
    objective_to_go,
)
from waypost.decisions.options.recipe import Progress, Recipe

PAPER = Recipe(options=32, horizon=8, beta=0.1, entropy=0.01, additions=frozenset(), episodes=10**6)


def test_the_objective_of_an_episode_worked_out_by_hand():
    # Step 0 sends N(2, 1): 2²/2 = 2 nats. Step 1 sends N(0, 1/4): (1/4 - 1)/2 + ln 2 nats.
    kl = bottleneck(torch.tensor([[2.0], [0.0]]), torch.tensor([[0.0], [math.log(0.5)]]))
    assert kl.tolist() == pytest.approx([2, 0.318147], abs=1e-6)
    # Of 4 options, the decoder gives the right one 1/2: ln(0.5 / 0.25) = 0.693147.
    final = empowerment(torch.tensor(math.log(0.5)), options=4)
    to_go = objective_to_go(final, kl, beta=0.1)
    assert to_go.tolist() == pytest.approx([0.461332, 0.661332], abs=1e-6)


@given(st.lists(st.tuples(st.floats(-5, 5), st.floats(-3, 2)), min_size=1, max_size=4))
def test_the_bottleneck_is_the_kl_to_a_standard_normal(dimensions):
    mean, log_std = torch.tensor(dimensions, dtype=torch.float64).T
    expected = kl_divergence(Normal(mean, log_std.exp()), Normal(0, 1)).sum()
    assert bottleneck(mean, log_std).item() == pytest.approx(expected.item(), abs=1e-9)


def test_the_loss_has_the_gradient_of_the_expected_objective():
    # One coin toss, then a forced step. The toss picks the final reward and the second step's KL.
    logits = torch.zeros(2, requires_grad=True)
    cost = torch.tensor([0.5, 3.0], requires_grad=True)
    final, beta = torch.tensor([1.0, 0.25]), 0.2
    exact = torch.autograd.grad(logits.softmax(0) @ (final - beta * cost), [logits, cost])

    steps = torch.stack([logits, torch.zeros(2)]).log_softmax(-1).expand(2, 2, 2)
    kl = torch.stack([torch.ones(2), cost], -1)
    actions = torch.tensor([[0, 0], [1, 0]])
    loss = actor_critic_loss(final, kl, steps, actions, torch.full((2, 2), 0.7), beta, 0.0)
    for estimate, wanted in zip(torch.autograd.grad(loss, [logits, cost]), exact, strict=True):
        torch.testing.assert_close(-2 * estimate, wanted)  # The loss is a mean over two steps.


def test_the_papers_curriculum_grows_only_when_the_decoder_is_confident():
    progress, sizes = Progress.start(PAPER), []
    assert progress.after(PAPER, 32, 1.0, confidence=0.75).options == 2
    for _ in range(8):
        sizes.append(progress.options)
        progress = progress.after(PAPER, 32, 1.0, confidence=0.76)
    assert sizes == [2, 4, 7, 11, 17, 26, 32, 32]


def test_the_papers_beta_waits_8000_episodes_and_then_grows_for_8000():
    shares = [Progress(2, episodes).ramp(PAPER) for episodes in (0, 8_000, 12_000, 16_000, 90_000)]
    assert shares == [0, 0, 0.5, 1, 1]
    assert PAPER.novelty == 0


def test_training_stops_only_once_empowerment_stops_rising():
    progress = Progress(32, episodes=16_000)
    for bits in range(10):
        progress = progress.after(PAPER, PAPER.window, bits / 4, confidence=0)
    assert progress.plateaus == 0
    expected = progress.expected(PAPER)
    while not progress.finished(PAPER):
        progress = progress.after(PAPER, PAPER.window, 9 / 4, confidence=0)
    assert progress.saturated and progress.episodes == expected
