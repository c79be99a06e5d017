"""Plan in one level, for a goal or for the world's own reward."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from waypost.abstraction.tiles.features import Codes, Shape
from waypost.abstraction.tiles.rule import Rule
from waypost.abstraction.tiles.search import FINAL, UNKNOWN, Unrolled, unroll
from waypost.arrays import Float64s, Int64s
from waypost.deadline import check_deadline
from waypost.errors import LimitExceeded, Refused
from waypost.mdp import Mdp

MAX_STATES = 1_000_000
MAX_CODES_HELD = 128 << 20
"""States × tiles."""
EXHAUSTIVE_STATES = 20_000
"""This many are searched breadth first, which gives a best plan."""

_NEGLIGIBLE = 1e-3  # Of the largest reward.


@dataclass(frozen=True)
class Course:
    """A plan: the actions, and the states from the start to the end."""

    states: Codes
    actions: list[int]
    total: float = 0.0
    """The sum of the rewards that the rule expects on the way."""


def budget(size: int) -> int:
    """The most states of `size` codes that one search may hold."""
    return min(MAX_STATES, MAX_CODES_HELD // size)


def over_budget(what: str, limit: int) -> LimitExceeded:
    return LimitExceeded("SEARCH_BUDGET", f"{what} within the budget of {limit:,} states")


@dataclass(frozen=True, eq=False)
class Planner:
    rule: Rule
    discount: float

    def to_goal(self, shape: Shape, start: Codes, goals: Codes, limit: int) -> Course:
        level = unroll(self.rule, shape, start, min(EXHAUSTIVE_STATES, limit), goals)
        if not (level.found or level.complete):
            check_deadline()
            level = unroll(self.rule, shape, start, limit, goals, progress=0 * self._progress)
        if level.complete:
            message = f"none of the {len(level.states):,} states that can follow is the goal"
            raise Refused("NO_PATH", message)
        if not level.found:
            raise over_budget("no route to the goal was found", limit)
        states, actions = level.path_to(len(level.states) - 1)
        return Course(level.states[states], actions)

    def for_reward(self, shape: Shape, start: Codes, limit: int) -> Course:
        """Where there is nothing to gain, the plan avoids loss."""
        few, gains, wins = min(EXHAUSTIVE_STATES, limit), self.gains, self._wins
        # If nothing else pays or costs on the way, the nearest win is the best.
        plain = not self._progress[self.rule.ends < FINAL].any() and not self._risky
        level = unroll(self.rule, shape, start, few, wins=wins & plain)
        value, course = self._solved(level)
        if level.complete or level.found or not (gains > 0).any():
            return course
        won = wins[level.leaves[level.leaves != UNKNOWN]].any()
        for size in (few, limit):
            check_deadline()
            level = unroll(self.rule, shape, start, size, wins=wins, progress=self._progress)
            value, course = max((value, course), self._solved(level), key=lambda pair: pair[0])
            if level.complete or (value > 0 and (won or level.found or not wins.any())):
                return course
        if value <= 0:
            raise over_budget("no reward was found", limit)
        return course

    @cached_property
    def gains(self) -> Float64s:
        """By leaf: the reward beyond the usual one, which an episode's end stops for ever.

        So a state from which nothing is known is worth 0, even where every step is charged for.
        """
        rule = self.rule
        usual = rule.rewards[rule.visits.argmax()]
        gains = rule.rewards - usual * (1 + rule.ends * self.discount / (1 - self.discount))
        gains[rule.visits == 0] = 0
        gains[np.abs(gains) < _NEGLIGIBLE * np.abs(gains).max()] = 0
        return gains

    @cached_property
    def _wins(self) -> NDArray[np.bool_]:
        """The leaves that end an episode about as well as any."""
        final = self.gains * (self.rule.ends >= FINAL)
        return (final > 0) & (final >= 0.9 * final.max())

    @property
    def _risky(self) -> bool:
        return bool(((self.rule.ends > 0) & (self.rule.ends < FINAL)).any())

    @cached_property
    def _progress(self) -> Int64s:
        return np.sign(self.gains).astype(np.int64)

    def _solved(self, level: Unrolled) -> tuple[float, Course]:
        solution = as_mdp(level, self.rule, self.gains).solve(self.discount, 1e-9)
        path, state = dict[int, int](), 0
        while state not in path and solution.policy[state] >= 0:
            path[state] = int(solution.policy[state])
            state = int(level.successors[state, path[state]])
        states, actions = list(path), list(path.values())
        leaves = level.leaves[states, actions]
        running = np.cumprod(np.append(1, 1 - self.rule.ends[leaves]))[:-1]
        course = Course(
            level.states[[*states, state]], actions, float(running @ self.rule.rewards[leaves])
        )
        return float(solution.values[0]), course


def as_mdp(level: Unrolled, rule: Rule, rewards: Float64s) -> Mdp:
    """With each leaf's reward from `rewards`. Episodes end in one more state."""
    count, actions = level.successors.shape
    rows = np.flatnonzero(level.leaves != UNKNOWN)
    leaves, following = level.leaves.ravel()[rows], level.successors.ravel()[rows]
    ending = rule.ends[leaves]
    weights = np.concatenate([1 - ending, ending])
    pairs = np.tile(rows, 2), np.concatenate([following, np.full_like(following, count)])
    some = weights > 0
    matrix = sparse.csr_array(
        (weights[some], (pairs[0][some], pairs[1][some])), ((count + 1) * actions, count + 1)
    )
    paid = np.zeros((count + 1, actions))
    paid.ravel()[rows] = rewards[leaves]
    return Mdp(matrix, paid)
