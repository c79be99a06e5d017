"""Run a simulator and keep what happens."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from waypost.errors import LimitExceeded
from waypost.experience.observations import Observations, ObservationSpec, numbers_of
from waypost.experience.simulator import Env, Simulator
from waypost.experience.transitions import Transitions
from waypost.run import Run

Choose: TypeAlias = Callable[[Observations, list[dict[str, Any]]], NDArray[Any]]
"""Picks an action for each environment from its observation and `info`."""

MAX_FRAME_BYTES = 8 << 30


def collect(
    simulator: Simulator,
    steps: int,
    seed: int,
    run: Run,
    choose: Choose | None = None,
    envs: int = 1,
    max_episode_steps: int = 500,
) -> Transitions:
    """Take `steps` steps, at random unless `choose` is given, in `envs` environments at once.

    A world with several tasks gives one reward for each in `info["rewards"]`.
    """
    layout, action_count = simulator.layout, simulator.action_count
    if steps * layout.frame_bytes > MAX_FRAME_BYTES:
        message = f"{steps:,} steps would take over {MAX_FRAME_BYTES >> 30} GB; lower `steps`"
        raise LimitExceeded("TOO_MANY_STEPS", message)
    rng = np.random.default_rng(seed)
    tape = _Tape(layout, steps)
    with ExitStack() as stack:
        actors = [
            _Actor(stack.enter_context(closing(env)), layout, int(rng.integers(2**31)))
            for env in simulator.make_many(envs)
        ]
        random_actions = rng.integers(action_count, size=steps)
        for done in range(0, steps, len(actors)):
            run.report("collecting", done, steps)
            acting = actors[: steps - done]
            if choose is None:
                actions = random_actions[done : done + len(acting)]
            else:
                latest = _join([actor.frames[-1] for actor in acting])
                actions = choose(latest, [actor.info for actor in acting])
            for actor, action in zip(acting, actions.tolist(), strict=True):
                if actor.step(action) or len(actor.steps) == max_episode_steps:
                    tape.add(actor)
                    actor.reset()
        for actor in actors:
            tape.add(actor)
    return tape.transitions(action_count)


def _join(batches: list[Observations]) -> Observations:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


class _Actor:
    """One environment and its episode so far."""

    def __init__(self, env: Env, layout: ObservationSpec, seed: int) -> None:
        self.env, self.layout = env, layout
        self.reset(seed)

    def reset(self, seed: int | None = None) -> None:
        self.frames: list[Observations] = []
        self.steps: list[tuple[int, Any, bool]] = []
        observation, self.info = self.env.reset(seed=seed)
        self._see(observation)

    def step(self, action: int) -> bool:
        """Returns whether the episode is over."""
        observation, reward, terminated, truncated, self.info = self.env.step(action)
        self._see(observation)
        self.steps.append((action, np.array(self.info.get("rewards", reward)), terminated))
        return terminated or truncated

    def _see(self, observation: Any) -> None:
        # Copied, because an environment may draw every observation into one array.
        self.frames.append({k: part.copy() for k, part in self.layout.one(observation).items()})


class _Tape:
    """Finished episodes, end to end."""

    def __init__(self, layout: ObservationSpec, steps: int) -> None:
        self.layout = layout
        # Room for episodes of one step. Pages that are never written take no memory.
        self.frames = layout.empty(2 * steps)
        self.frame_count = 0
        self.episodes: list[tuple[NDArray[Any], ...]] = []

    def add(self, actor: _Actor) -> None:
        if not actor.steps:
            return
        start, self.frame_count = self.frame_count, self.frame_count + len(actor.frames)
        for name, part in _join(actor.frames).items():
            self.frames[name][start : self.frame_count] = part
        actions, rewards, ends = zip(*actor.steps, strict=True)
        per_task = numbers_of(rewards, "rewards", "BAD_WORLD").reshape(len(actions), -1)
        before = np.arange(start, self.frame_count - 1)
        self.episodes.append((before, np.array(actions), per_task, np.array(ends, bool)))

    def transitions(self, action_count: int) -> Transitions:
        before, actions, rewards, ends = map(np.concatenate, zip(*self.episodes, strict=True))
        frames = {name: part[: self.frame_count] for name, part in self.frames.items()}
        return Transitions(
            self.layout, action_count, frames, before, actions, rewards.astype(np.float32), ends
        )
