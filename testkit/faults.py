"""Fault injection: train and query while processes are killed, then audit everything."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import waypost
from testkit.generated import maze, rooms
from testkit.stacks import family, kill, private_stack, retrying, wait_for, write_map
from waypost_client import ClientError

SETTINGS = {"lease_seconds": 3, "checkpoint_seconds": 0.2}
SECONDS_BETWEEN_KILLS = 1.0, 2.0


class Trial:
    def __init__(self, folder, stack, client, seed):
        self.folder, self.stack, self.client = folder, stack, client
        self.random = random.Random(seed)
        self.counts = Counter()
        self.jobs = {}
        self.over = threading.Event()

    def submit(self, across=4):
        number = len(self.jobs)
        name = f"job{number}"
        world = write_map(self.folder / f"{name}.txt", rooms(across, width=11, seed=number))
        job = retrying(lambda: self.client.train(world, name, request_id=name))
        self.jobs[name] = job, world
        return job

    def query(self, models):
        """Ask while `latest` moves between two versions, and check each reply against its own."""
        cells = models[1].positions(np.arange(models[1].state_count))
        cells, chance = cells[(cells % 2 == 1).all(axis=1)], np.random.default_rng(0)
        while not self.over.wait(0.01):
            start, goal = chance.choice(cells, 2)
            try:
                located = self.client.locate("base", [start])
                plan = self.client.plan("base", start, goal)
            except ClientError as error:
                self.counts["queries refused" if error.transient else "wrong replies"] += 1
                continue
            right = located.scores == models[located.version].scores([start])
            right &= plan.path == models[plan.version].plan(start, goal).path
            self.counts["right replies" if right else "wrong replies"] += 2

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
            if done % 5 == 0:
                retrying(
                    lambda: self.client.set_alias(f"base@{self.random.choice('12')}", "latest")
                )

    def pause_a_worker(self):
        """Freeze both workers in mid-job until the lease has passed on, then wake them."""
        job = self.submit(across=5)
        wait_for(lambda: retrying(job.status).done > 0)
        workers = [self.stack.children[name].process for name in ("worker1", "worker2")]
        frozen = [member for worker in workers for member in family(worker)]
        for member in frozen:
            member.suspend()
        wait_for(lambda: retrying(job.status).state == "queued")
        for member in frozen:
            member.resume()
        self.counts["paused workers"] += 1
        job.wait()

    def fill_redis(self):
        """Leave Redis no memory while a job runs to the point of publishing."""
        job = self.submit()
        with self.stack.store.database.connection() as redis:
            wait_for(lambda: job.status().state == "running")
            limit = redis.config_get("maxmemory")["maxmemory"]
            redis.config_set("maxmemory", 1)
            wait_for(lambda: job.status().stage.startswith("waiting to publish"))
            redis.config_set("maxmemory", limit)
        self.counts["times out of memory"] += 1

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
                self.counts["wrong models"] += stored != waypost.train(world).to_bytes()
        self.counts["jobs made twice"] += len(retrying(self.client.jobs)) - len(self.jobs)


def run(folder, jobs, kills, seed):
    """The counts of what happened."""
    with (
        private_stack(folder, workers=2, **SETTINGS) as (stack, client),
        ThreadPoolExecutor() as pool,
    ):
        models = {}
        for version in (1, 2):
            models[version] = waypost.train(write_map(folder / "base.txt", maze(12, version, 0.1)))
            client.import_model("base", models[version].to_bytes())
        trial = Trial(folder, stack, client, seed)
        queries = pool.submit(trial.query, models)
        try:
            trial.pause_a_worker()
            trial.fill_redis()
            trial.kill_children(kills, jobs)
            trial.audit()
        finally:
            trial.over.set()
        queries.result()
        return trial.counts
