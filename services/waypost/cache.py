"""A least-recently-used cache that is bounded in bytes and safe to share between threads."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from typing import Any, Generic, Protocol, TypeVar

from cachetools import LRUCache

from waypost.deadline import DeadlineExceeded, check_deadline


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


V = TypeVar("V", bound=Sized)

_POLL_SECONDS = 0.05
_ENTRY_BYTES = 512  # Charged for each entry's key and bookkeeping, so tiny values are bounded too.


class ByteCache(Generic[V]):
    """Holds values with an `nbytes`. Threads that ask for one missing key share one computation."""

    def __init__(self, max_bytes: int) -> None:
        self.hits = 0
        self.misses = 0
        self._lock = threading.Lock()
        self._making: dict[Hashable, Future[V]] = {}
        self.reset(max_bytes)

    def reset(self, max_bytes: int) -> None:
        """Drop everything and take a new bound."""
        with self._lock:
            self._values: LRUCache[Hashable, V] = LRUCache(
                max_bytes, getsizeof=lambda value: value.nbytes + _ENTRY_BYTES
            )

    @property
    def nbytes(self) -> int:
        return int(self._values.currsize)

    def has_room(self, nbytes: int) -> bool:
        """Whether a value of this size would evict nothing."""
        return bool(self._values.currsize + nbytes + _ENTRY_BYTES <= self._values.maxsize)

    def peek(self, key: Hashable) -> V | None:
        """The value if it is held, without computing it or counting a hit."""
        with self._lock:
            return self._values.get(key)

    def hit(self, key: Hashable) -> V | None:
        """As `peek`, counting a hit."""
        value = self.peek(key)
        self.hits += value is not None
        return value

    def get(self, key: Hashable, make: Callable[[], V]) -> V:
        """The value held, or else `make()`, which is kept unless it exceeds the whole bound."""
        while True:
            with self._lock:
                if (value := self._values.get(key)) is not None:
                    self.hits += 1
                    return value
                self.misses += 1
                mine: Future[V] = Future()
                shared = self._making.setdefault(key, mine)
            if shared is mine:
                return self._make(key, make, mine)
            while not wait([shared], _POLL_SECONDS).done:
                check_deadline()
            # Another request's deadline is no reason for this one to fail.
            if not isinstance(shared.exception(), DeadlineExceeded):
                return shared.result()

    def _make(self, key: Hashable, make: Callable[[], V], shared: Future[V]) -> V:
        try:
            value = make()
        except BaseException as error:
            with self._lock:
                del self._making[key]
            shared.set_exception(error)
            raise
        with self._lock:
            del self._making[key]
            if self._values.getsizeof(value) <= self._values.maxsize:
                self._values[key] = value
        shared.set_result(value)
        return value


SOLVED_GOALS: ByteCache[Any] = ByteCache(512 << 20)
"""The solved goals of every model in this process, so that one bound holds them all."""


class GoalCache:
    """One owner's entries in `SOLVED_GOALS`."""

    def get(self, goal: Hashable, solve: Callable[[], V]) -> V:
        return SOLVED_GOALS.get((self, goal), solve)

    def peek(self, goal: Hashable) -> Any:
        return SOLVED_GOALS.peek((self, goal))

    def put(self, goal: Hashable, solved: Sized) -> None:
        self.get(goal, lambda: solved)

    def __contains__(self, goal: Hashable) -> bool:
        return SOLVED_GOALS.peek((self, goal)) is not None
