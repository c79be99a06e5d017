"""Bounds on concurrent work. Past one, a call is refused at once rather than queued."""

import asyncio
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from time import monotonic
from typing import ParamSpec, TypeVar

from waypost.deadline import run_until
from waypost.errors import LimitExceeded

P = ParamSpec("P")
T = TypeVar("T")


class ConcurrencyLimit:
    """A non-blocking semaphore for the tasks of one event loop: entering it when full raises."""

    def __init__(self, size: int, what: str) -> None:
        self.active = 0
        self.refused_at = -math.inf
        """When it last refused, by `time.monotonic`."""
        self._size = size
        self._what = what

    def __enter__(self) -> None:
        if self.active >= self._size:
            self.refused_at = monotonic()
            message = f"the server is at its limit of {self._size} {self._what}; try again soon"
            raise LimitExceeded("OVERLOADED", message)
        self.active += 1

    def __exit__(self, *_: object) -> None:
        self.active -= 1


class Pool:
    """Threads for blocking work.

    When a call ends, its work is dropped from the queue, or stops at its next `check_deadline()`.
    """

    def __init__(self, threads: int, queue: int, what: str) -> None:
        self._executor = ThreadPoolExecutor(threads, thread_name_prefix=what)
        self._limit = ConcurrencyLimit(threads + queue, what)

    async def __call__(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        with self._limit:
            expired = Event()
            future = self._executor.submit(run_until, expired, lambda: work(*args, **kwargs))
            try:
                return await asyncio.wrap_future(future)
            finally:
                expired.set()
