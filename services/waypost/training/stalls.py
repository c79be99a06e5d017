"""End uploads that have stopped arriving, so that they do not hold their slots for ever."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TypeVar

from google.protobuf.message import Message

from waypost.errors import Unavailable
from waypost.server.limits import ConcurrencyLimit

M = TypeVar("M", bound=Message)

_PROGRESS_BYTES = 1 << 16  # Less is no progress, so a trickle counts as a stall.
_STALL_SECONDS = 60.0  # A client's 1 MiB message takes this long at 140 kbit/s.
_STALL_SECONDS_IF_FULL = 2.0  # Well within the time for which a refused client retries.
_POLL_SECONDS = 0.25


class StallWatch:
    """Shared by all uploads. When one is refused a slot, the one stalled longest gives way."""

    def __init__(self, slots: ConcurrencyLimit) -> None:
        self._slots = slots
        self._freed_at = float("-inf")
        self._progress: dict[object, float] = {}

    @contextmanager
    def watching(self, parts: AsyncIterator[M]) -> Iterator[AsyncIterator[M]]:
        """Gives `parts` again."""
        key = object()
        self._progress[key] = monotonic()
        try:
            yield self._watched(key, parts)
        finally:
            del self._progress[key]
            self._freed_at = monotonic()

    async def _watched(self, key: object, parts: AsyncIterator[M]) -> AsyncIterator[M]:
        received = 0
        while (part := await self._next(key, parts)) is not None:
            paused, self._progress[key] = self._progress[key] - monotonic(), float("inf")
            yield part  # The time that we take over it is not the client's.
            received += part.ByteSize()
            if received >= _PROGRESS_BYTES:
                received, paused = 0, 0
            self._progress[key] = monotonic() + paused
        self._progress[key] = float("inf")

    async def _next(self, key: object, parts: AsyncIterator[M]) -> M | None:
        arrival = asyncio.ensure_future(anext(parts, None))
        try:
            while not arrival.done():
                since = self._progress[key]
                wanted = self._slots.refused_at > max(since, self._freed_at)
                full = wanted and since == min(self._progress.values())
                if monotonic() - since > (_STALL_SECONDS_IF_FULL if full else _STALL_SECONDS):
                    raise Unavailable(
                        "UPLOAD_STALLED", "the upload stopped arriving; send it again"
                    )
                await asyncio.wait([arrival], timeout=_POLL_SECONDS)
            return arrival.result()
        finally:
            arrival.cancel()
