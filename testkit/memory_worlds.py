"""Worlds in which one observation does not show the whole state."""

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation


class TMaze(gymnasium.Env):
    """A sign at the closed end of a corridor says which way to turn at the far end.

    The agent starts in the middle, where all cells look alike, so it has to go and read the sign.
    """

    action_space, observation_space = spaces.Discrete(4), spaces.Discrete(4)
    BACK, AHEAD, CORRIDOR, JUNCTION = 0, 1, 2, 3

    def __init__(self, length=5, slip=0.0):
        self.length, self.slip = length, slip

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, self.cell, self.steps = int(self.np_random.integers(2)), self.length // 2, 0
        return self._view(), {}

    def step(self, action):
        self.steps += 1
        if self.cell == self.length and action >= 2:
            return self._view(), 1.0 if action - 2 == self.sign else -1.0, True, False, {}
        if self.np_random.random() >= self.slip:
            move = int(action == self.AHEAD) - int(action == self.BACK)
            self.cell = min(max(self.cell + move, 0), self.length)
        return self._view(), 0.0, False, self.steps >= 12 * self.length, {}

    def _view(self):
        return {0: self.sign, self.length: self.JUNCTION}.get(self.cell, self.CORRIDOR)


class OneLayout(gymnasium.Wrapper):
    """A MiniGrid world's own 7 × 7 view, in one layout, from a random pose in each episode."""

    def __init__(self, env_id, layout=0):
        from minigrid.wrappers import ImgObsWrapper

        super().__init__(ImgObsWrapper(gymnasium.make(env_id)))
        self.layout, self.rng = layout, np.random.default_rng(0)

    def reset(self, *, seed=None, options=None):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.env.reset(seed=self.layout)
        world = self.unwrapped
        cells = self.cells()
        world.agent_pos = cells[self.rng.integers(len(cells))]
        world.agent_dir = int(self.rng.integers(4))
        return world.gen_obs()["image"], {}

    def cells(self):
        world = self.unwrapped
        rooms = [(room.top, room.size) for room in getattr(world, "rooms", [])]
        return [
            (x, y)
            for (left, top), (width, height) in rooms or [((0, 0), (world.width, world.height))]
            for x in range(left + 1, left + width - 1)
            for y in range(top + 1, top + height - 1)
            if world.grid.get(x, y) is None
        ]

    def pose(self):
        return (*map(int, self.unwrapped.agent_pos), int(self.unwrapped.agent_dir))


def without_velocities(env_id="CartPole-v1", kept=(0, 2)):
    env = gymnasium.make(env_id)
    space = spaces.Box(env.observation_space.low[[*kept]], env.observation_space.high[[*kept]])
    return TransformObservation(env, lambda observation: observation[[*kept]], space)
