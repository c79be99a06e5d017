"""What trained options do, measured on fresh episodes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.decisions.options.recipe import Recipe
from waypost.decisions.options.vector_envs import (
    IndexedVectorEnv,
    Indices,
    TabularVectorEnv,
    within_reach,
)
from waypost.snapshot import Arrays

_KEPT_ENDS = 256
_COLLAPSED = 0.2  # Of the ceiling.


@dataclass(frozen=True)
class Measured:
    """Arrays are [option, episode, step], and states are those of `envs`."""

    states: Indices
    actions: Indices
    bits: NDArray[np.float32]
    """Each step's KL."""
    arriving: NDArray[np.bool_]
    """The steps that begin a visit: every one, except that staying in a region is one visit."""
    report: dict[str, Any]

    def by_state(
        self, names: Indices, count: int
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Score and traffic of a model's `count` states, of which `names` gives those of `envs`.

        Arriving as the episode ends shows nothing, so is no visit.
        """
        states = names[self.states[..., :-1]]
        visits = np.bincount(states[self.arriving], minlength=count)
        score = np.bincount(states.ravel(), self.bits.ravel(), count).clip(min=0) / visits.clip(
            min=1
        )
        traffic = visits / states[..., 0].size
        return np.where(visits > 0, score, np.nan).astype(np.float32), traffic.astype(np.float32)

    def extras(self, names: Indices) -> Arrays:
        """For each option, a sample of its end states, and its most direct way to the commonest."""
        states = names[self.states].astype(np.int32)
        ends = states[..., -1]
        typical = []
        for option in range(len(states)):
            values, counts = np.unique(ends[option], return_counts=True)
            arriving = np.flatnonzero(ends[option] == values[counts.argmax()])
            moves = np.count_nonzero(np.diff(states[option, arriving]), axis=1)
            arriving = arriving[np.argsort(moves, kind="stable")]
            # The most direct from each start; of those, the longest.
            direct = np.unique(states[option, arriving, 0], return_index=True)[1]
            typical.append(states[option, arriving[direct.max()]])
        return {"end_states": ends[:, :_KEPT_ENDS].copy(), "trajectories": np.array(typical)}


def summary(
    envs: IndexedVectorEnv, recipe: Recipe, bits: float, options: int, episodes: int
) -> dict[str, Any]:
    """For a model's report, given the empowerment in `bits`."""
    ceiling = _ceiling(envs, recipe)
    problems = []
    if ceiling == 0:
        problems.append("collapsed: the agent cannot leave its spawn, so there is nothing to learn")
    elif bits < _COLLAPSED * ceiling:
        advice = "lower `beta` or raise `episodes`"
        problems.append(f"collapsed: empowerment is {bits:.2f} of {ceiling:.2f} bits; {advice}")
    return {
        "empowerment_bits": bits,
        "empowerment_ceiling_bits": ceiling,
        "collapsed": bool(problems),
        "options": options,
        "episodes": episodes,
        "steps": episodes * recipe.horizon,
        "problems": problems,
    }


def _ceiling(envs: IndexedVectorEnv, recipe: Recipe) -> float:
    """log₂ of the fewer of the options and the states within reach, as a mean over spawns.

    Where states are not listed, those that the last episodes saw stand in for them.
    """
    if not isinstance(envs, TabularVectorEnv):
        return math.log2(min(recipe.options, len(envs)))
    # After k steps, either k + 1 states are in reach or no more ever will be.
    steps = min(recipe.horizon, recipe.options)
    reach = [len(within_reach(envs.successors, spawn, steps)) for spawn in envs.spawns[:, None]]
    return float(np.log2(np.minimum(reach, recipe.options)).mean())
