"""Run each attempt at a job in a process of its own, and watch over it.

A process can be stopped at once and measured, whatever the learner is doing, and its memory goes
back to the system when it ends.
"""

import os
import secrets
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from time import monotonic, sleep

import psutil
import structlog

from waypost.errors import NotFound, Unavailable
from waypost.server.settings import Settings
from waypost.store import Store
from waypost.store.job_record import Job
from waypost.store.jobs import Fenced
from waypost.training.scratch import scratch

log = structlog.get_logger()

_POLL_SECONDS = 0.1
_NO_ROOM_SECONDS = 1


def _start_attempt() -> subprocess.Popen[str]:
    """A process that has done its imports, so that a job is not held while nothing is done."""
    command = [sys.executable, "-P", "-m", "waypost.training.attempt"]
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, process_group=0
    )
    assert process.stdout is not None
    process.stdout.read()
    return process


class JobSupervisor:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings = settings
        self._jobs = store.jobs
        self._stop_by: float | None = None
        self._standby = _start_attempt()

    def stop(self) -> None:
        """Have the running job save a checkpoint, and give it back. Safe in a signal handler."""
        self._stop_by = self._stop_by or monotonic() + self._settings.shutdown_seconds

    def run(self, job_id: str) -> None:
        if self._standby.poll() is not None:
            self._standby = _start_attempt()
        # Whatever stops the job here, the dispatcher sends it again for as long as it is queued.
        with suppress(Fenced, NotFound, Unavailable), ExitStack() as cleanup:
            room = sum(blob.size for blob in self._jobs.get(job_id).files.values())
            try:
                folder = cleanup.enter_context(scratch(room))
            except Unavailable as error:
                log.warning("cannot run a job now", job=job_id, cause=error.message)
                self._jobs.explain_wait(job_id, f"waiting: {error}")
                sleep(_NO_ROOM_SECONDS)
                return
            job = self._jobs.claim(job_id, secrets.token_hex(16), self._settings.lease_seconds)
            self._attempt(job, folder)
        if not self._stop_by and self._standby.poll() is not None:
            self._standby = _start_attempt()

    def _attempt(self, job: Job, folder: Path) -> None:
        log.info("starting a job", job=job.id, attempt=job.attempt, resumed=job.resumed)
        process = self._standby
        try:
            with suppress(BrokenPipeError):
                print(job.id, job.token, folder, file=process.stdin, flush=True)
            record_outcome = self._watch(job, process)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)  # With any simulators that it started.
            process.communicate()
            log.info("ended an attempt", job=job.id, attempt=job.attempt)
        self._persist(record_outcome)

    def _watch(self, job: Job, process: subprocess.Popen[str]) -> Callable[[], None]:
        """Hold the lease until the attempt is over. Returns what to record if it recorded nothing.

        Raises `Fenced` as soon as the job has ended or passed on.
        """
        settings, held = self._settings, (job.id, job.token)
        started = renew_at = monotonic()
        while process.poll() is None:
            if job.spent_seconds + monotonic() - started > settings.job_seconds:
                message = f"the job ran past {settings.job_seconds:g} s (WAYPOST_JOB_SECONDS)"
                return partial(self._jobs.fail, *held, "TIME_LIMIT", message)
            if _resident_bytes(process.pid) > settings.job_memory:
                limit = settings.job_memory.human_readable()
                message = f"the job needed over {limit} of memory (WAYPOST_JOB_MEMORY)"
                return partial(self._jobs.fail, *held, "MEMORY_LIMIT", message)
            if self._stop_by:
                process.terminate()
                if monotonic() > self._stop_by:
                    break
            with suppress(Unavailable):
                if monotonic() >= renew_at:
                    self._jobs.renew(*held, settings.lease_seconds)
                    renew_at = monotonic() + settings.lease_seconds / 5
                elif self._jobs.get(job.id).token != job.token:
                    raise Fenced
            sleep(_POLL_SECONDS)
        if self._stop_by or process.returncode == 0:
            return partial(self._jobs.release, *held)
        return partial(self._jobs.lose, *held, f"its process {_how_it_ended(process.returncode)}")

    def _persist(self, write: Callable[[], None]) -> None:
        """Try for as long as the lease could last. After that, the dispatcher takes over."""
        give_up = monotonic() + self._settings.lease_seconds
        while monotonic() < give_up:
            with suppress(Unavailable):
                return write()
            sleep(_POLL_SECONDS)
        return None


def _resident_bytes(pid: int) -> int:
    """Of a process and all that it started."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children(recursive=True)):
            total += process.memory_info().rss
    return total


def _how_it_ended(code: int) -> str:
    if code < 0:
        return f"was ended by signal {-code} ({signal.strsignal(-code)})"
    return f"exited with status {code}"
