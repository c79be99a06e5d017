"""Start the stack, and know when it serves."""

import http.client
import os
import socket
import ssl
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from waypost.errors import Refused, Unavailable
from waypost.server.settings import PREFIX, SERVICES, Settings, read_settings
from waypost.stack.data_disk import is_full
from waypost.stack.redis_server import private_redis
from waypost.stack.supervisor import Child, Supervisor
from waypost.store import Store
from waypost.store.queue import worker_name
from waypost_client.endpoints import address, reachable

_PORT_SECONDS = 3
_START_SECONDS = 300


@dataclass(frozen=True)
class Stack:
    settings: Settings
    env: Mapping[str, str]
    """The children's environment. More workers or replicas can be started with it."""
    children: Mapping[str, Child]
    store: Store

    def addresses(self) -> dict[str, str]:
        host = reachable(self.settings.host)
        return {service: address(host, self.settings.port(service)) for service in SERVICES}

    def raise_failure(self) -> None:
        for child in self.children.values():
            if child.failure:
                raise child.failure

    def is_ready(self) -> bool:
        try:
            alive = self.store.queue.workers()
        except Unavailable:
            return False
        workers = [child.process for child in self.children.values() if "worker" in child.name]
        return all(process and worker_name(process.pid) in alive for process in workers) and all(
            _says_ready(self.settings, self.settings.metrics_port(name)) for name in SERVICES
        )


@contextmanager
def running(
    data: Path, env: Mapping[str, str], workers: int = 1, output: IO[Any] = sys.stderr
) -> Iterator[Stack]:
    """Gives the stack once all of it serves. It runs a Redis in `data` unless `env` names one."""
    with ExitStack() as cleanup:
        settings, children = read_settings(env), []
        for service in SERVICES:
            for port in (settings.port(service), settings.metrics_port(service)):
                _await_port(settings.host, port, service)
        if env.get(f"{PREFIX}REDIS_URL"):
            Store(settings.redis_url.get_secret_value()).database.ping()
        else:
            redis, url = cleanup.enter_context(private_redis(data))
            children.append(redis)
            env = {**env, f"{PREFIX}REDIS_URL": url}
            settings = read_settings(env)
        waypost = [sys.executable, "-P", "-m", "waypost"]
        children += [Child(name, [*waypost, "serve", name]) for name in SERVICES]
        children += [Child(f"worker{n + 1}", [*waypost, "worker"]) for n in range(workers)]
        supervisor = Supervisor(children, env, output, grace=settings.shutdown_seconds + 5)
        cleanup.callback(supervisor.stop)
        stack = Stack(settings, env, supervisor.children, Store(env[f"{PREFIX}REDIS_URL"]))
        _await_start(stack, data)
        yield stack


def private_env() -> dict[str, str]:
    """This process's environment, set for a stack on free ports that shares nothing with others."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
    names = [f"{PREFIX}{s.upper()}_{kind}" for s in SERVICES for kind in ("PORT", "METRICS_PORT")]
    return env | dict(zip(names, map(str, free_ports(len(names))), strict=True))


def free_ports(count: int) -> list[int]:
    """Loopback ports that nothing is using now."""
    with ExitStack() as probes:
        sockets = [
            probes.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [probe.getsockname()[1] for probe in sockets]


def _await_port(host: str, port: int, service: str) -> None:
    """Wait for a stack that is still stopping. One that stays would answer in this one's place."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    give_up = time.monotonic() + _PORT_SECONDS
    while True:
        try:
            return socket.create_server((host, port), family=family).close()
        except OSError as error:
            if time.monotonic() > give_up:
                cause = os.strerror(error.errno or 0)
                message = f"the {service} service cannot listen on {address(host, port)}: {cause}"
                raise Refused("CANNOT_LISTEN", message) from None
        time.sleep(0.1)


def _await_start(stack: Stack, data: Path) -> None:
    give_up = time.monotonic() + _START_SECONDS
    while not stack.is_ready():
        stack.raise_failure()
        for child in stack.children.values():
            if child.deaths > 1:
                if child.name == "redis" and is_full(data):
                    raise Unavailable("START_FAILED", f"Redis cannot start: {data}'s disk is full")
                where = data / "redis" / "redis.log" if child.name == "redis" else "its log"
                raise Unavailable("START_FAILED", f"{child.name} does not start; see {where}")
        if time.monotonic() > give_up:
            raise Unavailable("START_FAILED", f"the stack is not ready after {_START_SECONDS} s")
        time.sleep(0.1)


def _says_ready(settings: Settings, port: int) -> bool:
    host = reachable(settings.host)
    connection = http.client.HTTPConnection(host, port, timeout=2)
    if settings.tls_cert:
        # This asks our own child one public fact, by an address that its certificate need not name.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        connection = http.client.HTTPSConnection(host, port, timeout=2, context=context)
    try:
        with closing(connection):
            connection.request("GET", "/readyz")
            return connection.getresponse().status == http.HTTPStatus.OK
    except (OSError, http.client.HTTPException):
        return False
