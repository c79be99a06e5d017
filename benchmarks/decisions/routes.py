"""Time `routes` on each map given, in a process of its own so that peak memory is its own.

python -m benchmarks.decisions.routes MAP...
"""

import multiprocessing
import sys
from pathlib import Path

import numpy as np

import waypost
from benchmarks.common import cpu_timed, peak_megabytes, print_table


def measure(path):
    model, seconds = cpu_timed(lambda: waypost.train(path))
    report, scoring = model.report, model.decisions.score > 0
    moves = np.count_nonzero(model.graph.successors >= 0, axis=1)
    is_maze = moves.max() <= 4 and (model.graph.successors[:, 4:] < 0).all()
    counts = model.state_count, report["destinations"], report["decision_points"]
    return [
        Path(path).stem,
        *(f"{count:,}" for count in counts),
        f"{seconds:.1f}",
        f"{peak_megabytes():,.0f}",
        f"{scoring[moves > 2].mean():.1%} / {scoring[moves <= 2].mean():.1%}" if is_maze else "",
    ]


def main(paths):
    header = ["Map", "States", "Destinations", "Decision points", "CPU s", "Peak MB"]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        print_table([*header, "Junctions / corridors above 0"], pool.imap(measure, paths))


if __name__ == "__main__":
    main(sys.argv[1:])
