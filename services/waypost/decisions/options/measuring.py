"""What trained options do, measured on fresh episodes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from waypost.decisions.options.episodes import Episodes
from waypost.decisions.options.learner import Learner
from waypost.decisions.options.objective import bottleneck, empowerment
from waypost.decisions.options.recipe import Recipe
from waypost.decisions.options.vector_envs import (
    IndexedVectorEnv,
    Indices,
    PassageVectorEnv,
    TabularVectorEnv,
    within_reach,
)
from waypost.neural import seeded
from waypost.run import Run
from waypost.snapshot import Arrays

_TABLE_STEPS, _STEPPED_EPISODES = 1 << 18, 1024
_KEPT_ENDS = 256
_COLLAPSED = 0.2  # Of the ceiling.


@dataclass(frozen=True)
class Measured:
    """Arrays are [option, episode, step], and states are those of `envs`."""

    states: Indices
    actions: Indices
    bits: NDArray[np.float32]
    """Each step's KL."""
    counted: NDArray[np.bool_]
    """The steps that a state's score is the mean of."""
    report: dict[str, Any]

    def by_state(
        self, names: Indices, count: int
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Score and traffic of a model's `count` states, of which `names` gives those of `envs`.

        A visit is a step taken there. Arriving as the episode ends shows nothing, so is none.
        """
        states = names[self.states[..., :-1]]
        deciding = states[self.counted]
        visits = np.bincount(states.ravel(), minlength=count)
        bits = np.bincount(deciding, self.bits[self.counted], count)
        score = bits.clip(min=0) / np.bincount(deciding, minlength=count).clip(min=1)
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
            typical.append(states[option, arriving[moves.argmin()]])
        return {"end_states": ends[:, :_KEPT_ENDS].copy(), "trajectories": np.array(typical)}


def discover(envs: IndexedVectorEnv, recipe: Recipe, seed: int, device: str, run: Run) -> Measured:
    """Train options in `envs`, then measure them."""
    with seeded(seed):
        learner = Learner(envs, recipe, seed, device, run)
        learner.train()
        episodes = _TABLE_STEPS // recipe.horizon if recipe.cheap_steps else _STEPPED_EPISODES
        with torch.no_grad():
            played = learner.play(max(episodes // learner.progress.options, 4))
    bits, counted = _information(envs, played)
    return Measured(played.states, played.actions, bits, counted, _report(learner, played))


def _information(
    envs: IndexedVectorEnv, played: Episodes
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Each step's KL in bits, and whether it counts.

    In a passage, as in `routes`, only the choice of the way on counts, once each time that the
    agent enters: with many options or spawns, some stop or set out in every cell. Setting out
    counts from a single spawn, and in a cell that nothing enters.
    """
    bits = bottleneck(played.mean, played.log_std).cpu().numpy() / math.log(2)
    if not isinstance(envs, PassageVectorEnv):
        return bits, np.ones(bits.shape, bool)
    steering = bottleneck(played.mean[..., 1:], played.log_std[..., 1:]).cpu().numpy() / math.log(2)
    states = played.states[..., :-1]
    narrow = envs.passages[states]
    entering = np.diff(states, prepend=states[..., :1]) != 0
    entered = np.bincount(states[entering], minlength=len(envs)) > 0
    entering[..., 0] = envs.one_start | ~entered[states[..., 0]]
    return np.where(narrow, steering, bits), entering | ~narrow


def _report(learner: Learner, played: Episodes) -> dict[str, Any]:
    progress, recipe = learner.progress, learner.recipe
    bits = max(empowerment(played.log_q, progress.options).mean().item() / math.log(2), 0.0)
    ceiling = _ceiling(learner.envs, recipe)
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
        "options": progress.options,
        "episodes": progress.episodes,
        "steps": progress.episodes * recipe.horizon,
        "saturated": progress.saturated,
        "device": learner.device.type,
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
