"""The paper's objective and its A2C estimate, as pure functions. All information is in nats.

The last axis is time, or for a Gaussian its dimensions. Leading axes are episodes.
"""

import math

import torch
from torch import Tensor


def bottleneck(mean: Tensor, log_std: Tensor) -> Tensor:
    """KL(p(z | s, Ω) ‖ q(z)) for a diagonal Gaussian p and a standard normal q (Eq. 4)."""
    return (0.5 * (mean.square() + (2 * log_std).exp() - 1) - log_std).sum(-1)


def empowerment(log_q: Tensor, options: int) -> Tensor:
    """log q(Ω | s_f) / p(Ω) under a uniform prior. Its mean bounds I(Ω; s_f) from below (Eq. 1)."""
    return log_q + math.log(options)


def objective_to_go(final: Tensor, kl: Tensor, beta: float) -> Tensor:
    """Eq. 5 from each step on: the `final` reward, less β times the KL of this and later steps.

    With `empowerment` as the final reward, the entry at time 0 is the objective itself.
    """
    return final.unsqueeze(-1) - beta * kl.flip(-1).cumsum(-1).flip(-1)


def actor_critic_loss(
    final: Tensor,
    kl: Tensor,
    log_policy: Tensor,
    actions: Tensor,
    values: Tensor,
    beta: float,
    entropy_bonus: float,
) -> Tensor:
    """A loss whose gradient estimates that of minus the objective, and also fits the critic.

    The KL counts twice, and must: directly, as it depends on the bottleneck's weights, and in the
    return, as earlier actions choose the states where it is paid.
    """
    with torch.no_grad():
        # A step's own KL is paid before its action, so the action cannot change it.
        returns = objective_to_go(final, kl, beta) + beta * kl
    advantage = returns - values
    chosen = log_policy.gather(-1, actions.unsqueeze(-1)).squeeze(-1)
    entropy = -(log_policy.exp() * log_policy).sum(-1)
    actor = -chosen * advantage.detach() + beta * kl - entropy_bonus * entropy
    return (actor + 0.25 * advantage.square()).mean()
