"""Gather the files that a job needs."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

import yaml

from waypost_client.errors import ClientError
from waypost_v1.training_pb2 import FileChunk

CHUNK_BYTES = 1 << 20

_IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff"}
_MAX_YAML_BYTES = 1 << 16


class Upload:
    """Local files, by the path that each has within the upload."""

    def __init__(self) -> None:
        self._files: dict[str, Path] = {}

    def add(self, folder: str, path: str | os.PathLike[str]) -> str:
        """Add a file with what belongs to it, or a whole folder. Returns its path in the upload."""
        path = Path(os.path.abspath(path))  # noqa: PTH100 (resolve() would rename a link)
        if path.is_dir():
            found = sorted(file for file in path.rglob("*") if file.is_file())
            files = {file.relative_to(path.parent).as_posix(): file for file in found}
        elif path.exists():
            files = {file.name: file for file in [*_image_of(path), path]}
        else:
            raise ClientError("FILE_NOT_FOUND", f"there is no file {os.fspath(path)!r}")
        named = {f"{folder}/{_as_text(name)}": file for name, file in files.items()}
        if len(named) < len(files):
            message = f"{_as_text(path.name)} has files whose names differ only outside UTF-8"
            raise ClientError("BAD_UPLOAD", message)
        self._files |= named
        return f"{folder}/{_as_text(path.name)}"

    def chunks(self) -> Iterator[FileChunk]:
        for name, path in self._files.items():
            try:
                with path.open("rb") as file:
                    yield FileChunk(path=name, data=file.read(CHUNK_BYTES))  # Even if empty.
                    while data := file.read(CHUNK_BYTES):
                        yield FileChunk(path=name, data=data)
            except OSError as error:
                message = f"cannot read {path}: {error.strerror}"
                raise ClientError("FILE_NOT_FOUND", message) from None


def _as_text(name: str) -> str:
    """A file's name may be any bytes, but a message holds only UTF-8."""
    return os.fsencode(name).decode(errors="replace")


def _image_of(path: Path) -> list[Path]:
    """The image that a ROS map's YAML names, if any. The server reports whatever is wrong.

    Only an image is ever sent, so someone else's YAML cannot make the client upload a secret.
    """
    if path.suffix.lower() not in (".yaml", ".yml"):
        return []
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_YAML_BYTES)
        # As on the server: any of YAML's encodings, without directives or control codes.
        text = data.decode(json.detect_encoding(data), "replace")
        text = re.sub(r"(?m)^%.*|[\0-\t\v\f\x0e-\x1f\x7f-\xa0]", " ", text)
        image = next(yaml.load_all(text, yaml.BaseLoader))["image"]
        places = (path.parent / image, path.parent / PureWindowsPath(image).name)
        return [p for p in places if p.suffix.lower() in _IMAGE_SUFFIXES and p.is_file()][:1]
    except (OSError, yaml.YAMLError, LookupError, TypeError, RecursionError, StopIteration):
        return []
