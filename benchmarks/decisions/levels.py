"""Decision points from one picture of an unseen MultiRoom, against `routes` on its true grid.

python -m benchmarks.decisions.levels [--seeds 0 1 2] [--layouts 30]
"""

import argparse
from functools import partial

import numpy as np

import waypost
from benchmarks.common import cpu_timed, output, print_table
from benchmarks.learning.tiles import FIRST_TEST_LEVEL, minigrid
from waypost.pictures.levels import draw_level

TRAINED_ON = "MultiRoom-N4-S5"
STEPS = 10_000
TESTED_ON = TRAINED_ON, "MultiRoom-N6"


def compare(model, name, layouts):
    """Points match only if they are on the same cell."""
    env, counts, seconds = minigrid(name), np.zeros(3, int), 0.0
    for seed in range(FIRST_TEST_LEVEL, FIRST_TEST_LEVEL + layouts):
        observation, _ = env.reset(seed=seed)
        level, spent = cpu_timed(lambda: model.unroll(observation))  # noqa: B023
        truth = waypost.train(f"MiniGrid-{name}-v0", method="routes", seed=seed)
        found, true = ({p.position for p in one.decision_points()} for one in (level, truth))
        counts += len(found & true), len(found), len(true)
        seconds += spent
    draw_level(level, output(f"{name}.png"))
    both, found, true = counts
    return true, found, f"{2 * both / max(found + true, 1):.2f}", f"{1000 * seconds / layouts:.0f}"


def rows(seeds, layouts):
    world = partial(minigrid, TRAINED_ON)
    for seed in seeds:
        model, seconds = cpu_timed(lambda: waypost.train(world, seed=seed, transitions=STEPS))  # noqa: B023
        model.save(output(f"{TRAINED_ON}.waypost"))
        training = seed, f"{model.report['transitions']:,}", f"{seconds:.0f}"
        for name in TESTED_ON:
            yield *training, name, *compare(model, name, layouts)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--layouts", type=int, default=30)
    given = parser.parse_args()
    header = "Seed, Steps, CPU s, Layouts of, True points, Found, F1, ms a layout"
    print_table(header.split(", "), rows(given.seeds, given.layouts))


if __name__ == "__main__":
    main()
