"""The stack under strain: overload, busy neighbours, more replicas and workers, and recovery.

python -m benchmarks.serving.load
"""

import asyncio
import itertools
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import psutil
import uvloop
from grpc_health.v1 import health_pb2, health_pb2_grpc

import waypost
from benchmarks.common import print_table
from testkit.generated import rooms
from testkit.stacks import (
    extra,
    family,
    kill,
    private_stack,
    repeating,
    retrying,
    wait_for,
    write_map,
)
from waypost.stack.running import free_ports
from waypost_client import Client
from waypost_v1.planner_pb2 import GetCostMatrixRequest
from waypost_v1.planner_pb2_grpc import PlannerServiceStub

ENDLESS = {"destinations": 1_000_000}


class Bench:
    def __init__(self, folder, stack, client):
        self.folder, self.stack, self.client = folder, stack, client
        self.world = write_map(folder / "large.txt", rooms(32))
        model = waypost.train(self.world, destinations=8)
        client.import_model("large", model.to_bytes())
        cells = np.random.default_rng(0).permutation(model.positions(np.arange(model.state_count)))
        self.cells = itertools.cycle(cells.tolist())

    def solve(self, client):
        """Solve two goals that are not in the cache."""
        client.cost_matrix("large", [next(self.cells), next(self.cells)])

    def solves_a_second(self, *clients, seconds=4):
        def work(client):
            self.solve(client)
            count, until = 0, time.monotonic() + seconds
            while time.monotonic() < until:
                self.solve(client)
                count += 1
            return count

        with ThreadPoolExecutor() as pool:
            return sum(pool.map(work, [*clients, *clients])) / seconds

    def overload(self, seconds=20):
        """Offer ten times what the planner can serve, whatever it answers."""
        capacity = self.solves_a_second(self.client)
        planner = psutil.Process(self.stack.children["planner"].process.pid)
        answers, memory, checks = Counter(), [], []

        async def request(stub):
            stations = [dict(zip("xy", next(self.cells), strict=True)) for _ in range(2)]
            call = stub.GetCostMatrix(
                GetCostMatrixRequest(model="large", stations=stations), timeout=2
            )
            answers[(await call.code()).name] += 1

        async def offer():
            address = self.stack.addresses()["planner"]
            async with grpc.aio.insecure_channel(address) as channel, asyncio.TaskGroup() as calls:
                stub, start, sent = PlannerServiceStub(channel), time.monotonic(), 0
                while (elapsed := time.monotonic() - start) < seconds:
                    while sent < elapsed * capacity * 10:
                        calls.create_task(request(stub))
                        sent += 1
                    await asyncio.sleep(0.005)

        with (
            ThreadPoolExecutor() as pool,
            grpc.insecure_channel(self.stack.addresses()["planner"]) as channel,
        ):
            offering = pool.submit(uvloop.run, offer())
            while not offering.done():
                start = time.monotonic()
                reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
                assert reply.status == reply.SERVING
                checks.append(time.monotonic() - start)
                memory.append(planner.memory_info().rss / 1e6)
                time.sleep(0.1)
            offering.result()
        quarters = " → ".join(f"{max(part):.0f}" for part in np.array_split(memory, 4))
        yield (
            f"{10 * capacity:.0f} requests a second for {seconds} s, ten times capacity",
            dict(answers),
        )
        yield "the planner's peak MB in each quarter of that", quarters
        yield "the slowest health check meanwhile", f"{1e3 * max(checks):.0f} ms"

    def latencies(self):
        def tail():
            seconds = []
            for _ in range(3000):
                start = time.perf_counter()
                self.client.plan("large", (1, 1), (40, 40))
                seconds.append(time.perf_counter() - start)
            return "{:.2f} / {:.2f} ms".format(*1e3 * np.percentile(seconds, [50, 99]))

        yield "a plan to a cached goal, median / p99", tail()
        job = self.client.train(self.world, "busy", **ENDLESS)
        wait_for(lambda: job.status().done > 0)
        yield "the same while a job trains", tail()
        attempt = family(self.stack.children["worker1"].process)[1]
        start = time.monotonic()
        job.cancel()
        wait_for(lambda: not attempt.is_running())
        stopped = time.monotonic() - start
        with repeating(lambda: self.solve(self.client)):
            yield "the same while large goals are solved", tail()
        yield "from cancel until the job's process is gone", f"{stopped:.2f} s"

    def replicas(self):
        ports = free_ports(4)
        pairs = [{"planner_port": ports[n], "planner_metrics_port": ports[n + 2]} for n in (0, 1)]
        one_core = {"compute_threads": 1, "log_level": "error"}
        with (
            extra(self.stack, "serve", "planner", **one_core, **pairs[0]),
            extra(self.stack, "serve", "planner", **one_core, **pairs[1]),
            Client(planner=f"127.0.0.1:{ports[0]}", retry_seconds=60) as first,
            Client(planner=f"127.0.0.1:{ports[1]}", retry_seconds=60) as second,
        ):
            self.solve(first), self.solve(second)
            rates = 2 * self.solves_a_second(first), 2 * self.solves_a_second(first, second)
        yield (
            "new goals a second on one, then two one-thread planners",
            "{:.0f} → {:.0f}".format(*rates),
        )

    def workers(self):
        world = write_map(self.folder / "small.txt", rooms(4))

        def jobs_a_minute():
            start = time.monotonic()
            for job in [self.client.train(world, "batch") for _ in range(6)]:
                job.wait()
            return 6 * 60 / (time.monotonic() - start)

        alone = jobs_a_minute()
        with extra(self.stack, "worker", log_level="error"):
            wait_for(lambda: len(self.stack.store.queue.workers()) == 2)
            yield "jobs a minute on one, then two workers", f"{alone:.1f} → {jobs_a_minute():.1f}"

    def recovery(self):
        job = self.client.train(self.world, "recovered", **ENDLESS)
        wait_for(lambda: self.stack.store.jobs.get(job.id).checkpoint)
        done, start = job.status().done, time.monotonic()
        kill(*(child.process for child in self.stack.children.values()))
        wait_for(lambda: (status := retrying(job.status)).resumed and status.done > done)
        yield (
            "from killing every child until the job is past where it was",
            f"{time.monotonic() - start:.1f} s",
        )
        job.cancel()


def main():
    with tempfile.TemporaryDirectory() as name, private_stack(Path(name)) as (stack, client):
        bench = Bench(Path(name), stack, client)
        parts = bench.overload, bench.latencies, bench.replicas, bench.workers, bench.recovery
        print_table(["what", "measured"], (row for part in parts for row in part()))


if __name__ == "__main__":
    main()
