"""One caller's costly or stalled requests do not hold up the rest."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import numpy as np
import pytest

import waypost
from testkit.generated import rooms
from testkit.replicas import replica, small_window_channel
from testkit.stacks import wait_for, write_map
from waypost.cache import ByteCache
from waypost.deadline import DeadlineExceeded, check_deadline, run_until
from waypost.errors import LimitExceeded
from waypost.planner.routes import PlannerServicer
from waypost.server.host import Host
from waypost.server.limits import Pool
from waypost.server.stream_memory import StreamMemory
from waypost_client import Client
from waypost_v1 import planner_pb2 as pb
from waypost_v1.planner_pb2_grpc import PlannerServiceStub

START, GOAL = {"x": 1, "y": 1}, {"x": 5, "y": 5}
TRIP = {"start": START, "goal": GOAL}


@pytest.fixture(scope="module")
def hall(client, tmp_path_factory):
    world = write_map(tmp_path_factory.mktemp("maps") / "hall.txt", rooms(10))
    model = waypost.train(world, destinations=8)
    client.import_model("load-hall", model.to_bytes())
    return model


def test_work_is_refused_past_the_queue_and_dropped_past_its_deadline():
    async def scenario():
        pool, release, ran = Pool(1, 1, "tests"), threading.Event(), []
        busy = asyncio.create_task(pool(release.wait))
        late = asyncio.create_task(pool(ran.append, "late"))
        await asyncio.sleep(0)
        with pytest.raises(LimitExceeded):
            await pool(ran.append, "refused")
        late.cancel()
        await asyncio.wait([late])
        release.set()
        await asyncio.gather(busy, pool(ran.append, "in time"))
        return ran

    assert asyncio.run(scenario()) == ["in time"]


def test_running_work_stops_when_its_call_ends():
    started, test_over = threading.Event(), threading.Event()

    def endless():
        started.set()
        while not test_over.wait(0.001):
            with suppress(Exception):
                check_deadline()

    async def scenario():
        pool = Pool(1, 1, "tests")
        call = asyncio.create_task(pool(endless))
        await asyncio.to_thread(started.wait)
        call.cancel()
        await asyncio.wait_for(pool(check_deadline), 60)  # The one thread, with a new deadline.

    try:
        asyncio.run(scenario())
    finally:
        test_over.set()


@pytest.mark.parametrize(
    "work",
    [
        lambda model: model.plan((1, 1), (5, 5), via=[(0, 0)] * 1000, tolerance=100),
        lambda model: model.cost_matrix([(1, 1), (5, 5)]),
        lambda model: model.route_graph(),
    ],
    ids=["blocked via points", "cost matrix", "route graph"],
)
def test_long_work_on_a_map_checks_its_deadline(models, work):
    expired = threading.Event()
    expired.set()
    with pytest.raises(DeadlineExceeded):
        run_until(expired, lambda: work(models[0]))


@pytest.mark.parametrize("expires", ["maker", "waiter"])
def test_a_shared_computation_fails_only_the_request_whose_deadline_passed(expires):
    cache, release = ByteCache(10_000), threading.Event()
    expired = {"maker": threading.Event(), "waiter": threading.Event()}

    def make():
        while not release.wait(0.001):
            check_deadline()
        return np.ones(1)

    with ThreadPoolExecutor() as pool:
        results = {}
        for who in expired:
            results[who] = pool.submit(run_until, expired[who], lambda: cache.get("key", make))
            wait_for(lambda: cache.misses == len(results))
        expired[expires].set()
        try:
            assert isinstance(results.pop(expires).exception(60), DeadlineExceeded)
        finally:
            release.set()
    assert [other.result() for other in results.values()] == [1]


def test_replans_and_plans_do_not_wait_for_bulk_work(stack, hall):
    async def one(request):
        yield request

    async def scenario(release):
        host = Host(stack.settings.model_copy(update={"compute_threads": 1}), "planner")
        planner, model = PlannerServicer(host), {"model": "load-hall"}
        await host.models.get("load-hall")
        busy = [asyncio.create_task(host.bulk(release.wait))]
        async with host.stream_memory.stream():
            bulk = [
                planner.plan(pb.PlanRequest(**model, trip=TRIP | {"via": [GOAL] * 100})),
                planner.plan(pb.PlanRequest(**model, trip=TRIP | {"spacing": 0.01})),
                planner.get_cost_matrix(pb.GetCostMatrixRequest(**model, stations=[START, GOAL])),
                anext(planner.batch_plan(pb.BatchPlanRequest(**model, trips=[TRIP]))),
                anext(planner.stream_values(pb.StreamValuesRequest(**model, goal=GOAL))),
                anext(planner.stream_route_graph(pb.StreamRouteGraphRequest(**model))),
            ]
            bulk = [asyncio.ensure_future(call) for call in bulk]
            await asyncio.sleep(0)
            plan = await planner.plan(pb.PlanRequest(**model, trip=TRIP))
            busy.append(asyncio.create_task(host.compute(release.wait)))
            await asyncio.sleep(0)
            request = pb.ReplanRequest(**model, position=START, goal=GOAL)
            guidance = await anext(planner.replan(one(request)))
            assert guidance.cost_to_go == pytest.approx(plan.route.cost)
            assert not any(call.done() for call in bulk + busy)

    release = threading.Event()
    try:
        asyncio.run(asyncio.wait_for(scenario(release), 120))
    finally:
        release.set()


def test_unread_streams_hold_bounded_memory_and_give_way_to_a_reader(stack, hall):
    bound = 2 << 20
    request = pb.StreamValuesRequest(model="load-hall", goal=GOAL)
    with (
        replica(stack, "planner", stream_memory=bound) as planner,
        small_window_channel(planner.address) as channel,
        Client(planner=planner.address, retry_seconds=60) as client,
    ):
        unread = [PlannerServiceStub(channel).StreamValues(request) for _ in range(30)]
        wait_for(lambda: planner.metric("waypost_requests_total", code="RESOURCE_EXHAUSTED") > 20)
        for _ in range(3):
            assert 0 < planner.metric("waypost_stream_bytes") <= bound
            np.testing.assert_array_equal(client.values("load-hall", (5, 5)), hall.values((5, 5)))

        ended = []
        for stream in unread:  # Each is whole, or ends in an error: none is silently cut short.
            try:
                assert sum(len(reply.values) for reply in stream) == hall.state_count
            except grpc.RpcError as error:
                assert error.code() is grpc.StatusCode.RESOURCE_EXHAUSTED
                ended.append(error.details())
        assert any("stalled" in details for details in ended)
        wait_for(lambda: planner.metric("waypost_stream_bytes") == 0)


def test_a_stream_may_pass_the_bound_only_alone_and_is_not_ended_while_it_moves(refused):
    memory = StreamMemory(100)

    async def reserve(nbytes):
        async with memory.stream():
            memory.reserve(nbytes)

    async def scenario():
        async with memory.stream():
            memory.reserve(1000)
            with refused("OVERLOADED"):
                await asyncio.create_task(reserve(1))
        await reserve(1)

    asyncio.run(scenario())
    assert memory.nbytes == 0
