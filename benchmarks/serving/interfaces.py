"""Each feature through Python, gRPC and the command line, on the maps given. Wall time, in ms.

python -m benchmarks.serving.interfaces MAP...
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import waypost
from benchmarks.common import print_table
from testkit.stacks import private_stack
from waypost.methods.opening import open_world
from waypost.pictures.scores import draw_scores


def milliseconds(work, repeats):
    """The median of up to `repeats` runs, but of one only if it is slow."""
    if work is None:
        return "–"
    times = []
    while len(times) < repeats and sum(times) < 500:
        start = time.perf_counter()
        work()
        times.append(1e3 * (time.perf_counter() - start))
    median = np.median(times)
    return f"{median:,.0f}" if median >= 10 else f"{median:.2g}"


def rows(world, folder, stack, client):
    file, png, name = folder / "model.waypost", folder / "picture.png", "timed"

    def command(*arguments):
        words = [sys.executable, "-m", "waypost", *map(str, arguments)]
        return lambda: subprocess.run(words, env=stack.env, check=True, capture_output=True)

    def both(verb, *arguments):
        return command(verb, file, *arguments), command(verb, name, *arguments)

    def row(title, python, grpc=None, on_file=None, served=None, repeats=50):
        return title, *(milliseconds(work, repeats) for work in (python, grpc, on_file, served))

    yield row("help", None, None, command("--help"))
    yield row("read the map", lambda: open_world(world).describe(), None, command("inspect", world))
    yield row(
        "train",
        lambda: waypost.train(world).save(file),
        lambda: client.train(world, name).wait(),
        repeats=1,
    )
    model = waypost.load(file)
    cells = model.positions(np.arange(model.state_count))
    start = model.decision_points(1)[0].position
    near = cells[np.isfinite(model.values(start))]
    goals = iter(np.random.default_rng(0).choice(near, 1000).tolist())
    goal, data = next(goals), model.to_bytes()
    ends = ["{},{}".format(*position) for position in (start, goal)]

    def first_answer():
        return waypost.load(file).scores([start])

    yield row(
        "load, to the first answer", first_answer, lambda: client.scores(name, [start]), repeats=1
    )
    client.plan(name, start, goal)
    yield row(
        "save; import",
        lambda: model.save(file),
        lambda: client.import_model("copy", data),
        None,
        command("models", "import", file, "copy"),
        repeats=3,
    )
    questions = {
        "one score": (lambda: ["scores", [start]], both("scores", f"--at={ends[0]}")),
        "a score for every state": (lambda: ["scores", cells], both("scores", "--all", "--json")),
        "decision points": (lambda: ["decision_points"], both("scores", "--json")),
        "a plan to a new goal": (lambda: ["plan", start, next(goals)], both("plan", *ends)),
        "a goal's values": (lambda: ["values", next(goals)], ()),
        "a plan to a cached goal": (lambda: ["plan", start, goal], ()),
    }
    for title, (ask, commands) in questions.items():
        yield row(title, asking(model, ask), asking(client, ask, name), *commands)
    yield row(
        "route graph",
        model.route_graph,
        lambda: client.route_graph(name),
        command("graph", file),
        repeats=1,
    )
    yield row(
        "draw", lambda: draw_scores(model, png), None, *both("scores", "--png", png), repeats=2
    )


def asking(target, ask, *name):
    def call():
        verb, *arguments = ask()
        getattr(target, verb)(*name, *arguments)

    return call


def main():
    with tempfile.TemporaryDirectory() as folder, private_stack(Path(folder)) as (stack, client):
        for world in map(Path, sys.argv[1:]):
            print(f"\n{world.name}\n")
            header = ["", "Python", "gRPC", "CLI, a file", "CLI, served"]
            print_table(header, rows(world, Path(folder), stack, client))


if __name__ == "__main__":
    main()
