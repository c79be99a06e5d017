"""Replace every replica of the planner and of inference, while robots drive and callers ask.

python -m benchmarks.serving.rolling MAP_OR_MODEL
"""

import itertools
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from benchmarks.common import print_table
from benchmarks.serving.common import model_of, positions_in_one_region
from testkit.replicas import ReplicaSet
from testkit.stacks import private_stack, repeating
from waypost_client import Client, ClientError

REPLICAS, ROBOTS = 2, 10


def replace(service, replicas, start, goal):
    def ask(client):
        if service == "planner":
            return client.plan("site", start, goal)
        return client.scores("site", [start])

    def add():
        began = time.monotonic()
        new = replicas.add()
        ready = time.monotonic()
        with Client(**{service: new.address}, ca_file=replicas.ca_file) as client:
            ask(client)
            starts.append((ready - began, time.monotonic() - ready))
        return new

    def counted(call):
        began = time.monotonic()
        try:
            call()
            endings["answered"] += 1
        except ClientError as error:
            endings[error.reason] += 1
        seconds.append(time.monotonic() - began)

    starts, seconds, endings = [], [], Counter(answered=0)
    olds = [add() for _ in range(REPLICAS)]
    client = replicas.enter_context(replicas.client())
    calls = [lambda: ask(client)]
    if service == "planner":
        path = itertools.cycle(ask(client).path)
        robots = [replicas.enter_context(client.replanner("site", goal)) for _ in range(ROBOTS)]
        calls += [lambda robot=robot: robot.guide(next(path)) for robot in robots]
    else:
        scores = replicas.enter_context(client.score_stream("site"))
        calls.append(lambda: scores([start]))
    with ExitStack() as traffic:
        for call in calls:
            traffic.enter_context(repeating(lambda call=call: counted(call), pause=0.05))
        for old in olds:
            add()
            replicas.remove(old)
        time.sleep(2)
    ready, first = map(max, zip(*starts, strict=True))
    return service, dict(endings), f"{max(seconds):.2f}", f"{ready:.1f}", f"{1e3 * first:.0f}"


def main(world):
    model = model_of(Path(world))
    trip = positions_in_one_region(model, 2)

    def replaced(service):
        with ReplicaSet(stack, service, Path(folder)) as replicas:
            return replace(service, replicas, *trip)

    with (
        tempfile.TemporaryDirectory() as folder,
        private_stack(Path(folder), workers=0) as (stack, client),
    ):
        client.import_model("site", model.to_bytes())
        header = ["service", "calls", "slowest call s", "start to ready s", "first answer ms"]
        print_table(header, map(replaced, ["planner", "inference"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
