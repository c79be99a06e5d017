"""Steps until a new goal is reached from 90% of starts, with and without subgoals.

Each seed is a new layout. In each, `options` is trained without rewards from a uniform spawn, and
then ten goals are learned, each from nothing. Random subgoals are as many as options' own.
"""

import argparse

import numpy as np

import waypost
from benchmarks.common import cpu_timed, print_table
from waypost.experience.state_table import RUNNING
from waypost.methods.transfer import default_subgoals, learn_goal

WORLDS = {"MiniGrid-FourRooms-v0": 100, "MiniGrid-MultiRoom-N4-S5-v0": 120}  # With their max_steps.
GOALS, MOST_STEPS = 10, 3_000_000
ARMS = ("none", "options", "routes", "random")


def one_layout(env_id, seed, episodes):
    """The cost of pretraining, and the steps by kind of start, subgoals and goal."""
    model, seconds = cpu_timed(
        lambda: waypost.train(
            env_id, "options", seed, spawn="uniform", options=8, episodes=episodes
        )
    )
    rng = np.random.default_rng(seed)
    cells = np.unique(model.positions(model.table.poses[1:]), axis=0)
    cells = cells[(cells != model.report["start"][:2]).any(1)]
    points = [point.position for point in model.decision_points()]
    routes = default_subgoals(waypost.train(env_id, seed=seed))

    def steps(start, goal, arm, index):
        random = np.random.default_rng([seed, index]).choice(cells, len(points), replace=False)
        subgoals = {"none": [], "options": points, "routes": routes, "random": random}[arm]
        limits = {"episode_steps": WORLDS[env_id], "steps": MOST_STEPS}
        return learn_goal(model, goal, start=start, subgoals=subgoals, seed=index, **limits).steps

    goals = rng.choice(cells, GOALS, replace=False)
    taken = [
        [[steps(start, goal, arm, index) for index, goal in enumerate(goals)] for arm in ARMS]
        for start in (None, model.report["start"])
    ]
    listing = 6 * int((model.table.outcomes == RUNNING).sum())
    return (listing, model.report["steps"], seconds, len(points)), taken


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--episodes", type=int, default=300_000, help="of pretraining")
    arguments = parser.parse_args()
    results, costs = [], []
    for env_id in WORLDS:
        layouts = [one_layout(env_id, seed, arguments.episodes) for seed in range(arguments.seeds)]
        cost, taken = map(np.array, zip(*layouts, strict=True))
        costs.append((env_id, *(f"{mean:,.0f}" for mean in cost.mean(0))))
        for start, steps in zip(("anywhere", "own"), taken.swapaxes(0, 1), strict=True):
            medians = np.median(steps, axis=(0, 2))
            by_seed = steps[:, 1].sum(1) / steps[:, 0].sum(1)
            figures = [
                f"{m:,.0f} / {a:,.0f}" for m, a in zip(medians, steps.mean((0, 2)), strict=True)
            ]
            capped = " / ".join(map(str, (steps >= MOST_STEPS).sum((0, 2))))
            results.append((env_id, start, *figures, f"{by_seed.max():.2f}", capped))
    print("Median / mean steps, by subgoals\n")
    print_table(["World", "Start", *ARMS, "options ÷ none, worst seed", "Not learned"], results)
    print()
    print_table(["World", "Listing steps", "Option steps", "CPU s", "Subgoals"], costs)


if __name__ == "__main__":
    main()
