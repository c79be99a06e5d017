"""waypost.v1.TrainingService."""

import asyncio
import hashlib
import json
import secrets
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress
from pathlib import PurePosixPath
from typing import Any

import structlog

from waypost.errors import Damaged, InvalidInput, Unavailable
from waypost.server import wire
from waypost.server.catalogue import await_replicas
from waypost.server.host import Host
from waypost.store.blobs import Blob
from waypost.store.job_record import Job, Spec, State
from waypost.store.names import check_name
from waypost.training.checker import Checker
from waypost.training.dispatcher import Dispatcher
from waypost.training.scratch import scratch
from waypost.training.stalls import StallWatch
from waypost.training.summary import safety_settings
from waypost.training.upload import Upload, check_size
from waypost_v1 import training_pb2 as pb

log = structlog.get_logger()

_JOBS_A_PAGE = 200
_WATCH_SECONDS = 0.1
_MAX_SPEC_BYTES = 1 << 16


class JobServicer:
    SERVICE = pb.DESCRIPTOR.services_by_name["TrainingService"]

    def __init__(
        self, host: Host, dispatcher: Dispatcher, checker: Checker, stalls: StallWatch
    ) -> None:
        self._host = host
        self._jobs = host.store.jobs
        self._dispatcher, self._checker, self._stalls = dispatcher, checker, stalls

    async def submit_job(self, parts: AsyncIterator[pb.SubmitJobRequest]) -> pb.SubmitJobResponse:
        with self._stalls.watching(parts) as parts, scratch() as folder:
            first = await anext(parts, pb.SubmitJobRequest())
            spec, upload = _read_spec(first), Upload(folder)
            async for part in parts:
                if not part.HasField("chunk"):
                    raise InvalidInput("BAD_REQUEST", "only file chunks may follow the spec")
                data = part.chunk.data
                check_size(upload.size + len(data), self._host.settings.max_upload_size)
                await self._host.io(upload.append, part.chunk.path, data)
            method = await self._checker.check_job(spec, upload)
            await self._complete_latest(spec.name)
            request_id = first.spec.request_id
            job = await self._host.models.change(self._accept, spec, method, upload, request_id)
        return pb.SubmitJobResponse(job=_message(job))

    async def get_job(self, request: pb.GetJobRequest) -> pb.GetJobResponse:
        job = await self._host.io(self._jobs.get, request.id)
        return pb.GetJobResponse(job=await self._reply(job))

    async def list_jobs(self, request: pb.ListJobsRequest) -> pb.ListJobsResponse:
        before = wire.page_numbers(request.page_token, 1)[0] if request.page_token else None
        count = wire.page_size(request.page_size, _JOBS_A_PAGE)
        jobs, following = await self._host.io(self._jobs.page, before, count)
        await self._await_replicas(jobs)
        return pb.ListJobsResponse(jobs=map(_message, jobs), next_page_token=str(following or ""))

    async def watch_job(self, request: pb.WatchJobRequest) -> AsyncIterator[pb.WatchJobResponse]:
        last = None
        while not self._host.stopping:
            job = await self._host.io(self._jobs.get, request.id)
            if (message := await self._reply(job)) != last:
                yield pb.WatchJobResponse(job=(last := message))
            if job.state.ended:
                return
            await asyncio.sleep(_WATCH_SECONDS)
        raise Unavailable("STOPPING", "the service is stopping; the job goes on")

    async def cancel_job(self, request: pb.CancelJobRequest) -> pb.CancelJobResponse:
        job = await self._host.io(self._jobs.cancel, request.id)
        return pb.CancelJobResponse(job=await self._reply(job))

    async def _complete_latest(self, name: str) -> None:
        """Find out the safety settings of a `latest` that was stored without them."""
        store = self._host.store
        latest = (await self._host.io(store.models.find, name)).latest
        if latest and latest.safety is None:
            with scratch() as folder, suppress(Damaged):  # Retraining is the remedy for damage.
                copy = Upload(folder)
                await self._host.io(copy.fetch, "model", store.blobs, latest.blob)
                summary = await self._checker.check_model(copy.files["model"].path)
                await self._host.io(store.models.set_safety, name, latest.number, summary.safety)

    def _accept(self, spec: Spec, method: str, upload: Upload, request_id: str) -> Job:
        blobs, files = self._host.store.blobs, {}
        with ExitStack() as cleanup:
            for path, file in upload.files.items():
                with file.path.open("rb") as source:
                    files[path] = blobs.write(source)
                cleanup.callback(self._discard, files[path])
            content = [spec.model_dump(), {path: blob.sha256 for path, blob in files.items()}]
            job = Job(
                id=_digest(request_id or secrets.token_hex())[:16],
                spec=spec.model_copy(update={"method": method}),
                fingerprint=_digest(content),
                files=files,
                safety=safety_settings(spec.settings),
                keep_versions=self._host.settings.keep_versions,
            )
            job = self._jobs.create(job, self._host.settings.max_jobs)
        self._dispatcher.wake()
        log.info("accepted a job", job=job.id, model=spec.name, method=method)
        return job

    def _discard(self, blob: Blob) -> None:
        with suppress(Unavailable):  # Then it expires.
            self._host.store.blobs.discard(blob)

    async def _reply(self, job: Job) -> pb.Job:
        await self._await_replicas([job])
        return _message(job)

    async def _await_replicas(self, jobs: list[Job]) -> None:
        """Hold back news of a success until every replica would serve its version."""
        if any(job.state is State.SUCCEEDED for job in jobs):
            await await_replicas(self._host.store, self._host.io)


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _read_spec(first: pb.SubmitJobRequest) -> Spec:
    if not first.HasField("spec") or first.ByteSize() > _MAX_SPEC_BYTES:
        message = f"the first message must be the spec, of at most {_MAX_SPEC_BYTES:,} bytes"
        raise InvalidInput("BAD_REQUEST", message)
    spec, name = first.spec, check_name(first.spec.name)
    try:
        settings = json.loads(spec.settings_json or "{}")
        json.dumps(settings, ensure_ascii=False).encode()  # JSON can escape what is not text.
        return Spec(
            name=name,
            file=spec.file or None,
            environment=spec.environment or None,
            method=spec.method,
            seed=spec.seed,
            settings=settings,
        )
    except (ValueError, RecursionError):
        raise InvalidInput("BAD_SETTING", "the settings are not a JSON object in UTF-8") from None


def _message(job: Job) -> pb.Job:
    return pb.Job(
        id=job.id,
        name=job.spec.name,
        world=job.spec.environment or PurePosixPath(job.spec.file or "").name,
        method=job.spec.method,
        state=f"JOB_STATE_{job.state.name}",
        created=job.created,
        attempt=job.attempt,
        resumed=job.resumed,
        progress=pb.Progress(**job.progress.model_dump()),
        version=job.version,
        problems=job.problems,
        warnings=job.warnings,
        error_reason=job.error_reason,
        error_message=job.error_message,
    )
