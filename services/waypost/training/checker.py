"""Check uploads in child processes, within a budget. A small file can unpack to gigabytes."""

import asyncio
import json
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple, Self

import psutil
import structlog

from waypost import errors
from waypost.errors import LimitExceeded, Unavailable
from waypost.server.settings import Settings
from waypost.store.job_record import Spec
from waypost.store.model_record import Summary
from waypost.training.upload import Upload

log = structlog.get_logger()

_PROCESSES = 2
_POLL_SECONDS = 0.01


class _Budget(NamedTuple):
    memory: int
    cpu_seconds: float
    seconds: float


# Enough for a map of millions of cells. What costs more is a job's work, under a job's limits.
_SUBMISSION = _Budget(memory=256 << 20, cpu_seconds=4, seconds=30)


class _OverBudget(Exception):
    pass


class _Child:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._usage = psutil.Process(process.pid)
        self._ready_memory = 0

    @classmethod
    async def start(cls) -> Self:
        command = [sys.executable, "-P", "-m", "waypost.training.checks"]
        child = cls(await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE))
        try:
            if not await child._line():
                raise Unavailable("START_FAILED", "uploads cannot be checked; see the server's log")
        except BaseException:
            child.kill()
            raise
        child._ready_memory = child._spent().memory
        return child

    @property
    def reusable(self) -> bool:
        with suppress(psutil.NoSuchProcess):
            return 0 < self._spent().memory < self._ready_memory + _SUBMISSION.memory
        return False

    async def ask(self, request: dict[str, Any], budget: _Budget) -> dict[str, Any]:
        assert self._process.stdin is not None
        reply = asyncio.ensure_future(self._line())
        try:
            before = self._spent()
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            while not (await asyncio.wait([reply], timeout=_POLL_SECONDS))[0]:
                if any(
                    b - a > most for a, b, most in zip(before, self._spent(), budget, strict=True)
                ):
                    raise _OverBudget
            if not reply.result():  # It was killed, or crashed.
                raise _OverBudget
            return json.loads(reply.result())
        except BaseException as error:
            reply.cancel()
            self.kill()
            if isinstance(error, psutil.NoSuchProcess):
                raise _OverBudget from None
            raise

    def kill(self) -> None:
        self._ready_memory = -_SUBMISSION.memory
        with suppress(ProcessLookupError):
            self._process.kill()

    async def _line(self) -> bytes:
        assert self._process.stdout is not None
        return await self._process.stdout.readline()

    def _spent(self) -> _Budget:
        return _Budget(self._usage.memory_info().rss, sum(self._usage.cpu_times()[:2]), monotonic())


class Checker:
    def __init__(self, settings: Settings) -> None:
        self._job_budget = _Budget(settings.job_memory, settings.job_seconds, settings.job_seconds)
        self._turns = asyncio.Semaphore(_PROCESSES)
        self._idle: list[_Child] = []

    async def check_job(self, spec: Spec, upload: Upload) -> str:
        """The method that the job will use. A world too costly to open is left to the worker."""
        request = {
            "spec": spec.model_dump(),
            "folder": str(upload.folder),
            "files": [*upload.files],
        }
        try:
            return await self._ask(request, _SUBMISSION)
        except _OverBudget:
            log.info("left the check of a job to the worker", model=spec.name)
            return spec.method

    async def check_model(self, path: Path) -> Summary:
        try:
            return Summary(**await self._ask({"model": str(path)}, self._job_budget))
        except _OverBudget:
            message = "opening the model takes more than a job may (WAYPOST_JOB_MEMORY)"
            raise LimitExceeded("MODEL_TOO_LARGE", message) from None

    async def _ask(self, request: dict[str, Any], budget: _Budget) -> Any:
        async with self._turns:
            self._retire()
            child = self._idle.pop() if self._idle else await _Child.start()
            reply = await child.ask(request, budget)
            self._idle.append(child)
            self._retire()
        if "error" in reply:
            kind, reason, message = reply["error"]
            raise getattr(errors, kind)(reason, message)
        return reply["result"]

    def _retire(self) -> None:
        for child in [child for child in self._idle if not child.reusable]:
            child.kill()
            self._idle.remove(child)
