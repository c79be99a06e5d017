"""The solvers beside their peers, each on one thread, in one run.

    python -m benchmarks.solvers [--large] [MAP...]

`--large` adds an MDP of a million states, on which QuantEcon takes a minute or two. Each map given
is added to the generated ones.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyastar2d
from quantecon.markov import DiscreteDP
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

import waypost
from benchmarks.common import cpu_timed, output, print_table
from testkit.generated import floor_and_graph, maze, random_mdp, rooms, rubble, slippery
from waypost.maps.floor import Floor
from waypost.methods.opening import open_world
from waypost.navigation.navigator import graph_of

MDPS = [
    ("Slippery rooms", 0.99, lambda: slippery(rooms(7))),
    ("Slippery open floor", 0.99, lambda: slippery(np.ones((100, 100), bool))),
    ("Slippery rubble", 0.999, lambda: slippery(rubble(200), slip=0.1, seed=1)),
    ("Slippery rooms", 0.99, lambda: slippery(rooms(16), seed=1)),
    ("Random, one goal", 0.99, lambda: random_mdp(1_000, goals=1)),
    ("Random, 1% goals", 0.9, lambda: random_mdp(5_000, goals=50)),
    ("Random within ±20, one goal", 0.99, lambda: random_mdp(5_000, goals=1, within=20)),
    ("Random, one goal", 0.99, lambda: random_mdp(50_000, goals=1)),
    ("Random, 1% goals", 0.99, lambda: random_mdp(50_000, goals=500)),
    ("Rewards everywhere", 0.99, lambda: random_mdp(5_000)),
    ("The same, 8 actions × 10 outcomes", 0.95, lambda: random_mdp(5_000, 8, 10)),
    ("The same, 4 × 3 within ±20", 0.99, lambda: random_mdp(5_000, within=20)),
]
LARGE_MDP = "Slippery rooms", 0.99, lambda: slippery(rooms(67))


def fastest(contenders, seconds=0.6):
    """Each one's result and least CPU time. They take turns, so that other load hits them alike."""
    results, least, start = {}, dict.fromkeys(contenders, np.inf), time.process_time()
    while time.process_time() < start + seconds:
        for name, work in contenders.items():
            results[name], taken = cpu_timed(work)
            least[name] = min(least[name], taken)
    return results, least


def mdp_contenders(transitions, rewards, discount):
    """Ours, and QuantEcon's modified policy iteration with each number of sweeps a round."""
    states, actions = np.divmod(np.arange(rewards.size), rewards.shape[1])

    def theirs(sweeps):
        problem = DiscreteDP(rewards.ravel(), transitions, discount, states, actions)
        return problem.solve("mpi", epsilon=1e-6, max_iter=10**6, k=sweeps).v

    ours = {"ours": lambda: waypost.Mdp(transitions, rewards).solve(discount, 1e-6).values}
    return ours | {sweeps: partial(theirs, sweeps) for sweeps in (5, 10, 20, 50)}


def mdp_row(name, discount, make):
    transitions, rewards = make()
    values, least = fastest(mdp_contenders(transitions, rewards, discount), 1.5)
    ours = least.pop("ours")
    best = min(least, key=least.get)
    assert np.abs(values["ours"] - values[best]).max() < 2e-6
    times = f"{1e3 * least[best]:,.1f} (k = {best})", f"{1e3 * ours:,.2f}"
    ratios = f"{least[best] / ours:.1f}×", f"{least[20] / ours:.1f}×"
    return name, f"{len(rewards):,}", discount, *times, *ratios


def cost_to_go_row(name, graph):
    graph.cost_to_go(0)
    states, actions = np.nonzero(graph.successors >= 0)
    ends = states.astype(np.int32), graph.successors[states, actions]
    matrix = sparse.csr_array((graph.move_costs()[states, actions], ends), (graph.state_count,) * 2)
    largest = np.flatnonzero(graph.regions == np.bincount(graph.regions).argmax())
    theirs = ours = 0
    for goal in np.random.default_rng(0).choice(largest, 4):
        both = {
            "theirs": partial(dijkstra, matrix, indices=goal),
            "ours": partial(graph.cost_to_go, goal),
        }
        costs, least = fastest(both, 0.15)
        assert np.array_equal(costs["theirs"], costs["ours"])
        theirs, ours = theirs + least["theirs"] / 4, ours + least["ours"] / 4
    times = f"{1e3 * theirs:.1f}", f"{1e3 * ours:.1f}"
    return name, f"{graph.state_count:,}", *times, f"{theirs / ours:.1f}×"


def plan_row(name, free):
    """All of `model.plan`, each goal asked for once, with four moves that cost 1."""
    path = output("plans.txt")
    path.write_text("\n".join("".join(row) for row in np.where(free, ".", "#")))
    model = waypost.train(path, destinations=8)
    model.warm()
    weights, times = np.where(free, 1, np.inf).astype(np.float32), []
    for start, goal in np.random.default_rng(0).choice(np.argwhere(free), (200, 2)).tolist():
        cells, theirs = cpu_timed(partial(pyastar2d.astar_path, weights, start, goal))
        plan, ours = cpu_timed(partial(model.plan, start[::-1], goal[::-1]))
        assert len(plan.path) == len(cells)
        times.append((theirs, ours))
    median, tail = 1e3 * np.quantile(times, [0.5, 0.9], axis=0)
    both = (f"{middle:.2f} / {high:.2f}" for middle, high in zip(median, tail, strict=True))
    return name, *both, f"{median[0] / median[1]:.1f}×"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--large", action="store_true")
    parser.add_argument("maps", nargs="*", type=Path)
    arguments = parser.parse_args()

    for work in mdp_contenders(*slippery(rooms(2)), 0.9).values():
        work()  # Compiles both.
    header = "MDP", "States", "Discount", "QuantEcon ms", "Ours ms", "Ratio", "At k = 20"
    print_table(header, (mdp_row(*case) for case in MDPS + [LARGE_MDP] * arguments.large))

    floors = {"Rubble": rubble(512), "Rooms": rooms(32), "Maze": maze(255), "Open": rubble(512, 0)}
    graphs = {f"{name}, 4 moves": floor_and_graph(free)[1] for name, free in floors.items()}
    graphs |= {
        f"{name}, 8 moves": floor_and_graph(floors[name], 8)[1] for name in ("Rubble", "Rooms")
    }
    graphs |= {path.stem: graph_of(Floor(open_world(path))) for path in arguments.maps}
    print()
    header = "Cost to go", "States", "scipy ms", "Ours ms", "Ratio"
    print_table(header, (cost_to_go_row(*case) for case in graphs.items()))
    print()
    header = "Plan, 512 × 512", "pyastar2d ms, median / p90", "Ours ms", "Ratio of medians"
    print_table(header, (plan_row(*case) for case in floors.items()))


if __name__ == "__main__":
    main()
