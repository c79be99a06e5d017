"""Play episodes in a model's real environment, beside its teacher and random play."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.controller import Controller
from waypost.abstraction.policy import greedy_teacher
from waypost.errors import InvalidInput, Refused
from waypost.experience.rollout import Batch, Policy, play, random_policy
from waypost.experience.simulator import Env, Simulator
from waypost.model.model import ABSTRACTION, MINIGRID, Model
from waypost.run import Run

MAX_EPISODES = 1_000_000


@dataclass(frozen=True)
class Score:
    mean: float
    """The mean undiscounted return."""
    error: float
    """Its standard error: NaN after one episode."""
    steps: float
    """The mean length of an episode."""
    agreement: float | None
    """The share of steps on which the teacher would have done the same, if there is a teacher."""


def evaluate(
    model: Model,
    world: str | Env | None = None,
    *,
    episodes: int = 100,
    seed: int = 0,
    kind: str | None = None,
    run: Run | None = None,
) -> dict[str, Score]:
    """Score "vi", "mean_q", "teacher" and "random", or as many of them as the model has.

    `kind` picks one of the first two. All play the episodes with seeds `seed`, `seed` + 1, and
    so on. `world` is a Gymnasium id or environment, by default the model's own.
    """
    if not 1 <= episodes <= MAX_EPISODES or seed < 0:
        message = f"episodes must be from 1 to {MAX_EPISODES:,}, and seed must not be negative"
        raise InvalidInput("BAD_REQUEST", message)
    simulator = world_of(model, world)
    seeds = seeds_of(model, seed, episodes)
    teacher = teacher_player(model)
    taught = isinstance(model.controller, Controller) and model.controller.mean_q is not None
    kinds = [kind] if kind else ["vi", "mean_q"] if taught else ["vi"]
    players = {name: policy_player(model, name) for name in kinds}
    if teacher:
        players["teacher"] = teacher
    players["random"] = random_policy(simulator, seed)
    return {
        name: score(simulator, player, seeds, teacher, run, f"playing {name}")
        for name, player in players.items()
    }


def world_of(model: Model, world: str | Env | None) -> Simulator:
    """The environment to play in, checked against the model."""
    controller = model.controller
    model.need(controller or model.table_navigator, "episodes", f"{ABSTRACTION}, or {MINIGRID}")
    if world is not None:
        given = Simulator.from_id(world) if isinstance(world, str) else Simulator.from_env(world)
    elif env_id := controller.env_id if controller else model.origin.world:
        # The file may come from anyone, so it must not choose a module to import.
        given = Simulator.from_id(env_id, registered_only=True, words=True)
    else:
        message = f"the model was learned from {model.origin.world}; name a world to play in"
        raise Refused("NO_ENVIRONMENT", message)
    if controller:
        spec, actions = controller.estimator.spec, controller.actions
        # A model of tiles takes grids of any size, and checks each picture as it comes.
        any_size = model.dynamics is None and given.action_count == actions.count
        if not (any_size or given.fits(spec, actions)):
            has, needs = (
                (given.spec.describe(), given.action_count),
                (spec.describe(), actions.count),
            )
            message = "{} has {} and {} actions, but the model needs {} and {}"
            raise InvalidInput("BAD_WORLD", message.format(given.name, *has, *needs))
        tasks = model.dynamics is not None and model.dynamics.rewards.shape[2] > 1 and world is None
        return replace(given, tasks=tasks, read_as=(spec, actions))
    if not given.is_minigrid:
        raise InvalidInput("BAD_WORLD", f"{given.name} is not a MiniGrid world")
    return given


def seeds_of(model: Model, first: int, episodes: int) -> Sequence[int]:
    """A table knows one layout, which is the one that its training seed gives."""
    if model.table_navigator:
        return [model.origin.seed] * episodes
    return range(first, first + episodes)


def policy_player(model: Model, kind: str | None) -> Policy:
    """What `policy.act` does, for many observations at once. A table follows its plan to win."""
    if model.table_navigator and kind in ("vi", None):
        plan = model.plan_mission().actions
        return lambda batch: np.take(plan, batch.steps, mode="wrap")
    return model.policy(kind=kind).player


def teacher_player(model: Model) -> Policy | None:
    """The best action by the Q-values inside the encoder, if the model had a teacher."""
    controller = model.controller
    if not isinstance(controller, Controller) or not (teacher := controller.estimator.teacher()):
        return None
    return partial(greedy_teacher, teacher, controller.counts.action_count)


def score(
    simulator: Simulator,
    player: Policy,
    seeds: Sequence[int],
    teacher: Policy | None = None,
    run: Run | None = None,
    stage: str = "playing",
) -> Score:
    """Play one episode for each seed."""
    agreed = 0

    def watched(batch: Batch) -> NDArray[np.int64]:
        nonlocal agreed
        actions = player(batch)
        agreed += int((teacher(batch) == actions).sum()) if teacher else 0
        return actions

    played = play(simulator, watched, seeds, run, stage)
    returns, steps = played.returns, int(played.lengths.sum())
    error = returns.std(ddof=1) / math.sqrt(len(seeds)) if len(seeds) > 1 else math.nan
    agreement = agreed / steps if teacher else None
    return Score(float(returns.mean()), float(error), steps / len(seeds), agreement)
