"""The options learner on rooms and mazes, and the first paper's figures.

python -m benchmarks.decisions.options figures|two|rooms|mazes|ablate_mazes|ablate_rooms [--seeds N]
python -m benchmarks.decisions.options agreement --maps MAP...
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import cpu_timed, output, print_table
from testkit.option_worlds import (
    junction_auroc,
    learn,
    line_contrast,
    maze,
    random_room,
    room,
    widened,
)
from waypost import train
from waypost.pictures.floors import save_png
from waypost.pictures.options import Panels, draw_options

BETAS = (0, 0.01, 0.05, 0.5)
ONE_SPAWN = {"options": 64, "horizon": 48}
ANYWHERE = {"spawn": "uniform"}
ABLATED = 150_000  # Episodes.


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
    return [model for model, _ in runs], f"{max(seconds for _, seconds in runs):.1f}"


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


def _in_mazes(seeds, width, **settings):
    """AUROC, the share of cells visited, the share of the ceiling, and the most CPU seconds."""
    worlds, ways = zip(
        *(widened(maze(15, 200 + seed), width) for seed in range(seeds)), strict=True
    )
    models, seconds = trained(worlds, **settings)
    auroc = [junction_auroc(m.decisions.score, w) for m, w in zip(models, ways, strict=True)]
    visited = [model.report["visited_share"] for model in models]
    return spread(auroc), spread(visited), spread(list(map(share, models))), seconds


def mazes(seeds):
    runs = [(f"{width} wide", width, {}) for width in (1, 2, 4, 8)]
    runs.append(("1 wide, one spawn", 1, ONE_SPAWN | {"spawn": (7, 7)}))
    rows = ((name, *_in_mazes(seeds, width, **settings)) for name, width, settings in runs)
    print_table(["Corridors", "AUROC", "Cells visited", "Share of ceiling", "Most CPU s"], rows)


def ablate_mazes(seeds):
    def row(name):
        widths = (1,) if name == "regions" else (1, 2, 4)  # Without them, A2C takes far longer.
        found = [_in_mazes(seeds, width, without=[name], episodes=ABLATED)[0] for width in widths]
        return name, *found, *[""] * (3 - len(found))

    header = ["Without", "AUROC, 1 wide", "2 wide", "4 wide"]
    print_table(header, map(row, ("default_policy", "last_move", "regions")))


def ablate_rooms(seeds):
    def row(name):
        settings = {"without": [name] if name else [], "episodes": ABLATED}
        if name == "schedule":  # Its small batches take as many updates from far fewer episodes.
            settings["episodes"] //= 8
        worlds = [room("corridor room")] * seeds
        runs = (trained(worlds, **settings, **spawn)[0] for spawn in ({}, ANYWHERE))
        return name or "nothing", *(spread(list(map(share, models))) for models in runs)

    names = None, "novelty", "all_options", "start", "gate", "schedule"
    print_table(["Without", "Share of ceiling, one spawn", "Uniform spawn"], map(row, names))


def agreement(paths):
    def row(path):
        model, seconds = cpu_timed(lambda: train(path, "options"))
        in_place = train(path, destinations=30).decisions.places.labels >= 0
        auroc, points = junction_auroc(model.decisions.score, 2 + in_place), model.decisions.points
        inside = f"{in_place[points].sum()} of {len(points)}"
        return model.origin.world, model.report["regions"], f"{auroc:.2f}", inside, f"{seconds:.1f}"

    print_table(["Map", "Regions", "AUROC", "Points in a place", "CPU s"], map(row, paths))


def figures(_seeds):
    small = room("5 x 5 room")
    by_beta = {beta: learn(small, seed=2, options=2, beta=beta) for beta in BETAS}
    draw_options(by_beta[0.05], output("options-room.png"))
    draw_options(learn(room("corridor room")), output("options-corridor.png"))
    draw_options(learn(widened(maze(15, 0), 4)[0]), output("options-maze.png"))
    figure = Figure(figsize=(12, 2.7), dpi=110, layout="constrained")
    for axes, (beta, model) in zip(figure.subplots(1, len(BETAS)), by_beta.items(), strict=True):
        title = f"β = {beta}: {model.report['empowerment_bits']:.2f} bits"
        Panels(model).scores(axes, title)
    save_png(figure, output("options-beta.png"))
    print("wrote options-{room,corridor,maze,beta}.png in", output(""))


def main():
    every = figures, two, rooms, mazes, ablate_mazes, ablate_rooms, agreement
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--maps", nargs="+", default=())
    arguments = parser.parse_args()
    parts[arguments.part](arguments.maps if arguments.part == "agreement" else arguments.seeds)


if __name__ == "__main__":
    main()
