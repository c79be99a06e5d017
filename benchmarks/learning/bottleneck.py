"""What β and the HMM prior each do, in Column World, where only the column matters.

python -m benchmarks.learning.bottleneck [--seeds 0 1 2]
"""

import argparse

from benchmarks.common import print_table
from testkit.column_world import MixturePrior, column_teacher, squeezed
from waypost.abstraction.values.bottleneck import Prior

RUNS = [(1e-12, Prior), (1e-4, Prior), (1e-3, Prior), (1e-2, Prior), (1e-3, MixturePrior)]


def rows(seeds):
    for seed in seeds:
        taught = column_teacher(seed)
        for beta, prior in RUNS:
            figures = squeezed(taught, beta, prior, updates=2000, seed=seed)
            yield seed, beta, prior.__name__, *(f"{figure:.3g}" for figure in figures.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(3))
    header = [
        "Seed",
        "β",
        "Prior",
        "Q head's error",
        "KL, bits",
        "Row's share of z",
        "Gaussians used",
    ]
    print_table(header, rows(parser.parse_args().seeds))


if __name__ == "__main__":
    main()
