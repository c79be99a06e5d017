"""Have independent code judge plans on each ROS map, under random rules and obstacles.

python -m benchmarks.navigation.ros_plans FOLDER [PLANS]

A map `NAME.yaml` with `NAME_keepout.yaml` beside it is run with and without that mask.
"""

import sys
from collections import Counter
from itertools import tee
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from testkit.plan_check import RosJudge
from testkit.random_sites import judge_random_trips
from waypost.methods.opening import open_world
from waypost.methods.routes import FloorSettings
from waypost.navigation.navigator import Navigator

RADIUS, TRIPS_A_RULE_SET = 0.22, 50
OUTCOMES = ("planned", "led out", "START_BLOCKED", "GOAL_BLOCKED", "NO_PATH")


def cases(folder):
    paths = sorted(Path(folder).rglob("*.yaml"))
    for path in paths:
        if not any(path.match(f"{other.stem}_*") for other in paths if other.parent == path.parent):
            yield path, None
            if (keepout := path.with_stem(f"{path.stem}_keepout")).exists():
                yield path, keepout


def measure(path, keepout, plans):
    grid = open_world(path)
    radius = min(RADIUS, round(min(grid.shape) * grid.resolution / 20, 3))
    settings = FloorSettings(robot_radius=radius, keepout=keepout, origin_yaw="apply")
    navigator, judge = Navigator(settings.floor(grid)), RosJudge(path, radius, keepout)
    wrong = int(not np.array_equal(navigator.floor.drivable, judge.drivable))
    tally, random = Counter(), np.random.default_rng(0)
    while tally["planned"] <= plans:
        more, faults = judge_random_trips(navigator, judge, random, 1, TRIPS_A_RULE_SET)
        tally, wrong = tally + more, wrong + len(faults)
        for fault in faults:
            print(*fault, file=sys.stderr)
    name = path.parent.name + (" with keepout" if keepout else "")
    return name, radius, *(f"{tally[outcome]:,}" for outcome in OUTCOMES), wrong


def main(folder, plans=1000):
    rows, results = tee(measure(path, keepout, int(plans)) for path, keepout in cases(folder))
    header = ["Map", "Radius, m", "Plans", "With a way out", *(f"`{r}`" for r in OUTCOMES[2:])]
    print_table([*header, "Wrong"], rows)
    return int(max((row[-1] for row in results), default=1) > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
