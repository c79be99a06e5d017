"""Large immutable values, written in small chunks so that Redis keeps answering others.

A new blob expires unless a transaction keeps it, which prunes whatever a crash abandons.
"""

import hashlib
import secrets
from collections.abc import Iterator
from typing import BinaryIO

import pydantic

from waypost.errors import Damaged, Unavailable
from waypost.store.database import Database, Transaction

CHUNK_BYTES = 1 << 20
_ABANDONED_SECONDS = 3600


class Blob(pydantic.BaseModel, frozen=True):
    id: str
    size: int
    sha256: str

    @property
    def key(self) -> str:
        return f"waypost:blob:{self.id}"

    def keep(self, transaction: Transaction) -> None:
        if transaction.client.hlen(self.key) * CHUNK_BYTES < self.size:
            raise Unavailable("STORE_AWAY", "Redis lost data while it was being written")
        transaction.do("PERSIST", self.key)

    def drop(self, transaction: Transaction) -> None:
        transaction.do("UNLINK", self.key)


class Blobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def write(self, source: BinaryIO) -> Blob:
        blob = Blob(id=secrets.token_hex(16), size=0, sha256="")
        digest, size = hashlib.sha256(), 0
        try:
            with self._database.connection() as client:
                while chunk := source.read(CHUNK_BYTES):
                    writes = client.pipeline().hset(blob.key, size // CHUNK_BYTES, chunk)
                    writes.expire(blob.key, _ABANDONED_SECONDS).execute()
                    digest.update(chunk)
                    size += len(chunk)
        except Unavailable as error:
            if error.reason == "STORE_FULL":
                self.discard(blob)
            raise
        return Blob(id=blob.id, size=size, sha256=digest.hexdigest())

    def discard(self, blob: Blob) -> None:
        """Free a blob now unless it was kept. That may be unknown, as after a lost reply."""
        script = "if redis.call('TTL', KEYS[1]) >= 0 then redis.call('UNLINK', KEYS[1]) end"
        with self._database.connection() as client:
            client.eval(script, 1, blob.key)

    def chunks(self, blob: Blob) -> Iterator[bytes]:
        """The content. Raises `Damaged` at the end if it is not what was written."""
        digest = hashlib.sha256()
        for index in range(-(-blob.size // CHUNK_BYTES)):
            with self._database.connection() as client:
                chunk = client.hget(blob.key, index) or b""
            digest.update(chunk)
            yield chunk
        if digest.hexdigest() != blob.sha256:
            raise Damaged("DAMAGED_MODEL", "the stored data is damaged: its SHA-256 does not match")

    def read(self, blob: Blob) -> bytes:
        return b"".join(self.chunks(blob))
