"""The image worlds on which `keep="control"` was developed, besides Shapes World.

Each lists its `states`, starts in any, takes `options={"state": ...}`, and has `info["state"]`.
"""

from itertools import permutations, product

import gymnasium
import numpy as np
from PIL import Image, ImageDraw


class ImageWorld(gymnasium.Env):
    failure = 0.0
    episode_steps = 50

    def __init__(self):
        self.action_space = gymnasium.spaces.Discrete(self.action_count)
        self.observation_space = gymnasium.spaces.Box(0, 255, self.shape, np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        drawn = self.states[self.np_random.integers(len(self.states))]
        self.state, self.time = (options or {}).get("state", drawn), 0
        self.begin()
        return self.observe(), {"state": self.state}

    def step(self, action):
        if self.np_random.random() >= self.failure:
            self.state = self.move(action)
        self.time += 1
        return self.observe(), 0.0, False, self.time >= self.episode_steps, {"state": self.state}

    def begin(self):
        """Draw what stays the same for an episode."""

    def noisy(self, image, spread):
        noise = self.np_random.integers(-spread, spread + 1, self.shape, np.int16)
        return (image + noise).clip(0, 255).astype(np.uint8)


class Hanoi(ImageWorld):
    """Four discs on three pegs. A lamp's place, strength and colour change with each episode."""

    shape, action_count = (40, 72, 3), 6
    states = tuple(product(range(3), repeat=4))  # Each disc's peg, smallest disc first.
    moves = tuple(permutations(range(3), 2))
    colours = ((220, 70, 60), (230, 190, 60), (70, 180, 90), (80, 110, 220))

    def move(self, action):
        source, target = self.moves[action]
        top, under = ((*self.state, peg).index(peg) for peg in (source, target))
        return (*self.state[:top], target, *self.state[top + 1 :]) if top < under else self.state

    def begin(self):
        rng = self.np_random
        y, x = np.indices(self.shape[:2])
        distance = np.hypot(y - rng.uniform(0, 40), x - rng.uniform(0, 72))[..., None]
        colour = rng.uniform(0.7, 1.2) * rng.uniform(0.75, 1.1, 3)
        self.light = (colour * (1 - distance / 160)).astype(np.float32)

    def observe(self):
        image = np.full(self.shape, 90, np.uint8)
        image[36:] = image[6:, 11::24] = 150
        for disc, peg in enumerate(self.state):
            bottom = 36 - 7 * self.state[disc + 1 :].count(peg)
            middle, half = 11 + 24 * peg, 4 + 2 * disc
            image[bottom - 6 : bottom, middle - half : middle + half + 1] = self.colours[disc]
        return self.noisy(image * self.light, 4)


class Slider(ImageWorld):
    """A 2 × 3 sliding puzzle in grey, with heavy pixel noise and tiles that jitter."""

    shape, action_count, episode_steps = (38, 57), 4, 80
    states = tuple(
        order
        for order in permutations(range(6))
        if sum(a > b > 0 for i, a in enumerate(order) for b in order[i:]) % 2 == 0
    )
    faces = np.kron(np.random.default_rng(0).choice([110, 230], (6, 3, 3)), np.ones((5, 5), int))

    def move(self, action):
        gap = self.state.index(0)
        row, column = np.add(divmod(gap, 3), ((-1, 0), (1, 0), (0, -1), (0, 1))[action])
        order = list(self.state)
        if 0 <= row < 2 and 0 <= column < 3:
            order[gap], order[row * 3 + column] = order[row * 3 + column], 0
        return tuple(order)

    def observe(self):
        image = np.full(self.shape, 40, np.int16)
        shifts = self.np_random.integers(1, 4, (6, 2)).tolist()
        for place, (tile, (down, right)) in enumerate(zip(self.state, shifts, strict=True)):
            y, x = place // 3 * 19 + down, place % 3 * 19 + right
            if tile:
                image[y : y + 15, x : x + 15] = self.faces[tile]
        return self.noisy(image, 35)


class Arm(ImageWorld):
    """A two-jointed arm with a lamp at its tip. One action in ten fails, and a moth flies about."""

    shape, action_count, failure = (60, 60, 3), 5, 0.1
    states = tuple(product(range(10), range(5), range(2)))  # Shoulder, elbow, lamp.

    def move(self, action):
        shoulder, elbow, lamp = self.state
        turn, bend, switch = ((1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1))[action]
        return (shoulder + turn) % 10, min(max(elbow + bend, 0), 4), lamp ^ switch

    def begin(self):
        self.moth = self.np_random.uniform(3, 57, 2)

    def observe(self):
        shoulder, elbow, lamp = self.state
        joint = 30 + 30j + 14 * np.exp(0.2j * np.pi * shoulder)
        tip = joint + 12 * np.exp(0.2j * np.pi * shoulder + 0.7j * (elbow - 2))
        self.moth = (self.moth + self.np_random.normal(0, 2.5, 2)).clip(3, 57)
        image = Image.new("RGB", (60, 60), (30, 35, 50))
        pen = ImageDraw.Draw(image)
        pen.line([30, 30, joint.real, joint.imag, tip.real, tip.imag], (190, 190, 200), 4)
        pen.circle((tip.real, tip.imag), 3, (255, 220, 60) if lamp else (90, 90, 160))
        pen.circle(self.moth.tolist(), 3, (210, 120, 190))
        return self.noisy(np.asarray(image), 6)


class Lift(ImageWorld):
    """A lift with a door carries a crate between five floors. All colours change by episode."""

    shape, action_count = (60, 44, 3), 4
    states = tuple(product(range(5), range(2), range(6)))  # Floor, open, crate (5: aboard).

    def move(self, action):
        floor, is_open, crate = self.state
        if action == 2:
            is_open = 1 - is_open
        elif action == 3 and is_open:
            crate = {floor: 5, 5: floor}.get(crate, crate)
        elif action < 2 and not is_open:
            floor = min(max(floor + 2 * action - 1, 0), 4)
        return floor, is_open, crate

    def begin(self):
        self.wall = self.np_random.integers(10, 90, 3)
        self.cabin = self.np_random.integers(110, 180, 3)
        self.crate = self.np_random.integers(190, 256, 3)

    def observe(self):
        floor, is_open, crate = self.state
        image = np.full(self.shape, self.wall, np.int16)
        image[11::12, 22:] = 128
        image[12 * floor : 12 * floor + 12, 2 : 16 if is_open else 21] = self.cabin
        y, x = (12 * floor + 4, 5) if crate == 5 else (12 * crate + 4, 29)
        image[y : y + 7, x : x + 7] = self.crate
        return self.noisy(image, 8)


WORLDS = {"hanoi": Hanoi, "lift": Lift, "slider": Slider, "arm": Arm}
