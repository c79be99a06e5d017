"""Train and query while `kill -9` hits workers, each service and Redis; then audit everything.

python -m benchmarks.serving.faults [--jobs 50] [--kills 200] [--seed 0]
"""

import argparse
import random
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import waypost
from benchmarks.common import print_table
from testkit.generated import maze, rooms
from testkit.stacks import family, kill, private_stack, wait_for, write_map
from waypost.errors import Unavailable
from waypost.server.logs import configure_logs
from waypost_client import ClientError

SETTINGS = {"lease_seconds": 3, "checkpoint_seconds": 0.2}
SECONDS_BETWEEN_KILLS = 1.0, 2.0


def patiently(call):
    """Repeat a call for as long as a service or Redis is away."""

    def attempt():
        try:
            return [call()]
        except Unavailable:
            return None
        except ClientError as error:
            if not error.transient:
                raise
            return None

    return wait_for(attempt)[0]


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
        job = patiently(lambda: self.client.train(world, name, request_id=name))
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
                patiently(
                    lambda: self.client.set_alias(f"base@{self.random.choice('12')}", "latest")
                )

    def pause_a_worker(self):
        """Freeze both workers in mid-job until the lease has passed on, then wake them."""
        job = self.submit(across=5)
        wait_for(lambda: patiently(job.status).done > 0)
        workers = [self.stack.children[name].process for name in ("worker1", "worker2")]
        frozen = [member for worker in workers for member in family(worker)]
        for member in frozen:
            member.suspend()
        wait_for(lambda: patiently(job.status).state == "queued")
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
                versions = patiently(lambda name=name: self.client.versions(name))
                self.counts["published twice"] += len(versions) > 1
                stored = patiently(lambda name=name: self.client.export_model(name))
                self.counts["wrong models"] += stored != waypost.train(world).to_bytes()
        self.counts["jobs made twice"] += len(patiently(self.client.jobs)) - len(self.jobs)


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=50)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    configure_logs("faults", "error")
    with tempfile.TemporaryDirectory() as folder:
        counts = run(Path(folder), **vars(parser.parse_args()))
    counts["wrong replies"] += 0
    print_table(["what", "count"], sorted(counts.items()))


if __name__ == "__main__":
    main()
