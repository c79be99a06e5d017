"""`keep="values"` from start to end: a teacher, its experience, the bottleneck and the states."""

from dataclasses import dataclass

import numpy as np

from waypost.abstraction.clustering import kmeans_plus_plus, lloyd, means_by
from waypost.abstraction.codebook import Codebook
from waypost.abstraction.counts import Counts
from waypost.abstraction.encoder import Encoder, has_pictures
from waypost.abstraction.estimators.encoded import EncodedStates
from waypost.abstraction.learned import Learned
from waypost.abstraction.readout import describe, read_out, scales_of
from waypost.abstraction.sensors import Sensors
from waypost.abstraction.settings import Settings, discount_for
from waypost.abstraction.values.bottleneck import fit_bottleneck
from waypost.abstraction.values.merging import merge
from waypost.abstraction.values.offline import teach_offline
from waypost.abstraction.values.online import ROUND, record, teach_online
from waypost.abstraction.values.teacher import Teacher
from waypost.arrays import Float32s, Int64s
from waypost.experience.logs import Log
from waypost.experience.rollout import collect
from waypost.experience.simulator import Simulator
from waypost.experience.transitions import Transitions
from waypost.nearest import Centres
from waypost.neural import seeded
from waypost.run import Run
from waypost.snapshot import Arrays, nest

_PROBE_STEPS = 2000  # Random steps that give the inputs' scale and the number of tasks.
_HELD_OUT_STEPS = 20_000
_FITTING_STEPS = 100_000  # The bottleneck and the Gaussians learn from a sample; all are counted.
_CHUNK = 50_000
_NO_REWARD = "no reward was seen, so the teacher's values mean nothing; try keep='control'"


@dataclass(frozen=True)
class Taught:
    """A teacher, and what the states are made from."""

    teacher: Encoder
    experience: Transitions
    """Its frames hold the teacher's Q-values."""
    held_out: Transitions
    discount: float
    steps: int
    """That the teacher learned from."""
    online: bool = True
    """Whether those were new steps, and not draws from a log."""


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
    probe = _PROBE_STEPS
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
    experience = record(simulator, frozen, transitions, epsilon, seed + 2**32, run, encoded=True)
    count = min(_HELD_OUT_STEPS, transitions)
    held_out = record(simulator, frozen, count, epsilon, seed + 2**33, run)
    return Taught(frozen, experience, held_out, discount, steps)


def _clip(number: int, least: int, most: int) -> int:
    return min(max(number, least), most)


def _teach_from_log(whole: Transitions, settings: Settings, seed: int, run: Run) -> Taught:
    discount = settings.discount or discount_for(int(np.bincount(whole.episodes).max()))
    log, held_out = whole.split()
    steps = settings.teacher_steps or _clip(20 * len(log), 500_000, 5_000_000)
    teacher = _untaught(log, settings)
    teach_offline(teacher, log, steps, discount, seed, run)
    frozen = teacher.freeze()
    q_values = frozen.encode(log.frames, lambda done: run.report("encoding", done, log.frame_count))
    return Taught(frozen, log.encoded(q_values).compact(), held_out, discount, steps, False)


def _untaught(sample: Transitions, settings: Settings) -> Teacher:
    teacher = Teacher(sample.spec, sample.rewards.shape[1], sample.action_count, settings.device)
    teacher.network.standardise(sample.take(sample.seen[:: len(sample) // _PROBE_STEPS + 1]))
    return teacher


def find_states(taught: Taught, settings: Settings, seed: int, run: Run) -> Learned:
    experience, rng = taught.experience, np.random.default_rng(seed)
    sample = experience.select(np.sort(rng.permutation(len(experience))[:_FITTING_STEPS])).compact()
    shape = (-1, experience.rewards.shape[1], experience.action_count)
    q_values, sampled = experience.frames[""].reshape(shape), sample.frames[""].reshape(shape)
    scales = scales_of(sampled)
    described = describe(sampled, scales)
    centres = lloyd(
        kmeans_plus_plus(described, settings.max_states or 1000, rng, run), described, run
    )
    with seeded(seed):
        fitted = fit_bottleneck(sample, described, centres, settings.beta, run)
    readout = scales | fitted.weights
    z = read_out(sampled, readout)
    centres = lloyd(fitted.centres, z, run)

    used, components = np.unique(
        _nearest_centres(q_values, readout, centres, run), return_inverse=True
    )
    mean_q = means_by(components, q_values)
    counts = Counts.of(components, experience, len(used))
    merged = merge(mean_q, counts, scales["gap"], taught.discount)
    states = merged[components]

    teacher = taught.teacher
    informed = experience.rewards.any() or taught.held_out.q_values is not None
    figures = {
        "transitions": len(experience) + taught.steps * taught.online,
        "teacher_steps": taught.steps,
        "states_before_merging": len(used),
        **fitted.figures,
    }
    encoder = Encoder(teacher.spec, teacher.weights | nest("readout", readout), teacher.norm)
    return Learned(
        "values",
        EncodedStates(encoder, Codebook.fit(centres[used], merged, z)),
        Counts.of(states, experience, int(merged.max()) + 1),
        taught.discount,
        mean_q=means_by(states, q_values),
        held_out=taught.held_out,
        figures=figures,
        problems=() if informed else (_NO_REWARD,),
        # In a game, good episodes are far above the mean however well it is played.
        settled=Sensors(teacher.spec).sketched
        and not (settings.teacher_steps or settings.transitions),
    )


def _nearest_centres(q_values: Float32s, readout: Arrays, centres: Float32s, run: Run) -> Int64s:
    chunks = []
    for start in range(0, len(q_values), _CHUNK):
        run.report("counting", start, len(q_values))
        chunks.append(
            Centres(centres).nearest(read_out(q_values[start : start + _CHUNK], readout))[0]
        )
    return np.concatenate(chunks)
