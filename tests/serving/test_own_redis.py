"""A Redis that the operator runs: its URL, its other users, a failover, and no memory."""

import json
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
import redis

from testkit.stacks import extra, retrying, wait_for
from testkit.stores import create, plain_redis
from waypost.server.settings import read_settings
from waypost.stack.running import free_ports, private_env
from waypost.store import Store
from waypost.training.broker import TASK, make_app

PASSWORD = "a;b:c@d"


@pytest.fixture(scope="module")
def sockets():
    with tempfile.TemporaryDirectory() as folder:  # Shorter than pytest's own.
        yield Path(folder)


@pytest.fixture(scope="module")
def port(sockets):
    (port,) = free_ports(1)
    options = "--port", str(port), "--bind", "127.0.0.1", "--requirepass", PASSWORD
    with plain_redis(sockets / "a;b.sock", *options):
        yield port


@pytest.mark.parametrize(
    "url",
    [
        "redis://:a;b:c%40d@127.0.0.1:{port}/2",
        "redis://default:a%3Bb%3Ac%40d@127.0.0.1:{port}?db=2&socket_timeout=0.5",
        "redis://127.0.0.1:{port}/1?password=a;b:c@d&db=2&socket_keepalive=yes&client_name=w",
        "unix://{sockets}/a;b.sock?db=2&password=a;b:c@d&socket_connect_timeout=9",
    ],
)
def test_celery_reaches_the_same_database_as_the_store(url, port, sockets, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")  # Another application's.
    text = url.format(port=port, sockets=sockets)
    store = Store(text)
    retrying(store.database.ping)
    with make_app(read_settings({"WAYPOST_REDIS_URL": text})) as app:
        app.send_task(TASK, ["job"], task_id=url)
    assert url in store.queue.waiting()


@pytest.mark.parametrize(
    "url",
    [
        "http://:secret@host",
        "redis://:secret/1@host",
        "redis://:secret@host?db=one",
        "redis://:secret@host?decode_responses=1",
        "redis://:secret@host?retry_on_timeout=1",
        "redis://:secret@host?socket_timeout=nan",
        "redis://:secret@host?ssl_ca_certs=ca.pem",
        "rediss://:secret@host?ssl_cert_reqs=perhaps",
        "rediss://:secret@host?ssl_typo=1",
    ],
)
def test_a_url_that_cannot_work_is_refused_without_quoting_it(url, refused):
    with refused("BAD_SETTING", "WAYPOST_REDIS_URL") as caught:
        read_settings({"WAYPOST_REDIS_URL": url})
    assert "secret" not in str(caught.value)


def test_near_misses_of_the_url_are_refused_but_not_the_variables_of_kubernetes(refused):
    for name in ("WAYPOST_REDIS", "WAYPOST_REDIS_HOST", "WAYPOST_REDIS_PASSWORD"):
        with refused("UNKNOWN_SETTING", "did you mean WAYPOST_REDIS_URL"):
            read_settings({name: "x"})
    links = "REDIS_PORT", "REDIS_SERVICE_HOST", "REDIS_PORT_6379_TCP", "SERVICE_HOST"
    assert read_settings({f"WAYPOST_{name}": "x" for name in links}) == read_settings({})


def test_a_worker_starts_on_a_full_redis_follows_a_failover_and_spares_others(sockets, refused):
    old, new, address = (sockets / name for name in ("old", "new", "address"))
    address.symlink_to(old)
    store, env = Store(f"unix://{address}"), private_env()
    stack = SimpleNamespace(env=env | {"WAYPOST_REDIS_URL": f"unix://{address}"})
    first, second = (redis.Redis(unix_socket_path=str(path)) for path in (old, new))
    with ExitStack() as cleanup:
        for path in (old, new):
            cleanup.enter_context(plain_redis(path))
            retrying(Store(f"unix://{path}").database.ping)
        overdue = json.dumps([{"properties": {}, "headers": {}}, "", "theirs"])
        for server in (first, second):
            server.hset("unacked", "tag", overdue), server.zadd("unacked_index", {"tag": 0})
        first.config_set("maxmemory", 1)
        worker = cleanup.enter_context(extra(stack, "worker"))
        wait_for(lambda: first.info("clients")["blocked_clients"] and store.queue.workers())

        first.replicaof("127.0.0.1", free_ports(1)[0])
        with refused("STORE_AWAY", "read-only replica"):
            store.database.ping()
        address.unlink(), address.symlink_to(new)
        retrying(store.database.ping)
        create(store)
        app = cleanup.enter_context(make_app(read_settings(stack.env)))
        while not store.jobs.get("job").state.ended:  # As the dispatcher would.
            app.send_task(TASK, ["job"], task_id="job")
            time.sleep(0.25)
        assert worker.poll() is None
        assert first.hexists("unacked", "tag") and second.hexists("unacked", "tag")
