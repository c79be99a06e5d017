"""Replay plans in the real MiniGrid: the mission, and ten random cells, in five layouts each."""

import gymnasium
import numpy as np

import waypost
from benchmarks.common import cpu_timed, print_table
from testkit.minigrid_replay import replay

WORLDS = ("Empty-8x8", "FourRooms", "DoorKey-8x8", "DoorKey-16x16", "MultiRoom-N6")
WORLDS += ("LavaCrossingS9N3", "LavaCrossingS11N5", "UnlockPickup", "KeyCorridorS3R2")
SEEDS, CELLS = 5, 10


def row(name):
    env_id = f"MiniGrid-{name}-v0"
    env, missions, trips, sizes = gymnasium.make(env_id), [], [], []
    for seed in range(SEEDS):
        model, seconds = cpu_timed(lambda seed=seed: waypost.train(env_id, seed=seed))
        sizes.append((model.state_count, seconds))
        start = model.report["start"]
        missions.append(replay(env, seed, model.plan_mission()))
        goals = np.random.default_rng(seed).choice(np.argwhere(model.layout().free), CELLS)
        trips += [replay(env, seed, model.plan(start, (x, y))) for y, x in goals]
    states, seconds = np.max(sizes, axis=0)
    won = sum(followed and reward > 0 for followed, reward, _ in missions)
    arrived = sum(followed for followed, _, _ in trips)
    lava = sum(burnt for _, _, burnt in missions + trips)
    return (
        name,
        f"{states:,.0f}",
        f"{seconds:.1f}",
        f"{won}/{SEEDS}",
        f"{arrived}/{len(trips)}",
        lava,
    )


def main():
    waypost.train("MiniGrid-Empty-5x5-v0")  # Loads what is imported or compiled late.
    header = [
        "World",
        "Most states",
        "Most CPU s",
        "Missions won",
        "Cells reached",
        "Steps in lava",
    ]
    print_table(header, map(row, WORLDS))


if __name__ == "__main__":
    main()
