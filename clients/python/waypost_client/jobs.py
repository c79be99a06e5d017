"""Submit training jobs and follow them."""

import json
import operator
import os
import re
import time
import uuid
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from waypost_client.connection import Connection, Endpoint
from waypost_client.errors import ClientError
from waypost_client.uploads import Upload, minari_folder
from waypost_v1 import training_pb2 as pb
from waypost_v1.training_pb2_grpc import TrainingServiceStub

FILE_SETTINGS = ("keepout", "speed_mask")
"""The settings whose value is a local file, which is uploaded too."""

_RECONNECT_SECONDS = 0.25


@dataclass(frozen=True)
class JobStatus:
    """A job at one moment."""

    id: str
    name: str
    world: str
    method: str
    state: str
    """queued, running, succeeded, failed or cancelled."""
    created: float
    """Seconds since the Unix epoch."""
    attempt: int
    resumed: bool
    stage: str
    done: float
    total: float
    figures: dict[str, float]
    version: int | None
    """The version that it published."""
    problems: list[str]
    """Why that version did not become `latest`, such as what its report found wrong."""
    error_reason: str | None
    error_message: str | None
    warnings: list[str]
    """What that version's report warns of, such as a site that is cut in two."""

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")

    def raise_unless_succeeded(self) -> None:
        if self.state != "succeeded":
            cause = f": {self.error_message}" if self.error_message else ""
            reason = self.error_reason or f"JOB_{self.state.upper()}"
            raise ClientError(reason, f"job {self.id} is {self.state}{cause}")


def _status(job: pb.Job) -> JobStatus:
    return JobStatus(
        id=job.id,
        name=job.name,
        world=job.world,
        method=job.method,
        state=pb.JobState.Name(job.state).removeprefix("JOB_STATE_").lower(),
        created=job.created,
        attempt=job.attempt,
        resumed=job.resumed,
        stage=job.progress.stage,
        done=job.progress.done,
        total=job.progress.total,
        figures=dict(sorted(job.progress.figures.items())),
        version=job.version or None,
        problems=job.problems[:],
        error_reason=job.error_reason or None,
        error_message=job.error_message or None,
        warnings=job.warnings[:],
    )


class Job:
    """A handle on a job. The job goes on without it."""

    def __init__(self, job_id: str, endpoint: Endpoint, stub: TrainingServiceStub) -> None:
        self.id = job_id
        self._endpoint, self._stub = endpoint, stub

    def status(self) -> JobStatus:
        return _status(self._endpoint.call(self._stub.GetJob, pb.GetJobRequest(id=self.id)).job)

    def cancel(self) -> JobStatus:
        """Stop the job. One that has ended stays as it is."""
        request = pb.CancelJobRequest(id=self.id)
        return _status(self._endpoint.call(self._stub.CancelJob, request).job)

    def watch(self, timeout: float | None = None) -> Iterator[JobStatus]:
        """The status now and at each change until the end, through any restart of the service."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            left = None if deadline is None else max(deadline - time.monotonic(), 0)
            request = pb.WatchJobRequest(id=self.id)
            try:
                for reply in self._endpoint.follow(self._stub.WatchJob, request, left):
                    yield (status := _status(reply.job))
                    if status.ended:
                        return
            except ClientError as error:
                if error.reason == "DEADLINE_EXCEEDED":
                    message = f"job {self.id} has not ended after {timeout} s; it goes on"
                    raise ClientError(error.reason, message, error.code) from None
                if not error.transient:
                    raise
            time.sleep(_RECONNECT_SECONDS)

    def wait(self, timeout: float | None = None) -> JobStatus:
        """Wait until the model is served. Raises if the job fails or is cancelled."""
        status = next(status for status in self.watch(timeout) if status.ended)
        status.raise_unless_succeeded()
        if status.problems:
            model, problems = f"{status.name}@{status.version}", "; ".join(status.problems)
            warnings.warn(f"{model} did not become latest: {problems}", stacklevel=2)
        return status


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise ClientError("BAD_SETTING", f"a setting cannot be a {type(value).__name__}")


def _is_environment(world: str) -> bool:
    """The dots in `package.module:Env-v0?keyword=0.5` are not a file's suffix."""
    has_suffix = Path(re.sub(r"^[\w.]+:|\?.*", "", world)).suffix
    return not has_suffix and not os.path.exists(world)  # noqa: PTH110 (Path raises if too long)


class JobCalls(Connection):
    @cached_property
    def _jobs_stub(self) -> TrainingServiceStub:
        return TrainingServiceStub(self._training.channel)

    def train(
        self,
        world: str | os.PathLike[str] | Mapping[str, Any],
        name: str,
        method: str | None = None,
        seed: int = 0,
        *,
        request_id: str | None = None,
        **settings: Any,
    ) -> Job:
        """Start training `name` on a Gymnasium id, or on a map or a log, which is uploaded.

        A second call with the same `request_id` gives the first job rather than a new one.
        """
        if isinstance(world, str) and _is_environment(world):
            world = minari_folder(world) or world
        environment = world if isinstance(world, str) and _is_environment(world) else None
        request_id = request_id or uuid.uuid4().hex
        try:
            spec = pb.JobSpec(
                name=name, method=method, request_id=request_id, environment=environment
            )
        except UnicodeError:
            message = "a name, method, request id or Gymnasium id must be UTF-8 text"
            raise ClientError("BAD_REQUEST", message) from None
        try:
            spec.seed = operator.index(seed)
        except (TypeError, ValueError):
            message = f"seed must be a whole number from 0 to {2**32 - 1}"
            raise ClientError("BAD_SETTING", message) from None
        upload = Upload()
        if not isinstance(world, str | os.PathLike):
            spec.file = upload.add_arrays("world", world)
        elif environment is None:
            spec.file = upload.add("world", world)
        for setting in FILE_SETTINGS:
            if isinstance(settings.get(setting), str | os.PathLike):
                settings[setting] = upload.add(setting, settings[setting])
        spec.settings_json = json.dumps(settings, default=_plain)

        def requests() -> Iterator[pb.SubmitJobRequest]:
            yield pb.SubmitJobRequest(spec=spec)
            for chunk in upload.chunks():
                yield pb.SubmitJobRequest(chunk=chunk)

        return self.job(self._training.upload(self._jobs_stub.SubmitJob, requests).job.id)

    def job(self, job_id: str) -> Job:
        """A handle on a job that was submitted earlier."""
        return Job(job_id, self._training, self._jobs_stub)

    def jobs(self, limit: int | None = None) -> list[JobStatus]:
        """Jobs, newest first."""
        pages = self._training.pages(self._jobs_stub.ListJobs, pb.ListJobsRequest())
        return [_status(job) for job in islice((job for p in pages for job in p.jobs), limit)]
