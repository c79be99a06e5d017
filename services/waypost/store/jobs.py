"""Every change that a job can go through. Each is one transaction, and safe to repeat."""

from collections.abc import Callable, Iterable

from waypost.errors import LimitExceeded, NotFound, Refused
from waypost.store.blobs import Blob
from waypost.store.database import Database, Transaction
from waypost.store.job_record import Job, Progress, State
from waypost.store.model_record import Entry, Version
from waypost.store.models import Models

MAX_LOST_ATTEMPTS = 3
KEEP_SECONDS = 30 * 24 * 3600
"""How long the record of an ended job stays."""

_COUNT = "waypost:jobs:count"
_ALL = "waypost:jobs:all"  # Ids, scored by order of arrival.
_ACTIVE = "waypost:jobs:active"
_ENDED = "waypost:jobs:ended"  # Ids, scored by the time of the end.
_TOTALS = "waypost:jobs:totals"


class Fenced(Refused):
    """The attempt no longer holds its job: it was cancelled, or its lease has passed on."""

    def __init__(self) -> None:
        super().__init__("FENCED", "this attempt no longer holds the job")


def _key(job_id: str) -> str:
    return f"waypost:job:{job_id}"


def _existing(job: Job | None, job_id: str) -> Job:
    if job is None:
        raise NotFound("JOB_NOT_FOUND", f"there is no job {job_id[:80]!r}")
    return job


class Jobs:
    def __init__(self, database: Database, models: Models) -> None:
        self._database = database
        self._models = models

    def get(self, job_id: str) -> Job:
        return _existing(next(iter(self._database.read(Job, [_key(job_id)])), None), job_id)

    def page(self, before: int | None, count: int) -> tuple[list[Job], int | None]:
        """Jobs, newest first, and the `before` that gives the next page if there may be one."""
        with self._database.connection() as client:
            newest = "+inf" if before is None else f"({before}"
            rows = client.zrevrangebyscore(_ALL, newest, "-inf", 0, count, withscores=True)
        jobs = self._database.read(Job, [_key(job_id.decode()) for job_id, _ in rows])
        return jobs, int(rows[-1][1]) if len(rows) == count else None

    def active(self) -> list[Job]:
        """The jobs that are queued or running, oldest first."""
        with self._database.connection() as client:
            ids = client.smembers(_ACTIVE)
        jobs = self._database.read(Job, [_key(job_id.decode()) for job_id in ids])
        return sorted(jobs, key=lambda job: job.created)

    def totals(self) -> dict[State, int]:
        """How many jobs have ever ended in each way."""
        with self._database.connection() as client:
            counts = client.hgetall(_TOTALS)
        return {state: int(counts.get(state.encode(), 0)) for state in State if state.ended}

    def create(self, job: Job, max_active: int) -> Job:
        """Accept `job`, or return the one that an earlier try of the same request made."""

        def plan(transaction: Transaction) -> Job:
            if earlier := transaction.get(Job, _key(job.id)):
                if earlier.fingerprint != job.fingerprint:
                    raise Refused("REQUEST_ID_REUSED", "this request id was used for another job")
                return earlier
            order = int(transaction.watch(_COUNT) or 0) + 1
            if transaction.client.scard(_ACTIVE) >= max_active:
                raise LimitExceeded("QUEUE_FULL", f"{max_active} jobs are queued or running")
            with self._models.edit(transaction, job.spec.name) as entry:
                _keep_safety(job, entry, self.active())
                job.created, job.changed = entry.next_submission(transaction.now), transaction.now
            for blob in job.files.values():
                blob.keep(transaction)
            transaction.put(_key(job.id), job)
            transaction.do("SET", _COUNT, order)
            transaction.do("ZADD", _ALL, order, job.id)
            transaction.do("SADD", _ACTIVE, job.id)
            return job

        return self._database.change(plan)

    def cancel(self, job_id: str) -> Job:
        def edit(transaction: Transaction, job: Job) -> None:
            if not job.state.ended:
                _end(transaction, job, State.CANCELLED)

        return self._edit(job_id, edit)

    def explain_wait(self, job_id: str, stage: str) -> None:
        """Show why a queued job does not start."""

        def edit(_: Transaction, job: Job) -> None:
            if job.state is not State.QUEUED:
                raise Fenced
            job.progress = Progress(stage=stage)

        self._edit(job_id, edit)

    def claim(self, job_id: str, token: str, lease_seconds: float) -> Job:
        """Start an attempt. Raises `Fenced` unless the job is waiting for one."""

        def edit(transaction: Transaction, job: Job) -> None:
            if job.state is not State.QUEUED:
                raise Fenced
            job.state, job.changed, job.token = State.RUNNING, transaction.now, token
            job.attempt += 1
            job.resumed = job.checkpoint is not None
            job.lease_end = transaction.now + lease_seconds

        return self._edit(job_id, edit)

    def renew(self, job_id: str, token: str, lease_seconds: float) -> None:
        def edit(transaction: Transaction, job: Job) -> None:
            job.lease_end = transaction.now + lease_seconds

        self._edit(job_id, edit, token)

    def report(self, job_id: str, token: str, progress: Progress) -> None:
        def edit(_: Transaction, job: Job) -> None:
            job.progress = progress

        self._edit(job_id, edit, token)

    def save_checkpoint(self, job_id: str, token: str, blob: Blob) -> None:
        """Make `blob` the state to resume from, and free the one before."""

        def edit(transaction: Transaction, job: Job) -> None:
            if job.checkpoint and job.checkpoint != blob:
                job.checkpoint.drop(transaction)
            blob.keep(transaction)
            job.checkpoint, job.saved_attempt = blob, job.attempt

        self._edit(job_id, edit, token)

    def succeed(
        self,
        job_id: str,
        token: str,
        draft: Version,
        problems: list[str],
        warnings: Iterable[str] = (),
    ) -> None:
        """Publish the version and end the job, both or neither."""

        def edit(transaction: Transaction, job: Job) -> None:
            with self._models.edit(transaction, job.spec.name) as entry:
                job.problems = problems or _why_not_latest(job, entry)
                if entry.add(draft, transaction.now) and draft.passed and not job.problems:
                    entry.promote(draft.number, job.created)
                entry.prune(job.keep_versions, draft.number)
            job.version, job.spec.method, job.warnings = draft.number, draft.method, [*warnings]
            job.progress.done = job.progress.total
            _end(transaction, job, State.SUCCEEDED)

        self._edit(job_id, edit, token)

    def fail(self, job_id: str, token: str, reason: str, message: str) -> None:
        self._edit(job_id, lambda transaction, job: _fail(transaction, job, reason, message), token)

    def release(self, job_id: str, token: str) -> None:
        """Give the job back, through no fault of its own."""
        self._edit(job_id, _requeue, token)

    def lose(self, job_id: str, token: str, cause: str) -> None:
        """Record that the attempt died, and queue another unless too many have."""
        self._edit(job_id, lambda transaction, job: _lose(transaction, job, cause), token)

    def expire(self, job_id: str) -> Job:
        """As `lose`, if the running attempt's lease has run out."""

        def edit(transaction: Transaction, job: Job) -> None:
            if job.state is State.RUNNING and job.lease_end < transaction.now:
                _lose(transaction, job, "its worker stopped answering")

        return self._edit(job_id, edit)

    def prune(self) -> None:
        """Forget some of the jobs that ended long ago."""

        def plan(transaction: Transaction) -> None:
            cutoff = transaction.now - KEEP_SECONDS
            for found in transaction.client.zrangebyscore(_ENDED, "-inf", cutoff, 0, 100):
                transaction.do("DEL", _key(found.decode()))
                transaction.do("ZREM", _ALL, found.decode())
                transaction.do("ZREM", _ENDED, found.decode())

        self._database.change(plan)

    def _edit(
        self, job_id: str, edit: Callable[[Transaction, Job], None], token: str | None = None
    ) -> Job:
        def plan(transaction: Transaction) -> Job:
            job = _existing(transaction.get(Job, _key(job_id)), job_id)
            if token is not None and (job.state is not State.RUNNING or job.token != token):
                raise Fenced
            edit(transaction, job)
            transaction.put(_key(job_id), job)
            return job

        return self._database.change(plan)


def _left_out(job: Job, safety: list[str] | None) -> str:
    return ", ".join(repr(name) for name in safety or [] if name not in job.spec.settings)


def _keep_safety(job: Job, entry: Entry, active: list[Job]) -> None:
    """Refuse a job that leaves out a safety setting of `latest`, or of the job that will be."""
    holders = {}
    if latest := entry.latest:
        holders[f"{entry.name}@{latest.number}"] = latest.safety
    for other in [other for other in active if other.spec.name == entry.name][-1:]:
        holders[f"the {other.state} job {other.id}"] = other.safety
    for holder, safety in holders.items():
        if names := _left_out(job, safety):
            raise Refused(
                "SAFETY_SETTING_MISSING",
                f"the job leaves out {names}, which {holder} has; give it again, with any value "
                "(None, or null on the command line, goes without it)",
            )


def _why_not_latest(job: Job, entry: Entry) -> list[str]:
    if latest := entry.latest:
        if job.created < entry.latest_submitted:
            return ["a job or import that was submitted after it has become latest"]
        if names := _left_out(job, latest.safety):
            return [f"it leaves out {names}, which {entry.name}@{latest.number} has"]
    return []


def _requeue(transaction: Transaction, job: Job) -> None:
    job.spent_seconds += min(transaction.now, job.lease_end) - job.changed
    job.state, job.changed, job.token = State.QUEUED, transaction.now, ""
    if job.saved_attempt == job.attempt:
        job.lost_attempts = 0


def _lose(transaction: Transaction, job: Job, cause: str) -> None:
    job.lost_attempts += 1
    _requeue(transaction, job)
    if job.lost_attempts >= MAX_LOST_ATTEMPTS:
        message = f"{MAX_LOST_ATTEMPTS} attempts in a row died with no new checkpoint"
        _fail(transaction, job, "WORKER_LOST", f"{message}; the last: {cause}")


def _fail(transaction: Transaction, job: Job, reason: str, message: str) -> None:
    job.error_reason, job.error_message = reason, message
    _end(transaction, job, State.FAILED)


def _end(transaction: Transaction, job: Job, state: State) -> None:
    for blob in filter(None, [*job.files.values(), job.checkpoint]):
        blob.drop(transaction)
    job.state, job.changed, job.token = state, transaction.now, ""
    job.files, job.checkpoint = {}, None
    transaction.do("SREM", _ACTIVE, job.id)
    transaction.do("ZADD", _ENDED, transaction.now, job.id)
    transaction.do("HINCRBY", _TOTALS, state, 1)
