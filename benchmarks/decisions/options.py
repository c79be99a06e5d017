"""The options learner on rooms and mazes, and the first paper's figures.

python -m benchmarks.decisions.options figures|two|rooms|mazes [--seeds N]
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import spearmanr

from benchmarks.common import cpu_timed, output, print_table
from testkit.option_worlds import (
    junction_auroc,
    learn,
    line_contrast,
    maze,
    random_room,
    room,
)
from waypost.pictures.floors import save_png
from waypost.pictures.options import Panels, draw_options

BETAS = (0, 0.01, 0.05, 0.5)
ONE_SPAWN = {"options": 64, "horizon": 48}
ANYWHERE = {"spawn": "uniform"}


def spread(values, digits=2):
    return (
        f"{np.mean(values):.{digits}f} ({np.min(values):.{digits}f} to {np.max(values):.{digits}f})"
    )


def share(model):
    return model.report["empowerment_bits"] / model.report["empowerment_ceiling_bits"]


def trained(worlds, **settings):
    """A model of each world, each with its own seed, and the most CPU seconds that one took."""
    runs = [
        cpu_timed(lambda world=world, seed=seed: learn(world, seed=seed, **settings))
        for seed, world in enumerate(worlds)
    ]
    return [model for model, _ in runs], f"{max(seconds for _, seconds in runs):.0f}"


def two(seeds):
    def row(recipe):
        models, seconds = trained([room("5 x 5 room")] * seeds, options=2, recipe=recipe)
        cells, contrast = zip(*map(line_contrast, models), strict=True)
        bits = [model.report["empowerment_bits"] for model in models]
        return recipe, spread(bits, 3), spread(cells, 0), spread(contrast), seconds

    header = ["Recipe", "Bits", "Cells on the line", "Their share of all score", "Most CPU s"]
    print_table(header, map(row, ("waypost", "paper")))


def rooms(seeds):
    def row(name, worlds, **settings):
        models, seconds = trained(worlds, **settings)
        ceiling = np.mean([model.report["empowerment_ceiling_bits"] for model in models])
        return name, f"{ceiling:.2f}", spread(list(map(share, models)), 3), seconds

    def rows():
        for name in ("corridor room", "two rooms", "ring", "2 x 2 room"):
            yield row(name, [room(name)] * seeds)
        yield row("random rooms", map(random_room, range(seeds)))
        yield row("corridor room, paper's recipe", [room("corridor room")] * seeds, recipe="paper")

    print_table(["Room", "Ceiling, bits", "Share of it", "Most CPU s"], rows())


def mazes(seeds):
    def row(name, settings):
        worlds = [maze(15, 100 + seed) for seed in range(seeds)]
        models, seconds = trained(worlds, **settings)
        exact = [learn(world, "routes").decisions.score for world in worlds]
        agreement = [
            spearmanr(model.decisions.score, score, nan_policy="omit").statistic
            for model, score in zip(models, exact, strict=True)
        ]
        visited = [model.report["visited_share"] for model in models]
        columns = (list(map(junction_auroc, models)), visited, agreement, list(map(share, models)))
        return name, spread(columns[0], 3), *map(spread, columns[1:]), seconds

    runs = {
        "one spawn": ONE_SPAWN,
        "uniform spawn": ANYWHERE,
        "uniform spawn, paper's recipe": ANYWHERE | {"recipe": "paper"},
    }
    header = ["Run", "AUROC", "Cells visited", "Spearman with routes", "Share of ceiling"]
    print_table([*header, "Most CPU s"], (row(*run) for run in runs.items()))


def figures(_seeds):
    small = room("5 x 5 room")
    by_beta = {beta: learn(small, seed=2, options=2, beta=beta) for beta in BETAS}
    draw_options(by_beta[0.05], output("options-room.png"))
    draw_options(learn(room("corridor room")), output("options-corridor.png"))
    draw_options(learn(maze(15, 0), **ONE_SPAWN), output("options-maze.png"))
    figure = Figure(figsize=(12, 2.7), dpi=110, layout="constrained")
    for axes, (beta, model) in zip(figure.subplots(1, len(BETAS)), by_beta.items(), strict=True):
        title = f"β = {beta}: {model.report['empowerment_bits']:.2f} bits"
        Panels(model).scores(axes, title)
    save_png(figure, output("options-beta.png"))
    print("wrote options-{room,corridor,maze,beta}.png in", output(""))


def main():
    parts = {part.__name__: part for part in (figures, two, rooms, mazes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    parts[arguments.part](arguments.seeds)


if __name__ == "__main__":
    main()
