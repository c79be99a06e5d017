"""Metrics of jobs and workers. They are read from Redis, so a dead worker leaves none behind."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from waypost.errors import Unavailable
from waypost.server.metrics import MAX_LABELLED_MODELS
from waypost.store import Store
from waypost.store.job_record import Job, State


class JobCollector(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def describe(self) -> list[Metric]:
        """Spares registration a trial collection, which would wait for Redis."""
        return []

    def collect(self) -> list[Metric]:
        try:
            jobs = self._store.jobs.active()
            return [*self._queue(jobs), *_progress(jobs), *self._capacity()]
        except Unavailable:
            return []

    def _queue(self, jobs: list[Job]) -> Iterator[Metric]:
        active = GaugeMetricFamily("waypost_jobs", "Jobs that have not ended.", labels=["state"])
        for state in (State.QUEUED, State.RUNNING):
            active.add_metric([state], sum(job.state is state for job in jobs))
        yield active
        ended = CounterMetricFamily("waypost_jobs_ended", "Jobs that ended.", labels=["state"])
        for state, count in self._store.jobs.totals().items():
            ended.add_metric([state], count)
        yield ended
        now = self._store.database.now()
        wait = max((now - job.changed for job in jobs if job.state is State.QUEUED), default=0)
        yield GaugeMetricFamily("waypost_queue_wait_seconds", "The longest wait so far.", wait)

    def _capacity(self) -> Iterator[Metric]:
        workers = len(self._store.queue.workers())
        yield GaugeMetricFamily("waypost_workers", "Workers that are alive.", workers)
        used, limit = self._store.database.memory()
        yield GaugeMetricFamily("waypost_redis_used_bytes", "Memory that Redis uses.", used)
        yield GaugeMetricFamily("waypost_redis_limit_bytes", "Its limit; 0 for none.", limit)


def _progress(jobs: list[Job]) -> Iterator[Metric]:
    done = GaugeMetricFamily(
        "waypost_job_progress_ratio",
        "The share of its stage that a job has done.",
        labels=["model"],
    )
    figures = GaugeMetricFamily(
        "waypost_job_figure", "A running job's live figures.", labels=["model", "figure"]
    )
    running = {job.spec.name: job.progress for job in jobs if job.state is State.RUNNING}
    for name, progress in list(running.items())[:MAX_LABELLED_MODELS]:
        done.add_metric([name], progress.done / progress.total if progress.total else 0)
        for figure, value in progress.figures.items():
            figures.add_metric([name, figure], value)
    yield from (done, figures)
