"""A store on a Redis of its own, with no services, and records to put in it."""

import io
import os
import subprocess
import sys
from contextlib import contextmanager

from testkit.stacks import retrying
from waypost.stack.redis_server import private_redis
from waypost.stack.supervisor import Supervisor
from waypost.store import Store
from waypost.store.job_record import Job, Spec
from waypost.store.model_record import Version


@contextmanager
def private_store(folder):
    """Gives the store, its URL and the supervised Redis, as `waypost up` runs it."""
    with private_redis(folder) as (child, url):
        supervisor = Supervisor([child], os.environ, sys.stderr, grace=5)

        def ping():
            if child.failure:
                raise child.failure
            store.database.ping()

        try:
            store = Store(url)
            retrying(ping)
            yield store, url, child
        finally:
            supervisor.stop()


@contextmanager
def plain_redis(socket, *options):
    """A Redis that someone else runs, on a Unix socket."""
    command = ["redis-server", "--port", "0", "--save", "", "--unixsocket", str(socket), *options]
    with subprocess.Popen(command, cwd=socket.parent, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def blob(store, data=b"data"):
    return store.blobs.write(io.BytesIO(data))


def draft(store, source, passed=True, safety=(), data=b"data"):
    fields = {"world": "w", "method": "routes", "passed": passed, "safety": safety}
    return Version(blob=blob(store, data), source=source, **fields)


def create(store, job_id="job", **settings):
    spec = Spec(name="m", file="f", environment=None, method="routes", seed=0, settings=settings)
    safety = [name for name, value in settings.items() if value is not None]
    job = Job(id=job_id, spec=spec, fingerprint="", files={"f": blob(store)}, safety=safety)
    return store.jobs.create(job, 99)
