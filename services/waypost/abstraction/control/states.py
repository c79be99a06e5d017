"""Find the states in z: split it finely, then merge what lies close or behaves alike."""

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
from numpy.typing import NDArray

from waypost.abstraction.clustering import means_by
from waypost.abstraction.counts import Counts
from waypost.arrays import Float32s, Int64s
from waypost.experience.transitions import Transitions
from waypost.nearest import Centres
from waypost.run import Run

MAX_CENTRES = 100_000
_BATCH = 512
_ROUNDS = 8
_PRIOR_STEPS = 10
_EVIDENCE = 15.0
"""The nats about the actions that a merge may lose by chance."""
_GAIN = 0.001
"""In the chance of the next state, by which a finer grouping must be better."""
_PLAUSIBLE = 0.03
"""A transition with at least this probability is one that a state is known to make."""
_STRAY = 0.02
"""A cluster with this share of its neighbour's visits may be that neighbour, misread."""


def find_states(
    z: Float32s, steps: Transitions, radius: float, run: Run
) -> tuple[Float32s, Int64s, Int64s]:
    """The centres, each centre's state, and each frame's state.

    Points within `radius` of each other are taken to be one state. The commonest state is 0.
    """
    points = z[steps.seen]
    centres = _cover(points, radius, run)
    found, _ = Centres(centres).nearest(
        points, lambda done: run.report("clustering", done, len(points))
    )
    _, found, sizes = np.unique(found, return_inverse=True, return_counts=True)
    order = np.argsort(-sizes, kind="stable")
    centres = means_by(found, points)[order]
    frames = np.zeros(steps.frame_count, np.int64)
    frames[steps.seen] = np.argsort(order)[found]

    neighbours, distances = _larger_neighbours(centres, run)
    reaches = _reaches(centres, frames, steps, radius)
    itself = np.arange(len(centres))
    groupings = [_joined(np.where(distances <= reach, neighbours, itself)) for reach in reaches]
    states = _most_predictable(_seeing_actions(groupings, frames, steps), frames, steps)
    for done in range(_ROUNDS):
        run.report("merging", done, _ROUNDS)
        _, largest = np.unique(states, return_index=True)
        merged = _joined(_misread(states[frames], steps, states[neighbours[largest]]))
        if merged.max() == states.max():
            break
        states = merged[states]
    states = np.argsort(np.argsort(-np.bincount(states, sizes[order]), kind="stable"))[states]
    return centres, states, states[frames]


def _cover(points: Float32s, radius: float, run: Run) -> Float32s:
    """Points, no two within `radius`, such that every point is within `radius` of one."""
    centres = points[:1]
    for start in range(0, len(points), _BATCH):
        run.report("clustering", start, len(points), centres=len(centres))
        batch = points[start : start + _BATCH]
        uncovered = batch[Centres(centres).nearest(batch)[1] > radius]
        opened = []
        while len(uncovered):
            opened.append(uncovered[0])
            uncovered = uncovered[np.linalg.norm(uncovered - uncovered[0], axis=1) > radius]
        if opened:
            centres = np.concatenate([centres, opened])
        if len(centres) >= MAX_CENTRES:  # The rest count as unknown, and the report says so.
            break
    return centres


def _larger_neighbours(centres: Float32s, run: Run) -> tuple[Int64s, Float32s]:
    """Each centre's nearest among those before it. The first has itself."""
    neighbours = np.zeros(len(centres), np.int64)
    for block, closeness in Centres(centres).blocks(centres):
        run.report("clustering", block.start, len(centres))
        earlier = np.tri(len(closeness), len(centres), block.start - 1, bool)
        neighbours[block] = np.where(earlier, closeness, -np.inf).argmax(1)
    return neighbours, np.linalg.norm(centres - centres[neighbours], axis=1)


def _reaches(centres: Float32s, frames: Int64s, steps: Transitions, radius: float) -> list[float]:
    """Distances over which to try joining centres: from `radius` to half a typical step."""
    sample = slice(None, None, len(steps) // 20_000 + 1)
    moves = centres[frames[steps.after[sample]]] - centres[frames[steps.before[sample]]]
    lengths = np.linalg.norm(moves, axis=1)
    step = np.median(lengths[lengths >= lengths.mean() / 2])  # Many steps change nothing.
    reaches = [radius]
    while 1.2 * reaches[-1] <= step / 2:
        reaches.append(1.2 * reaches[-1])
    return reaches


def _seeing_actions(groupings: list[Int64s], frames: Int64s, steps: Transitions) -> list[Int64s]:
    """These ever coarser groupings, up to the first that loses sight of the actions.

    What is left of the lighting says nothing about which action was taken. A real difference, such
    as an open door, usually does.
    """
    finest = groupings[0][frames]
    for count, coarser in enumerate(groupings[1:], 1):
        if _evidence_lost(finest, coarser[frames], steps) > _EVIDENCE:
            return groupings[:count]
    return groupings


def _most_predictable(groupings: list[Int64s], frames: Int64s, steps: Transitions) -> Int64s:
    """The coarsest grouping, unless a finer one foretells the next state better.

    That keeps apart what the actions treat alike, such as two orders of a puzzle's tiles. Lighting
    foretells itself too, but it cuts the states into sets that no step joins.
    """
    best = groupings[-1]
    foresight, parts = _foresight(best[frames], steps), _largest_part(best[frames], steps)
    for finer in reversed(groupings[:-1]):
        found = _foresight(finer[frames], steps)
        if found > foresight + _GAIN and _largest_part(finer[frames], steps) > 0.9 * parts:
            best, foresight = finer, found
    return best


def _foresight(states: Int64s, steps: Transitions) -> float:
    """The mean chance of each step's outcome, by the other steps with its state and action."""
    pairs = states[steps.before] * steps.action_count + steps.actions
    _, outcomes, alike = np.unique(
        pairs * (states.max() + 1) + states[steps.after], return_inverse=True, return_counts=True
    )
    return float(np.mean((alike[outcomes] - 1) / np.maximum(np.bincount(pairs)[pairs] - 1, 1)))


def _largest_part(states: Int64s, steps: Transitions) -> int:
    """The steps in the largest set of states that steps join."""
    before = states[steps.before]
    return int(np.bincount(_linked(before, states[steps.after], states.max() + 1)[before]).max())


def _evidence_lost(fine: Int64s, coarse: Int64s, steps: Transitions) -> float:
    """The most nats by which, within one coarse move, fine states tell the action better."""
    moves, alike, others = _other_steps(coarse, steps)
    guess = (alike + 1 / steps.action_count) / (others + 1)
    _, alike, others = _other_steps(fine, steps)
    refined = (alike + _PRIOR_STEPS * guess) / (others + _PRIOR_STEPS)
    return float(np.bincount(moves, np.log(refined / guess)).max())


def _other_steps(states: Int64s, steps: Transitions) -> tuple[Int64s, Int64s, Int64s]:
    """Each step's move, and how many other steps made it: with the same action, and with any."""
    keys = states[steps.before] * (states.max() + 1) + states[steps.after]
    _, moves, made = np.unique(keys, return_inverse=True, return_counts=True)
    keys = moves * steps.action_count + steps.actions
    _, ways, made_so = np.unique(keys, return_inverse=True, return_counts=True)
    return moves, made_so[ways] - 1, made[moves] - 1


def _joined(partners: Int64s) -> Int64s:
    """Number the groups that come of joining each item to its partner."""
    return _linked(np.arange(len(partners)), partners, len(partners))


def _linked(ones: Int64s, others: Int64s, count: int) -> Int64s:
    links = scipy.sparse.csr_array((np.ones(len(ones)), (ones, others)), (count, count))
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1].astype(np.int64)


def _misread(states: Int64s, steps: Transitions, neighbours: Int64s) -> Int64s:
    """For each state, the one that it is really a view of: usually itself.

    A picture with the agent half hidden falls outside its state's cluster. The sign of that is a
    state that turns up where another was expected, and then does just what the other would.
    """
    count = len(neighbours)
    counts = Counts.of(states, steps, count)
    sizes = np.bincount(states[steps.seen], minlength=count)
    before, after = states[steps.before], states[steps.after]
    expected = counts.likeliest[before, steps.actions]
    entries = np.bincount(after[before != after], minlength=count)

    # A step that leads to a smaller state than expected may be a misread observation.
    odd = np.flatnonzero(
        (before != after) & (sizes[expected] >= sizes[after]) & (expected != after)
    )
    observed, instead = after[odd], expected[odd]
    surprises = np.bincount(observed, minlength=count)
    partners = np.where(surprises > 0, _commonest(observed, instead, count), neighbours)

    agree, differ = _next_steps(counts, states, steps, odd, instead)
    agreed, differed = np.bincount(observed, agree, count), np.bincount(observed, differ, count)
    alike = (surprises >= 0.4 * entries) & (agreed > 4 * differed)
    terminal = np.bincount(after, steps.terminations, count) > 0
    stray = (surprises >= 0.5 * entries) & (sizes <= _STRAY * sizes[partners]) & ~terminal
    return np.where(alike | (stray & (differed <= agreed + 1)), partners, np.arange(count))


def _next_steps(
    counts: Counts, states: Int64s, steps: Transitions, odd: Int64s, instead: Int64s
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Whether the step after each odd one is, or is not, one that `instead` is known to make."""
    following = np.minimum(odd + 1, len(steps) - 1)
    actions, outcomes = steps.actions[following], states[steps.after[following]]
    outcomes = np.where(outcomes == states[steps.after[odd]], instead, outcomes)
    known = counts.pairs * counts.state_count + counts.next_states
    made = (instead * counts.action_count + actions) * counts.state_count + outcomes
    plausible = np.isin(made, known[counts.probabilities >= _PLAUSIBLE])
    testable = (steps.before[following] == steps.after[odd]) & (counts.tries[instead, actions] > 0)
    return testable & plausible, testable & ~plausible


def _commonest(groups: Int64s, values: Int64s, count: int) -> Int64s:
    votes = scipy.sparse.csr_array((np.ones(len(groups)), (groups, values)), (count, count))
    return votes.argmax(1)
