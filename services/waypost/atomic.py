"""Write a file so that it is either whole or untouched."""

import errno
import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path

from waypost.errors import InvalidInput

_STANDARD_STREAMS = 1, 2


def write_atomically(path: Path, data: bytes) -> None:
    """Only the contents change: a symlink is followed, and a file keeps its mode and owner.

    A pipe, a device or this process's own standard output is written to, never replaced.
    """
    try:
        try:
            old = path.stat()
        except FileNotFoundError:
            old = None
        if old and (stream := _standard_stream(old)):
            with os.fdopen(stream, "wb", closefd=False) as file:
                file.write(data)
        elif old and not stat.S_ISREG(old.st_mode):
            path.write_bytes(data)
        else:
            _replace(path.resolve(), data, old)
    except OSError as error:
        raise InvalidInput("CANNOT_WRITE", f"cannot write {path}: {error.strerror}") from None


def _standard_stream(file: os.stat_result) -> int | None:
    for descriptor in _STANDARD_STREAMS:
        with suppress(OSError):  # It may be closed.
            if os.path.samestat(file, os.fstat(descriptor)):
                return descriptor
    return None


def _replace(path: Path, data: bytes, old: os.stat_result | None) -> None:
    if old and not os.access(path, os.W_OK):  # A rename would ignore the file's own permissions.
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    partial = path.parent / f".{secrets.token_hex(8)}.partial"
    descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666)
    try:
        with os.fdopen(descriptor, "wb") as file:
            if old:
                _copy_permissions(old, descriptor)
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _copy_permissions(old: os.stat_result, descriptor: int) -> None:
    with suppress(PermissionError):  # Only root may give a file away.
        os.fchown(descriptor, -1, old.st_gid)
        os.fchown(descriptor, old.st_uid, -1)
    os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
