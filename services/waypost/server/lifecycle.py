"""Run one service, from opening its ports to a graceful stop."""

import asyncio
import ctypes
import gc
import math
import signal
import sys
from collections.abc import Callable, Sequence

import grpc
import prometheus_client
import structlog
import uvloop
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from waypost.cache import SOLVED_GOALS
from waypost.errors import Refused
from waypost.server.calls import Binder, Servicer
from waypost.server.host import Host
from waypost.server.logs import configure_logs
from waypost.server.metrics import CacheCollector
from waypost.server.monitor import start_monitor
from waypost.server.settings import ServiceName, Settings
from waypost_client.endpoints import MAX_MESSAGE_BYTES, address

log = structlog.get_logger()

Servicers = Callable[[Host], Sequence[Servicer]]

_OPTIONS = [
    ("grpc.so_reuseport", 0),  # Otherwise a second server would silently share the port.
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", 60_000),  # Frees the streams of robots that have vanished.
    ("grpc.enable_channelz", 0),  # Nothing reads it, and it costs time in every call.
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
]
_READINESS_SECONDS = 0.1
# A call takes the GIL about ten times, and a busy thread keeps it for this long each time.
_GIL_SWITCH_SECONDS = 1e-4
# glibc gives each thread a heap, which keeps that thread's largest working set for good.
_M_ARENA_MAX = -8


def serve(name: ServiceName, settings: Settings, servicers: Servicers) -> None:
    """Serve until SIGTERM or SIGINT."""
    configure_logs(name, settings.log_level)
    sys.setswitchinterval(_GIL_SWITCH_SECONDS)
    if sys.platform == "linux":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    uvloop.run(_serve(name, settings, servicers))


async def _serve(name: ServiceName, settings: Settings, make_servicers: Servicers) -> None:
    host = Host(settings, name)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, host.stop)
    SOLVED_GOALS.reset(settings.goal_cache_size)
    caches = CacheCollector(models=host.models.cache, goals=SOLVED_GOALS)
    prometheus_client.REGISTRY.register(caches)

    # A client looks the name up again when it reconnects, and so finds new replicas. Calls and
    # streams that are under way go on, over the old connection.
    age = ("grpc.max_connection_age_ms", math.ceil(1000 * settings.connection_seconds))
    server = grpc.aio.server(options=[*_OPTIONS, age])
    binder, servicers = Binder(host), make_servicers(host)
    for servicer in servicers:
        binder.bind(server, servicer)
    services = [servicer.SERVICE.full_name for servicer in servicers]
    checks = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection(
        [*services, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )

    async def update_health() -> None:
        states = health_pb2.HealthCheckResponse
        for service in ("", *services):
            await checks.set(service, states.SERVING if host.ready else states.NOT_SERVING)

    _listen(name, host, server)
    await _warm_up(host, servicers)
    host.warm = True
    await update_health()
    gc.freeze()  # Otherwise each full collection walks all that was imported, stalling calls.
    await server.start()
    log.info("serving", port=settings.port(name), metrics_port=settings.metrics_port(name))
    while not host.stopping:
        await asyncio.sleep(_READINESS_SECONDS)
        await update_health()
    log.info("stopping")
    await server.stop(settings.shutdown_seconds)


async def _warm_up(host: Host, servicers: Sequence[Servicer]) -> None:
    """Meanwhile the probes say alive but not ready, and gRPC accepts no connection."""

    async def each() -> None:
        for servicer in servicers:
            if hasattr(servicer, "warm_up"):
                await servicer.warm_up()

    warming = asyncio.create_task(each())
    while not (host.stopping or warming.done()):
        await asyncio.wait([warming], timeout=_READINESS_SECONDS)
    if not warming.cancel():
        warming.result()


def _listen(name: ServiceName, host: Host, server: grpc.aio.Server) -> None:
    settings = host.settings
    port = settings.metrics_port(name)
    try:
        start_monitor(settings, port, lambda: host.ready)
        port = settings.port(name)
        if settings.tls_cert and settings.tls_key:
            pair = settings.tls_key.read_bytes(), settings.tls_cert.read_bytes()
            server.add_secure_port(
                address(settings.host, port), grpc.ssl_server_credentials([pair])
            )
        else:
            server.add_insecure_port(address(settings.host, port))
    except (OSError, RuntimeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it may be in use"
        message = f"the {name} service cannot listen on {address(settings.host, port)}: {cause}"
        raise Refused("CANNOT_LISTEN", message) from None
