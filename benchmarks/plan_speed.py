"""Time plans against scipy's Dijkstra on the same graph, in this process and through gRPC.

python -m benchmarks.plan_speed MAP...

Figures are medians of wall time, so run it on an idle machine. It needs redis-server.
"""

import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import dijkstra

import waypost
from benchmarks.common import print_table
from benchmarks.plan_check import grid_graph
from waypost.stack.running import private_env, running
from waypost_client import Client

TRIPS = 60


def milliseconds(call, arguments):
    times = []
    for entry in arguments:
        start = time.perf_counter()
        call(*entry)
        times.append(1000 * (time.perf_counter() - start))
    return times


def time_planner(plan, guide_to, starts, goals):
    """Times of plans to new goals, and to one cached goal, and of replans."""
    new = milliseconds(plan, zip(starts, goals, strict=True))
    with guide_to(goals[0]) as guide:
        positions = [point for start in starts[:10] for point in plan(start, goals[0]).path[::4]]
        replans = milliseconds(guide, zip(positions))
    cached = milliseconds(plan, [(start, goals[0]) for start in starts])
    return new, cached, replans


def measure(path, client):
    model = waypost.train(path, destinations=4)  # Routes do not depend on the scores.
    model.warm()
    name = f"speed-{time.time_ns()}"
    client.import_model(name, model.to_bytes())

    floor = model.floor
    largest = np.flatnonzero(floor.regions == np.bincount(floor.regions).argmax())
    states = np.random.default_rng(0).choice(largest, (2, TRIPS))
    starts, goals = (model.positions(row).tolist() for row in states)
    graph = grid_graph(floor.drivable, floor.weights.astype(float), floor.grid.moves == 8)
    costs = dijkstra(graph, indices=states[1, 0]) * floor.grid.resolution
    assert np.allclose(-model.values(goals[0]), costs)
    peer = np.median(milliseconds(lambda goal: dijkstra(graph, indices=goal), zip(states[1, :7])))

    @contextmanager
    def served_guide(goal):
        with client.replanner(name, goal) as replanner:
            yield replanner.guide

    client.plan(name, starts[0], starts[0])  # Waits for the planner to load the model.
    ways = {
        "in process": (model.plan, lambda goal: nullcontext(partial(model.guide, goal=goal))),
        "gRPC": (partial(client.plan, name), served_guide),
    }
    for way, calls in ways.items():
        new, cached, replans = time_planner(*calls, starts, goals)
        figures = peer, np.median(new), max(new), np.median(cached)
        replan = f"{np.median(replans):.2f} / {np.quantile(replans, 0.99):.2f}"
        yield Path(path).stem, way, *(f"{figure:.2f}" for figure in figures), replan


def main(*paths):
    header = ["Map", "Way", "scipy, ms", "New goal", "Slowest new goal", "Cached goal"]
    with (
        tempfile.TemporaryDirectory() as folder,
        Path(folder, "log").open("w") as log,
        running(Path(folder), private_env(), output=log) as stack,
        Client(**stack.addresses()) as client,
    ):
        rows = (row for path in paths for row in measure(path, client))
        print_table([*header, "Replan, median / p99"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
