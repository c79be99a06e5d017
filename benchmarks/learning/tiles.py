"""Train on tile worlds with the defaults, and play levels that training never saw.

python -m benchmarks.learning.tiles [WORLD...] [--seeds 0 1 2] [--levels 100] [--transitions N]

IceSlider and DigitJump need `pip install --no-deps deepcubeai opencv-python-headless`.
"""

import argparse
import copy
import time
import warnings
from functools import cache, partial

import gymnasium
import numpy as np
from minigrid.wrappers import RGBImgObsWrapper

import waypost
from benchmarks.common import cpu_timed, output, print_table
from testkit.tile_worlds import Noisy, Sokoban, Vault

FIRST_TEST_LEVEL = 2000
TRAINING_LEVELS = 1000


class Puzzle(gymnasium.Env):
    """DeepCubeAI's protocol: no reward, 1,000 levels to learn from, and a picture of the goal."""

    observation_space = gymnasium.spaces.Box(0, 255, (64, 64, 3), np.uint8)
    action_space = gymnasium.spaces.Discrete(5)

    def __init__(self, kind):
        self.kind = kind

    def reset(self, *, seed=None, options=None):
        self.level = copy.copy(puzzle_level(self.kind, seed if options else seed % TRAINING_LEVELS))
        self.steps = 0
        return self.level.render(), {}

    def step(self, action):
        self.level.step(int(action))
        self.steps += 1
        return self.level.render(), 0.0, False, self.steps >= 100, {}

    def goal(self):
        solved = copy.copy(self.level)
        solved.pos = solved.end
        return solved.render()

    def is_solved(self):
        return self.level.pos == self.level.end


@cache
def puzzle_level(kind, seed):
    from deepcubeai.environments import puzzlegen

    level = getattr(puzzlegen, kind)(seed=seed)
    level.reset()
    return level


class SokobanByPicture(Sokoban):
    def goal(self):
        return self.paint(self.kinds(solved=True))

    def is_solved(self):
        return self.boxes == self.targets


def minigrid(name):
    return RGBImgObsWrapper(gymnasium.make(f"MiniGrid-{name}-v0"))


WORLDS = {
    "IceSlider": partial(Puzzle, "IcePuzzle"),
    "DigitJump": partial(Puzzle, "DicePuzzle"),
    "IceSlider-noisy": lambda: Noisy(Puzzle("IcePuzzle"), 25),
    "DigitJump-noisy": lambda: Noisy(Puzzle("DicePuzzle"), 25),
    "DoorKey-8x8": partial(minigrid, "DoorKey-8x8"),
    "LavaCrossingS9N2": partial(minigrid, "LavaCrossingS9N2"),
    "Sokoban-1": partial(Sokoban, 1),
    "Sokoban-2": partial(Sokoban, 2),
    "Sokoban-4": partial(Sokoban, 4),
    "Vault-noisy": lambda: Noisy(Vault(flicker=0.1, tile=(6, 5), border=(4, 1)), 15, specks=0.005),
    "Vault-slippery": partial(Vault, slip=0.2),
}
TRANSFERS = {
    "DoorKey-8x8": {"DoorKey-16x16": partial(minigrid, "DoorKey-16x16")},
    "LavaCrossingS9N2": {"LavaCrossingS11N5": partial(minigrid, "LavaCrossingS11N5")},
    "Sokoban-4": {"the same, to a goal picture": partial(SokobanByPicture, 4)},
    "Vault-noisy": {"20 × 20": lambda: Noisy(Vault(20, 0, 0.1, tile=(6, 5), border=(4, 1)), 15)},
}


def solved(model, env, level):
    """Whether the level is won, and the CPU seconds of the policy's share in it.

    A goal picture's plan is judged open loop: any departure from its route is a failure.
    """
    observation, _ = env.reset(seed=level, options={"test": True})
    world, goal, seconds, route = env.unwrapped, None, 0.0, None
    if hasattr(world, "goal"):
        goal = [env.observation(world.goal()) if isinstance(env, Noisy) else world.goal()]
    policy = model.policy(goal)
    while True:
        start = time.process_time()
        try:
            step = policy.step(observation, route=True)
        except waypost.WaypostError:
            return False, seconds + time.process_time() - start
        seconds += time.process_time() - start
        if goal and route and step.route != route[1:]:
            return False, seconds
        route = step.route
        observation, reward, terminated, truncated, _ = env.step(step.action)
        won = world.is_solved() if goal else terminated and reward > 0
        if won or terminated or truncated:
            return won, seconds


def rows(name, seed, count, steps):
    """Other worlds are played by the model of seed 0, on a quarter as many levels."""
    model, seconds = cpu_timed(lambda: waypost.train(WORLDS[name], seed=seed, transitions=steps))
    model.save(output(f"{name}.waypost"))
    report = model.report
    training = report["estimator"], f"{report['transitions']:,}", f"{seconds:.0f}"
    for played, world in ({"": WORLDS[name]} | ({} if seed else TRANSFERS.get(name, {}))).items():
        env, levels = world(), count // 4 if played else count
        won, spent = np.transpose([solved(model, env, FIRST_TEST_LEVEL + n) for n in range(levels)])
        verdict = "passes" if report["passed"] else "fails"
        share = f"{won.sum():.0f} of {levels}"
        yield name, seed, *training, verdict, played, share, f"{1000 * spent.mean():.0f}"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("worlds", nargs="*", default=list(WORLDS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--levels", type=int, default=100)
    parser.add_argument("--transitions", type=int)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    np.loadtxt = cache(np.loadtxt)  # DicePuzzle parses its digits' file again for every level.
    header = "World, Seed, Estimator, Steps, CPU s, Verdict, Played in, Solved, ms a level"
    runs = ((name, seed) for name in given.worlds for seed in given.seeds)
    print_table(
        header.split(", "),
        (row for run in runs for row in rows(*run, given.levels, given.transitions)),
    )


if __name__ == "__main__":
    main()
