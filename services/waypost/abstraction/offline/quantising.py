"""States for logged real vectors, and their counts.

A log seldom holds every action in every state. So beside its own steps, a state borrows the
nearest steps of each action and applies their change to points of its own (kernel-based
reinforcement learning; Ormoneit and Sen, 2002). A borrowed step counts only if it joins two states
that the log itself shows to be neighbours, so none passes through a wall.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from waypost.abstraction.clustering import kmeans_plus_plus, means_by
from waypost.abstraction.counts import Counts
from waypost.abstraction.estimators.quantiser import Quantiser
from waypost.abstraction.sensors import Sensors
from waypost.arrays import Float32s, Int64s
from waypost.experience.transitions import Transitions
from waypost.nearest import Centres
from waypost.run import Run

_MOST_STATES = 2000
_STEPS_A_STATE = 10
_BORROWED = 32, 128
"""The least and most steps that a state borrows for each action: between them, three states' worth.

More would come from so far off that they outweigh the state's own evidence of a wall.
"""
_BORROWED_IN_ALL = 2_000_000
_REACH = 4
"""In spacings between states: how far off a step may be borrowed, and how long a jump is."""
_LEAST_JUMPS = 32
_COVERED_DIMENSIONS = 4  # In more, an even cover spends its states on outliers.
_COVERED_POINTS = 200_000
_STARTS = 16
_STRETCH = 4  # Without it, a copy of an expert at CartPole returns 365, not 500.
_SEARCHED_STEPS = 50_000
_TREE_DIMENSIONS = 8  # Above this, matrix products find the nearest centre sooner than a tree.
_CHUNK = 100_000
_NOISE = 0.01
"""A sensor is left out if its last reading and the action explain less of it than this."""


class Quantised(NamedTuple):
    estimator: Quantiser
    steps: Transitions
    """Those to count."""
    states: Int64s
    """Of each frame."""
    borrowed: Counts


def quantise(
    sensors: Sensors, steps: Transitions, most: int | None, rng: np.random.Generator, run: Run
) -> Quantised:
    """The frames of `steps` are the `sensors`' readings."""
    matrix = _scaling(steps)
    z = steps.frames[""] @ matrix
    count = most or min(len(steps) // _STEPS_A_STATE, _MOST_STATES)
    # Rewards are earned where the log is dense, but a goal can lie anywhere.
    evenly = not steps.rewards.any() and z.shape[1] <= _COVERED_DIMENSIONS
    centres = (_farthest_first if evenly else kmeans_plus_plus)(
        z[steps.before], min(count, len(steps) // 2), rng, run
    )
    states, distances = _nearest(centres, z, run)
    spacings = np.nan_to_num(KDTree(centres).query(centres, [3])[0][:, 0], posinf=1.0)

    lengths = np.linalg.norm(z[steps.after] - z[steps.before], axis=1)
    usual = np.maximum(np.quantile(lengths, 0.9), spacings[states[steps.before]])
    jumps = (lengths > _REACH * usual) & ~steps.terminations
    ordinary = steps.select(~jumps)
    ends = states[ordinary.before], states[ordinary.after]
    beside = scipy.sparse.csr_array((np.ones(len(ordinary), bool), ends), (len(centres),) * 2)
    beside = beside + beside.T + scipy.sparse.eye_array(len(centres), dtype=bool)

    steps, states = _with_jump_states(steps, jumps, states, beside, rng)
    every = np.vstack([centres, means_by(states, z)[len(centres) :]])
    radius = 2 * float(max(np.quantile(distances, 0.99), np.median(spacings)))
    neighbours = min(2 * z.shape[1], 16)
    estimator = Quantiser(sensors.spec, matrix, every, np.arange(len(every)), radius, neighbours)
    lender = _Lender(ordinary, z, states, centres, spacings, beside, len(every))
    return Quantised(estimator, steps, states, lender.counts(rng, run))


def local_moves(centres: Float32s, counts: Counts) -> Int64s | None:
    """A graph to find decisions on: each state's nearest, of those within three counted steps.

    The likeliest outcome of a small step is to stay, and the counted steps alone leave gaps where
    traffic is light, which would pass for junctions. None in over three dimensions.
    """
    count, size = centres.shape
    if size > 3:  # Such states form no passages, and so many moves would be slow to score.
        return None
    steps = (counts.edges + counts.edges.T + scipy.sparse.eye_array(count)).astype(bool)
    nearest = KDTree(centres).query(centres, np.arange(min(2 * size + 1, count - 1)) + 2)[1]
    each = np.repeat(np.arange(count), nearest.shape[1])
    joined = (steps @ steps @ steps)[each, nearest.ravel()]
    return np.where(joined.reshape(nearest.shape), nearest, -1)


def _scaling(steps: Transitions) -> Float32s:
    """The matrix that standardises the readings, and leaves out those that are constant or noise.

    It also stretches the directions that predict the logged action, so that few states straddle
    the line at which the logging policy changes its mind.
    """
    some = steps.select(slice(None, None, len(steps) // _SEARCHED_STEPS + 1))
    before, after = (steps.frames[""][rows].astype(float) for rows in (some.before, some.after))
    spread = np.vstack([before, after]).std(0)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    before, after = ((part - part.mean(0)) * scale for part in (before, after))
    causes = np.hstack([before, np.eye(steps.action_count)[some.actions]])
    explained = (causes @ np.linalg.lstsq(causes, after)[0]).var(0) > _NOISE
    # What cannot be foreseen may still be what the logging policy acted on.
    heeded = means_by(some.actions, before)[some.actions].var(0) > _NOISE
    kept = explained | heeded
    kept = kept if kept.any() else ~kept
    chosen = np.eye(steps.action_count)[some.actions]
    slopes = np.linalg.lstsq(before[:, kept], chosen - chosen.mean(0), 1e-3)[0]
    slopes *= _STRETCH / max(np.sqrt(chosen.var(0).sum()), 1e-9)
    stretch = np.linalg.cholesky(np.eye(kept.sum()) + slopes @ slopes.T)
    return (np.diag(scale)[:, kept] @ stretch).astype(np.float32)


def _farthest_first(z: Float32s, count: int, rng: np.random.Generator, run: Run) -> Float32s:
    """Up to `count` points of `z` that cover it evenly (Gonzalez, 1985)."""
    z = z[rng.permutation(len(z))[:_COVERED_POINTS]]
    tree, chosen, distances = KDTree(z), [0], np.linalg.norm(z - z[0], axis=1)
    while len(chosen) < count and distances[farthest := int(distances.argmax())] > 0:
        run.report("finding states", len(chosen), count)
        near = np.array(tree.query_ball_point(z[farthest], distances[farthest]))
        distances[near] = np.minimum(distances[near], np.linalg.norm(z[near] - z[farthest], axis=1))
        chosen.append(farthest)
    return z[chosen]


def _nearest(centres: Float32s, z: Float32s, run: Run) -> tuple[Int64s, Float32s]:
    tree, found = KDTree(centres), []
    for start in range(0, max(len(z), 1), _CHUNK):
        run.report("counting", start, len(z))
        some = z[start : start + _CHUNK]
        low = z.shape[1] <= _TREE_DIMENSIONS
        found.append(tree.query(some)[::-1] if low else Centres(centres).nearest(some))
    states, distances = map(np.concatenate, zip(*found, strict=True))
    return states, distances


def _with_jump_states(
    steps: Transitions,
    jumps: NDArray[np.bool_],
    states: Int64s,
    beside: scipy.sparse.csr_array,
    rng: np.random.Generator,
) -> tuple[Transitions, Int64s]:
    """Split off a state for each region that the world jumps from, such as a teleporter.

    Its jumps are pooled, so that no state at its edge looks lucky, and their actions are shuffled,
    as whoever acted may already have known the outcome. Jumps too few to pool are left out.
    """
    rows = np.flatnonzero(jumps)
    origins, which = np.unique(states[steps.before[rows]], return_inverse=True)
    regions = connected_components(beside[origins] @ beside[:, origins])[1][which]
    pooled = np.bincount(regions)[regions] >= _LEAST_JUMPS
    states, actions, kept = states.copy(), steps.actions.copy(), np.ones(len(steps), bool)
    for number, region in enumerate(np.unique(regions[pooled])):
        members = rows[regions == region]
        states[steps.before[members]] = beside.shape[0] + number
        actions[members] = rng.permutation(actions[members])
    kept[rows[~pooled]] = False
    return replace(steps, actions=actions).select(kept), states


@dataclass(frozen=True)
class _Lender:
    steps: Transitions
    z: Float32s
    states: Int64s
    centres: Float32s
    spacings: Float32s
    beside: scipy.sparse.csr_array
    state_count: int

    def counts(self, rng: np.random.Generator, run: Run) -> Counts:
        steps, z, (count, size) = self.steps, self.z, self.centres.shape
        own = np.arange(count)[:, None]
        offsets = rng.normal(size=(count, _STARTS, size)) * self.spacings[:, None, None]
        starts = (self.centres[:, None] + offsets / np.sqrt(2 * size)).astype(np.float32)
        inside = _nearest(self.centres, starts.reshape(-1, size), run)[0].reshape(count, -1) == own
        starts = np.where(inside[..., None], starts, self.centres[:, None])

        shape, parts = (self.state_count, steps.action_count), []
        for action in np.unique(steps.actions):
            borrowers, lent = self._nearest_steps(action, rng)
            chosen = starts[borrowers, rng.integers(_STARTS, size=len(lent))]
            moved = chosen + z[steps.after[lent]] - z[steps.before[lent]]
            arrivals = _nearest(self.centres, moved, run)[0]
            known = self.beside[borrowers, arrivals] if len(lent) else np.zeros(0, bool)
            real = self.states[steps.after[lent]]
            arrivals = np.where(real >= count, real, arrivals)  # A step into a jump still is one.
            kept = known | steps.terminations[lent]
            some = steps.select(lent[kept])
            outcomes = some.actions, some.rewards, arrivals[kept], some.terminations
            parts.append(Counts.tally(borrowers[kept], *outcomes, shape))
        return sum(parts[1:], parts[0])

    def _nearest_steps(self, action: int, rng: np.random.Generator) -> tuple[Int64s, Int64s]:
        """States, and for each a step of `action` that starts near it."""
        rows = rng.permutation(np.flatnonzero(self.steps.actions == action))[:_SEARCHED_STEPS]
        pairs = self.state_count * self.steps.action_count
        most = min(np.clip(3 * len(self.steps) // pairs, *_BORROWED), _BORROWED_IN_ALL // pairs + 1)
        tree = KDTree(self.z[self.steps.before[rows]])
        distances, found = tree.query(self.centres, np.arange(most) + 1)
        near = distances <= _REACH * self.spacings[:, None]
        return np.nonzero(near)[0], rows[found[near]]
