"""Policies learned from logs, beside the policies that made the logs.

python -m benchmarks.learning.logs returns    20,000 steps of an expert, a middling and a random one
python -m benchmarks.learning.logs size       time and memory against the rows
"""

import argparse
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

import waypost
from benchmarks.common import cpu_timed, print_table
from testkit.logs import expert, record
from waypost.model.evaluation import policy_player, score, world_of

WORLDS = {
    "Taxi-v4": (0.5, 7.93, 1000),
    "FrozenLake8x8-v1": (0.15, 0.91, 500),
    "CartPole-v1": (0.65, 500, 30),
    "MountainCar-v0": (0.25, -101, 50),
}
"""The middling policy's share of random actions, the best known return, and episodes to play."""


def return_rows(seeds):
    for name, (middling, best, episodes) in WORLDS.items():
        for skill, share in {"expert": 0, "middling": middling, "random": 1}.items():
            logged, played, predicted = [], [], []
            for seed in seeds:
                log, returns = record(name, expert(name), share, 20_000, seed)
                model = waypost.train(log, seed=seed)
                logged.append(returns.mean())
                if "predicted_return" in model.report:
                    world, player = world_of(model, name), policy_player(model, "vi")
                    played.append(score(world, player, range(episodes)).mean)
                    predicted.append(model.report["predicted_return"])
            own = np.mean(logged)
            gap = f"{(np.mean(played) - own) / (best - own):.0%}" if skill == "middling" else ""
            cells = (", ".join(f"{x:.3g}" for x in each) for each in (logged, played, predicted))
            yield name, skill, *cells, gap


def size_rows(seeds):
    log, _ = record("CartPole-v1", expert("CartPole-v1"), 0.65, 200_000, seeds[0])
    table = pd.DataFrame(log["observations"]).add_prefix("obs_")
    table = table.assign(**{name: log[name] for name in ("actions", "rewards", "terminals")})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.parquet"
        for index, rows in enumerate((500, 2_000, 20_000, 200_000)):
            table[:rows].to_parquet(path)
            seconds = cpu_timed(lambda: waypost.train(path))[1]
            tracemalloc.start()
            waypost.train(path)
            megabytes = tracemalloc.get_traced_memory()[1] / 2**20
            tracemalloc.stop()
            if index:  # The first run loads the libraries.
                yield f"{rows:,}", f"{seconds:.1f}", f"{megabytes:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["returns", "size"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    if arguments.study == "size":
        print_table(["rows", "CPU s", "peak MB of arrays"], size_rows(arguments.seeds))
    else:
        header = ["world", "log", "its return", "played", "predicted", "gap closed"]
        print_table(header, return_rows(arguments.seeds))


if __name__ == "__main__":
    main()
