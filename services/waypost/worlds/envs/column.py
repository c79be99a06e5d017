"""Column World, from Lehnert and Littman (2018)."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

ROWS, COLUMNS = 30, 3
_MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))


class ColumnWorld(gymnasium.Env[NDArray[np.float32], Any]):
    """A grid of 30 rows and 3 columns in which only the column matters.

    Actions: up, down, left, right; the edges block. Observation: a one-hot image of the agent's
    cell. Reward: 1 for a step taken from the right column. Episodes start in any cell and never
    terminate. `info["state"]` is (row, column).
    """

    def __init__(self) -> None:
        self.action_space = gymnasium.spaces.Discrete(len(_MOVES))
        self.observation_space = gymnasium.spaces.Box(0, 1, (ROWS, COLUMNS), np.float32)
        self.row = self.column = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        super().reset(seed=seed)
        self.row, self.column = divmod(int(self.np_random.integers(ROWS * COLUMNS)), COLUMNS)
        return self.observe(), {"state": (self.row, self.column)}

    def step(self, action: int) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        reward = float(self.column == COLUMNS - 1)
        down, right = _MOVES[action]
        self.row = min(max(self.row + down, 0), ROWS - 1)
        self.column = min(max(self.column + right, 0), COLUMNS - 1)
        return self.observe(), reward, False, False, {"state": (self.row, self.column)}

    def observe(self) -> NDArray[np.float32]:
        image = np.zeros((ROWS, COLUMNS), np.float32)
        image[self.row, self.column] = 1
        return image
