"""Write a file so that it is either whole or untouched."""

import os
import secrets
from pathlib import Path

from waypost.errors import InvalidInput


def write_atomically(path: Path, data: bytes) -> None:
    partial = path.parent / f".{secrets.token_hex(8)}.partial"
    try:
        with partial.open("xb") as file:
            try:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidInput("CANNOT_WRITE", f"cannot write {path}: {error.strerror}") from None
