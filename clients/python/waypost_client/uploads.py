"""Gather the files that a job needs."""

import io
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import yaml

from waypost_client.errors import ClientError
from waypost_v1.training_pb2 import FileChunk

CHUNK_BYTES = 1 << 20

_IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff"}
_MAX_YAML_BYTES = 1 << 16


class Upload:
    """Local files, by the path that each has within the upload."""

    def __init__(self) -> None:
        self._files: dict[str, Path | bytes] = {}

    def add(self, folder: str, path: str | os.PathLike[str]) -> str:
        """Add a file with what belongs to it, or a whole folder. Returns its path in the upload."""
        if not os.fspath(path):
            raise ClientError("FILE_NOT_FOUND", f"{folder} is empty: give a file, or None")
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

    def add_arrays(self, folder: str, log: Any) -> str:
        """Add a log in memory as an `.npz` file. Returns its path in the upload."""
        if not (arrays := dict(_arrays(log))):
            raise ClientError("BAD_REQUEST", "a served world is a path, an id or a log's arrays")
        data = io.BytesIO()
        np.savez(data, **arrays)
        self._files[name := f"{folder}/arrays.npz"] = data.getvalue()
        return name

    def chunks(self) -> Iterator[FileChunk]:
        for name, path in self._files.items():
            try:
                with io.BytesIO(path) if isinstance(path, bytes) else path.open("rb") as file:
                    yield FileChunk(path=name, data=file.read(CHUNK_BYTES))  # Even if empty.
                    while data := file.read(CHUNK_BYTES):
                        yield FileChunk(path=name, data=data)
            except OSError as error:
                message = f"cannot read {path!s}: {error.strerror}"
                raise ClientError("FILE_NOT_FOUND", message) from None


def _as_text(name: str) -> str:
    """A file's name may be any bytes, but a message holds only UTF-8."""
    return os.fsencode(name).decode(errors="replace")


def minari_folder(dataset_id: str) -> Path | None:
    """Where Minari keeps that dataset on this machine, if it does."""
    root = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser()
    return root / dataset_id if os.path.isdir(root / dataset_id / "data") else None  # noqa: PTH112


def _arrays(log: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Of a mapping, a data frame or a replay buffer. What is not numbers or text is left out."""
    members = log.items() if hasattr(log, "items") else getattr(log, "__dict__", {}).items()
    for key, value in members:
        if isinstance(value, list | tuple) and value and isinstance(value[0], Mapping):
            value = {part: [row.get(part) for row in value] for part in value[0]}
        if isinstance(value, Mapping):
            yield from _arrays(value, f"{prefix}{key}/")
        elif isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0:
            try:
                array = np.asarray(value)
                array = np.array(array.tolist()) if array.dtype == object else array
            except ValueError:
                raise ClientError("BAD_LOG", f"{prefix}{key} has rows of unequal length") from None
            if array.dtype != object:
                yield f"{prefix}{key}", array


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
