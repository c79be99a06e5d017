"""Channels, credentials, deadlines and retries: what every call goes through."""

from __future__ import annotations

import os
import random
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import grpc

from waypost_client.bidi_stream import BidiStream
from waypost_client.endpoints import MAX_MESSAGE_BYTES, default_address, is_loopback
from waypost_client.errors import ClientError

if TYPE_CHECKING:
    from typing import Self

T = TypeVar("T")

TRANSFER_SECONDS = 3600.0
"""The deadline of an upload or a download."""

_OPTIONS = [
    ("grpc.enable_http_proxy", 0),  # `http_proxy` would capture even loopback calls.
    ("grpc.max_receive_message_length", 16 * MAX_MESSAGE_BYTES),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.keepalive_time_ms", 20_000),  # Notices a server that vanishes in mid-stream.
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.lb_policy_name", "round_robin"),  # Spreads calls over all addresses of a name.
    ("grpc.dns_min_time_between_resolutions_ms", 500),  # gRPC's 30 s would outlast a restart.
    ("grpc.use_local_subchannel_pool", 1),  # A new client does not inherit another's backoff.
]


class Endpoint:
    """One service's address, and the ways to call it."""

    def __init__(
        self, service: str, target: str, token: str, ca: bytes | None, timeout: float, retry: float
    ) -> None:
        self._where = f"the {service} service at {target}"
        self._metadata = (("authorization", f"Bearer {token}"),) if token else None
        self._timeout, self._retry_seconds = timeout, retry
        if ca is None and is_loopback(target.rpartition(":")[0].strip("[]")):
            self.channel = grpc.insecure_channel(target, _OPTIONS)
        else:
            self.channel = grpc.secure_channel(target, grpc.ssl_channel_credentials(ca), _OPTIONS)

    def call(self, method: Any, request: Any, *, retry: bool = True) -> Any:
        """One request and one reply, within the client's timeout."""

        def attempt(timeout: float) -> Any:
            return method(request, timeout=timeout, metadata=self._metadata)

        return self._retried(attempt, self._timeout, self._retry_seconds if retry else 0)

    def pages(self, method: Any, request: Any) -> Iterator[Any]:
        """Every page of a list."""
        while True:
            page = self.call(method, request)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def upload(self, method: Any, make_requests: Callable[[], Iterator[Any]]) -> Any:
        """Many requests and one reply. A retry sends them all again."""

        def attempt(timeout: float) -> Any:
            failures: list[Exception] = []
            requests = _noting_failure(make_requests(), failures)
            try:
                return method(requests, timeout=timeout, metadata=self._metadata)
            except grpc.RpcError:
                if failures:
                    raise failures[0] from None
                raise

        return self._retried(attempt, TRANSFER_SECONDS, self._retry_seconds)

    def download(self, method: Any, request: Any) -> list[Any]:
        """One request and all of its replies. A retry starts over."""

        def attempt(timeout: float) -> list[Any]:
            return list(method(request, timeout=timeout, metadata=self._metadata))

        return self._retried(attempt, max(self._timeout, 300), self._retry_seconds)

    def follow(self, method: Any, request: Any, timeout: float | None) -> Iterator[Any]:
        """One request and its replies as they come, with no retry."""
        replies = method(request, timeout=timeout, metadata=self._metadata)
        try:
            yield from replies
        except grpc.RpcError as error:
            raise ClientError.from_rpc(error, self._where) from None
        finally:
            replies.cancel()

    def bidi_stream(self, method: Any) -> BidiStream:
        """A two-way stream with one reply to each request."""
        return BidiStream(
            lambda requests: method(requests, metadata=self._metadata),
            lambda attempt: self._retried(attempt, self._timeout, self._retry_seconds),
        )

    def _retried(self, attempt: Callable[[float], T], timeout: float, retry_seconds: float) -> T:
        """Run `attempt(seconds left)`, and again for `retry_seconds` after a transient failure."""
        deadline, give_up, pause = time.monotonic() + timeout, None, 0.02
        while True:
            try:
                return attempt(deadline - time.monotonic())
            except grpc.RpcError as failure:
                error = ClientError.from_rpc(failure, self._where)
            give_up = give_up or min(deadline, time.monotonic() + retry_seconds)
            if not error.transient or time.monotonic() + pause > give_up:
                raise error
            time.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, 0.5)


def _noting_failure(requests: Iterable[Any], failures: list[Exception]) -> Iterator[Any]:
    """gRPC reads requests in a thread of its own, and would hide why that failed."""
    try:
        yield from requests
    except Exception as error:
        failures.append(error)
        raise


class Connection:
    """The three services' endpoints. Nothing connects until it is called.

    `host` holds all three on their usual ports; `training`, `inference` and `planner` give one's
    `host:port`. Beyond loopback, or with `ca_file`, connections use TLS. Each call has `timeout`
    seconds, and one that finds its service away or overloaded is retried for `retry_seconds`.
    What is not given comes from `WAYPOST_<SERVICE>_ADDRESS`, `WAYPOST_TOKEN` and `WAYPOST_TLS_CA`.
    """

    def __init__(
        self,
        host: str | None = None,
        *,
        training: str | None = None,
        inference: str | None = None,
        planner: str | None = None,
        token: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        timeout: float = 60.0,
        retry_seconds: float = 5.0,
    ) -> None:
        token = (os.environ.get("WAYPOST_TOKEN", "") if token is None else token).strip()
        if not (token.isascii() and token.isprintable()):
            raise ClientError("BAD_TOKEN", "the token has characters that no token has")
        ca_file = os.environ.get("WAYPOST_TLS_CA") if ca_file is None else ca_file
        try:
            ca = Path(ca_file).read_bytes() if ca_file else None
        except OSError as error:
            raise ClientError(
                "FILE_NOT_FOUND", f"cannot read {ca_file}: {error.strerror}"
            ) from None

        def endpoint(service: str, target: str | None) -> Endpoint:
            target = target or default_address(service, host)
            return Endpoint(service, target, token, ca, timeout, retry_seconds)

        self._training = endpoint("training", training)
        self._inference = endpoint("inference", inference)
        self._planner = endpoint("planner", planner)

    def close(self) -> None:
        for endpoint in (self._training, self._inference, self._planner):
            endpoint.channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
