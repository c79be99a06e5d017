"""Fault injection: train and query while processes are killed, then audit everything."""

import itertools
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import waypost
from testkit.generated import maze
from testkit.history import JOB, History
from testkit.stacks import family, kill, paused, private_stack, retrying, wait_for, write_map
from waypost_client import Client

SETTINGS = {"lease_seconds": 3, "checkpoint_seconds": 0.2}
SECONDS_BETWEEN_KILLS = 1.0, 2.0
CHANGES_AT_LEAST = 6


class Trial:
    def __init__(self, folder, stack, client, seed):
        self.folder, self.stack, self.client = folder, stack, client
        self.random = random.Random(seed)
        self.counts = Counter()
        self.jobs = {}
        self.history = History(folder, client, seed)
        self.killed_all = threading.Event()

    def submit(self):
        number = len(self.jobs)
        name = f"job{number}"
        world = write_map(self.folder / f"{name}.txt", maze(24, number, 0.2))
        job = retrying(lambda: self.client.train(world, name, request_id=name, **JOB))
        self.jobs[name] = job, world
        return job

    def change(self):
        """Keep changing one name. Redis dies right after some changes; a replica misses some."""
        children = self.stack.children
        for step in itertools.count():
            if self.killed_all.wait(0.3) and step >= CHANGES_AT_LEAST:
                return
            fault = step % 5  # It shares no factor with the number of kinds of change.
            frozen = family(children["inference"].process) if step % 11 == 2 else []
            with self.history.quiet if fault in (1, 3) else nullcontext(), paused(frozen):
                self.history.change()
                if fault in (1, 3):
                    children["redis"].started = time.monotonic()  # It stays down for a second.
                    kill(children["redis"].process)
                    self.counts["kills: redis, right after a change"] += 1
            self.counts["replicas paused through a change"] += bool(frozen)

    def kill_children(self, kills, jobs):
        """Each child in turn, in random order, with the jobs submitted along the way."""
        order = []
        for done in range(kills):
            while len(self.jobs) < jobs * (done + 1) / kills:
                self.submit()
            time.sleep(self.random.uniform(*SECONDS_BETWEEN_KILLS))
            order = order or self.random.sample(list(self.stack.children), len(self.stack.children))
            child = self.stack.children[order.pop()]
            wait_for(lambda child=child: family(child.process))
            kill(child.process)
            self.counts[f"kills: {child.name.rstrip('12')}"] += 1

    def workers(self):
        processes = [self.stack.children[name].process for name in ("worker1", "worker2")]
        return [member for process in processes for member in family(process)]

    def fill_redis_and_pause_workers(self):
        """Hold a job at publishing, in a full Redis. Freeze its worker until the lease ends."""
        with self.stack.store.database.connection() as redis:
            limit = redis.config_get("maxmemory")["maxmemory"]
            with paused(self.workers()):
                job = self.submit()
                wait_for(lambda: job.id in self.stack.store.queue.waiting())
                redis.config_set("maxmemory", 1)
            wait_for(lambda: job.status().stage.startswith("waiting to publish"))
            with paused(self.workers()):
                redis.config_set("maxmemory", limit)
                wait_for(lambda: job.status().state == "queued")
        self.counts["times out of memory, with a paused worker"] += 1
        job.wait()

    def audit(self):
        """Each job must have published once, and the very model that an unbroken run gives."""
        for name, (job, world) in self.jobs.items():
            status = list(job.watch(timeout=1800))[-1]
            self.counts[f"jobs {status.state} {status.error_reason or ''}".strip()] += 1
            self.counts["jobs resumed from a checkpoint"] += status.resumed
            if status.state == "succeeded":
                versions = retrying(lambda name=name: self.client.versions(name))
                self.counts["published twice"] += len(versions) > 1
                stored = retrying(lambda name=name: self.client.export_model(name))
                self.counts["wrong models"] += stored != waypost.train(world, **JOB).to_bytes()
        submitted = len(self.jobs) + len(self.history.jobs)
        self.counts["jobs made twice"] += len(retrying(self.client.jobs)) - submitted
        self.history.judge()


def run(folder, jobs, kills, seed):
    """The counts of what happened."""
    with (
        private_stack(folder, workers=2, **SETTINGS) as (stack, client),
        Client(**stack.addresses(), timeout=120, retry_seconds=0) as hasty,
        ThreadPoolExecutor() as pool,
    ):
        trial, over = Trial(folder, stack, client, seed), threading.Event()
        queries = pool.submit(trial.history.query, hasty, over)
        try:
            trial.fill_redis_and_pause_workers()
            changes = pool.submit(trial.change)
            trial.kill_children(kills, jobs)
            trial.killed_all.set()
            changes.result()
            for job in trial.history.jobs:  # None may take `latest` as it ends.
                list(job.watch(timeout=1800))
        finally:
            trial.killed_all.set(), over.set()
        queries.result()
        trial.audit()
        trial.counts.update(trial.history.counts)
        return trial.counts
