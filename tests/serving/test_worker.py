"""What happens to a job when its worker fails, stops, or finds it too costly."""

import os
import time

import pytest

from testkit.stacks import extra, family, kill, private_stack, retrying, wait_for


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    """A stack with no worker of its own."""
    folder = tmp_path_factory.mktemp("idle")
    with private_stack(folder, workers=0, max_jobs=2, max_upload_size="1MB") as stack_and_client:
        yield stack_and_client


def test_a_job_that_keeps_killing_its_process_fails_with_the_cause(idle, endless, refused):
    stack, client = idle
    with extra(stack, "worker", checkpoint_seconds=1000) as worker:
        job = client.train(name="poison", **endless)
        for attempt in (1, 2, 3):
            wait_for(lambda attempt=attempt: job.status().attempt == attempt)
            family(worker)[1].kill()
        with refused("WORKER_LOST", "3 attempts in a row.*signal 9"):
            job.wait()


@pytest.mark.parametrize(
    ("limit", "reason"),
    [({"job_seconds": 1}, "TIME_LIMIT"), ({"job_memory": "20MB"}, "MEMORY_LIMIT")],
)
def test_jobs_have_limits(idle, endless, refused, limit, reason):
    stack, client = idle
    with extra(stack, "worker", **limit), refused(reason):
        client.train(name="greedy", **endless).wait()


def test_a_stopping_worker_saves_a_checkpoint_and_hands_the_job_on(idle, endless):
    stack, client = idle
    job = client.train(name="handed", **endless)
    with extra(stack, "worker", checkpoint_seconds=1000, shutdown_seconds=60) as worker:
        wait_for(lambda: job.status().done > 0)
        worker.terminate()
        assert worker.wait(90) == 0
    record = stack.store.jobs.get(job.id)
    assert (record.state, record.lost_attempts, bool(record.checkpoint)) == ("queued", 0, True)
    with extra(stack, "worker"):
        wait_for(lambda: job.status().resumed)
        job.cancel()


def test_a_lost_message_is_sent_again(idle, mazes):
    stack, client = idle
    job = client.train(mazes[0], "lost")
    wait_for(lambda: job.id in stack.store.queue.waiting())
    with stack.store.database.connection() as redis:
        redis.delete("waypost:queue")
    wait_for(lambda: job.id in stack.store.queue.waiting())
    assert job.cancel().state == "cancelled"


def test_the_queue_and_uploads_are_bounded_and_leave_nothing_behind(idle, mazes, tmp_path, refused):
    stack, client = idle
    jobs = [client.train(mazes[0], "queued") for _ in range(2)]
    with refused("QUEUE_FULL"):
        client.train(mazes[0], "queued")
    for job in jobs:
        job.cancel()
    (tmp_path / "large.txt").write_text("." * 3_000_000)
    with refused("UPLOAD_TOO_LARGE"):
        client.train(tmp_path / "large.txt", "large")
    with stack.store.database.connection() as redis:
        assert all(redis.ttl(key) > 0 for key in redis.keys("waypost:blob:*"))


def test_a_worker_goes_on_if_redis_is_down_when_its_attempt_ends(idle, endless, mazes):
    stack, client = idle
    with extra(stack, "worker", lease_seconds=1) as worker:
        job = client.train(name="interrupted", **endless)
        wait_for(lambda: job.status().state == "running")
        attempt, redis = family(worker)[1], stack.children["redis"]
        redis.started = float("inf")  # No restart yet.
        kill(redis.process)
        attempt.kill()
        (standby,) = wait_for(lambda: [p for p in family(worker)[1:] if p != attempt])
        # It says that it is ready by sending its output to its log. Celery then acknowledges.
        wait_for(lambda: os.path.samefile(*(f"/proc/{standby.pid}/fd/{n}" for n in (1, 2))))  # noqa: PTH121
        time.sleep(0.5)
        redis.started = 0
        retrying(job.cancel)
        assert client.train(mazes[0], "afterwards").wait(40).state == "succeeded"
