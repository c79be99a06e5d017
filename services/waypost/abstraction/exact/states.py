"""One state for each distinct observation, less the sensors that say nothing; then merged."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.counts import Counts
from waypost.abstraction.estimators.quantiser import Quantiser
from waypost.abstraction.evidence import DECISIVE, evidence, labels_of
from waypost.abstraction.learned import Unsuited
from waypost.abstraction.sensors import Sensors
from waypost.arrays import Float32s, Int64s
from waypost.experience.transitions import Transitions

_TESTED_STEPS = 50_000
_STEPS_TO_DROP = 500
_BINS = 4
_RESTLESS = 0.05
"""A sensor that changes in a smaller share of steps is context, and is kept without evidence."""
_EPISODES_TO_RECUR = 20
_NO_REPEATS = "the observations do not repeat exactly"


def exact_states(sensors: Sensors, steps: Transitions) -> tuple[Quantiser, Int64s]:
    """The estimator and each frame's state, given steps whose frames are `sensors`' readings.

    Raises `Unsuited` if the observations do not repeat.
    """
    readings = steps.frames[""]
    kept = np.ones(readings.shape[1], bool) if sensors.sketched else _useful_sensors(steps)
    rows = np.ascontiguousarray(readings[:, kept]) + np.float32(0)  # Which turns -0 into 0.
    _, firsts, states = np.unique(as_keys(rows), return_index=True, return_inverse=True)
    order = np.lexsort(rows[firsts].T[::-1])  # So that states count up as categories do.
    firsts, states = firsts[order], np.argsort(order)[states]
    if len(firsts) > 0.9 * len(rows):
        raise Unsuited(_NO_REPEATS)
    if steps.episodes[-1] >= _EPISODES_TO_RECUR and _recurring_share(states, steps) < 0.1:
        raise Unsuited("the observations of one episode do not recur in others")
    estimator = Quantiser(
        sensors.spec, sensors.matrix[:, kept], rows[firsts], np.arange(len(firsts)), radius=0.0
    )
    return estimator, states


def as_keys(rows: Float32s) -> NDArray[Any]:
    """Each row's bytes, as one item."""
    return np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]


def _recurring_share(states: Int64s, steps: Transitions) -> float:
    """The share of steps from a state that an earlier episode had visited."""
    before = states[steps.before]
    _, first, which = np.unique(before, return_index=True, return_inverse=True)
    return float(np.mean(steps.episodes[first][which] < steps.episodes))


def _useful_sensors(whole: Transitions) -> NDArray[np.bool_]:
    """Leave out a sensor that changes whatever the action, and predicts nothing else."""
    steps = _tested(whole).compact()
    readings = steps.frames[""]
    listed = np.array([_is_listed(column) for column in readings.T])
    if not listed.any():
        raise Unsuited(_NO_REPEATS)
    if len(listed) == 1:
        return listed
    codes = [_coded(column) for column in readings.T]
    changes = np.sign(readings[steps.after] - readings[steps.before]).astype(np.int64).T + 1
    kept = listed & ((changes != 1).mean(1) < _RESTLESS)
    kept |= listed & (len(steps) < _STEPS_TO_DROP)
    for index in np.flatnonzero(~kept):
        steered = evidence(codes[index][steps.before], steps.actions, changes[index]).sum()
        overall = evidence(np.zeros_like(steps.actions), steps.actions, changes[index]).sum()
        kept[index] = max(steered, overall) > DECISIVE
    core = labels_of(np.zeros(len(readings), int), *(codes[i] for i in np.flatnonzero(kept)))
    context, outcomes = labels_of(core[steps.before], steps.actions), outcomes_of(core, steps)
    for index in np.flatnonzero(~kept):
        kept[index] = evidence(context, codes[index][steps.before], outcomes).sum() > DECISIVE
    if (kept & ~listed).any():
        raise Unsuited(_NO_REPEATS)
    return kept if kept.any() else listed


def _tested(steps: Transitions) -> Transitions:
    """The first steps, whose actions vary most, and the last, which go farthest."""
    order = np.arange(len(steps))
    return steps.select(np.minimum(order, order[::-1]) < _TESTED_STEPS / 2)


def _is_listed(column: Float32s) -> bool:
    return bool((column % 1 == 0).all()) or len(np.unique(column)) <= len(column) / 3


def _coded(column: Float32s) -> Int64s:
    """A number for each value, or for each quartile if the values do not repeat."""
    if _is_listed(column):
        return labels_of(column)
    return np.searchsorted(np.quantile(column, np.arange(1, _BINS) / _BINS), column)


def outcomes_of(states: Int64s, steps: Transitions) -> Int64s:
    """A label for what each step led to: its next state, its reward, and whether it ended."""
    return labels_of(states[steps.after], _coded(steps.rewards[:, 0]), steps.terminations)


def state_that_needs_memory(states: Int64s, whole: Transitions) -> int | None:
    """The state whose outcomes the past predicts best, if it helps at all.

    The past is the step before, or the episode's rarest state so far, as a cue would be.
    """
    steps = _tested(whole)
    pairs = labels_of(states[steps.before], steps.actions)
    earlier = np.where(np.diff(steps.episodes, prepend=-1) == 0, np.roll(pairs, 1) + 1, 0)
    rarity = np.argsort(np.argsort(-np.bincount(states), kind="stable"))[states[steps.before]]
    offsets = steps.episodes * (rarity.max() + 1)
    rarest = np.maximum.accumulate(rarity + offsets) - offsets
    ends = labels_of(states[steps.after], steps.terminations)
    for past, outcomes in (earlier, ends), (rarest, labels_of(ends, np.sign(steps.rewards[:, 0]))):
        by_state = np.bincount(states[steps.before], evidence(pairs, past, outcomes))
        if by_state.max() > DECISIVE:
            return int(by_state.argmax())
    return None


def bisimilar(counts: Counts) -> Int64s:
    """A group for each state. Those in one have the same rewards, and lead to the same groups.

    A state with an untried action stays alone, as nothing shows what it would do.
    """
    states, rng = counts.state_count, np.random.default_rng(0)
    alone = np.where(counts.tries.all(1), 0, 1 + np.arange(states))
    groups = labels_of(alone, *counts.rewards.reshape(states, -1).T)
    transitions = counts.matrix(end_state=True)
    mixture = rng.random(counts.action_count)
    while groups.max() + 1 < states:
        # Equal distributions over the groups give equal means of a random number for each group.
        means = transitions @ np.append(rng.random(states)[groups], 2)
        finer = labels_of(groups, (means.reshape(states + 1, -1)[:-1] @ mixture).round(11))
        if finer.max() == groups.max():
            break
        groups = finer
    return groups
