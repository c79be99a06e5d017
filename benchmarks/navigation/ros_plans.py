"""Count each ROS map's cells, then have independent code judge random plans on it.

python -m benchmarks.navigation.ros_plans FOLDER [PLANS]

A map `NAME.yaml` with `NAME_keepout.yaml` beside it is run with and without that mask.
"""

import sys
from pathlib import Path

import numpy as np

import waypost
from benchmarks.common import print_table
from testkit.plan_check import RosJudge
from waypost.methods.opening import open_world

RADIUS = 0.22


def cases(folder):
    paths = sorted(Path(folder).rglob("*.yaml"))
    for path in paths:
        if not any(path.match(f"{other.stem}_*") for other in paths if other.parent == path.parent):
            yield path, None
            if (keepout := path.with_stem(f"{path.stem}_keepout")).exists():
                yield path, keepout


def attempt(model, start, goal):
    try:
        return model.plan(start, goal)
    except waypost.WaypostError as error:
        if error.reason != "NO_PATH":
            raise
        return None


def judge_trips(model, judge, count, random):
    """Between drivable cells: how many have a route, how many are wrong, and their waypoints."""
    wrong, waypoints = 0, []
    for ends in random.integers(len(judge.centres), size=(count, 2)):
        start, goal = judge.centres[ends]
        plan = attempt(model, start, goal)
        connected = judge.regions[ends[0]] == judge.regions[ends[1]]
        wrong += connected != (plan is not None) or bool(plan and judge.faults(plan, start, goal))
        waypoints += [len(plan.waypoints)] if plan else []
    return len(waypoints), wrong, f"{np.median(waypoints):g}"


def judge_margin_starts(model, judge, count, random):
    """From free cells within the radius of a wall: how many are led out, and how many wrongly."""
    goals = judge.centres[judge.regions == np.bincount(judge.regions).argmax()]
    trips = zip(random.choice(judge.margin, count), random.choice(goals, count), strict=True)
    plans = [(plan, *trip) for trip in trips if (plan := attempt(model, *trip))]
    return len(plans), sum(bool(judge.faults(*entry)) for entry in plans)


def measure(path, keepout, count):
    counts, judge = open_world(path).describe(), RosJudge(path, RADIUS, keepout)
    model = waypost.train(path, keepout=keepout, destinations=4)  # Routes ignore the scores.
    centres = model.positions(np.arange(model.state_count))
    same = centres.shape == judge.centres.shape and np.allclose(centres, judge.centres, 0, 1e-6)
    random = np.random.default_rng(0)
    return (
        path.parent.name + (" with keepout" if keepout else ""),
        " / ".join(f"{counts[kind]:,}" for kind in ("free", "occupied", "unknown")),
        "yes" if same else "NO",
        *judge_trips(model, judge, count, random),
        *judge_margin_starts(model, judge, count, random),
    )


def main(folder, count=1000):
    results = [measure(path, keepout, int(count)) for path, keepout in cases(folder)]
    header = ["Map", "Free / occupied / unknown", "Same drivable cells", "Routes", "Wrong"]
    print_table([*header, "Waypoints, median", "Led out of the margin", "Wrong"], results)
    return int(not results or any(row[2] != "yes" or row[4] or row[7] for row in results))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
