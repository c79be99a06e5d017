"""Image worlds made to find where `keep="control"` fails. See `image_worlds` for their API."""

from itertools import product

import numpy as np
from PIL import Image

from benchmarks.learning.fresh_worlds import MOVES
from benchmarks.learning.image_worlds import ImageWorld


def moved(cell, action, side):
    return tuple(np.clip(np.add(cell, MOVES[action]), 0, side - 1).tolist())


class Lights(ImageWorld):
    """Lights Out on 3 × 3 lamps that jitter, with noise, and a tint that changes by episode."""

    shape, action_count = (48, 48, 3), 9
    states = tuple(product((0, 1), repeat=9))

    def move(self, action):
        near = (abs(lamp // 3 - action // 3) + abs(lamp % 3 - action % 3) <= 1 for lamp in range(9))
        return tuple(lit ^ flips for lit, flips in zip(self.state, near, strict=True))

    def begin(self):
        self.gain, self.glare = self.np_random.uniform(0.5, 1.2, 3), self.np_random.uniform(0, 50)

    def observe(self):
        image = np.full(self.shape, 30.0)
        for lamp, lit in enumerate(self.state):
            y, x = 16 * np.array(divmod(lamp, 3)) + self.np_random.integers(1, 4, 2)
            image[y : y + 11, x : x + 11] = 170 if lit else 70
        return self.noisy(image * self.gain + self.glare, 20)


class Ghosts(ImageWorld):
    """Two ghosts are as large as the agent: one patrols, one wanders. One move in ten is random."""

    shape, action_count = (48, 48, 3), 4
    states = tuple(product(range(6), repeat=2))

    def move(self, action):
        slips = self.np_random.random() < 0.1
        return moved(self.state, self.np_random.integers(4) if slips else action, 6)

    def begin(self):
        self.phase, self.wanderer = self.np_random.integers(6), self.np_random.integers(6, size=2)

    def observe(self):
        self.wanderer = moved(self.wanderer, self.np_random.integers(4), 6)
        cells = (2, (self.phase + self.time) % 6), self.wanderer, self.state
        colours = (60, 220, 60), (60, 60, 240), (240, 60, 60)
        image = np.full(self.shape, 20, np.int16)
        for (y, x), colour in zip(8 * np.array(cells), colours, strict=True):
            image[y : y + 8, x : x + 8] = colour
        return self.noisy(image, 5)


class Parcel(ImageWorld):
    """A small parcel is picked up and put down. All colours change by episode."""

    shape, action_count, episode_steps = (50, 50, 3), 5, 100
    cells = tuple(product(range(5), repeat=2))
    states = tuple(product(cells, (*cells, None)))  # The agent, and the parcel unless it is held.

    def move(self, action):
        agent, parcel = self.state
        if action < 4:
            return moved(agent, action, 5), parcel
        return agent, {None: agent, agent: None}.get(parcel, parcel)

    def begin(self):
        self.ground = self.np_random.integers(0, 70, 3)
        self.agent, self.parcel = self.np_random.integers(110, 256, (2, 3))

    def observe(self):
        agent, parcel = self.state
        image = np.full(self.shape, self.ground, np.int16)
        squares = (agent, 0, self.agent), (agent, 2, self.ground), (parcel, 3, self.parcel)
        for cell, inset, colour in squares:
            if cell:
                y, x = 10 * np.array(cell)
                image[y + inset : y + 10 - inset, x + inset : x + 10 - inset] = colour
        return self.noisy(image, 6)


class Door(ImageWorld):
    """Two far corners switch a door. With colours by episode, a distractor and failing actions."""

    shape, action_count, episode_steps, failure = (56, 56, 3), 4, 100, 0.1
    cells = tuple(cell for cell in product(range(7), repeat=2) if cell[1] != 3 or cell[0] == 3)
    states = tuple(state for state in product(cells, (0, 1)) if state != ((3, 3), 0))

    def move(self, action):
        cell, is_open = self.state
        ahead = moved(cell, action, 7)
        if ahead == cell or (ahead, is_open) not in self.states:
            return self.state
        return ahead, is_open ^ (ahead in ((0, 0), (6, 6)))

    def begin(self):
        rng = self.np_random
        self.ground, self.wall = rng.integers(0, 80, 3), rng.integers(100, 160, 3)
        self.agent, self.fly = rng.integers(170, 256, 3), rng.integers(0, 52, 2)

    def observe(self):
        (row, column), is_open = self.state
        image = np.full(self.shape, self.ground, np.int16)
        image[:, 24:32] = self.wall
        image[24:32, 24:32] = self.ground if is_open else (200, 120, 30)
        image[:8, :8] = image[48:, 48:] = 40, 160, 60
        image[8 * row + 1 : 8 * row + 7, 8 * column + 1 : 8 * column + 7] = self.agent
        y, x = self.fly = (self.fly + self.np_random.integers(-3, 4, 2)).clip(0, 52)
        image[y : y + 4, x : x + 4] = 250, 40, 200
        return self.noisy(image, 10)


class Carpet(ImageWorld):
    """A small agent jitters on a carpet whose pattern is new in every episode."""

    shape, action_count = (96, 96, 3), 4
    states = tuple(product(range(8), repeat=2))

    def move(self, action):
        return moved(self.state, action, 8)

    def begin(self):
        knots = Image.fromarray(self.np_random.integers(0, 170, (6, 6, 3), np.uint8))
        self.pattern = np.asarray(knots.resize((96, 96), Image.Resampling.BILINEAR))

    def observe(self):
        image = self.pattern.astype(np.int16)
        y, x = 12 * np.array(self.state) + self.np_random.integers(1, 6, 2)
        image[y : y + 6, x : x + 6] = 255, 255, 80
        return self.noisy(image, 12)


WORLDS = {"lights": Lights, "ghosts": Ghosts, "parcel": Parcel, "door": Door, "carpet": Carpet}
