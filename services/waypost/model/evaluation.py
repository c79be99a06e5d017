"""Play episodes in a model's real environment, beside its teacher and random play."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.encoder import Encoder
from waypost.errors import InvalidInput, Refused
from waypost.experience.simulator import Env, Simulator
from waypost.model.model import ABSTRACTION, MINIGRID, Model
from waypost.run import Run

MAX_EPISODES = 1_000_000
_AT_ONCE = 100


@dataclass(frozen=True)
class Turn:
    """What a player is shown of the episodes that are still running."""

    step: int
    observations: list[Any]
    infos: list[dict[str, Any]]


Player: TypeAlias = Callable[[Turn], NDArray[np.int64]]
"""Gives an action for each running episode."""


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
    kinds = [kind] if kind else ["vi", "mean_q"] if teacher else ["vi"]
    players = {name: policy_player(model, name) for name in kinds}
    if teacher:
        players["teacher"] = teacher
    rng = np.random.default_rng(seed)
    players["random"] = lambda turn: rng.integers(simulator.action_count, size=len(turn.infos))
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
        given = Simulator.from_id(env_id, registered_only=True)
    else:
        message = f"the model was learned from {model.origin.world}; name a world to play in"
        raise Refused("NO_ENVIRONMENT", message)
    if controller:
        has = given.layout.describe(), given.action_count
        needs = controller.estimator.encoder.layout.describe(), controller.counts.action_count
        if has != needs:
            message = "{} has {} and {} actions, but the model needs {} and {}"
            raise InvalidInput("BAD_WORLD", message.format(given.name, *has, *needs))
    elif not given.is_minigrid:
        raise InvalidInput("BAD_WORLD", f"{given.name} is not a MiniGrid world")
    return given


def seeds_of(model: Model, first: int, episodes: int) -> Sequence[int]:
    """A table knows one layout, which is the one that its training seed gives."""
    if model.table_navigator:
        return [model.origin.seed] * episodes
    return range(first, first + episodes)


def policy_player(model: Model, kind: str) -> Player:
    """What `policy.act` does, for many observations at once. A table follows its plan to win."""
    if model.table_navigator and kind == "vi":
        plan = model.plan_mission().actions
        return lambda turn: np.full(len(turn.infos), plan[turn.step % len(plan)])
    policy = model.policy(kind=kind)

    def player(turn: Turn) -> NDArray[np.int64]:
        states = model.abstract_states(turn.observations)
        actions = policy.actions[states].astype(np.int64)
        for index in np.flatnonzero(~policy.choices.usable[states]):
            actions[index] = policy.step(turn.observations[index]).action
        return actions

    return player


def teacher_player(model: Model) -> Player | None:
    """The best action by the Q-values inside the encoder, if the model had a teacher."""
    controller = model.controller
    if controller is None or (teacher := controller.estimator.encoder.teacher()) is None:
        return None
    return lambda turn: _greedy(teacher, controller.counts.action_count, turn)


def _greedy(teacher: Encoder, action_count: int, turn: Turn) -> NDArray[np.int64]:
    outputs = teacher.encode(teacher.layout.batch(turn.observations))
    q_values = outputs.reshape(len(outputs), -1, action_count)
    tasks = [info.get("task", 0) % q_values.shape[1] for info in turn.infos]
    return q_values[np.arange(len(tasks)), tasks].argmax(1)


def score(
    simulator: Simulator,
    player: Player,
    seeds: Sequence[int],
    teacher: Player | None = None,
    run: Run | None = None,
    stage: str = "playing",
) -> Score:
    """Play one episode for each seed."""
    returns: list[float] = []
    steps = agreed = 0

    def watched(turn: Turn) -> NDArray[np.int64]:
        nonlocal steps, agreed
        if run:
            run.report(stage, len(returns), len(seeds))
        actions = player(turn)
        steps += len(actions)
        agreed += int((teacher(turn) == actions).sum()) if teacher else 0
        return actions

    with ExitStack() as stack:
        made = simulator.make_many(min(len(seeds), _AT_ONCE))
        envs = [stack.enter_context(closing(env)) for env in made]
        for start in range(0, len(seeds), len(envs)):
            some = seeds[start : start + len(envs)]
            returns.extend(play(envs[: len(some)], some, watched, simulator.horizon))
    error = np.std(returns, ddof=1) / math.sqrt(len(returns)) if len(returns) > 1 else math.nan
    agreement = agreed / steps if teacher else None
    return Score(float(np.mean(returns)), float(error), steps / len(seeds), agreement)


def play(envs: list[Env], seeds: Sequence[int], player: Player, limit: int) -> Iterator[float]:
    """Play one episode in each environment, all at once. Yields each return as its episode ends."""
    running = [(env, 0.0, *env.reset(seed=seed)) for env, seed in zip(envs, seeds, strict=True)]
    for step in range(limit):
        _, _, observations, infos = map(list, zip(*running, strict=True))
        actions = player(Turn(step, observations, infos)).tolist()
        previous, running = running, []
        for (env, total, _, _), action in zip(previous, actions, strict=True):
            observation, reward, terminated, truncated, info = env.step(action)
            if terminated or truncated or step + 1 == limit:
                yield total + float(reward)
            else:
                running.append((env, total + float(reward), observation, info))
        if not running:
            return
