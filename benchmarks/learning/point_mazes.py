"""OGBench's point mazes (Park et al., 2025), from logs with no rewards. Needs `ogbench`.

python -m benchmarks.learning.point_mazes FOLDER    success by OGBench's protocol, and junctions

FOLDER holds logs such as giant-stitch.npz, in OGBench's own form. One that is missing is recorded
there by the published recipe, which takes about a minute.
"""

import argparse
import os
import resource
import time
from pathlib import Path

import gymnasium
import numpy as np
from scipy import ndimage

import waypost
from benchmarks.common import output, print_table

PUBLISHED = {
    "medium-navigate": (82, 90.9),
    "large-navigate": (86, 88.1),
    "giant-navigate": (68, 91.9),
    "teleport-navigate": (45, None),
    "medium-stitch": (80, None),
    "large-stitch": (84, 96),
    "giant-stitch": (50, 98),
    "teleport-stitch": (44, None),
}
"""The best of OGBench's paper, and of later work by the same protocol."""
GOALS = 5
MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])


def maze(name, **options):
    os.environ.setdefault("MUJOCO_GL", "disable")
    import ogbench.locomaze  # noqa: F401 (registers the mazes)

    return gymnasium.make(f"pointmaze-{name.split('-')[0]}-v0", disable_env_checker=True, **options)


def record(name, path):
    """A million noisy steps towards goals: random ones, or for `stitch` ones four cells away."""
    stitch = name.endswith("stitch")
    length = 201 if stitch else 2001 if name.startswith("giant") else 1001
    env, rng = (
        maze(name, terminate_at_goal=False, max_episode_steps=length),
        np.random.default_rng(0),
    )
    world, free = env.unwrapped, env.unwrapped.maze_map == 0
    np.random.seed(0)
    cells = [tuple(cell) for cell in np.argwhere(free).tolist()]
    hops = {cell: world.get_oracle_subgoal(*[world.ij_to_xy(cell)] * 2)[1] for cell in cells}
    sides = {cell: free[tuple((cell + MOVES).T)].tolist() for cell in cells}
    stops = [cell for cell in cells if sides[cell] not in ([1, 1, 0, 0], [0, 0, 1, 1])]
    rows = []
    for _ in range(10**6 // (length - 1)):
        start = cells[rng.integers(len(cells))]
        goals = ([cell for cell in cells if hops[start][cell] == 4] or [start]) if stitch else stops
        goal = goals[rng.integers(len(goals))]
        seen, _ = env.reset(options={"task_info": {"init_ij": start, "goal_ij": goal}})
        for step in range(length):
            here = world.xy_to_ij(world.get_xy())
            nearer = [c for c in map(tuple, here + MOVES) if 0 <= hops[goal][c] < hops[goal][here]]
            way = np.subtract(world.ij_to_xy(nearer[0] if nearer else here), world.get_xy())
            action = np.clip(way / (np.linalg.norm(way) + 1e-6) + rng.normal(0, 0.5, 2), -1, 1)
            rows.append((*seen, *action, step == length - 1))
            seen, *_, info = env.step(action)
            if info["success"] and not stitch:
                world.set_goal(goal := goals[rng.integers(len(goals))])
    table = np.float32(rows)
    np.savez(path, observations=table[:, :2], actions=table[:, 2:4], terminals=table[:, 4] > 0)


def success(model, env, episodes, seed):
    wins = 0
    for index in range(GOALS * episodes):
        np.random.seed(1000 * seed + index)
        seen, info = env.reset(seed=index, options={"task_id": 1 + index % GOALS})
        policy, reached, cut = model.policy(goal=[info["goal"]]), False, False
        while not (reached or cut):
            try:
                seen, _, reached, cut, _ = env.step(policy.step(seen).action)
            except waypost.WaypostError:  # It knows that it has been sent to the dead end.
                break
        wins += reached
    return 100 * wins / (GOALS * episodes)


def junction_scores(model, world):
    """A junction is a free cell with three or more free sides. Those that touch are one.

    A decision point is right if it lies within half a cell of one, and no stronger point does.
    """
    free = world.maze_map == 0
    sides = sum(np.roll(free, move, (0, 1)).astype(int) for move in MOVES)
    labels, count = ndimage.label(free & (sides >= 3))
    cells, found = np.argwhere(labels), set()
    centres = np.array([world.ij_to_xy(cell) for cell in cells])
    points = model.decision_points()
    for point in model.estimator.readings()[[point.state for point in points]]:
        apart = np.abs(centres - point).max(1)
        if apart.min() <= world._maze_unit / 2:
            found.add(labels[tuple(cells[apart.argmin()])])
    return len(found) / max(len(points), 1), len(found) / count


def rows(folder, names, seeds, episodes):
    from waypost.pictures.coordinates import draw_coordinates

    for name in names:
        if not (path := folder / f"{name}.npz").exists():
            record(name, path)
        env, wins, seconds, junctions = maze(name), [], [], []
        for seed in seeds:
            started = time.process_time()
            model = waypost.train(path, seed=seed)
            seconds.append(time.process_time() - started)
            wins.append(success(model, env, episodes, seed))
            junctions.append(junction_scores(model, env.unwrapped))
        goal = env.reset(options={"task_id": 1})[1]["goal"]
        draw_coordinates(model, output(f"{name}.png"), goal=[goal])
        paper, later = PUBLISHED[name]
        scores = [f"{score:.2f}" for score in np.mean(junctions, 0)]
        gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        each, cost = (
            ", ".join(f"{w:.1f}" for w in wins),
            (f"{max(seconds):.0f}", f"{gigabytes:.1f}"),
        )
        yield name, f"{np.mean(wins):.1f}", each, paper, later or "", *scores, *cost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--logs", nargs="+", default=PUBLISHED, choices=PUBLISHED)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--episodes", type=int, default=50, help="For each goal.")
    arguments = parser.parse_args()
    header = ["log", "success %", "by seed", "paper's best", "later work", "precision", "recall"]
    found = rows(arguments.folder, arguments.logs, arguments.seeds, arguments.episodes)
    print_table([*header, "CPU s", "peak GB"], found)


if __name__ == "__main__":
    main()
