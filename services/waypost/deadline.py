"""Stop long work once nobody waits for its result."""

from collections.abc import Callable
from contextvars import ContextVar
from threading import Event
from typing import TypeVar

T = TypeVar("T")

_expired: ContextVar[Event | None] = ContextVar("expired", default=None)


class DeadlineExceeded(BaseException):
    """Like `asyncio.CancelledError`, it is no `Exception`, so that error handlers let it pass."""


def check_deadline() -> None:
    """Raise if this work's request has timed out or been cancelled. Cheap: call it in long loops.

    Outside `run_until` it does nothing.
    """
    if (expired := _expired.get()) and expired.is_set():
        raise DeadlineExceeded


def run_until(expired: Event, work: Callable[[], T]) -> T:
    """Run `work`, which stops at its first `check_deadline()` after `expired` is set."""
    token = _expired.set(expired)
    try:
        return work()
    finally:
        _expired.reset(token)
