"""The one container for stored state: JSON beside named arrays. Models and checkpoints use it.

A packed snapshot is a safetensors file. Its `manifest` tensor holds the JSON as UTF-8, and its one
metadata entry, `sha256`, covers every tensor's name, type, shape and bytes.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from waypost.errors import Damaged

Arrays = dict[str, NDArray[Any]]

_MANIFEST = "manifest"


@dataclass(frozen=True)
class Snapshot:
    """State to store. `meta` must be plain JSON, with finite numbers only."""

    meta: dict[str, Any] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)

    def with_part(self, name: str, part: "Snapshot | None") -> "Snapshot":
        """This snapshot with another, if there is one, filed in it under `name`."""
        if part is None:
            return self
        return Snapshot(self.meta | {name: part.meta}, self.arrays | nest(name, part.arrays))

    def part(self, name: str) -> "Snapshot":
        return Snapshot(self.meta[name], unnest(name, self.arrays))

    def pack(self) -> bytes:
        """Equal snapshots give equal bytes."""
        manifest = json.dumps(self.meta, allow_nan=False).encode()
        # safetensors scrambles arrays that are not in C order.
        tensors = {name: np.asarray(array, order="C") for name, array in self.arrays.items()}
        tensors[_MANIFEST] = np.frombuffer(manifest, np.uint8)
        return safetensors.numpy.save(tensors, metadata={"sha256": _digest(tensors)})

    @classmethod
    def unpack(cls, data: bytes) -> "Snapshot":
        """Read what `pack` wrote; anything else raises `Damaged`."""
        try:
            tensors = safetensors.numpy.load(data)
            header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
            if header["__metadata__"]["sha256"] != _digest(tensors):
                raise Damaged("DAMAGED_MODEL", "the data is damaged: its SHA-256 does not match")
            meta = dict(json.loads(tensors.pop(_MANIFEST).tobytes()))
            json.dumps(meta, allow_nan=False)  # Python reads NaN, but `pack` never writes it.
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RecursionError) as e:
            raise Damaged("DAMAGED_MODEL", "not a Waypost file, or one that was cut short") from e
        return cls(meta, tensors)


def nest(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    """File a part's arrays under `prefix/`."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    """Take out the arrays that `nest` filed under `prefix/`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}


def _digest(tensors: Arrays) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(tensors.items()):
        digest.update(json.dumps([name, array.dtype.str, array.shape]).encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
