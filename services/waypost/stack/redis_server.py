"""A Redis of our own: durable, and open to this user alone."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from waypost.errors import InvalidInput, NotFound, Refused
from waypost.stack.redis_monitor import RedisMonitor, socket_url
from waypost.stack.supervisor import Child

_LOCK_SECONDS = 5  # The last user of the folder may still be shutting down.


def find_redis_server() -> str:
    if path := shutil.which("redis-server"):
        return path
    raise NotFound(
        "NO_REDIS_SERVER",
        "the services need redis-server: install it (apt install redis-server, or brew install "
        "redis), or set WAYPOST_REDIS_URL to a running Redis",
    )


@contextmanager
def private_redis(data: Path) -> Iterator[tuple[Child, str]]:
    """Gives the process to run, which keeps its files in `data`, and its URL."""
    program, folder = find_redis_server(), data.absolute() / "redis"
    # The socket lives elsewhere, because a socket's path has room for only about 100 bytes.
    with _lock(folder) as lock, tempfile.TemporaryDirectory(prefix="waypost-") as sockets:
        # Only the monitor knows the first name. It gives Redis the second once the data is whole.
        unchecked, socket = Path(sockets) / "unchecked.sock", Path(sockets) / "redis.sock"
        options = {
            "port": 0,
            "unixsocket": unchecked,
            "unixsocketperm": 600,
            "dir": folder,
            "logfile": folder / "redis.log",
            "appendonly": "yes",
            "appendfsync": "always",
            "save": "",
            "maxmemory-policy": "noeviction",
        }
        arguments = [word for name, value in options.items() for word in (f"--{name}", str(value))]
        # Redis holds the lock too, so no second one can write these files while it lives.
        child = Child("redis", [program, *arguments], [lock])
        with closing(RedisMonitor(child, folder, unchecked, socket)):
            yield child, socket_url(socket)


@contextmanager
def _lock(folder: Path) -> Iterator[int]:
    try:
        folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        folder.mkdir(exist_ok=True)
        folder.chmod(0o700)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise InvalidInput("CANNOT_WRITE", f"cannot use {folder}: {error.strerror}") from None
    try:
        give_up = time.monotonic() + _LOCK_SECONDS
        while not _try_lock(descriptor):
            if time.monotonic() > give_up:
                raise Refused("DATA_IN_USE", f"another `waypost up` is using {folder.parent}")
            time.sleep(0.1)
        yield descriptor
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
