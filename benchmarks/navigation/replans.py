"""Time replans round an obstacle, and new rules, in this process.

python -m benchmarks.navigation.replans MAP...

Each obstacle is a disc of 0.2 to 0.5 m on a random point of a trip's best route.
"""

import sys
from contextlib import suppress
from functools import partial
from unittest.mock import patch

import numpy as np

from benchmarks.common import cpu_timed, print_table
from waypost import WaypostError
from waypost.maps.floor import Floor
from waypost.methods.opening import open_world
from waypost.navigation import router
from waypost.navigation.navigator import Navigator
from waypost.navigation.rules import Rule
from waypost.navigation.warming import load_compiled_code

GOALS, STARTS, SLACKS = 5, 60, (0, 0.05, 0.2, 0.4)
KINDS = {"closed": {}, "one_way": {"heading": 0}, "speed": {"speed": 0.3}}


def obstructed_trips(navigator):
    """(start, goal, obstacles, the cost of the best route round them)."""
    floor, random = navigator.floor, np.random.default_rng(0)
    largest = floor.grid.to_positions(
        floor.cells[floor.regions == np.bincount(floor.regions).argmax()]
    )
    for goal in random.choice(largest, GOALS).tolist():
        for start in random.choice(largest, STARTS).tolist():
            obstacles = [
                (*random.choice(navigator.plan(start, goal).path), random.uniform(0.2, 0.5))
            ]
            with suppress(WaypostError):
                yield start, goal, obstacles, navigator.plan(start, goal, obstacles=obstacles).cost


def replans(floor, trips, slack):
    with patch.object(router, "REPLAN_SLACK", slack):
        navigator = Navigator(floor)
    navigator.warm()
    for start, goal, *_ in trips:
        navigator.guide(start, goal)  # Solves the goal.
    timed = [cpu_timed(partial(navigator.guide, s, g, obstacles=o)) for s, g, o, _ in trips]
    excess = np.array([guidance.cost_to_go for guidance, _ in timed]) / [t[3] for t in trips] - 1
    times = 1000 * np.array([seconds for _, seconds in timed])
    figures = (f"{figure:.2f}" for figure in (times.mean(), *np.quantile(times, [0.5, 0.9, 1])))
    return f"{slack:.0%}", *figures, f"{excess.mean():.1%}", f"{excess.max():.1%}"


def new_rule(navigator, trips, kind):
    """A square of 2 m on the route; then the time until the first plan, and the first replan."""
    times = []
    for start, goal, ((*centre, _),), _ in trips[:: len(trips) // 10]:
        square = np.add(centre, [(-1, -1), (1, -1), (1, 1), (-1, 1)])
        rules = [Rule("a", kind, square, **KINDS[kind])]
        ruled, seconds = cpu_timed(partial(navigator.with_rules, rules))
        with suppress(WaypostError):
            first = [cpu_timed(partial(call, start, goal))[1] for call in (ruled.plan, ruled.guide)]
            times.append(seconds + np.array(first))
    return kind, *(f"{1000 * figure:.0f}" for figure in np.max(times, axis=0))


def main(*paths):
    load_compiled_code()
    for path in paths:
        navigator = Navigator(Floor(open_world(path)))
        navigator.warm()
        trips = list(obstructed_trips(navigator))
        print(f"\n{navigator.floor.grid.name}, {len(trips)} trips\n")
        header = ["Slack", "CPU ms, mean", "Median", "p90", "Most", "Extra cost, mean", "Most"]
        print_table(header, (replans(navigator.floor, trips, slack) for slack in SLACKS))
        print()
        header = ["New rule", "CPU ms to the first plan, at most", "To the first replan"]
        print_table(header, (new_rule(navigator, trips, kind) for kind in KINDS))


if __name__ == "__main__":
    main(*sys.argv[1:])
