"""`keep="control"` from start to end: random play, the encoder and the states."""

import numpy as np

from waypost.abstraction.codebook import Codebook
from waypost.abstraction.control.states import find_states
from waypost.abstraction.control.training import train_encoder
from waypost.abstraction.counts import Counts
from waypost.abstraction.encoder import has_pictures
from waypost.abstraction.estimators.encoded import EncodedStates
from waypost.abstraction.learned import Learned
from waypost.abstraction.report import explained
from waypost.abstraction.settings import Settings
from waypost.arrays import Int64s
from waypost.experience.logs import Log
from waypost.experience.rollout import collect
from waypost.experience.simulator import Simulator
from waypost.experience.transitions import Transitions
from waypost.neural import choose_device
from waypost.run import Run

RADIUS = 0.25
"""Of a state in z. The objective, not the world, sets z's scale: a step is 0.4 to 1.2."""

_STEPS = 200_000
_FRAME_BYTES = 3 << 29  # Fewer steps are taken if their observations would pass 1.5 GB.
_DISCOUNT = 0.99


def learn_control(world: Simulator | Log, settings: Settings, seed: int, run: Run) -> Learned:
    steps, held_out = _experience(world, settings, seed, run).split()
    updates = settings.updates or min(max(len(steps) // 10, 1500), 4000)
    device = choose_device(settings.device, gpu_pays=has_pictures(steps.spec))
    encoder = train_encoder(steps, updates, device, seed, run)
    z = encoder.encode(steps.frames, lambda done: run.report("encoding", done, steps.frame_count))
    centres, states, frame_states = find_states(z, steps, RADIUS, run)
    counts = Counts.of(frame_states, steps, int(states.max()) + 1)
    codebook = Codebook(centres, states, RADIUS / 4, RADIUS)
    predicted = counts.rewards[frame_states[steps.before], steps.actions]
    figures = {
        "transitions": len(steps) + len(held_out),
        "updates": updates,
        "states_before_merging": len(centres),
        "reward_explained_in_training": explained(steps.rewards, predicted),
    }
    return Learned(
        "encoded",
        EncodedStates(encoder, codebook),
        counts,
        settings.discount or _DISCOUNT,
        held_out=held_out,
        figures=figures,
    )


def _experience(world: Simulator | Log, settings: Settings, seed: int, run: Run) -> Transitions:
    if isinstance(world, Log):
        return world.transitions
    steps = settings.transitions or min(_STEPS, _FRAME_BYTES // world.spec.frame_bytes)
    return collect(world, steps, seed, run, max_episode_steps=min(world.max_episode_steps, 500))


def unsuited(learned: Learned) -> bool:
    """Whether these states, even if they are sound, would be no use for earning the rewards."""
    counts, fit = learned.counts, learned.figures["reward_explained_in_training"]
    too_many_to_list = np.count_nonzero(counts.counts == 1) > 0.4 * counts.counts.sum()
    rewards_lie_elsewhere = fit is not None and fit < 0.5
    runs_by_itself = _steered_share(learned) < 0.2 or _reversible_share(counts) < 0.3
    return too_many_to_list or rewards_lie_elsewhere or runs_by_itself


def _reversible_share(counts: Counts) -> float:
    """The share of steps that can be undone. With few, random play sees only a game's opening."""
    regions = counts.regions
    within = regions[counts.pairs // counts.action_count] == regions[counts.next_states]
    return float(counts.counts @ within / counts.counts.sum())


def _steered_share(learned: Learned) -> float:
    """The share of the movement in z that depends on which action is taken."""
    counts, estimator = learned.counts, learned.estimator
    places = estimator.centres[np.unique(estimator.centre_states, return_index=True)[1]]
    origins = counts.pairs // counts.action_count
    moves = places[counts.next_states] - places[origins]

    def explained_by(groups: Int64s) -> float:
        """The sum of squares of the groups' mean moves."""
        sums = sum(np.bincount(groups, counts.counts * column) ** 2 for column in moves.T)
        return float(np.sum(sums / np.maximum(np.bincount(groups, counts.counts), 1)))

    total = float(counts.counts @ np.square(moves).sum(1))
    return (explained_by(counts.pairs) - explained_by(origins)) / total if total else 0.0
