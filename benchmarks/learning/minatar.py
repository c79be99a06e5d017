"""Train on MinAtar with default settings, and play 100 fresh episodes for each seed.

python -m benchmarks.learning.minatar [--games Breakout ...] [--seeds 0 ...] [--paper]

Models and results are kept in benchmarks/out/minatar/, and a run that is there is not repeated.
"""

import argparse
import json
from dataclasses import asdict

import gymnasium
import numpy as np

import waypost
from benchmarks.common import cpu_timed, output, print_table
from waypost.experience import minatar
from waypost.model.evaluation import evaluate

GAMES = ("Breakout", "SpaceInvaders", "Freeway", "Asterix")
PLAYERS = ("vi", "mean_q", "teacher", "random")
PAPER_SETTINGS = {"teacher_steps": 3_000_000, "transitions": 100_000, "max_states": 1000}


def kept(name):
    folder = output("minatar")
    folder.mkdir(exist_ok=True)
    return folder / name


def paper_world(game):
    """As MinAtar was for the paper: no sticky actions, and only Asterix grows harder."""
    minatar.register()
    spec = gymnasium.spec(f"MinAtar/{game}-v0")
    return gymnasium.make(
        spec, disable_env_checker=True, sticky_action_prob=0, difficulty_ramping=game == "Asterix"
    )


def result(game, seed, keep="auto", paper=False):
    name = f"{game}-{seed}{'-paper' if paper else ''}"
    path = kept(f"{name}.json")
    if not path.exists():
        world = paper_world(game) if paper else f"MinAtar/{game}-v0"
        settings = PAPER_SETTINGS if paper else {}
        model, seconds = cpu_timed(lambda: waypost.train(world, seed=seed, keep=keep, **settings))
        model.save(kept(f"{name}.waypost"))
        scores = evaluate(model, world, seed=100 * seed)
        found = {player: asdict(score) for player, score in scores.items()}
        path.write_text(json.dumps(found | {"seconds": seconds, "report": model.report}))
    return json.loads(path.read_text())


def trained(game):
    """The first seed's model, which the side studies start from."""
    result(game, 0)
    return waypost.load(kept(f"{game}-0.waypost"))


def summary(game, runs):
    """Means over seeds, with each seed's own where there are several."""
    cells = []
    for player in PLAYERS:
        means = [run[player]["mean"] for run in runs]
        error = np.linalg.norm([run[player]["error"] for run in runs]) / len(runs)
        each = f" ({', '.join(f'{mean:.1f}' for mean in means)})"
        cells.append(
            f"{np.mean(means):.1f} ± {error:.1f}" + each * (len(runs) > 1 and player == "vi")
        )
    agreement = np.mean([run["vi"]["agreement"] for run in runs])
    states = np.mean([run["report"]["states"] for run in runs])
    minutes = max(run["seconds"] for run in runs) / 60
    return game, len(runs), *cells, f"{agreement:.0%}", f"{states:.0f}", f"{minutes:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", nargs="+", default=GAMES, choices=[*GAMES, "Seaquest"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--keep", default="auto", choices=["auto", "values"])
    parser.add_argument("--paper", action="store_true", help="the paper's games and step counts")
    arguments = parser.parse_args()
    runs = {game: [] for game in arguments.games}
    for seed in arguments.seeds:
        for game in arguments.games:
            runs[game].append(result(game, seed, arguments.keep, arguments.paper))
    header = [
        "game",
        "seeds",
        "VI",
        "Mean Q",
        "teacher",
        "random",
        "VI agrees",
        "states",
        "CPU min",
    ]
    print_table(header, (summary(game, found) for game, found in runs.items()))


if __name__ == "__main__":
    main()
