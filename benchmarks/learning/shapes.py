"""Shapes World: plan to all eight goals with a model that was learned without any of them.

python -m benchmarks.learning.shapes [--objects 3 4] [--seeds 0 1 2]
"""

import argparse
import warnings
from itertools import permutations

import gymnasium
import numpy as np

import waypost
from benchmarks.common import cpu_timed, output, print_table
from waypost.worlds.envs.shapes_tasks import GOALS

EPISODES = 1000
PICTURES = 5
# The best and worst of the paper's rows with that many objects.
PAPER = {
    3: {"2S": (99.9, 74.4), "3S": (98.2, 21.8), "2R": (99.9, 75.7), "3R": (88.4, 40.8)}
    | {"3ST": (98.8, 61.9), "2D": (98.0, 67.0), "3D": (65.2, 24.9)},
    4: {"2S": (92.8, 61.8), "3S": (33.9, 16.2), "2R": (75.6, 65.8), "3R": (70.7, 24.9)}
    | {"2&2S": (46.2, 33.9), "3ST": (33.7, 4.7), "2D": (53.4, 46.6), "3D": (16.8, 10.1)},
}


class Labelled(gymnasium.Wrapper):
    """Keeps the simulator's labels for each training step that moved an object."""

    def __init__(self, env):
        super().__init__(env)
        self.observations, self.labels, self.episodes = [], [], []
        self.episode = 0

    def step(self, action):
        cells = list(self.unwrapped.cells)
        result = self.env.step(action)
        if self.unwrapped.cells != cells:
            self.observations.append(result[0])
            self.labels.append(tuple(self.unwrapped.cells))
            self.episodes.append(self.episode)
        self.episode += result[3]
        return result


def marked_states(states, labelled, task):
    """The states whose every label says "goal", and that enough episodes vouch for.

    The diagonal goals depend on the order of placing, so a rare state can be marked by luck.
    """
    holds = np.array([GOALS[task](cells) for cells in labelled.labels])
    visits = np.unique(np.column_stack([states, labelled.episodes]), axis=0)[:, 0]
    support = np.bincount(visits) * (np.bincount(states, ~holds) == 0)
    return np.flatnonzero(support >= support.max() / 2)


def goal_pictures(objects, task, rng):
    """Fresh pictures of random tables on which the goal holds, whatever the order of placing."""
    env, pictures = gymnasium.make("Waypost/ShapesWorld-v0", objects=objects), []
    while len(pictures) < PICTURES:
        cells = rng.integers(16, size=objects).tolist()
        if all(GOALS[task](order) for order in permutations(cells)):
            pictures.append(env.reset(seed=int(rng.integers(2**31)), options={"cells": cells})[0])
    return pictures


def success(objects, task, act, seed):
    env = gymnasium.make("Waypost/ShapesWorld-v0", objects=objects, tasks=(task,))
    env.reset(seed=10**6 + seed)
    wins = 0
    for _ in range(EPISODES):
        observation, _ = env.reset()
        won = truncated = False
        while not (won or truncated):
            try:
                observation, _, won, truncated, _ = env.step(act(observation))
            except waypost.WaypostError:
                break
        wins += won
    return 100 * wins / EPISODES


def scores(objects, seed):
    """For each task, the success with labels and with pictures."""
    labelled = Labelled(gymnasium.make("Waypost/ShapesWorld-v0", objects=objects))
    model, seconds = cpu_timed(lambda: waypost.train(labelled, seed=seed))
    model.save(output(f"shapes{objects}.waypost"))
    states, rng = model.abstract_states(labelled.observations), np.random.default_rng(seed)
    found = []
    for task in PAPER[objects]:
        by_labels = model.policy(goal_states=marked_states(states, labelled, task))
        by_pictures = model.policy(goal=goal_pictures(objects, task, rng))
        found.append([success(objects, task, p.act, seed) for p in (by_labels, by_pictures)])
    figures = f"{model.state_count} states, {seconds:.0f} CPU s, passed={model.report['passed']}"
    print(f"{objects} objects, seed {seed}: {figures}, least {np.min(found):.1f}%", flush=True)
    return found


def rows(objects, found):
    rng = np.random.default_rng(0)
    for index, (task, paper) in enumerate(PAPER[objects].items()):
        ours = [f"{way.mean():.1f} ({way.min():.1f})" for way in found[:, index].T]
        floor = success(objects, task, lambda _: int(rng.integers(16)), 0)
        yield task, *ours, *paper, f"{floor:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, nargs="+", default=[3, 4], choices=[3, 4])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    header = [
        "Task",
        "Labels (worst seed)",
        "Pictures (worst seed)",
        "Paper's best",
        "Paper's worst",
    ]
    for objects in arguments.objects:
        found = np.array([scores(objects, seed) for seed in arguments.seeds])
        print_table([*header, "Random"], rows(objects, found))


if __name__ == "__main__":
    main()
