import gymnasium
import numpy as np
import pytest

import waypost


class Corridor(gymnasium.Env):
    """Six cells in a noisy picture whose brightness changes by episode. The right end pays."""

    action_space = gymnasium.spaces.Discrete(3)  # Left, right, wait.
    observation_space = gymnasium.spaces.Box(0, 255, (10, 30), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = (options or {}).get("cell", int(self.np_random.integers(6)))
        self.light, self.time = self.np_random.integers(20, 60), 0
        return self.observe(), {}

    def step(self, action):
        self.cell = min(max(self.cell + (-1, 1, 0)[action], 0), 5)
        self.time += 1
        return self.observe(), float(self.cell == 5), False, self.time == 20, {}

    def observe(self):
        image = self.np_random.integers(0, 20, (10, 30)) + self.light
        image[3:7, 5 * self.cell : 5 * self.cell + 4] += 150
        return image.astype(np.uint8)


@pytest.fixture
def corridor():
    return Corridor()


@pytest.fixture(scope="session")
def corridor_model():
    return waypost.train(Corridor(), keep="control", transitions=4000, updates=500)
