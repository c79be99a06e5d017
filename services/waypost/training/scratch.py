"""Private folders for uploads. A process locks its own, so that a dead one's can be removed."""

import errno
import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from waypost.errors import Unavailable

_PREFIX = "waypost-scratch-"
_YOUNG_SECONDS = 10  # A folder this new may be about to be locked.


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def disk_error(error: OSError) -> Unavailable:
    return Unavailable("DISK_ERROR", f"the temporary folder takes no files: {error.strerror}")


@contextmanager
def scratch(room: int = 0) -> Iterator[Path]:
    """Raises `Unavailable` unless a folder can be made, on a disk with `room` bytes free."""
    with ExitStack() as cleanup:
        try:
            # A cleaning may have removed the temporary folder itself.
            Path(tempfile.gettempdir()).mkdir(parents=True, exist_ok=True)
            made = tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True)
            folder = Path(cleanup.enter_context(made))
            cleanup.enter_context(_locked(folder))
            if shutil.disk_usage(folder).free < room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError as error:
            raise disk_error(error) from error
        yield folder


def remove_abandoned() -> None:
    try:
        folders = list(Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"))
    except OSError:  # No temporary folder is usable now, which each upload and job reports.
        return
    for folder in folders:
        with suppress(OSError):  # It is in use, or another user's.
            if folder.stat().st_mtime < time.time() - _YOUNG_SECONDS:
                with _locked(folder):
                    shutil.rmtree(folder)
