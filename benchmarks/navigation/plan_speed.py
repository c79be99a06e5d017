"""Time plans against scipy's Dijkstra on the same graph, in this process and through gRPC.

python -m benchmarks.navigation.plan_speed MAP...

CPU time counts the client and the planner. Wall time needs an idle machine. It needs redis-server.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

import waypost
from benchmarks.common import cpu_timed, print_table
from testkit.stacks import metric, private_stack

TRIPS = 100


def timed(call, arguments, server_seconds=lambda: 0):
    """Milliseconds a call: mean CPU, then median and 99th percentile of wall time."""

    def wall(entry):
        start = time.perf_counter()
        call(*entry)
        return time.perf_counter() - start

    before = server_seconds()
    walls, seconds = cpu_timed(lambda: [wall(entry) for entry in arguments])
    cpu = (seconds + server_seconds() - before) / len(walls)
    return [f"{1000 * figure:.2f}" for figure in (cpu, *np.quantile(walls, [0.5, 0.99]))]


def measure(path, stack, client):
    model = waypost.train(path, destinations=4)  # Routes do not depend on the scores.
    model.warm()
    floor = model.estimator.floor
    largest = np.flatnonzero(floor.regions == np.bincount(floor.regions).argmax())
    states = np.random.default_rng(0).choice(largest, (2, TRIPS + 1))
    (_, *starts), (goal, *goals) = (model.positions(row).tolist() for row in states)
    new, cached = list(zip(starts, goals, strict=True)), [(start, goal) for start in starts] * 3

    moves = np.nonzero(model.graph.successors >= 0)
    ends = moves[0].astype(np.int32), model.graph.successors[moves]
    graph = sparse.csr_array((model.graph.move_costs()[moves], ends), (model.state_count,) * 2)
    costs = dijkstra(graph, indices=states[1, 0])
    assert np.allclose(-model.values(goal), costs)  # This also caches the goal.
    driven = [(point,) for start in starts[:10] for point in model.plan(start, goal).path[::4]]
    yield "scipy's Dijkstra", *timed(lambda to: dijkstra(graph, indices=to), zip(states[1, :7]))
    yield "new goal", *timed(model.plan, new)
    yield "cached goal", *timed(model.plan, cached)
    yield "replan", *timed(partial(model.guide, goal=goal), driven)

    client.import_model("speed", model.to_bytes())
    plan = partial(client.plan, "speed")
    planner = partial(metric, stack, "planner", "process_cpu_seconds_total")
    with client.replanner("speed", goal) as replanner:
        replanner.guide(goal)  # Loads the model and caches the goal.
        yield "new goal, gRPC", *timed(plan, new, planner)
        yield "cached goal, gRPC", *timed(plan, cached, planner)
        yield "streamed replan, gRPC", *timed(replanner.guide, driven, planner)


def main(*paths):
    with tempfile.TemporaryDirectory() as folder, private_stack(Path(folder)) as served:
        rows = ((Path(path).stem, *row) for path in paths for row in measure(path, *served))
        print_table(["Map", "Work", "CPU ms, mean", "Wall ms, median", "Wall ms, p99"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
