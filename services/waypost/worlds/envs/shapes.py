"""Shapes World, from Biza et al., "Learning Discrete State Abstractions With Deep Variational
Inference"."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from waypost.errors import InvalidInput
from waypost.worlds.envs.shapes_tasks import GOALS, SIDE

GOAL_REWARD = 10.0
LEVEL = 50
"""The grey value of one object's height."""
_NOISE = 0.05
_DRAWN, _SEEN = 28, 16  # Pixels a cell, before and after resizing.


class ShapesWorld(gymnasium.Env[dict[str, Any], Any]):
    """Objects of five shapes and five sizes on a 4 × 4 table, seen by a depth camera.

    Actions: one for each cell. An empty hand picks up the top object there; a full one puts its
    object on top. Observation: `image` (64 × 64, uint8) and `hand` (1 if full).

    Without `tasks` there is no reward and no termination. With them, an episode pursues one,
    `info["task"]`, starts where none holds, and ends with a reward of 10 when its own does.
    `info["rewards"]` and `info["terminations"]` have an entry for each task. `info["state"]` is
    the sorted cells of the objects on the table.
    """

    def __init__(self, objects: int = 3, tasks: Sequence[str] = ()) -> None:
        if objects not in (2, 3, 4) or not set(tasks) <= GOALS.keys():
            message = f"Shapes World has 2 to 4 objects, and the tasks {', '.join(GOALS)}"
            raise InvalidInput("BAD_WORLD", message)
        self.objects, self.tasks = objects, tuple(tasks)
        self.metadata = self.metadata | {"waypost.tasks": bool(tasks)}
        self.action_space = gymnasium.spaces.Discrete(SIDE * SIDE)
        image = gymnasium.spaces.Box(0, 255, (SIDE * _SEEN, SIDE * _SEEN), np.uint8)
        hand = gymnasium.spaces.Box(0, 1, (1,), np.uint8)
        self.observation_space = gymnasium.spaces.Dict({"image": image, "hand": hand})
        self.cells: list[int] = []
        # One for each of `cells`, and then the held object's.
        self._outlines: list[NDArray[np.bool_]] = []
        self._task = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """`options={"cells": [...]}` puts the objects there. With one too few, the last is held."""
        super().reset(seed=seed)
        rng = self.np_random
        self._outlines = [
            _outline(int(rng.integers(5)), int(rng.integers(7, 12)), bool(rng.integers(2)))
            for _ in range(self.objects)
        ]
        self._task = int(rng.integers(max(len(self.tasks), 1)))
        self.cells = list(options["cells"]) if options and "cells" in options else self._start()
        return self.observe(), self._info()

    def _start(self) -> list[int]:
        while True:
            cells = self.np_random.permutation(SIDE * SIDE)[: self.objects].tolist()
            if not any(GOALS[task](cells) for task in self.tasks):
                return cells

    def step(self, action: int) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        if len(self.cells) < self.objects:
            self.cells.append(int(action))
        elif action in self.cells:
            top = len(self.cells) - 1 - self.cells[::-1].index(action)
            del self.cells[top]
            self._outlines.append(self._outlines.pop(top))
        info = self._info()
        reached = bool(self.tasks) and bool(info["terminations"][self._task])
        return self.observe(), GOAL_REWARD * reached, reached, False, info

    def goals(self) -> dict[str, bool]:
        """Whether each of the eight goals holds now."""
        return {task: holds(self.cells) for task, holds in GOALS.items()}

    def _info(self) -> dict[str, Any]:
        info: dict[str, Any] = {"state": tuple(sorted(self.cells))}
        if self.tasks:
            reached = np.array([GOALS[task](self.cells) for task in self.tasks])
            info |= {"task": self._task, "rewards": GOAL_REWARD * reached, "terminations": reached}
        return info

    def observe(self) -> dict[str, Any]:
        stacks = list(dict.fromkeys(self.cells))
        depth = np.zeros((len(stacks), _DRAWN, _DRAWN), np.float32)
        for index, cell in enumerate(self.cells):
            depth[stacks.index(cell)][self._outlines[index]] = self.cells[: index + 1].count(cell)
        covered = depth > 0
        noise = self.np_random.standard_normal(np.count_nonzero(covered), np.float32)
        depth[covered] += _NOISE * noise
        # Bilinear resizing never mixes two cells, so each is resized alone.
        tiles = _resizer() @ (LEVEL * depth) @ _resizer().T + 0.5
        image = np.zeros((SIDE, _SEEN, SIDE, _SEEN), np.uint8)
        for cell, tile in zip(stacks, tiles, strict=True):
            image[cell // SIDE, :, cell % SIDE] = tile
        hand = np.array([len(self.cells) < self.objects], np.uint8)
        return {"image": image.reshape(SIDE * _SEEN, SIDE * _SEEN), "hand": hand}


@cache
def _resizer() -> NDArray[np.float32]:
    samples = (np.arange(_SEEN) + 0.5) * _DRAWN / _SEEN - 0.5
    return np.maximum(1 - np.abs(samples[:, None] - np.arange(_DRAWN)), 0).astype(np.float32)


@cache
def _outline(shape: int, radius: int, turned: bool) -> NDArray[np.bool_]:
    """The pixels of a cell that a disc, square, rectangle, plus or hollow square covers."""
    offsets = np.abs(np.arange(_DRAWN) + 0.5 - _DRAWN / 2)
    y, x = np.meshgrid(offsets, offsets, indexing="ij" if turned else "xy")
    box = np.maximum(x, y) < radius
    return (
        np.hypot(x, y) < radius,
        box,
        box & (x < radius - radius // 3),
        box & (np.minimum(x, y) < radius - int(radius / 1.5)),
        box & (np.maximum(x, y) > radius - radius // 2),
    )[shape]
