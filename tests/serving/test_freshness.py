"""No replica answers from before a change that has been acknowledged."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from testkit.stacks import family, paused, wait_for
from waypost.store.changes import LEASE_SECONDS
from waypost_client import Client


@pytest.fixture
def hasty(stack):
    with Client(**stack.addresses(), retry_seconds=0) as client:
        yield client


def frozen(stack, name):
    return paused(family(stack.children[name].process)[:1])


def test_an_outage_is_served_with_what_was_current_when_it_began(
    stack, client, hasty, models, refused
):
    def plan(model):
        return client.plan(model, (1, 1), (9, 9)).version

    for name in ("replaced", "rolled", "unloaded", "untouched"):
        client.import_model(name, models[0].to_bytes())
        assert plan(name) == 1
        if name != "untouched":
            client.import_model(name, models[1].to_bytes())
    assert plan("replaced@2") == plan("rolled") == 2
    client.delete_model("replaced@1")
    client.roll_back("rolled")
    with frozen(stack, "redis"), ThreadPoolExecutor() as pool:
        unloaded = pool.submit(hasty.plan, "unloaded", (1, 1), (9, 9))
        for wait in (0, LEASE_SECONDS + 0.5):  # Within the replica's lease, then past it.
            time.sleep(wait)
            assert [plan(name) for name in ("replaced", "rolled", "untouched")] == [2, 1, 1]
            with refused("MODEL_NOT_FOUND"):
                plan("replaced@1")
        with refused("STORE_AWAY"):  # Its version 1 is loaded, but does not stand in.
            unloaded.result()
    wait_for(stack.is_ready)


def test_a_success_is_held_back_for_a_replica_that_lacks_it(stack, client, mazes):
    store, planner = stack.store, f"{stack.children['planner'].process.pid}@"

    def is_waited_for():
        return any(name.startswith(planner) for name in store.changes.behind(10**9))

    client.train(mazes[0], "raced").wait()
    assert client.plan("raced", (1, 1), (3, 3)).version == 1
    with frozen(stack, "worker1"):
        job = client.train(mazes[1], "raced")
    with frozen(stack, "planner"):
        assert is_waited_for()
        assert job.wait().version == 2
        assert not is_waited_for()  # So its lease was over before the news got out.
    assert client.plan("raced", (1, 1), (3, 3)).version == 2


def test_a_replica_that_slept_through_a_change_does_not_serve_through_an_outage(
    stack, client, hasty, models, refused
):
    client.import_model("slept", models[0].to_bytes())
    assert client.locate("slept", [(1, 1)]).version == 1
    with ExitStack() as inference:
        inference.enter_context(frozen(stack, "inference"))
        client.import_model("slept", models[1].to_bytes())
        with frozen(stack, "redis"):
            inference.close()
            with refused("STORE_AWAY"):
                hasty.locate("slept", [(1, 1)])
    wait_for(stack.is_ready)
    assert client.locate("slept", [(1, 1)]).version == 2
