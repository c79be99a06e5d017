"""Keep Celery's queue in step with the job records.

This is the only sender of messages, so a new job, a lost message and an expired lease all take one
path. Several replicas may run it at once, because a second message for a job does nothing.
"""

import threading
from time import monotonic

import redis
import structlog
from kombu.exceptions import OperationalError

from waypost.errors import Unavailable
from waypost.server.settings import Settings
from waypost.store import Store
from waypost.store.job_record import State
from waypost.training.broker import TASK, make_app

log = structlog.get_logger()

_SWEEP_SECONDS = 0.5


class Dispatcher:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._store = store
        self._app = make_app(settings)
        self._woken = threading.Event()
        # No lease could be renewed while Redis was away, so workers get time to catch up.
        self._grace_seconds = settings.lease_seconds / 2
        threading.Thread(target=self._loop, name="dispatcher", daemon=True).start()

    def wake(self) -> None:
        self._woken.set()

    def _loop(self) -> None:
        last_outage = monotonic()
        while True:
            self._woken.clear()
            try:
                start = monotonic()
                self._store.database.ping()
                if monotonic() - start > self._grace_seconds:
                    last_outage = monotonic()
                if monotonic() - last_outage > self._grace_seconds:
                    self._expire_leases()
                self._send_missing()
                self._store.jobs.prune()
            except Unavailable:
                last_outage = monotonic()
            except (OperationalError, redis.RedisError) as error:
                log.warning("cannot queue jobs", cause=type(error).__name__)
            except Exception:
                log.exception("the dispatcher failed a sweep")
            self._woken.wait(_SWEEP_SECONDS)

    def _expire_leases(self) -> None:
        now = self._store.database.now()
        for job in self._store.jobs.active():
            if job.state is State.RUNNING and job.lease_end < now:
                state = self._store.jobs.expire(job.id).state
                log.warning("a lease ran out", job=job.id, attempt=job.attempt, state=state)

    def _send_missing(self) -> None:
        waiting = self._store.queue.waiting()
        for job in self._store.jobs.active():
            if job.state is State.QUEUED and job.id not in waiting:
                self._app.send_task(TASK, [job.id], task_id=job.id)
