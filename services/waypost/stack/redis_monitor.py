"""Watch over our own Redis: that it has all that was acknowledged, a socket, and disk space."""

import os
import stat
import threading
from contextlib import suppress
from pathlib import Path
from time import monotonic
from urllib.parse import quote

import structlog

from waypost.errors import Damaged, Unavailable
from waypost.stack.data_disk import DataDisk
from waypost.stack.supervisor import Child
from waypost.store import Store
from waypost.store.changes import Follower

log = structlog.get_logger()

_RETRY_SECONDS = 0.05
_BIND_SECONDS = 30  # Redis makes its socket before it loads its data.


def socket_url(path: Path) -> str:
    return f"unix://{quote(str(path))}"


class HighWaterMark:
    """The last revision that may have been acknowledged, in a file apart from Redis's own."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._revision = 0
        with suppress(FileNotFoundError, ValueError):  # It is new, or was never written whole.
            self._revision = int(path.read_bytes())

    def check(self, revision: int) -> None:
        if revision < self._revision:
            raise Damaged(
                "DATA_LOST",
                f"Redis's files in {self.path.parent} were cut short or replaced: they lack the "
                f"last {self._revision - revision} of {self._revision} acknowledged changes to "
                f"models and jobs. Restore a backup of the whole folder, or delete {self.path} to "
                "go on without them; lost version numbers are then used again",
            )

    def raise_to(self, revision: int) -> None:
        if revision > self._revision or not self.path.exists():
            descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_DSYNC, 0o600)
            try:  # In place and of one length, which works on a full disk.
                os.write(descriptor, b"%020d\n" % revision)
            finally:
                os.close(descriptor)
            self._revision = revision


class RedisMonitor:
    """It follows changes as a replica does, so none is acknowledged before the mark has it."""

    def __init__(self, child: Child, folder: Path, unchecked: Path, socket: Path) -> None:
        self._child, self._unchecked, self._socket = child, unchecked, socket
        self._store = Store(socket_url(socket))
        self._mark = HighWaterMark(folder / "acknowledged")
        self._disk = DataDisk(folder)
        self._follower = Follower(self._store.database, self._mark.raise_to, "high-water mark")
        self._admitted: object = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="redis monitor", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._disk.close()

    def _watch(self) -> None:
        while not self._closed.is_set():
            try:
                self._disk.keep_reserve()
                self._keep_socket()
                self._disk.manage(self._store)
                self._follower.sync()
            except Unavailable:
                self._closed.wait(_RETRY_SECONDS)
            except Damaged as error:
                self._child.failure = error
                return
            except OSError as error:
                log.error("cannot watch over Redis", cause=str(error))
                self._closed.wait(1)

    def _keep_socket(self) -> None:
        """Admit each new Redis process, and mend what a cleaning of the temporary folder broke."""
        folder, process = self._socket.parent, self._child.process
        folder.mkdir(0o700, parents=True, exist_ok=True)
        found = folder.lstat()
        if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode):
            raise Damaged("CANNOT_LISTEN", f"someone else has replaced the folder {folder}")
        if self._unchecked.exists():
            store = Store(socket_url(self._unchecked))
            self._mark.check(store.changes.revision())
            self._disk.manage(store, restarted=True)
            self._unchecked.replace(self._socket)
            self._admitted = process
        elif process and not self._socket.exists():
            late = monotonic() > self._child.started + _BIND_SECONDS
            if late or process is self._admitted:
                log.warning("Redis's socket was removed; restarting Redis")
                self._admitted = None
                process.terminate()
