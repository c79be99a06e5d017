"""Teach from a simulator by PQN (Gallici et al., 2024): Q(λ) on fresh steps, with no replay."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.encoder import Encoder
from waypost.abstraction.values.teacher import BATCH, Teacher, explore
from waypost.arrays import Float32s
from waypost.experience.observations import Observations, take
from waypost.experience.rollout import Batch, Rollout, collect
from waypost.experience.simulator import Simulator
from waypost.experience.transitions import Transitions
from waypost.run import Run

ENVS = 128
ROUND = 4096  # Steps between spells of learning.
_LAMBDA = 0.85
_OPENING = 0.1  # The share of training over which random play gives way to the teacher's.
_HOLD = 0.95  # The chance that a sticky explorer repeats its action.
_SHORTEST_CUT = 32


@dataclass(frozen=True)
class Segment:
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
    rounds = -(-steps // ROUND)
    with closing(Rollout(simulator, ENVS, seed)) as rollout:
        stagger(rollout, simulator.horizon)
        figures: dict[str, float] = {}
        for done in teacher.rounds(run, rounds, rollout):
            rng, progress = np.random.default_rng([seed, done]), done / rounds
            report = partial(run.report, "teaching", done * ROUND, rounds * ROUND, **figures)
            segment = _roll(
                teacher, rollout, partial(_act, rollout, progress, discount, rng), report
            )
            _learn(teacher, segment, discount, progress, rng)
            figures["reward_per_step"] = teacher.unit * float(segment.rewards.mean())


def stagger(rollout: Rollout, horizon: int) -> None:
    """Cut the first episodes at different lengths.

    Those of a fixed length would otherwise all end at once, which can undo all that was learned.
    """
    cuts = horizon * (rollout.slots + 1) // len(rollout)
    rollout.pool.limits[:] = np.maximum(cuts, min(horizon, _SHORTEST_CUT))


def record(
    simulator: Simulator,
    teacher: Encoder,
    steps: int,
    epsilon: float,
    seed: int,
    run: Run,
    *,
    encoded: bool = False,
) -> Transitions:
    """Let the teacher play, moving at random with chance `epsilon`.

    If `encoded`, the frames hold its Q-values in place of observations, so that millions fit.
    """
    rng = np.random.default_rng([seed, 1])

    def policy(batch: Batch) -> NDArray[np.int64]:
        outputs = batch.observations[""] if encoded else teacher.encode(batch.observations)
        q_values = outputs.reshape(len(batch), -1, simulator.action_count)
        return explore(q_values, batch.tasks, epsilon, rng)

    encode = teacher.encode if encoded else None
    return collect(simulator, steps, seed, run, policy, ENVS, encode=encode)


def _act(
    rollout: Rollout, progress: float, discount: float, rng: np.random.Generator, q_values: Float32s
) -> NDArray[np.int64]:
    """After the opening, about two random moves within the discount's view, and then fewer."""
    rate = 1 - discount
    chances = [1, min(2 * rate, 1), min(20 * rate**2, 0.5)]
    epsilon = float(np.interp(progress, [0, _OPENING, 1], chances))
    actions = explore(q_values, rollout.pool.tasks, epsilon, rng)
    if discount > _HOLD:
        # Sticky explorers hold each random action, and find rewards too far off for dithering.
        # A few go on to the end, so that a teacher that has lost the way can find it again.
        last = rollout.last_actions()[: len(rollout) // (4 if progress < _OPENING else 32)]
        fresh = rng.integers(q_values.shape[2], size=len(last))
        actions[: len(last)] = np.where((rng.random(len(last)) < _HOLD) & (last >= 0), last, fresh)
    return actions


def _roll(
    teacher: Teacher,
    rollout: Rollout,
    act: Callable[[Float32s], NDArray[np.int64]],
    report: Callable[[], None],
) -> Segment:
    seen, steps = [], []
    q_values = teacher.q_values(rollout.frames)
    for _ in range(ROUND // len(rollout)):
        report()
        seen.append(take(rollout.frames, rollout.current))
        here = q_values[rollout.current]
        actions = act(here)
        outcome = rollout.step(actions)
        q_values = teacher.q_values(rollout.frames)
        next_values = q_values[: len(rollout)].max(2) * ~outcome.terminations
        goes_on = ~outcome.terminations & ~outcome.done[:, None]
        greedy = here.argmax(2) == actions[:, None]
        steps.append((actions, outcome.rewards, next_values, goes_on, greedy))
    actions, rewards, next_values, goes_on, greedy = map(np.array, zip(*steps, strict=True))
    observations = {name: np.array([one[name] for one in seen]) for name in seen[0]}
    continues = goes_on & np.concatenate([greedy[1:], np.zeros_like(greedy[:1])])
    return Segment(observations, actions, teacher.scaled(rewards), next_values, continues)


def lambda_returns(segment: Segment, discount: float) -> Float32s:
    """Watkins's Q(λ) targets, time × environments × tasks."""
    returns = np.empty_like(segment.rewards)
    later = segment.next_values[-1]
    for t in reversed(range(len(returns))):
        value = segment.next_values[t]
        blended = value + _LAMBDA * (later - value) * segment.continues[t]
        later = returns[t] = segment.rewards[t] + discount * blended
    return returns


def _learn(
    teacher: Teacher, segment: Segment, discount: float, progress: float, rng: np.random.Generator
) -> None:
    targets = lambda_returns(segment, discount)
    count = segment.actions.size
    for batch in np.array_split(rng.permutation(count), round(count / BATCH)):
        at = np.unravel_index(batch, segment.actions.shape)
        observations = take(segment.observations, at)
        errors = teacher.errors(observations, segment.actions[at], targets[at])
        teacher.descend(errors.mean(), progress)
