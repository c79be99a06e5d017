"""Keep our own Redis within its disk. Redis exits if it cannot append to its file."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import IO

import psutil
import structlog

from waypost.store import Store
from waypost.store.database import DISK_FULL_FLAG

log = structlog.get_logger()

_MARGIN_BYTES = 4 << 20  # For the small writes that go on while Redis is full.
_RESERVE_BYTES = 2 * _MARGIN_BYTES
_STEP_BYTES = 1 << 20
_FREED_SHARE = 0.1  # Of the file, before a rewrite. So rewrites cost ten times what they free.


def is_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < _MARGIN_BYTES / 4


class DataDisk:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._reserve: IO[bytes] | None = None
        self._memory = psutil.virtual_memory().total // 2
        self._limit = 0
        self._freed_at_rewrite: int | None = None

    def keep_reserve(self) -> None:
        """Hold some space in a file with no name, and give it to Redis if others fill the disk."""
        if self._reserve is None:
            disk = shutil.disk_usage(self._folder)
            size = min(_RESERVE_BYTES, disk.total // 8)
            if disk.free > 2 * size:
                self._reserve = tempfile.TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
                self._reserve.write(os.urandom(size))  # Zeros might be compressed.
        elif is_full(self._folder):
            log.error("the data disk is full; using its reserve", folder=str(self._folder))
            self.close()

    def close(self) -> None:
        if self._reserve:
            self._reserve.close()
            self._reserve = None

    def manage(self, store: Store, restarted: bool = False) -> None:
        """Limit the data to what the disk can hold, and give the disk back what was deleted."""
        free, freed = shutil.disk_usage(self._folder).free, store.models.freed_bytes()
        with store.database.connection() as client:
            info = client.info("memory", "persistence")
            if info["aof_rewrite_in_progress"] and not restarted:
                return
            # Data that grows by g takes g from the disk, and its rewrite must still fit.
            used, size = info["used_memory"], info["aof_current_size"]
            fits = (free + used - _MARGIN_BYTES) // 2 // _STEP_BYTES * _STEP_BYTES
            limit = max(min(fits, self._memory), 1)
            # A lower limit that the operator has set stays.
            if restarted or (limit != self._limit and info["maxmemory"] >= self._limit):
                client.config_set("maxmemory", limit)
                self._limit = info["maxmemory"] = limit
            tight = info["maxmemory"] == limit < self._memory
            if tight != bool(client.exists(DISK_FULL_FLAG)):
                flag = ("SET", DISK_FULL_FLAG, 1) if tight else ("DEL", DISK_FULL_FLAG)
                store.database.change(lambda change: change.do(*flag))
            if self._freed_at_rewrite is None:
                self._freed_at_rewrite = freed
            deleted = freed - self._freed_at_rewrite
            appended = size - info["aof_base_size"]
            squeezed = limit < 2 * used and (deleted > 0 or appended > max(_STEP_BYTES, size / 4))
            due = squeezed or deleted > _FREED_SHARE * size
            if due and info["used_memory_dataset"] < free and not info["lazyfree_pending_objects"]:
                client.bgrewriteaof()
                self._freed_at_rewrite = freed
