"""A two-way stream, used as a series of requests and replies."""

import threading
import time
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import Any

import grpc

from waypost_client.errors import ClientError

_WATCH_SECONDS = 0.05


class BidiStream:
    """Opens its stream on first use, and again after any failure. One thread uses it at a time."""

    def __init__(
        self,
        open_stream: Callable[[Iterator[Any]], Any],
        retried: Callable[[Callable[[float], Any]], Any],
    ) -> None:
        self._open_stream, self._retried = open_stream, retried
        self._stream: _Stream | None = None

    def ask(self, request: Any) -> Any:
        """The reply to `request`."""

        def attempt(timeout: float) -> Any:
            self._stream = self._stream or _Stream(self._open_stream)
            try:
                return self._stream.exchange(request, timeout)
            except BaseException:
                self.close()
                raise

        return self._retried(attempt)

    def close(self) -> None:
        if self._stream:
            self._stream.close()
            self._stream = None


class _Stream:
    """gRPC has deadlines for whole streams only, so a thread watches the one on each reply."""

    def __init__(self, open_stream: Callable[[Iterator[Any]], Any]) -> None:
        self._requests: SimpleQueue[Any] = SimpleQueue()
        self._replies = open_stream(iter(self._requests.get, None))
        self._deadline = float("inf")
        threading.Thread(target=self._watch, daemon=True).start()

    def exchange(self, request: Any, timeout: float) -> Any:
        self._deadline = deadline = time.monotonic() + timeout
        self._requests.put(request)
        try:
            return next(self._replies)
        except grpc.RpcError:
            if time.monotonic() < deadline:
                raise
            code = grpc.StatusCode.DEADLINE_EXCEEDED
            raise ClientError(code.name, "the stream did not answer in time", code) from None
        finally:
            self._deadline = float("inf")

    def close(self) -> None:
        self._requests.put(None)
        self._replies.cancel()

    def _watch(self) -> None:
        while not self._replies.done() and time.monotonic() < self._deadline:
            time.sleep(_WATCH_SECONDS)
        self.close()
