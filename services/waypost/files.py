"""A file that a world is read from, and the rules on which files may be."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from waypost.errors import InvalidInput, LimitExceeded, NotFound

_outputs: ContextVar[tuple[Path, ...]] = ContextVar("outputs", default=())


@contextmanager
def as_output(path: Path) -> Iterator[None]:
    """Declare that `path` will be written. Meanwhile no input or other output may be it."""
    _refuse_output(path, "another output")
    token = _outputs.set((*_outputs.get(), path))
    try:
        yield
    finally:
        _outputs.reset(token)


def _refuse_output(path: Path, role: str) -> None:
    for output in _outputs.get():
        if _same_file(output, path):
            message = f"cannot write {output}: that would overwrite {role}, {path}"
            raise InvalidInput("CANNOT_WRITE", message)


def _same_file(one: Path, other: Path) -> bool:
    """Through any links, and whether or not the file exists yet."""
    with suppress(OSError, ValueError):
        return one.samefile(other) and one.is_file()
    return os.path.realpath(one) == os.path.realpath(other)


@dataclass(frozen=True)
class WorldFile:
    """A file or folder to read. One that was `uploaded` never leads outside its own folder."""

    path: Path
    uploaded: bool = False

    def __post_init__(self) -> None:
        _refuse_output(self.path, "an input")

    @property
    def name(self) -> str:
        """What errors and reports call it. Never the path, which may be a server's."""
        return os.fsencode(self.path.name).decode(errors="replace")

    def named(self, reference: str) -> "WorldFile":
        """The file that this one refers to, or failing that the one of that name beside it."""
        name = PureWindowsPath(reference).name  # Splits at both kinds of slash.
        candidates = [name] if self.uploaded else [reference, name]
        for candidate in candidates:
            if (self.path.parent / candidate).is_file():
                return WorldFile(self.path.parent / candidate, self.uploaded)
        raise NotFound("FILE_NOT_FOUND", f"{self.name} names {reference!r}, which was not found")

    def head(self, count: int) -> bytes:
        """The first `count` bytes, or all if there are fewer."""
        try:
            with self.path.open("rb") as file:
                return file.read(count)
        except OSError as error:
            raise NotFound("FILE_NOT_FOUND", f"cannot read {self.name}: {error.strerror}") from None

    def read(self, max_bytes: int) -> bytes:
        data = self.head(max_bytes + 1)
        if len(data) > max_bytes:
            raise LimitExceeded("FILE_TOO_LARGE", f"{self.name} is over {max_bytes:,} bytes")
        return data
