"""The Celery worker. It runs one job at a time; run more workers for more."""

import os
import threading
import time
import warnings
from contextlib import suppress

import structlog
from celery import signals
from celery.exceptions import CPendingDeprecationWarning, SecurityWarning

from waypost.errors import Unavailable
from waypost.server.logs import configure_logs
from waypost.server.settings import Settings
from waypost.store import Store
from waypost.store.queue import worker_name
from waypost.training.broker import TASK, make_app
from waypost.training.env_modules import check_env_modules
from waypost.training.job_supervisor import JobSupervisor
from waypost.training.scratch import remove_abandoned

log = structlog.get_logger()


def run_worker(settings: Settings) -> None:
    """Work until SIGTERM or SIGINT. A running job then saves a checkpoint and is given back."""
    configure_logs("worker", settings.log_level)
    warnings.simplefilter("ignore", SecurityWarning)  # It is about root running pickles.
    warnings.simplefilter("ignore", CPendingDeprecationWarning)
    check_env_modules(settings)
    remove_abandoned()
    store, name = Store(settings.redis_url.get_secret_value()), worker_name(os.getpid())
    supervisor, app = JobSupervisor(settings, store), make_app(settings)

    @app.task(name=TASK)
    def train(job_id: str) -> None:
        supervisor.run(job_id)

    def send_heartbeats() -> None:
        log.info("taking jobs", worker=name)
        while True:
            with suppress(Unavailable):
                store.queue.heartbeat(name, settings.lease_seconds)
            time.sleep(settings.lease_seconds / 4)

    heartbeat = threading.Thread(target=send_heartbeats, name="heartbeat", daemon=True)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Celery then leaves ours alone.
    signals.worker_ready.connect(lambda **_: heartbeat.start(), weak=False)
    signals.worker_shutting_down.connect(lambda **_: supervisor.stop(), weak=False)
    # The solo pool forks nothing. The supervisor starts each job's process afresh.
    worker = app.Worker(
        hostname=name,
        pool="solo",
        concurrency=1,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    worker.start()
    if worker.exitcode:
        raise Unavailable("WORKER_FAILED", "the worker stopped on an error, which is logged above")
