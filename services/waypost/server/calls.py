"""Bind a servicer to gRPC. Tokens, limits, parsing, metrics and errors all happen here.

A servicer has a `SERVICE` descriptor and, for each RPC, an async method named in snake case. The
method takes the request (an async iterator, if the client streams) and returns the reply (or
yields replies). On a two-way stream, it yields exactly one reply to each request.
If the servicer has an async `warm_up()`, the service is not ready until that returns.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from time import monotonic, perf_counter
from typing import Any, Protocol

import grpc
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from pydantic.alias_generators import to_snake

from waypost.errors import InvalidInput
from waypost.server import metrics
from waypost.server.access import Access, role_needed
from waypost.server.host import Host
from waypost.server.limits import ConcurrencyLimit
from waypost.server.request_metrics import REQUEST_METRICS
from waypost.server.status import to_status
from waypost.server.stream_memory import Stream

_Serve = Callable[[Any, Any], Awaitable[bytes | None]]


class Servicer(Protocol):
    @property
    def SERVICE(self) -> Any: ...


class Binder:
    """Binds the servicers of one process, which share its limits."""

    def __init__(self, host: Host) -> None:
        settings, self.stream_memory = host.settings, host.stream_memory
        self.access = Access(settings)
        self.calls = ConcurrencyLimit(settings.max_calls, "calls")
        self.streams = ConcurrencyLimit(settings.max_streams, "streams")
        self.uploads = host.uploads
        metrics.OPEN_STREAMS.set_function(lambda: self.streams.active + self.uploads.active)
        metrics.STREAM_BYTES.set_function(lambda: self.stream_memory.nbytes)

    def bind(self, server: grpc.aio.Server, servicer: Servicer) -> None:
        handlers = {
            method.name: _Method(self, method, getattr(servicer, to_snake(method.name))).handler
            for method in servicer.SERVICE.methods
        }
        server.add_registered_method_handlers(servicer.SERVICE.full_name, handlers)


class _Method:
    def __init__(self, binder: Binder, method: Any, answer: Callable[[Any], Any]) -> None:
        self._name = method.name
        self._answer = answer
        self._request_class = GetMessageClass(method.input_type)
        self._access, self._memory = binder.access, binder.stream_memory
        self._role = role_needed(method.containing_service.name, method.name)
        self._metrics = REQUEST_METRICS.methods[method.name]
        shapes: dict[tuple[bool, bool], tuple[Any, ConcurrencyLimit, _Serve]] = {
            (False, False): (grpc.unary_unary_rpc_method_handler, binder.calls, self._unary),
            (True, False): (grpc.stream_unary_rpc_method_handler, binder.uploads, self._upload),
            (False, True): (grpc.unary_stream_rpc_method_handler, binder.streams, self._download),
            (True, True): (
                grpc.stream_stream_rpc_method_handler,
                binder.streams,
                self._bidi_stream,
            ),
        }
        make, self._limit, self._serve = shapes[method.client_streaming, method.server_streaming]
        self.handler = make(self._guarded)

    async def _guarded(self, request: Any, context: Any) -> bytes | None:
        try:
            if self._role and not self._access.open:
                headers = dict(context.invocation_metadata())
                self._access.check(headers.get("authorization", ""), self._role)
            with self._limit:
                return await self._serve(request, context)
        except asyncio.CancelledError:
            late = context.time_remaining() == 0
            self._metrics.untimed["DEADLINE_EXCEEDED" if late else "CANCELLED"] += 1
            raise
        except Exception as error:
            status = to_status(error)
        self._metrics.untimed[status.code.name] += 1
        context.set_code(status.code)
        context.set_details(status.details)
        context.set_trailing_metadata(status.trailing_metadata)
        return None

    async def _unary(self, request: bytes, _context: Any) -> bytes:
        start = perf_counter()
        reply = (await self._answer(self._parse(request))).SerializeToString()
        self._metrics.answered(perf_counter() - start)
        return reply

    async def _upload(self, requests: AsyncIterator[bytes], _context: Any) -> bytes:
        reply = await self._answer(self._parse(request) async for request in requests)
        self._metrics.untimed["OK"] += 1
        return reply.SerializeToString()

    async def _download(self, request: bytes | None, context: Any) -> None:
        size = len(request or b"")
        async with (
            self._memory.stream() as stream,
            aclosing(self._answer(self._parse(request))) as replies,
        ):
            self._memory.count_messages(stream, size, refuse=True)
            largest = 0  # The count never falls, so that a stream under way is seldom refused.
            async for reply in replies:
                message = reply.SerializeToString()
                largest = max(largest, len(message))
                self._memory.count_messages(stream, size + largest, refuse=True)
                await _write(context, stream, message)
        self._metrics.untimed["OK"] += 1

    async def _bidi_stream(self, _requests: Any, context: Any) -> None:
        start, size = 0.0, 0

        async def requests(stream: Stream) -> AsyncIterator[Any]:
            nonlocal start, size
            while True:
                stream.waiting_since = monotonic()
                if (request := await context.read()) is grpc.aio.EOF:
                    return
                start, size, stream.waiting_since = perf_counter(), len(request or b""), math.inf
                yield self._parse(request)

        async with (
            self._memory.stream() as stream,
            aclosing(self._answer(requests(stream))) as replies,
        ):
            async for reply in replies:
                self._metrics.answered(perf_counter() - start)
                message = reply.SerializeToString()
                # A robot's replan is never refused because downloads have taken the memory.
                self._memory.count_messages(stream, size + len(message), refuse=False)
                await _write(context, stream, message)

    def _parse(self, request: bytes | None) -> Any:
        try:
            return self._request_class.FromString(request or b"")
        except DecodeError:
            raise InvalidInput("BAD_REQUEST", f"not a valid {self._name} request") from None


async def _write(context: Any, stream: Stream, message: bytes) -> None:
    try:
        # gRPC cannot end a stream in the middle of a write that also carries the headers.
        if not stream.headers_sent:
            await context.send_initial_metadata(())
            stream.headers_sent = True
        stream.waiting_since = monotonic()
        await context.write(message)
    except (grpc.aio.InternalError, asyncio.InvalidStateError):  # The client has gone.
        raise asyncio.CancelledError from None
    stream.waiting_since = math.inf
