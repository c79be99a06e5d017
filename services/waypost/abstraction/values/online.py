"""Teach from a simulator by PQN (Gallici et al., 2024): Q(λ) on fresh steps, with no replay."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.values.teacher import BATCH, Teacher, explore
from waypost.arrays import Float32s
from waypost.experience.herd import Herd
from waypost.experience.observations import Observations
from waypost.experience.simulator import Simulator
from waypost.run import Run

ENVS = 128
_ROUND = 4096  # Steps between spells of learning.
_LAMBDA = 0.85
_OPENING = 0.1  # The share of training over which random play gives way to the teacher's.
_HOLD = 0.95  # The chance that a sticky explorer repeats its action.


@dataclass(frozen=True)
class Rollout:
    """Each array is time × environments, and then tasks where there is a third axis."""

    observations: Observations
    actions: NDArray[np.int64]
    rewards: Float32s
    next_values: Float32s
    """The best Q-value where the step arrived, or 0 where the task ended."""
    continues: NDArray[np.bool_]
    """Whether the next step belongs to the same return: not after an end or an exploring move."""


def teach_online(
    teacher: Teacher, simulator: Simulator, steps: int, discount: float, seed: int, run: Run
) -> None:
    rounds = -(-steps // _ROUND)
    with closing(Herd(simulator, ENVS, seed)) as herd:
        figures: dict[str, float] = {}
        for done in teacher.rounds(run, rounds, herd):
            rng, progress = np.random.default_rng([seed, done]), done / rounds
            report = partial(run.report, "teaching", done * _ROUND, rounds * _ROUND, **figures)
            rollout = _roll(teacher, herd, partial(_act, herd, progress, discount, rng), report)
            _learn(teacher, rollout, discount, progress, rng)
            figures["reward_per_step"] = teacher.unit * float(rollout.rewards.mean())


def _act(
    herd: Herd, progress: float, discount: float, rng: np.random.Generator, q_values: Float32s
) -> NDArray[np.int64]:
    """After the opening, about two random moves within the discount's view, and then fewer."""
    rate = 1 - discount
    chances = [1, min(2 * rate, 1), min(20 * rate**2, 0.5)]
    epsilon = float(np.interp(progress, [0, _OPENING, 1], chances))
    actions = explore(q_values, herd.pursued, epsilon, rng)
    if discount > _HOLD:
        # Sticky explorers hold each random action, and find rewards too far off for dithering.
        # A few go on to the end, so that a teacher that has lost the way can find it again.
        last = herd.last_actions()[: len(herd) // (4 if progress < _OPENING else 32)]
        fresh = rng.integers(q_values.shape[2], size=len(last))
        actions[: len(last)] = np.where((rng.random(len(last)) < _HOLD) & (last >= 0), last, fresh)
    return actions


def _roll(
    teacher: Teacher,
    herd: Herd,
    act: Callable[[Float32s], NDArray[np.int64]],
    report: Callable[[], None],
) -> Rollout:
    seen, steps = [], []
    q_values = teacher.q_values(herd.frames)
    for _ in range(_ROUND // len(herd)):
        report()
        seen.append({name: part[herd.current] for name, part in herd.frames.items()})
        here = q_values[herd.current]
        actions = act(here)
        outcome = herd.step(actions)
        q_values = teacher.q_values(herd.frames)
        next_values = q_values[: len(herd)].max(2) * ~outcome.terminations
        goes_on = ~outcome.terminations & ~outcome.over[:, None]
        greedy = here.argmax(2) == actions[:, None]
        steps.append((actions, outcome.rewards, next_values, goes_on, greedy))
    actions, rewards, next_values, goes_on, greedy = map(np.array, zip(*steps, strict=True))
    observations = {name: np.array([one[name] for one in seen]) for name in seen[0]}
    continues = goes_on & np.concatenate([greedy[1:], np.zeros_like(greedy[:1])])
    return Rollout(observations, actions, teacher.scaled(rewards), next_values, continues)


def lambda_returns(rollout: Rollout, discount: float) -> Float32s:
    """Watkins's Q(λ) targets, time × environments × tasks."""
    returns = np.empty_like(rollout.rewards)
    later = rollout.next_values[-1]
    for t in reversed(range(len(returns))):
        value = rollout.next_values[t]
        blended = value + _LAMBDA * (later - value) * rollout.continues[t]
        later = returns[t] = rollout.rewards[t] + discount * blended
    return returns


def _learn(
    teacher: Teacher, rollout: Rollout, discount: float, progress: float, rng: np.random.Generator
) -> None:
    targets = lambda_returns(rollout, discount)
    count = rollout.actions.size
    for batch in np.array_split(rng.permutation(count), round(count / BATCH)):
        at = np.unravel_index(batch, rollout.actions.shape)
        observations = {name: part[at] for name, part in rollout.observations.items()}
        errors = teacher.errors(observations, rollout.actions[at], targets[at])
        teacher.descend(errors.mean(), progress)
