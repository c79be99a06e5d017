"""A replanning robot's latency, and the planner's memory, beside the costliest legal requests.

python -m benchmarks.serving.interference MAP_OR_MODEL [KIND...]
"""

import asyncio
import itertools
import math
import multiprocessing
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import grpc
import numpy as np
import psutil

from benchmarks.common import print_table
from benchmarks.serving.common import model_of, positions_in_one_region
from testkit.replicas import small_window_channel
from testkit.stacks import metric, private_stack, wait_for
from waypost.navigation.navigator import MAX_STATIONS, MAX_VIA_POINTS
from waypost.navigation.overlay import MAX_OBSTACLE_CELLS, MAX_OBSTACLES
from waypost.navigation.poses import MAX_POSES
from waypost_client.planning import MAX_TRIPS
from waypost_v1 import planner_pb2 as pb
from waypost_v1.models_pb2 import ImportModelRequest

SECONDS, PAUSE = 6, 0.005
CALLERS, UNREAD_STREAMS = 4, 200
PLANNER = "/waypost.v1.PlannerService/"


def points(positions):
    return [{"x": x, "y": y} for x, y in positions]


def costliest(model):
    """By kind: the method, and the requests that its callers send in turn."""
    floor, random = model.navigator.floor, np.random.default_rng(0)
    places = points(positions_in_one_region(model, 2 * MAX_TRIPS))
    blocked = random.permutation(np.argwhere(floor.state_of < 0))[:MAX_VIA_POINTS, ::-1]
    bands = blocked[:, 1] // 100  # To and fro across the map, so that the route is not too long.
    blocked = blocked[np.lexsort((blocked[:, 0] * (-1) ** bands, bands))]
    via = points(floor.grid.to_positions(blocked).tolist())
    trips = [{"start": a, "goal": b} for a, b in zip(places[::2], places[1::2], strict=True)]
    # As many discs as a request may have, as large as they may be, on few spots so a route remains.
    cells = 0.4 * math.sqrt(MAX_OBSTACLE_CELLS / MAX_OBSTACLES) - math.sqrt(floor.reach)
    discs = [place | {"radius": cells * floor.grid.resolution} for place in places[-10:]]
    discs *= MAX_OBSTACLES // 10
    anywhere, named = {"tolerance": 1e4}, {"model": "site"}
    hard = trips[0] | anywhere | {"via": via}
    replans = [
        pb.ReplanRequest(**named, **anywhere, position=a, goal=b, obstacles=discs)
        for a, b in itertools.pairwise(places[:20])
    ]
    length = model.plan(*(tuple(place.values()) for place in places[:2])).length
    dense = trips[0] | {"spacing": 1.1 * length / MAX_POSES}
    spacings = np.linspace(40, 60, 99) * floor.grid.resolution  # Each graph is built anew.
    return {
        "poses": ("Plan", [pb.PlanRequest(**named, trip=dense)]),
        "via": ("Plan", [pb.PlanRequest(**named, trip=hard)]),
        "obstacles": (
            "Plan",
            [pb.PlanRequest(**named, trip=t | anywhere | {"obstacles": discs}) for t in trips[:20]],
        ),
        "replans": ("Replan", replans),
        "batch": ("BatchPlan", [pb.BatchPlanRequest(**named, trips=trips)]),
        "matrix": (
            "GetCostMatrix",
            [pb.GetCostMatrixRequest(**named, stations=places[:MAX_STATIONS])],
        ),
        "values": ("StreamValues", [pb.StreamValuesRequest(**named, goal=g) for g in places[:999]]),
        "graph": (
            "StreamRouteGraph",
            [pb.StreamRouteGraphRequest(**named, spacing=s) for s in spacings],
        ),
    }


def send(address, method, requests, commands):
    """In a process of its own, so that the robot does not share its interpreter."""
    endings, turns = Counter(), itertools.cycle(requests)

    async def caller(channel, until):
        while (left := until - time.monotonic()) > 0:
            call = channel.stream_stream(PLANNER + method)(iter([next(turns)]), timeout=left)
            try:
                async for _ in call:
                    pass
            except grpc.RpcError:
                await asyncio.sleep(0.1)
            endings[(await call.code()).name] += 1

    async def callers():
        options = [("grpc.max_receive_message_length", -1)]
        async with grpc.aio.insecure_channel(address, options) as channel:
            commands.send("started")
            until = time.monotonic() + SECONDS
            await asyncio.gather(*(caller(channel, until) for _ in range(CALLERS)))

    asyncio.run(callers())
    commands.send(dict(endings))


@contextmanager
def stalled(stack, goals):
    """Streams that nobody reads, and as many uploads as may be, which stop halfway."""
    with ExitStack() as cleanup:
        planner, training = (
            cleanup.enter_context(small_window_channel(stack.addresses()[service]))
            for service in ("planner", "training")
        )
        over = multiprocessing.Event()
        cleanup.callback(over.set)

        def halfway():
            yield ImportModelRequest(name="stalled", data=bytes(1 << 20)).SerializeToString()
            over.wait()

        upload = training.stream_unary("/waypost.v1.ModelService/ImportModel")
        download = planner.unary_stream(PLANNER + "StreamValues")
        calls = [upload.future(halfway()) for _ in range(stack.settings.max_uploads)]
        calls += [download(goal.SerializeToString()) for goal in goals[:UNREAD_STREAMS]]
        wait_for(lambda: metric(stack, "planner", "waypost_stream_bytes"))
        yield


class Robot:
    def __init__(self, stack, replanner, path):
        self.planner = psutil.Process(stack.children["planner"].process.pid)
        self.stack, self.replanner, self.path = stack, replanner, itertools.cycle(path)

    def drive(self):
        """Its median and p99 milliseconds, and the planner's peak MB outside its caches."""
        seconds, extra = [], 0
        for _ in range(SECONDS):
            until = time.monotonic() + 1
            while time.monotonic() < until:
                start = time.perf_counter()
                self.replanner.guide(next(self.path))
                seconds.append(time.perf_counter() - start)
                time.sleep(PAUSE)
            resident = self.planner.memory_info().rss
            extra = max(extra, resident - metric(self.stack, "planner", "waypost_cache_bytes"))
        return *(1e3 * np.percentile(seconds, [50, 99])), extra / 1e6

    def busy_after(self):
        """The planner's CPU seconds in the second after its callers have gone."""
        before = sum(self.planner.cpu_times()[:2])
        time.sleep(1)
        return sum(self.planner.cpu_times()[:2]) - before


def rows(stack, client, model, kinds):
    work, (start, goal) = costliest(model), positions_in_one_region(model, 2)
    path = client.plan("site", start, goal).path
    with client.replanner("site", goal) as replanner:
        robot = Robot(stack, replanner, path)
        replanner.guide(start)
        median, idle, memory = robot.drive()
        yield "nothing", "", f"{median:.2f}", f"{idle:.2f}", "", f"{memory:.0f}", ""
        context = multiprocessing.get_context("spawn")
        with stalled(stack, work["values"][1]):
            for kind in kinds or work:
                (method, requests), (ours, theirs) = work[kind], context.Pipe()
                sent = [request.SerializeToString() for request in requests]
                arguments = stack.addresses()["planner"], method, sent, theirs
                context.Process(target=send, args=arguments).start()
                ours.recv()
                median, tail, memory = robot.drive()
                figures = f"{median:.2f}", f"{tail:.2f}", f"{tail / idle:.1f}×", f"{memory:.0f}"
                yield kind, ours.recv(), *figures, f"{robot.busy_after():.2f}"


def main(world, *kinds):
    model = model_of(Path(world))
    with (
        tempfile.TemporaryDirectory() as folder,
        private_stack(Path(folder), workers=0) as (stack, client),
    ):
        client.import_model("site", model.to_bytes())
        header = ["beside", "its calls", "median ms", "p99 ms", "against idle"]
        header += ["MB outside caches", "CPU s after"]
        print_table(header, rows(stack, client, model, kinds))


if __name__ == "__main__":
    main(*sys.argv[1:])
