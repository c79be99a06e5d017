"""From a log to a model: the cheapest states that suit it, their counts, and a plan."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from waypost.abstraction.coarsening import at_most
from waypost.abstraction.counts import Counts
from waypost.abstraction.exact.states import exact_states
from waypost.abstraction.learned import Learned, Unsuited
from waypost.abstraction.offline.improvement import safe_values
from waypost.abstraction.offline.outlook import outlook
from waypost.abstraction.offline.quantising import local_moves, quantise
from waypost.abstraction.report import held_out_figures, problems_of
from waypost.abstraction.sensors import Sensors
from waypost.abstraction.settings import Settings
from waypost.abstraction.stages import Stage
from waypost.arrays import Int64s
from waypost.errors import Refused
from waypost.experience.logs import Log
from waypost.experience.observations import Observations
from waypost.run import Run

_DISCOUNT = 0.99
_CHUNK_BYTES = 16 << 20


def learn_from_log(log: Log, settings: Settings, seed: int, run: Run) -> Learned:
    # A log that brings its own Q-values is asking for states that keep them.
    taught = log.transitions.q_values is not None and "values" in settings.estimators
    reason = ""
    for name in settings.estimators:
        try:
            if name in ("exact", "quantised") and not taught:
                return _without_network(name, log, settings, seed, run)
        except Unsuited as error:
            reason = str(error)
    if settings.estimator in ("exact", "quantised"):
        raise Refused("UNSUPPORTED", f"estimator {settings.estimator!r} does not suit: {reason}")
    learned = _with_network(log, settings, seed, run)
    states = np.concatenate(
        [found.states for found in map(learned.estimator.locate_checked, _chunks(log, run))]
    )
    return _planned(learned, log, states, learned.counts.tries)


def _without_network(name: str, log: Log, settings: Settings, seed: int, run: Run) -> Learned:
    sensors, discount = Sensors(log.transitions.spec), settings.discount or _DISCOUNT
    if name == "quantised" and sensors.sketched:
        raise Unsuited(f"an observation holds {sensors.count:,} numbers, too many to quantise")
    steps = log.transitions.encoded(np.concatenate(list(map(sensors.read, _chunks(log, run)))))
    if name == "exact":
        (estimator, states), borrowed = exact_states(sensors, steps), None
        if settings.max_states and len(estimator.centres) > settings.max_states:
            raise Unsuited(f"there are {len(estimator.centres):,} different observations")
    else:
        rng = np.random.default_rng(seed)
        estimator, steps, states, borrowed = quantise(sensors, steps, settings.max_states, rng, run)
    # The plan rests on every step, but the report's figures on counts without the held-out ones.
    training, held_out = (Counts.of(states, part, len(estimator.centres)) for part in steps.split())
    logged = training + held_out
    counts = logged + borrowed if borrowed else logged
    learned = Learned(
        name,
        estimator,
        counts,
        discount,
        held_out=replace(steps.split()[1], spec=sensors.spec, frames=log.transitions.frames),
        tested=training,
        moves=local_moves(estimator.centres, counts) if borrowed else None,
    )
    return _planned(learned, log, states, logged.tries)


def _with_network(log: Log, settings: Settings, seed: int, run: Run) -> Learned:
    """Try the encoder, and turn to a teacher only if its states fail in a world with rewards."""
    from waypost.abstraction.control.learning import learn_control, unsuited
    from waypost.abstraction.values.learning import learn_values

    saved, estimators = run.resume(), settings.estimators
    if "encoded" in estimators:
        learned = learn_control(log, settings, seed, Stage(run, saved, 0))
        if settings.max_states and learned.counts.state_count > settings.max_states:
            learned = at_most(learned, settings.max_states, False, run)
        if "values" not in estimators or not learned.counts.rewards.any():
            return learned
        if not unsuited(learned) and not problems_of(held_out_figures(learned, run)[0], "encoded"):
            return learned
    return learn_values(log, settings, seed, Stage(run, saved, 1))


def _planned(learned: Learned, log: Log, states: Int64s, logged: Int64s) -> Learned:
    if learned.counts.rewards[..., 0].any():
        learned = replace(learned, q_values=safe_values(learned.counts, logged, learned.discount))
    figures = outlook(learned, log.transitions, states, logged)
    return replace(learned, figures=learned.figures | figures)


def _chunks(log: Log, run: Run) -> Iterator[Observations]:
    steps = log.transitions
    size = max(_CHUNK_BYTES // (8 * steps.spec.frame_bytes), 1)
    for start in range(0, steps.frame_count, size):
        run.report("encoding", start, steps.frame_count)
        yield steps.take(slice(start, start + size))
