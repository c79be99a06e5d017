"""Bounds on concurrent work. Past one, a call is refused at once rather than queued."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from waypost.errors import LimitExceeded

P = ParamSpec("P")
T = TypeVar("T")


class ConcurrencyLimit:
    """A non-blocking semaphore for the tasks of one event loop: entering it when full raises."""

    def __init__(self, size: int, what: str) -> None:
        self.active = 0
        self._size = size
        self._what = what

    def __enter__(self) -> None:
        if self.active >= self._size:
            message = f"the server is at its limit of {self._size} {self._what}; try again soon"
            raise LimitExceeded("OVERLOADED", message)
        self.active += 1

    def __exit__(self, *_: object) -> None:
        self.active -= 1


class Pool:
    """Threads for blocking work. Work whose call ends before its turn comes is never started."""

    def __init__(self, threads: int, queue: int, what: str) -> None:
        self._executor = ThreadPoolExecutor(threads, thread_name_prefix=what)
        self._limit = ConcurrencyLimit(threads + queue, what)

    async def __call__(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        with self._limit:
            return await asyncio.wrap_future(self._executor.submit(work, *args, **kwargs))
