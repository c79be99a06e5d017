"""The job and model records, on a Redis of their own."""

import io
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from testkit.stacks import retrying
from waypost.errors import NotFound, Refused
from waypost.stack.redis_server import private_redis
from waypost.stack.supervisor import Supervisor
from waypost.store import Store
from waypost.store import jobs as job_store
from waypost.store.job_record import Job, Progress, Spec
from waypost.store.jobs import Fenced
from waypost.store.models import Version
from waypost.store.names import Reference


@pytest.fixture
def store(tmp_path):
    with private_redis(tmp_path) as (child, url):
        supervisor = Supervisor([child], os.environ, sys.stderr, grace=5)
        store = Store(url)
        retrying(store.database.ping)
        yield store
        supervisor.stop()


def blob(store, data=b"data"):
    return store.blobs.write(io.BytesIO(data))


def draft(store, source, passed=True):
    return Version(blob=blob(store), world="w", method="routes", passed=passed, source=source)


def create(store, job_id="job"):
    spec = Spec(name="m", file="f", environment=None, method="routes", seed=0, settings={})
    return store.jobs.create(
        Job(id=job_id, spec=spec, fingerprint="", files={"f": blob(store)}), 99
    )


def kept_blobs(store):
    with store.database.connection() as redis:
        return {key.decode() for key in redis.keys("waypost:blob:*") if redis.ttl(key) < 0}


def test_an_attempt_whose_lease_passed_on_can_write_nothing(store):
    create(store)
    store.jobs.claim("job", "old", lease_seconds=-1)
    store.jobs.expire("job")
    store.jobs.claim("job", "new", lease_seconds=60)
    assert store.jobs.expire("job").token == "new"
    for write in (
        lambda: store.jobs.renew("job", "old", 60),
        lambda: store.jobs.report("job", "old", Progress()),
        lambda: store.jobs.save_checkpoint("job", "old", blob(store)),
        lambda: store.jobs.succeed("job", "old", draft(store, "old"), []),
        lambda: store.jobs.fail("job", "old", "LATE", ""),
        lambda: store.jobs.claim("job", "third", 60),
    ):
        with pytest.raises(Fenced):
            write()
    store.jobs.succeed("job", "new", draft(store, "new"), [])
    assert [version.source for version in store.models.get("m").versions.values()] == ["new"]


def test_only_losses_in_a_row_without_a_checkpoint_fail_a_job(store):
    create(store)
    for saves in (False, False, True, False, False, False):
        assert store.jobs.claim("job", "t", 60).state == "running"
        if saves:
            store.jobs.save_checkpoint("job", "t", blob(store))
        store.jobs.lose("job", "t", "it crashed")
    assert store.jobs.get("job").error_reason == "WORKER_LOST"
    assert not kept_blobs(store)


def test_racing_writers_never_share_a_version_or_a_job(store):
    create(store)

    def race(number):
        store.models.add("m", draft(store, str(number)))
        with suppress(Fenced):
            return store.jobs.claim("job", str(number), 60)

    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(race, range(24)))
    assert sum(claim is not None for claim in claims) == 1
    assert sorted(store.models.get("m").versions) == list(range(1, 25))


@pytest.mark.parametrize("seed", range(3))
def test_any_history_keeps_exactly_the_blobs_in_use(store, seed):
    chance = random.Random(seed)
    for step in range(250):
        job, token = str(chance.randrange(step // 25, step // 25 + 2)), chance.choice("ab")
        version = Reference("m", chance.randint(1, 6))
        operation, *arguments = chance.choice(
            [
                (create, store, job),
                (store.jobs.claim, job, token, chance.choice([-1, 60])),
                (store.jobs.save_checkpoint, job, token, blob(store)),
                (store.jobs.succeed, job, token, draft(store, job), []),
                (chance.choice([store.jobs.expire] * 4 + [store.jobs.cancel]), job),
                (store.models.add, "m", draft(store, f"import{step // 20}", step % 3 > 0)),
                (store.models.set_alias, version, chance.choice(["latest", "stable"])),
                (store.models.roll_back, "m", "latest"),
                (store.models.delete, version),
            ]
        )
        with suppress(NotFound, Refused):
            operation(*arguments)
    entry = store.models.get("m")
    used = [version.blob for version in entry.versions.values()]
    used += [b for job in store.jobs.active() for b in (*job.files.values(), job.checkpoint) if b]
    assert kept_blobs(store) == {b.key for b in used}
    assert all(set(history) <= entry.versions.keys() for history in entry.aliases.values())
    assert len({version.source for version in entry.versions.values()}) == len(entry.versions)


def test_a_full_redis_refuses_data_but_lets_jobs_end_and_models_go(store, refused):
    create(store)
    store.models.add("m", draft(store, "one", passed=False))
    with store.database.connection() as redis:
        redis.config_set("maxmemory", 1)
    with refused("STORE_FULL"):
        blob(store)
    assert store.jobs.cancel("job").state == "cancelled"
    store.models.delete(Reference("m", None))
    assert not kept_blobs(store)


def test_only_ended_jobs_are_pruned(store, monkeypatch):
    create(store, "ended"), create(store, "waiting")
    store.jobs.cancel("ended")
    store.jobs.prune()
    assert len(store.jobs.page(None, 10)[0]) == 2
    monkeypatch.setattr(job_store, "KEEP_SECONDS", 0)
    store.jobs.prune()
    assert [job.id for job in store.jobs.page(None, 10)[0]] == ["waiting"]
