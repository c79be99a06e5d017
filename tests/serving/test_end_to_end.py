"""The whole system, as `waypost up` runs it."""

import json
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import psutil

import waypost
from testkit.generated import rooms
from testkit.stacks import kill, private_stack, wait_for, write_map
from waypost.stack.running import private_env
from waypost_client import Client

CELLS = [(x, y) for x in range(1, 12, 2) for y in range(1, 12, 2)]


@contextmanager
def up(folder, env):
    command = [sys.executable, "-m", "waypost", "up", "--data", folder / "data"]
    with (
        (folder / "log").open("a") as log,
        subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        try:
            assert process.stdout.readline() == b"ready\n"
            yield process
        finally:
            process.terminate()


def answers(client):
    plan = client.plan("office", (1, 1), (11, 11))
    return client.scores("office", CELLS).tolist(), plan.path, plan.decisions, plan.version


def test_a_restarted_stack_gives_the_same_answers(tmp_path, monkeypatch, mazes, models):
    env = private_env()
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    with Client() as client:
        with up(tmp_path, env) as process:
            assert client.train(mazes[0], name="office").wait().version == 1
            before = answers(client)
            children = psutil.Process(process.pid).children(recursive=True)
            redis = next(child for child in children if "redis" in child.name())
            assert not redis.net_connections("inet")
            second = subprocess.run(process.args, env=env, capture_output=True, text=True)
            assert (second.returncode, second.stderr.count("\n")) == (1, 1)
            assert "CANNOT_LISTEN" in second.stderr
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
            assert not any(child.is_running() for child in children[:5])
        with up(tmp_path, env) as process:
            assert answers(client) == before
            children = psutil.Process(process.pid).children()
            process.kill()
            wait_for(lambda: not any(_alive(child) for child in children))

    local = models[0].plan((1, 1), (11, 11))
    assert before == (models[0].scores(CELLS).tolist(), local.path, local.decisions, 1)
    assert stat.S_IMODE((tmp_path / "data" / "redis").stat().st_mode) == 0o700
    logs = [line for line in (tmp_path / "log").read_text().splitlines() if line.startswith("{")]
    events = {(entry["process"], entry["event"]) for entry in map(json.loads, logs)}
    assert {("worker", "starting a job"), ("planner", "stopping")} <= events


def _alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_job_finishes_from_its_checkpoint_when_every_child_is_killed(tmp_path):
    world = write_map(tmp_path / "rooms.txt", rooms(4))
    with (
        private_stack(tmp_path, lease_seconds=3, checkpoint_seconds=0.1) as (stack, client),
        ThreadPoolExecutor() as pool,
    ):
        job = client.train(world, "rooms")
        waiting = pool.submit(job.wait)
        wait_for(lambda: stack.store.jobs.get(job.id).checkpoint)
        kill(*(child.process for child in stack.children.values()))
        status = waiting.result()
        assert (status.attempt, status.resumed, status.version) == (2, True, 1)
        served = client.score_map("rooms").scores
    np.testing.assert_array_equal(served, waypost.train(world).decisions.score)
