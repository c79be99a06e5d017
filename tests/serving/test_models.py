"""Versions and aliases, and serving while they change or Redis is away."""

import dataclasses
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from testkit.stacks import family, metric, private_stack, wait_for
from waypost.model import from_bytes
from waypost.snapshot import Snapshot
from waypost_client import Client

SERVING = health_pb2.HealthCheckResponse.SERVING


def version_of(client, model):
    return client.locate(model, [(1, 1)]).version


def test_aliases_roll_back_and_guard_their_versions(client, models, refused):
    for model in (*models, models[0]):
        client.import_model("life", model.to_bytes())
    assert client.set_alias("life@1", "stable") == version_of(client, "life@stable") == 1
    assert [(v.version, v.aliases) for v in client.versions("life")] == [
        (3, ["latest"]),
        (2, []),
        (1, ["stable"]),
    ]
    assert client.roll_back("life") == version_of(client, "life") == 2
    assert client.export_model("life") == models[1].to_bytes()
    for in_use in ("life@2", "life@1", "life@stable", "life"):
        with refused("VERSION_IN_USE"):
            client.delete_model(in_use)
    assert version_of(client, "life@3") == 3
    client.delete_model("life@3")
    with refused("MODEL_NOT_FOUND", "no version 3"):
        version_of(client, "life@3")
    with refused("NO_EARLIER_VERSION"):
        client.roll_back("life", "stable")
    with refused("BAD_NAME"):
        client.set_alias("life@1", "7")

    client.delete_alias("life", "stable"), client.delete_alias("life", "latest")
    client.delete_model("life")
    assert "life" not in [model.name for model in client.models()]
    with refused("MODEL_NOT_FOUND"):
        version_of(client, "life")
    assert client.import_model("life", models[0].to_bytes()).version == 4


def test_a_version_whose_report_fails_does_not_become_latest(client, models, refused):
    stored = Snapshot.unpack(models[1].to_bytes())
    failing = dataclasses.replace(stored, meta=stored.meta | {"report": {"problems": ["bad"]}})
    assert not client.import_model("gated", failing.pack()).passed
    with refused("MODEL_NOT_FOUND", "gated@1, whose report failed"):
        version_of(client, "gated")
    client.import_model("gated", models[0].to_bytes())
    client.import_model("gated", failing.pack())
    assert (version_of(client, "gated"), client.report("gated@3")["passed"]) == (2, False)


def test_a_damaged_version_is_data_loss_and_no_other_stands_in(stack, client, models, refused):
    with refused("DAMAGED_MODEL"):
        client.import_model("damaged", models[0].to_bytes()[:-1])
    for model in models:
        client.import_model("damaged", model.to_bytes())
    key = stack.store.models.get("damaged").versions[2].blob.key
    with stack.store.database.connection() as redis:
        redis.hset(key, 0, redis.hget(key, 0)[:-1] + b"!")
    assert version_of(client, "damaged@1") == 1
    with refused("DAMAGED_MODEL", "damaged@2"):
        version_of(client, "damaged")
    with refused("DAMAGED_MODEL", "damaged@2"):
        client.plan("damaged", (1, 1), (3, 3))
    assert metric(stack, "inference", "waypost_damaged_models_total") >= 1
    for read in (client.report, client.export_model):
        with refused("DAMAGED_MODEL") as caught:
            read("damaged@2")
        assert caught.value.code is grpc.StatusCode.DATA_LOSS
    assert client.roll_back("damaged") == version_of(client, "damaged") == 1


def test_a_hundred_switches_under_load_fail_no_request(stack, models):
    cells = [(x, 5) for x in range(1, 12, 2)]
    over = threading.Event()
    with Client(**stack.addresses(), retry_seconds=0) as client, ThreadPoolExecutor() as pool:
        client.import_model("switched", models[1].to_bytes())

        def load():
            seen = set()
            while not over.wait(0.002):
                located = client.locate("switched", cells)
                assert located.scores.tolist() == models[located.version % 2].scores(cells).tolist()
                seen |= {located.version, client.plan("switched", (1, 1), (9, 9)).version}
            return seen

        loads = [pool.submit(load) for _ in range(2)]
        try:
            for version in range(2, 102):
                client.import_model("switched", models[version % 2].to_bytes())
                assert version_of(client, "switched") == version
        finally:
            over.set()
        assert len(loads[0].result() | loads[1].result()) > 50


def is_serving(stack, service):
    with grpc.insecure_channel(stack.addresses()[service]) as channel:
        check = health_pb2_grpc.HealthStub(channel).Check
        return check(health_pb2.HealthCheckRequest(), timeout=30).status == SERVING


def test_loaded_models_answer_while_redis_is_away_and_the_cache_is_bounded(
    tmp_path, models, refused
):
    size = from_bytes(models[0].to_bytes()).nbytes
    with private_stack(tmp_path, 0, model_cache_size=3 * size) as (stack, client):
        for name, model in zip("abcde", itertools.cycle(models), strict=False):
            client.import_model(name, model.to_bytes())
            version_of(client, name)
        assert size < metric(stack, "inference", "waypost_cache_bytes", cache="models") <= 3 * size

        redis = family(stack.children["redis"].process)[0]
        redis.suspend()
        try:
            wait_for(lambda: not is_serving(stack, "training"))
            assert version_of(client, "e") == version_of(client, "e@1") == 1
            assert is_serving(stack, "inference")
            wait_for(lambda: not is_serving(stack, "planner"))  # It has nothing loaded.
            with refused("STORE_AWAY"):
                version_of(client, "a")
        finally:
            redis.resume()
        wait_for(stack.is_ready)
        assert version_of(client, "a") == 1
