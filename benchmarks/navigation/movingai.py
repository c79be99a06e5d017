"""Plan every row of every MovingAI scenario in a folder, and compare with its published length.

python -m benchmarks.navigation.movingai FOLDER
"""

import sys
from pathlib import Path

import waypost
from benchmarks.common import cpu_timed, print_table
from testkit.plan_check import movingai_floor, walked_length


def read_scenario(path):
    """Each row's map name, start, goal, length, and the error that its printed digits allow."""
    for line in path.read_text().splitlines()[1:]:
        if words := line.split():
            x0, y0, x1, y1 = map(int, words[-5:-1])
            length, decimals = float(words[-1]), len(words[-1].partition(".")[2])
            # Some files print six significant digits and drop trailing zeros.
            allowed = max(10.0**-decimals if decimals > 1 else 0, 1e-5 * length)
            yield Path(words[1]).name, (x0, y0), (x1, y1), length, allowed


def measure(scenario):
    rows = list(read_scenario(scenario))
    map_path = scenario.parent / rows[0][0]
    floor = movingai_floor(map_path)
    model = waypost.train(map_path, destinations=8)  # Routes do not depend on the scores.
    model.warm()
    plans, seconds = cpu_timed(lambda: [model.plan(start, goal) for _, start, goal, *_ in rows])
    right = sum(
        (plan.path[0], plan.path[-1]) == (start, goal)
        and abs(walked_length(floor, plan.path) - length) <= allowed
        and abs(plan.length - length) <= allowed
        for plan, (_, start, goal, length, allowed) in zip(plans, rows, strict=True)
    )
    return scenario.stem, len(rows), right, f"{1000 * seconds / len(rows):.2f}"


def main(folder):
    results = [measure(scenario) for scenario in sorted(Path(folder).rglob("*.scen"))]
    print_table(["Scenario", "Rows", "Legal, of the published length", "CPU ms a plan"], results)
    return int(not results or any(rows != right for _, rows, right, _ in results))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
