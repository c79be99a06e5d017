"""Fit a rule to steps between grids of codes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from waypost.abstraction.tiles.features import (
    DIRECTIONS,
    Codes,
    Shape,
    describe,
    local_features,
    step_costs,
    tile_costs,
)
from waypost.abstraction.tiles.rule import Rule, step_features
from waypost.abstraction.tiles.trees import LEAF, fit_tree, leaves_of
from waypost.arrays import Float32s, Int32s, Int64s
from waypost.compiled import compiled
from waypost.run import Run

_COLUMNS = "before", "actions", "after", "rewards", "ends"
_UNCHANGED = 1000
"""Tiles that stay as they are, drawn for each tree at first. Those that it gets wrong are added."""
_PASSES = 8
_DISTINCT_REWARDS = 12
"""With more, the tree tells rewards apart only by whether they are above or below the median."""
_FEW = 100
"""With fewer steps than this, a code's changes may follow the actions by chance."""
_MISREAD = 0.01
"""The share of pictures in which the agent may seem to be in two places."""


@dataclass(frozen=True, eq=False)
class Steps:
    shape: Shape
    action_count: int
    code_count: int
    before: Codes
    actions: Int64s
    after: Codes
    rewards: Float32s
    ends: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.actions)

    def recoded(self, codes: Codes) -> Self:
        count = int(codes.max()) + 1
        return replace(self, code_count=count, before=codes[self.before], after=codes[self.after])

    def arrays(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _COLUMNS}

    def select(self, rows: NDArray[np.bool_] | slice) -> Self:
        return replace(self, **{name: column[rows] for name, column in self.arrays().items()})

    def followed_by(self, other: Self) -> Self:
        pairs = zip(self.arrays().items(), other.arrays().values(), strict=True)
        joined: dict[str, Any] = {name: np.concatenate([a, b]) for (name, a), b in pairs}
        return replace(self, **joined)

    @cached_property
    def counts(self) -> tuple[Int64s, Int64s]:
        """Of each code, before each step and after it."""
        nobody = np.zeros(self.code_count, bool)
        return describe(self.before, self.shape, nobody)[1], describe(
            self.after, self.shape, nobody
        )[1]


@dataclass(frozen=True, eq=False)
class Fit:
    rule: Rule
    outcome_nats: float
    """What it takes to describe the steps' rewards and ends, given the rule."""


def fit_rule(steps: Steps, run: Run) -> Fit:
    """Outcomes are fitted to the steps as the rule expects them, not as they turned out.

    So the risk of a slip or of a wandering enemy falls on the step that runs it. A gain that came
    by such an accident is left out, or plans would loiter for it.
    """
    rule, predicted = _fit_tiles(steps, run)
    lucky = _agent_missed(rule, predicted, steps) & (steps.rewards > np.median(steps.rewards))
    steps, predicted = steps.select(~lucky), predicted[~lucky]
    features = step_features(rule.is_agent, steps.before, steps.shape, steps.actions, predicted)
    labels = _outcome_labels(steps)
    outcome = fit_tree(features, labels, step_costs(steps.code_count))
    leaves = leaves_of(outcome, features)
    visits = np.bincount(leaves, minlength=len(outcome))
    rewards, ends = (
        np.bincount(leaves, values, len(outcome)) / visits.clip(1)
        for values in (steps.rewards, steps.ends)
    )
    nats = entr(np.bincount(leaves * 256 + labels)).sum() - entr(visits).sum()
    nats += lucky.sum() * np.log(len(lucky))
    return Fit(replace(rule, outcome=outcome, rewards=rewards, ends=ends, visits=visits), nats)


def _fit_tiles(steps: Steps, run: Run) -> tuple[Rule, Codes]:
    """A rule in which nothing pays or ends, and what it expects after each step."""
    is_agent = _agent_codes(steps)
    agents, counts, facts = describe(steps.before, steps.shape, is_agent)
    no_outcome = np.array([[LEAF, 0, 0, 0]], np.int32), np.zeros(1), np.zeros(1), np.ones(1, int)
    costs, codes, size = tile_costs(len(is_agent)), len(is_agent), steps.before.shape[1]
    chosen = steps.before != steps.after
    stale = np.unique(_groups(steps, np.flatnonzero(chosen)))
    totals = np.array([counts[steps.actions == a].sum(0) for a in range(steps.action_count)])
    shares = np.zeros(totals.size)
    shares[stale] = _UNCHANGED / totals.ravel()[stale]
    _draw(steps.before, steps.actions, shares.reshape(totals.shape), chosen)
    trees: dict[int, Int32s] = {}
    for done in range(_PASSES):
        samples = np.flatnonzero(chosen)
        groups = _groups(steps, samples)
        for group in stale.tolist():
            run.report("fitting the rule", done, _PASSES)
            rows, tiles = np.divmod(samples[groups == group], size)
            local = local_features(steps.before, steps.shape, agents, rows, tiles)
            trees[group] = fit_tree(
                np.hstack([local, facts[rows]]), steps.after[rows, tiles], costs
            )
        roots, nodes = _joined(trees, steps.action_count, codes)
        rule = Rule(is_agent, counts.mean(0), roots, nodes, *no_outcome)
        predicted = rule.predict(steps.before, steps.shape, steps.actions)
        missed = np.flatnonzero((predicted != steps.after) & ~chosen)
        if not len(missed):
            break
        chosen.ravel()[missed], stale = True, np.unique(_groups(steps, missed))
    return rule, predicted


def mistakes(rule: Rule, steps: Steps) -> NDArray[np.bool_]:
    """2 × steps: whether the rule is wrong about any tile, and about the agent or the outcome."""
    predicted = rule.predict(steps.before, steps.shape, steps.actions)
    leaves = rule.leaves(steps.before, steps.shape, steps.actions, predicted)
    outcome = np.abs(rule.ends[leaves] - steps.ends) > 0.5
    outcome |= np.abs(rule.rewards[leaves] - steps.rewards) > np.ptp(steps.rewards) / 2 + 1e-6
    wrong = (predicted != steps.after).any(1)
    return np.array([wrong, _agent_missed(rule, predicted, steps) | outcome])


def _agent_missed(rule: Rule, predicted: Codes, steps: Steps) -> NDArray[np.bool_]:
    rows, tiles = np.nonzero(predicted != steps.after)
    agent = rule.is_agent[predicted[rows, tiles]] | rule.is_agent[steps.after[rows, tiles]]
    return np.bincount(rows[agent], minlength=len(steps)) > 0


def _groups(steps: Steps, samples: Int64s) -> Int64s:
    """Which tree each tile belongs to. `samples` counts tiles through all the steps."""
    actions = steps.actions[samples // steps.before.shape[1]]
    return actions * steps.code_count + steps.before.ravel()[samples]


@compiled
def _draw(
    states: Codes, actions: Int64s, shares: NDArray[np.float64], chosen: NDArray[np.bool_]
) -> None:
    """Mark a share of each action's and code's tiles, spread evenly by the golden ratio."""
    phase = 0.0
    for row in range(len(states)):
        for tile in range(states.shape[1]):
            phase += 0.6180339887498949
            phase -= phase >= 1
            chosen[row, tile] |= phase < shares[actions[row], states[row, tile]]


def _joined(trees: dict[int, Int32s], actions: int, codes: int) -> tuple[Int32s, Int32s]:
    roots, parts, count = np.full(actions * codes, -1, np.int32), [np.zeros((0, 4), np.int32)], 0
    for group, tree in trees.items():
        parts.append(tree.copy())
        parts[-1][tree[:, 0] != LEAF, 2:] += count
        roots[group], count = count, count + len(tree)
    return roots.reshape(actions, codes), np.vstack(parts)


def _outcome_labels(steps: Steps) -> Int64s:
    values, kinds = np.unique(steps.rewards, return_inverse=True)
    if len(values) > _DISTINCT_REWARDS:
        kinds = np.sign(steps.rewards - np.median(steps.rewards)).astype(np.int64) + 1
    return 2 * kinds + steps.ends


def _agent_codes(steps: Steps) -> NDArray[np.bool_]:
    """The codes of the agent in all its guises, of which every state holds just one.

    They are taken in the order of how much the action says about how their tile changes.
    """
    (rows, columns), (counts, counts_after) = steps.shape, steps.counts
    both = np.vstack([counts, counts_after])
    tiles = steps.before[:, : rows * columns]
    moved = (tiles != steps.after[:, : rows * columns]).reshape(-1, rows, columns)
    moved = np.pad(moved, ((0, 0), (1, 1), (1, 1)))
    beside = np.unique(np.vstack([steps.before, steps.after])[:, rows * columns :])
    single = (both > 1).sum(0) <= _MISREAD * (both > 0).sum(0)
    information = {}
    for code in np.setdiff1d(np.flatnonzero(single & both.any(0)), beside).tolist():
        held = np.flatnonzero(counts[:, code])
        y, x = np.divmod((tiles[held] == code).argmax(1), columns)
        effect = steps.after[held, y * columns + x].astype(np.int64)
        for down, across in DIRECTIONS:
            effect = 2 * effect + moved[held, y + 1 + down, x + 1 + across]
        effect *= moved[held, y + 1, x + 1]
        actions = steps.actions[held]
        apart = _nats(effect) + _nats(actions) - entr(len(held))
        shared = apart - _nats(effect * steps.action_count + actions)
        information[code] = shared / (len(held) + _FEW)
    is_agent, covered = np.zeros(steps.code_count, bool), np.zeros(len(both), bool)
    for code in sorted(information, key=information.__getitem__, reverse=True):
        holds = both[:, code] > 0
        if covered[holds].mean() <= _MISREAD:
            is_agent[code], covered = True, covered | holds
    return is_agent & (covered[: len(steps)].mean() > 0.9)


def _nats(labels: Int64s) -> float:
    """n × the entropy of n labels, less n log n."""
    return float(entr(np.bincount(labels)).sum())
