"""A bound on the memory that open streams hold while they wait for their clients."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from time import monotonic

from waypost.errors import LimitExceeded

STALLED_SECONDS = 2.0
"""Shorter than a client's retries last, so that stalled streams cannot make a new one fail."""

# A message exists as the handler's data, as a protobuf, as bytes, and in gRPC's buffer.
_COPIES = 4
# Smaller messages are left to the limit on the number of streams, and cost no bookkeeping.
_SMALL_BYTES = 8 << 10


@dataclass(eq=False)
class Stream:
    timeout: asyncio.Timeout
    nbytes: int = 0
    message_bytes: int = 0
    """The part of `nbytes` that the messages in flight take."""
    headers_sent: bool = False
    waiting_since: float = math.inf
    """When it began to wait for its client; infinite while the service is working on it."""


_current: ContextVar[Stream] = ContextVar("stream")


class StreamMemory:
    """When it is full, stalled streams are ended, largest first. With none, a new one is refused.

    Use it from the event loop only.
    """

    def __init__(self, max_bytes: int) -> None:
        self.nbytes = 0
        self._max_bytes = max_bytes
        self._holders: set[Stream] = set()

    @asynccontextmanager
    async def stream(self) -> AsyncIterator[Stream]:
        """The life of the current call's stream."""
        stream = Stream(asyncio.timeout(None))
        _current.set(stream)
        try:
            async with stream.timeout:
                yield stream
        except TimeoutError:
            if not stream.timeout.expired():
                raise
            message = "the server ended this stalled stream to free its memory; try again"
            raise LimitExceeded("OVERLOADED", message) from None
        finally:
            self._release(stream)

    def reserve(self, nbytes: int) -> None:
        """Count what the current call's handler keeps until its stream ends, or refuse the call."""
        self._add(_current.get(), nbytes, refuse=True)

    def count_messages(self, stream: Stream, size: int, *, refuse: bool) -> None:
        """Count messages of this total size, in place of the stream's last ones."""
        nbytes = _COPIES * size if size > _SMALL_BYTES else 0
        if nbytes != stream.message_bytes:
            self._add(stream, nbytes - stream.message_bytes, refuse)
            stream.message_bytes = nbytes

    def _add(self, stream: Stream, nbytes: int, refuse: bool) -> None:
        # A stream that is alone may pass the bound, so that no reply is too large to be sent.
        room = min(nbytes, self._max_bytes - stream.nbytes)
        if nbytes > 0 and not self._make_room(room) and refuse:
            message = "the server's open streams hold all the memory they may; try again soon"
            raise LimitExceeded("OVERLOADED", message)
        self._holders.add(stream)
        stream.nbytes += nbytes
        self.nbytes += nbytes

    def _make_room(self, nbytes: int) -> bool:
        if self.nbytes + nbytes > self._max_bytes:
            before = monotonic() - STALLED_SECONDS
            stalled = [s for s in self._holders if s.nbytes and s.waiting_since < before]
            stalled.sort(key=lambda stream: stream.nbytes)
            while stalled and self.nbytes + nbytes > self._max_bytes:
                stalled[-1].timeout.reschedule(0)
                self._release(stalled.pop())
        return self.nbytes + nbytes <= self._max_bytes

    def _release(self, stream: Stream) -> None:
        self._holders.discard(stream)
        self.nbytes -= stream.nbytes
        stream.nbytes = stream.message_bytes = 0
