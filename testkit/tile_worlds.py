"""Small puzzles drawn in tiles, with a new layout in every episode."""

import gymnasium
import numpy as np
from gymnasium import spaces
from scipy import ndimage

MOVES = (0, 1), (1, 0), (0, -1), (-1, 0)


class Noisy(gymnasium.ObservationWrapper):
    """Gaussian noise on each pixel, and a share of them set to black or white."""

    def __init__(self, env, deviation, specks=0.0):
        super().__init__(env)
        self.deviation, self.specks, self.rng = deviation, specks, np.random.default_rng(0)

    def reset(self, *, seed=None, options=None):
        self.rng = np.random.default_rng(seed)
        return super().reset(seed=seed, options=options)

    def observation(self, observation):
        if isinstance(observation, dict):
            return observation | {"image": self.observation(observation["image"])}
        noisy = observation + self.deviation * self.rng.standard_normal(observation.shape, "f")
        if self.specks:
            draws = self.rng.random(observation.shape[:2])
            noisy[draws < self.specks], noisy[draws < self.specks / 2] = 0, 255
        return noisy.round().clip(0, 255).astype(np.uint8)


class Painted(gymnasium.Env):
    """Draws `kinds()`, a grid of small numbers, with a random sprite for each."""

    def __init__(self, shape, tile=(4, 4), border=(0, 0)):
        self.shape, self.border = shape, border
        rng = np.random.default_rng(7)
        colours = rng.integers(0, 170, (32, 1, 1, 3))
        self.sprites = (colours + 85 * (rng.random((32, *tile, 1)) < 0.4)).astype(np.uint8)
        self.action_space = spaces.Discrete(4)
        self.observation_space = spaces.Box(
            0, 255, self.paint(np.zeros(shape, int)).shape, np.uint8
        )

    def paint(self, kinds):
        picture = np.hstack(np.hstack(self.sprites[kinds]))
        return np.pad(picture, (self.border, self.border, (0, 0)), constant_values=60)

    def observe(self):
        return self.paint(self.kinds())

    def free_cells(self, walls):
        return [tuple(cell) for cell in self.np_random.permutation(np.argwhere(~walls)).tolist()]


def ahead(cell, action, far=1):
    return cell[0] + far * MOVES[action][0], cell[1] + far * MOVES[action][1]


class Sokoban(Painted):
    """Push every box onto a target. Levels are made by pulling the boxes off, so all are solvable.

    A box pays 1 on reaching a target and costs 1 on leaving it, and the last one pays 10 more.
    """

    def __init__(self, boxes=1, size=10, pulls=300, **look):
        super().__init__((size, size), **look)
        self.box_count, self.pulls = boxes, pulls

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        while not self._make_level():
            pass
        self.steps = 0
        return self.observe(), {}

    def _make_level(self):
        self.walls = np.ones(self.shape, bool)
        self.walls[1:-1, 1:-1] = self.np_random.random(np.subtract(self.shape, 2)) < 0.25
        self.agent, *targets = self.free_cells(self.walls)[: self.box_count + 1]
        self.targets, self.boxes, self.solved_at = set(targets), set(targets), None
        for action, pull in self.np_random.integers(4, size=(self.pulls, 2)).tolist():
            to, behind = ahead(self.agent, action), ahead(self.agent, action, -1)
            if not self.walls[to] and to not in self.boxes:
                if pull and behind in self.boxes:
                    self.solved_at = self.solved_at or self.agent
                    self.boxes ^= {behind, self.agent}
                self.agent = to
        return len(targets) == self.box_count and not self.boxes & self.targets

    def kinds(self, solved=False):
        kinds = self.walls.astype(int)
        boxes, agent = (self.targets, self.solved_at) if solved else (self.boxes, self.agent)
        for cells, kind in ((self.targets, 2), (boxes, 4), ([agent], 8)):
            for cell in cells:
                kinds[cell] += kind
        return kinds

    def step(self, action):
        to, beyond = ahead(self.agent, action), ahead(self.agent, action, 2)
        placed = len(self.boxes & self.targets)
        if to in self.boxes and not self.walls[beyond] and beyond not in self.boxes:
            self.boxes ^= {to, beyond}
        if not self.walls[to] and to not in self.boxes:
            self.agent = to
        won, self.steps = self.boxes == self.targets, self.steps + 1
        reward = len(self.boxes & self.targets) - placed + 10.0 * won
        return self.observe(), reward, won, self.steps >= 200, {}


class Vault(Painted):
    """Fetch the key, which only a number beside the picture then shows, and leave by the door.

    Pits end the episode at a loss, and each step costs a little. With `slip`, a move may go
    astray. Floors flicker between two looks with probability `flicker`.
    """

    FLOOR, WALL, PIT, KEY, DOOR, AGENT, SHADE = range(7)

    def __init__(self, size=7, slip=0.0, flicker=0.0, **look):
        super().__init__((size, size), **look)
        self.slip, self.flicker = slip, flicker
        beside = spaces.Box(-np.inf, np.inf, (2,), np.float32)
        self.observation_space = spaces.Dict(image=self.observation_space, beside=beside)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        while True:
            self.grid = self.np_random.choice(3, self.shape, p=[0.75, 0.18, 0.07])
            self.agent, key, door = self.free_cells(self.grid != self.FLOOR)[:3]
            self.grid[door] = self.DOOR
            regions = ndimage.label(self.grid == self.FLOOR)[0]
            home = ndimage.binary_dilation(regions == regions[key])
            if regions[self.agent] == regions[key] and home[door]:
                break
        self.grid[key], self.holding, self.steps = self.KEY, False, 0
        return self.observe(), {}

    def kinds(self):
        shaded = (self.grid == self.FLOOR) & (self.np_random.random(self.shape) < self.flicker)
        kinds = np.where(shaded, self.SHADE, self.grid)
        kinds[self.agent] = self.AGENT
        return kinds

    def observe(self):
        """The second number is a sensor that says nothing."""
        beside = np.array([self.holding, self.np_random.normal()], np.float32)
        return {"image": super().observe(), "beside": beside}

    def step(self, action):
        if self.np_random.random() < self.slip:
            action = self.np_random.integers(4)
        to, self.steps = ahead(self.agent, action), self.steps + 1
        kind = self.grid[to] if min(to) >= 0 and max(to) < self.shape[0] else self.WALL
        if kind != self.WALL and (kind != self.DOOR or self.holding):
            self.agent, self.holding = to, self.holding or kind == self.KEY
            self.grid[to] = self.FLOOR
        won, lost = self.agent == to and kind == self.DOOR, kind == self.PIT
        return self.observe(), float(won) - lost - 0.01, bool(won or lost), self.steps >= 80, {}
