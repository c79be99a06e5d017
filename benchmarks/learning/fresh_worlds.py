"""Image worlds on which nothing in `keep="control"` was tuned. See `image_worlds` for their API."""

from itertools import product

import numpy as np
from PIL import Image, ImageDraw

from benchmarks.learning.image_worlds import ImageWorld

MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))


class Barrel(ImageWorld):
    """A porter pushes a barrel about a yard whose edges wrap. Daylight changes by episode."""

    shape, action_count, episode_steps = (48, 48, 3), 4, 60
    states = tuple(
        pair for pair in product(product(range(4), repeat=2), repeat=2) if pair[0] != pair[1]
    )

    def move(self, action):
        def ahead(cell):
            return (cell[0] + MOVES[action][0]) % 4, (cell[1] + MOVES[action][1]) % 4

        porter, barrel = self.state
        return ahead(porter), ahead(barrel) if ahead(porter) == barrel else barrel

    def begin(self):
        self.light = self.np_random.uniform(0.55, 1.15) * self.np_random.uniform(0.85, 1.15, 3)

    def observe(self):
        (y, x), (row, column) = 12 * np.array(self.state)
        image = Image.new("RGB", (48, 48), (95, 110, 85))
        pen = ImageDraw.Draw(image)
        pen.polygon([x + 6, y + 1, x + 11, y + 10, x + 1, y + 10], (70, 130, 230))
        pen.circle((column + 6, row + 6), 4, (200, 140, 60))
        return self.noisy(np.asarray(image) * self.light, 5)


class Tanks(ImageWorld):
    """Pumps between three tanks, in grey. The camera shakes, and one action in ten fails."""

    shape, action_count, failure = (50, 70), 4, 0.1
    states = tuple(product(range(5), repeat=3))

    def move(self, action):
        levels = np.add(self.state, ((1, 0, 0), (-1, 1, 0), (0, -1, 1), (0, 0, -1))[action])
        return tuple(levels.tolist()) if 0 <= levels.min() <= levels.max() <= 4 else self.state

    def observe(self):
        image = np.full(self.shape, 60, np.int16)
        for tank, level in enumerate(self.state):
            left = 6 + 21 * tank
            image[5:46, left - 1 : left + 16] = 120
            image[45 - 9 * level : 45, left : left + 15] = 210
        return self.noisy(np.roll(image, self.np_random.integers(-1, 2, 2), (0, 1)), 25)


class Rover(ImageWorld):
    """A rover turns and drives between rocks. A bird flies over, and the ground's tint varies."""

    shape, action_count, episode_steps = (55, 55, 3), 3, 80
    rocks = ((1, 1), (1, 3), (3, 2))
    cells = tuple(sorted(set(product(range(5), repeat=2)) - set(rocks)))
    states = tuple(product(cells, range(4)))

    def move(self, action):
        cell, heading = self.state
        if action < 2:
            return cell, (heading + 2 * action - 1) % 4
        ahead = cell[0] + MOVES[heading][0], cell[1] + MOVES[heading][1]
        return ahead if ahead in self.cells else cell, heading

    def begin(self):
        self.ground = tuple(self.np_random.integers(30, 90, 3).tolist())
        self.bird, self.flight = self.np_random.uniform(0, 55, 2), self.np_random.uniform(-4, 4, 2)

    def observe(self):
        (row, column), heading = self.state
        image = Image.new("RGB", (55, 55), self.ground)
        pen = ImageDraw.Draw(image)
        for y, x in 11 * np.array(self.rocks):
            pen.rectangle([x, y, x + 10, y + 10], (140, 140, 140))
        nose = complex(*MOVES[heading][::-1])
        corners = complex(11 * column + 5, 11 * row + 5) + nose * np.array([5, -4 + 4j, -4 - 4j])
        pen.polygon([(corner.real, corner.imag) for corner in corners], (240, 90, 60))
        pen.circle(((self.bird + self.time * self.flight) % 55).tolist(), 3, (235, 235, 235))
        return self.noisy(np.asarray(image), 5)


WORLDS = {"barrel": Barrel, "tanks": Tanks, "rover": Rover}
