"""One attempt at one job: the process that the supervisor starts.

It closes standard output to say that it is ready. Then it reads `job token folder` from standard
input, and ends when that closes, as it does if the supervisor dies. SIGTERM asks it to save a
checkpoint and exit.
"""

import io
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from time import monotonic, sleep
from typing import TypeVar

import structlog

import waypost.navigation.navigator  # noqa: F401 (imports numba before there is a job to wait)
from waypost.errors import Damaged, Unavailable
from waypost.model import Model
from waypost.run import Run
from waypost.server.logs import configure_logs
from waypost.server.settings import Settings, read_settings
from waypost.server.status import describe
from waypost.snapshot import Snapshot
from waypost.store import Store
from waypost.store.job_record import Progress
from waypost.store.jobs import Fenced
from waypost.store.model_record import Version
from waypost.training.summary import summary_of
from waypost.training.upload import Upload

log = structlog.get_logger()

T = TypeVar("T")

_REPORT_SECONDS = 0.2
_RETRY_SECONDS = 0.25
_RELEASE_SECONDS = 2
_WORK_PER_SAVE = 10  # At least this many seconds of work for each one spent on checkpoints.


class Attempt(Run):
    def __init__(self, settings: Settings, job_id: str, token: str) -> None:
        self._store = Store(settings.redis_url.get_secret_value())
        self._settings = settings
        self._held = job_id, token
        self._job = _retrying(lambda: self._store.jobs.get(job_id))
        self._progress = Progress()
        self._report_at = 0.0
        self._save_seconds = settings.checkpoint_seconds
        self._save_at = monotonic() + self._save_seconds
        self._stopping = False

    def request_stop(self) -> None:
        self._stopping = True

    def execute(self, folder: Path) -> None:
        try:
            self.report("starting", 0, 1)
            upload = Upload(folder)
            for path, blob in self._job.files.items():
                _retrying(partial(upload.fetch, path, self._store.blobs, blob))
            self._publish(upload.prepare(self._job.spec, self._settings).run(self))
        except Fenced:
            raise
        except Unavailable as error:  # No fault of the job's, which goes back to the queue.
            log.warning("cannot run a job now", cause=error.message)
            self.report(f"waiting: {error}", 0, 1)
            sleep(_RELEASE_SECONDS)
        except Exception as error:
            reason, message = describe(error)
            log.warning("the job failed", reason=reason, cause=message)
            _retrying(lambda: self._store.jobs.fail(*self._held, reason, message))

    def report(self, stage: str, done: float, total: float, **figures: float) -> None:
        if stage != self._progress.stage or monotonic() >= self._report_at:
            self._progress = Progress(stage=stage, done=done, total=total, figures=figures)
            try:
                self._store.jobs.report(*self._held, self._progress)
                self._report_at = monotonic() + _REPORT_SECONDS
            except Unavailable:
                self._report_at = monotonic() + self._save_seconds

    def checkpoint(self, snapshot: Callable[[], Snapshot]) -> None:
        start = monotonic()
        if start < self._save_at and not self._stopping:
            return
        with suppress(Unavailable):  # The work goes on without it.
            blob = self._store.blobs.write(io.BytesIO(snapshot().pack()))
            try:
                self._store.jobs.save_checkpoint(*self._held, blob)
            finally:
                self._store.blobs.discard(blob)
        if self._stopping:
            sys.exit(0)
        pause = max(self._save_seconds, _WORK_PER_SAVE * (monotonic() - start))
        self._save_at = monotonic() + pause

    def resume(self) -> Snapshot | None:
        if (blob := self._job.checkpoint) is None:
            return None
        try:
            return Snapshot.unpack(_retrying(lambda: self._store.blobs.read(blob)))
        except Damaged:
            log.warning("the checkpoint is damaged; starting over")
            return None

    def _publish(self, model: Model) -> None:
        data, source = model.to_bytes(), f"job:{self._job.id}:{self._job.created}"

        report = model.report

        def publish() -> None:
            try:
                blob = self._store.blobs.write(io.BytesIO(data))
            except Unavailable as error:
                self.report(f"waiting to publish: {error}", 0, 1)
                raise
            draft = Version(**vars(summary_of(model)), blob=blob, source=source)
            try:
                self._store.jobs.succeed(
                    *self._held, draft, report["problems"], report.get("warnings", ())
                )
            finally:
                self._store.blobs.discard(blob)

        _retrying(publish)


def _retrying(step: Callable[[], T]) -> T:
    """Repeat until Redis is there for it. The supervisor enforces the time limit."""
    while True:
        try:
            return step()
        except Unavailable as error:
            if error.reason == "DISK_ERROR":  # Another worker may have room.
                raise
        sleep(_RETRY_SECONDS)


def _exit_with_supervisor() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGKILL)  # Its own group: this process and any simulators.


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The supervisor decides what Ctrl-C means.
    settings = read_settings()
    configure_logs("attempt", settings.log_level)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    if not (order := sys.stdin.readline()):
        return
    job_id, token, folder = order.removesuffix("\n").split(" ", 2)
    threading.Thread(target=_exit_with_supervisor, daemon=True).start()
    structlog.contextvars.bind_contextvars(job=job_id)
    os.nice(5)  # Services on the same host answer first.
    attempt = Attempt(settings, job_id, token)
    signal.signal(signal.SIGTERM, lambda *_: attempt.request_stop())
    with suppress(Fenced):
        attempt.execute(Path(folder))
    # Python exits with 120 if output cannot be flushed, so a full disk would count as a crash.
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
