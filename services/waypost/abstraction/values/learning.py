"""`keep="values"` from start to end: a teacher, its experience, and the states.

The states are clusters of the teacher's Q-values, or the Gaussians of `bottleneck.py`'s prior.
"""

from dataclasses import dataclass

import numpy as np

from waypost.abstraction.clustering import kmeans_plus_plus, lloyd, means_by
from waypost.abstraction.codebook import Codebook
from waypost.abstraction.counts import Counts
from waypost.abstraction.encoder import Encoder, has_pictures
from waypost.abstraction.estimators.encoded import EncodedStates
from waypost.abstraction.learned import Learned
from waypost.abstraction.network import Network
from waypost.abstraction.readout import describe, scales_of
from waypost.abstraction.sensors import Sensors
from waypost.abstraction.settings import Settings, discount_for
from waypost.abstraction.values.bottleneck import Bottleneck, fit_bottleneck
from waypost.abstraction.values.merging import merge
from waypost.abstraction.values.offline import teach_offline
from waypost.abstraction.values.online import ROUND, record, teach_online
from waypost.abstraction.values.teacher import Teacher
from waypost.arrays import Float32s
from waypost.experience.logs import Log
from waypost.experience.rollout import collect
from waypost.experience.simulator import Simulator
from waypost.experience.transitions import Transitions
from waypost.nearest import Centres
from waypost.neural import seeded
from waypost.run import Run
from waypost.snapshot import nest

_PROBE_STEPS = 2000  # Random steps that give the inputs' scale and the number of tasks.
_HELD_OUT_STEPS = 20_000
_FITTING_STEPS = 100_000  # The states are made from a sample; all are counted.
_STATES, _BETA = 1000, 1e-3
_UPDATES, _PICTURE_UPDATES = 2000, 8000
_NO_REWARD = "no reward was seen, so the teacher's values mean nothing; try keep='control'"


@dataclass(frozen=True)
class Taught:
    """A teacher, and what the states are made from."""

    teacher: Encoder
    experience: Transitions
    """Its frames hold the teacher's Q-values, or for the bottleneck the observations."""
    held_out: Transitions
    discount: float
    steps: int
    """That the teacher learned from."""
    online: bool = True
    """Whether those were new steps, and not draws from a log."""
    network: Network | None = None
    """The teacher in torch, which the bottleneck starts from."""


def learn_values(world: Simulator | Log, settings: Settings, seed: int, run: Run) -> Learned:
    return find_states(teach(world, settings, seed, run), settings, seed, run)


def teach(world: Simulator | Log, settings: Settings, seed: int, run: Run) -> Taught:
    with seeded(seed):
        if isinstance(world, Simulator):
            return _teach_from_simulator(world, settings, seed, run)
        return _teach_from_log(world.transitions, settings, seed, run)


def _teach_from_simulator(simulator: Simulator, settings: Settings, seed: int, run: Run) -> Taught:
    horizon = simulator.horizon
    discount = settings.discount or discount_for(horizon)
    # Longer episodes take longer to learn, and a picture costs several times what a grid does.
    usual = 3_000_000 if has_pictures(simulator.spec) else _clip(2000 * horizon, 500_000, 10**7)
    steps, transitions = settings.teacher_steps or usual, _clip(200 * horizon, 200_000, 10**6)
    probe, encoded = _PROBE_STEPS, not settings.bottleneck
    transitions = transitions if encoded else _FITTING_STEPS
    if settings.transitions and settings.teacher_steps:
        transitions = settings.transitions
    elif settings.transitions:  # It caps the teacher's steps too.
        probe = min(probe, settings.transitions // 20)
        transitions = min(transitions, settings.transitions // 5)
        steps = (settings.transitions - transitions - probe) // ROUND * ROUND
    teacher = _untaught(collect(simulator, probe, seed, run), settings)
    teach_online(teacher, simulator, steps, discount, seed, run)
    frozen = teacher.freeze()
    epsilon = min(5 * (1 - discount), 0.5)
    experience = record(simulator, frozen, transitions, epsilon, seed + 2**32, run, encoded=encoded)
    count = min(_HELD_OUT_STEPS, transitions)
    held_out = record(simulator, frozen, count, epsilon, seed + 2**33, run)
    return Taught(frozen, experience, held_out, discount, steps, True, teacher.network)


def _clip(number: int, least: int, most: int) -> int:
    return min(max(number, least), most)


def _teach_from_log(whole: Transitions, settings: Settings, seed: int, run: Run) -> Taught:
    discount = settings.discount or discount_for(int(np.bincount(whole.episodes).max()))
    log, held_out = whole.split()
    steps = settings.teacher_steps or _clip(20 * len(log), 500_000, 5_000_000)
    teacher = _untaught(log, settings)
    teach_offline(teacher, log, steps, discount, seed, run)
    frozen = teacher.freeze()
    experience = log if settings.bottleneck else log.encoded(_encoded(frozen, log, run))
    return Taught(frozen, experience.compact(), held_out, discount, steps, False, teacher.network)


def _untaught(sample: Transitions, settings: Settings) -> Teacher:
    teacher = Teacher(sample.spec, sample.rewards.shape[1], sample.action_count, settings.device)
    teacher.network.standardise(sample.take(sample.seen[:: len(sample) // _PROBE_STEPS + 1]))
    return teacher


def find_states(taught: Taught, settings: Settings, seed: int, run: Run) -> Learned:
    """Make states of the teacher's values, merge those that agree, and count the steps."""
    experience, teacher, rng = taught.experience, taught.teacher, np.random.default_rng(seed)
    sample = experience.select(np.sort(rng.permutation(len(experience))[:_FITTING_STEPS])).compact()
    shape = (-1, experience.rewards.shape[1], experience.action_count)
    most, figures = settings.max_states or _STATES, dict[str, float]()

    def q_values_of(steps: Transitions) -> Float32s:
        if not settings.bottleneck:
            return steps.frames[""].reshape(shape)
        return _encoded(teacher, steps, run).reshape(shape)

    q_values, sampled = q_values_of(experience), q_values_of(sample)
    scales = scales_of(sampled)
    if settings.bottleneck:
        assert taught.network
        updates = settings.updates or (_PICTURE_UPDATES if has_pictures(teacher.spec) else _UPDATES)
        with seeded(seed):
            model = Bottleneck(taught.network, sample, sampled)
            fitted = fit_bottleneck(model, most, settings.beta or _BETA, updates, run)
        encoder, centres, figures = fitted.encoder, fitted.centres, fitted.figures
        z = _encoded(encoder, experience, run)
    else:
        encoder = Encoder(teacher.spec, teacher.weights | nest("readout", scales), teacher.norm)
        z, described = describe(q_values, scales), describe(sampled, scales)
        centres = lloyd(kmeans_plus_plus(described, most, rng, run), described, run)

    found, _ = Centres(centres).nearest(z, lambda done: run.report("counting", done, len(z)))
    used, components = np.unique(found, return_inverse=True)
    counts = Counts.of(components, experience, len(used))
    merged = merge(means_by(components, q_values), counts, scales["gap"], taught.discount)
    informed = experience.rewards.any() or taught.held_out.q_values is not None
    return Learned(
        "bottleneck" if settings.bottleneck else "values",
        EncodedStates(encoder, Codebook.fit(centres[used], merged, z[:: len(z) // len(sampled)])),
        counts.regrouped(merged),
        taught.discount,
        mean_q=means_by(merged[components], q_values),
        teacher=teacher,
        held_out=taught.held_out,
        figures={
            "transitions": len(experience) + taught.steps * taught.online,
            "teacher_steps": taught.steps,
            "states_before_merging": len(used),
            **figures,
        },
        problems=() if informed else (_NO_REWARD,),
        # In a game, good episodes are far above the mean however well it is played.
        settled=Sensors(teacher.spec).sketched
        and not (settings.teacher_steps or settings.transitions),
    )


def _encoded(encoder: Encoder, steps: Transitions, run: Run) -> Float32s:
    return encoder.encode(steps.frames, lambda n: run.report("encoding", n, steps.frame_count))
