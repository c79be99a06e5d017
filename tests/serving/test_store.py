"""The job and model records, on a Redis of their own."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from testkit.stores import blob, create, draft
from waypost.errors import NotFound, Refused
from waypost.store import jobs as job_store
from waypost.store.job_record import Progress
from waypost.store.jobs import Fenced
from waypost.store.names import Reference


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


def finish(store, job_id, safety=()):
    store.jobs.claim(job_id, "t", 60)
    store.jobs.succeed(job_id, "t", draft(store, job_id, safety=safety), [])
    return store.jobs.get(job_id)


@pytest.mark.parametrize("order", ["abc", "cab", "bca", "acb"])
def test_latest_follows_the_order_of_submission(store, order):
    for job_id in "abc":
        create(store, job_id)
    for done, job_id in enumerate(order, 1):
        job, newest = finish(store, job_id), max(order[:done])
        assert store.models.get("m").latest.source == newest
        assert bool(job.problems) == (job_id != newest)


def test_imports_are_submissions_too_even_if_the_clock_is_set_back(store, monkeypatch):
    create(store, "before")
    monkeypatch.setattr(store.database, "now", lambda: 1.0)
    store.models.add("m", draft(store, "import"))
    create(store, "after")
    assert "submitted after it" in finish(store, "before").problems[0]
    assert store.models.get("m").latest.source == "import"
    assert finish(store, "after").version == store.models.get("m").latest.number


def test_no_order_of_events_drops_a_safety_setting_without_consent(store, refused):
    create(store, "unaware")
    create(store, "masked", keepout="mask")
    with refused("SAFETY_SETTING_MISSING", "'keepout', which the queued job masked has"):
        create(store, "next")
    store.jobs.cancel("masked")
    create(store, "late")
    store.jobs.cancel("unaware")
    store.models.add("m", draft(store, "failed", passed=False, safety=["keepout"]))
    store.models.set_alias(Reference("m", 1), "latest")
    assert finish(store, "late").problems == ["it leaves out 'keepout', which m@1 has"]
    create(store, "consents", keepout=None)
    assert finish(store, "consents").version == store.models.get("m").latest.number


def test_retention_keeps_the_newest_and_whatever_has_an_alias(store):
    store.models.add("m", draft(store, "first"), keep=2)
    store.models.set_alias(Reference("m", 1), "stable")
    for number in range(2, 7):
        store.models.add("m", draft(store, str(number), passed=number < 4), keep=2)
    entry = store.models.get("m")
    assert (sorted(entry.versions), entry.latest.number) == ([1, 3, 5, 6], 3)
    assert kept_blobs(store) == {version.blob.key for version in entry.versions.values()}
    assert store.models.roll_back("m", "latest") == 1


def test_a_publish_writes_no_more_for_a_name_with_many_versions(store):
    sizes = []
    for number in range(60):
        store.models.add("m", draft(store, str(number)))
        with store.database.connection() as redis:
            sizes.append(redis.info("persistence")["aof_current_size"])
    assert sizes[-1] - sizes[-2] < 1.3 * (sizes[2] - sizes[1])


def test_a_record_of_format_1_keeps_its_versions_and_its_order(store):
    create(store, "older")
    version = draft(store, f"job:newer:{store.database.now()}").model_copy(update={"number": 1})
    old = {"name": "m", "last_number": 1, "aliases": {"latest": [1]}}
    old["versions"] = {"1": version.model_dump(exclude={"safety"})}
    with store.database.connection() as redis:
        redis.set("waypost:model:m", json.dumps(old))
    assert finish(store, "older").version == 2
    entry = store.models.get("m")
    assert (sorted(entry.versions), entry.latest.blob) == ([1, 2], version.blob)
