"""The fields of an `.npz` file."""

import lzma
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from numpy.lib import format as npy
from numpy.typing import NDArray

from waypost.experience.logs import fields
from waypost.experience.logs.fields import Fields, bad
from waypost.files import WorldFile

_UNREADABLE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    tokenize.TokenError,
    EOFError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


@contextmanager
def npz_fields(file: WorldFile) -> Iterator[Fields]:
    try:
        archive = zipfile.ZipFile(file.path)
    except _UNREADABLE:
        raise bad("it is not an .npz file, or was cut short") from None
    with archive:
        if sum(member.file_size for member in archive.infolist()) > fields.MAX_LOG_BYTES:
            raise fields.too_large(file.name)
        members = {item.filename.removesuffix(".npy"): item for item in archive.infolist()}
        yield {name: partial(_read, archive, name, item) for name, item in members.items()}


def _read(archive: zipfile.ZipFile, field: str, member: zipfile.ZipInfo) -> NDArray[Any]:
    try:
        with archive.open(member) as stream:
            first = npy.read_magic(stream) == (1, 0)
            header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
            shape, _, dtype = header(stream)
            if not dtype.hasobject:
                if math.prod(shape) * max(dtype.itemsize, 1) > member.file_size:
                    raise EOFError
                stream.seek(0)
                return npy.read_array(stream, allow_pickle=False)
    except _UNREADABLE:
        raise bad(f"{field} is damaged, or is not an array") from None
    raise bad(f"{field} is a pickle of Python objects, not numbers in rows of equal length")
