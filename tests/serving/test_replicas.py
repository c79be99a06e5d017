"""Replicas come and go under connected clients."""

import asyncio
import itertools
import subprocess
import sys

import pytest

from testkit.replicas import ReplicaSet
from testkit.stacks import repeating, wait_for
from waypost.server.host import Host
from waypost.server.preload import preload

GOAL = 11, 11


def test_a_replacement_starts_warm_is_found_and_fails_no_call(stack, client, models, tmp_path):
    client.import_model("rolling", models[0].to_bytes())
    starts = itertools.cycle([(1, 1), (3, 5), (9, 1)])
    quick = {"connection_seconds": 0.5, "shutdown_seconds": 0.5}

    with ReplicaSet(stack, "planner", tmp_path, **quick) as planners:
        old = planners.add()
        assert old.metric("waypost_served_version", model="rolling") == 1
        with (
            planners.client(timeout=20) as caller,
            caller.replanner("rolling", GOAL) as robot,
        ):

            def drive():
                start = next(starts)
                cost = pytest.approx(models[0].plan(start, GOAL).cost)
                assert caller.plan("rolling", start, GOAL).cost == cost
                assert robot.guide(start).cost_to_go == cost

            with repeating(drive, pause=0.02):
                new = planners.add()
                wait_for(lambda: new.metric("waypost_requests_total", method="Plan"), 20)
                # The stream has outlived its connection's age.
                assert not new.metric("waypost_requests_total", method="Replan")
                planners.remove(old)
                wait_for(lambda: new.metric("waypost_requests_total", method="Replan"), 20)


def test_models_are_preloaded_newest_first_and_past_one_that_fails(stack, client, models):
    names, tried = ["preload-a", "preload-c", "preload-b"], []
    for name in names:
        client.import_model(name, models[0].to_bytes())

    async def load(name):
        tried.append(name)
        raise RuntimeError("a bug")

    async def start():
        await preload(Host(stack.settings, "inference"), load)

    asyncio.run(start())
    assert [name for name in tried if name in names] == names[::-1]


def test_once_warm_no_answer_on_a_new_map_waits_for_the_compiler(models, tmp_path):
    models[0].save(tmp_path / "maze.waypost")
    script = """
from numba.core import event
import waypost
from waypost.navigation.warming import load_compiled_code
from waypost.server.preload import compile_map_loading

compile_map_loading()
with event.install_recorder("numba:compiler_lock") as inference:
    model = waypost.load("maze.waypost")
    model.nbytes, model.estimator.warm(), model.scores([(1, 1)])
assert not inference.buffer

load_compiled_code()
with event.install_recorder("numba:compiler_lock") as planner:
    model.warm()
    model.plan((1, 1), (0, 0), via=[(5, 5)], tolerance=3, obstacles=[(0, 12, 0.2)])
    model.guide((1, 1), (11, 11))
    model.cost_matrix([(1, 1), (11, 11)])
assert not planner.buffer
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
