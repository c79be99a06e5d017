"""A job's files on disk, and the training request that they stand for."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from waypost import methods
from waypost.errors import InvalidInput, LimitExceeded
from waypost.experience.simulator import Simulator
from waypost.files import WorldFile
from waypost.methods.opening import World, open_file
from waypost.server.settings import Settings
from waypost.store.blobs import Blob, Blobs
from waypost.store.job_record import Spec
from waypost.training.env_modules import import_env_modules
from waypost.training.scratch import disk_error
from waypost.training.summary import without_unset_safety

MAX_FILES = 10_000
_MAX_DEPTH = 8
_MAX_PATH_BYTES = 255


class Upload:
    """Writes files under `folder` and nowhere else."""

    def __init__(self, folder: Path, written: Iterable[str] = ()) -> None:
        self.folder = folder
        self.files = {path: WorldFile(self._place(path), uploaded=True) for path in written}
        self.size = 0

    def append(self, path: str, data: bytes) -> None:
        target = self._place(path)
        if path not in self.files and len(self.files) >= MAX_FILES:
            raise LimitExceeded("UPLOAD_TOO_LARGE", f"an upload holds at most {MAX_FILES:,} files")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("ab") as file:
                file.write(data)
        except (FileExistsError, IsADirectoryError, NotADirectoryError):
            raise InvalidInput("BAD_UPLOAD", f"{path!r} is both a file and a folder") from None
        except OSError as error:
            raise disk_error(error) from error
        self.files[path] = WorldFile(target, uploaded=True)
        self.size += len(data)

    def fetch(self, path: str, blobs: Blobs, blob: Blob) -> None:
        """Write a stored file, a chunk at a time. A try that failed can be repeated."""
        self._place(path).unlink(missing_ok=True)
        for chunk in chain([b""], blobs.chunks(blob)):
            self.append(path, chunk)

    def prepare(self, spec: Spec, server: Settings) -> methods.Training:
        """Open the world and check the request, as training in process would."""
        if spec.environment:
            import_env_modules(server)
        settings = without_unset_safety(spec.settings)
        return methods.prepare(self._world(spec), spec.method, spec.seed, settings, self.files)

    def _world(self, spec: Spec) -> World:
        if spec.environment:
            return Simulator.from_id(spec.environment, registered_only=True)
        if not spec.file:
            raise InvalidInput("BAD_REQUEST", "the job names no world")
        if not self._place(spec.file).exists():
            raise InvalidInput("BAD_UPLOAD", f"the upload has no file {spec.file!r}")
        return open_file(WorldFile(self._place(spec.file), uploaded=True))

    def _place(self, path: str) -> Path:
        parts = path.split("/")
        plain = "\0" not in path and not {"", ".", ".."} & set(parts)
        if not plain or len(parts) > _MAX_DEPTH or len(path.encode()) > _MAX_PATH_BYTES:
            raise InvalidInput(
                "BAD_UPLOAD",
                f"{path[:80]!r} is not a plain relative path of at most "
                f"{_MAX_DEPTH} parts and {_MAX_PATH_BYTES} bytes",
            )
        return self.folder.joinpath(*parts)


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise LimitExceeded("UPLOAD_TOO_LARGE", f"the upload is over the limit of {limit:,} bytes")
