"""A file that a world is read from, and the rule on which other files it may name."""

from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from waypost.errors import LimitExceeded, NotFound


@dataclass(frozen=True)
class WorldFile:
    """A file or folder to read. One that was `uploaded` never leads outside its own folder."""

    path: Path
    uploaded: bool = False

    @property
    def name(self) -> str:
        """What errors and reports call it. Never the path, which may be a server's."""
        return self.path.name

    def named(self, reference: str) -> "WorldFile":
        """The file that this one refers to, or failing that the one of that name beside it."""
        name = PureWindowsPath(reference).name  # Splits at both kinds of slash.
        candidates = [name] if self.uploaded else [reference, name]
        for candidate in candidates:
            if (self.path.parent / candidate).is_file():
                return WorldFile(self.path.parent / candidate, self.uploaded)
        raise NotFound("FILE_NOT_FOUND", f"{self.name} names {reference!r}, which was not found")

    def read(self, max_bytes: int) -> bytes:
        try:
            with self.path.open("rb") as file:
                data = file.read(max_bytes + 1)
        except OSError as error:
            raise NotFound("FILE_NOT_FOUND", f"cannot read {self.name}: {error.strerror}") from None
        if len(data) > max_bytes:
            raise LimitExceeded("FILE_TOO_LARGE", f"{self.name} is over {max_bytes:,} bytes")
        return data
