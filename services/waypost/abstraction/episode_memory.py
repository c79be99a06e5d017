"""What a policy keeps from the earlier steps of each of several episodes."""

import numpy as np

from waypost.arrays import Float32s, Int64s
from waypost.errors import Damaged, InvalidInput
from waypost.snapshot import Arrays, Snapshot


class EpisodeMemory:
    """Named arrays with a row for each slot. All zeros stand for an episode's start."""

    def __init__(self) -> None:
        self._arrays: Arrays = {}

    def rows(self, name: str, slots: Int64s, width: int) -> Float32s:
        """The whole array, to read and write, with a row for each of `slots` at least."""
        array = self._arrays.get(name, np.zeros((0, width), np.float32))
        if array.shape[1] != width:
            raise InvalidInput("BAD_REQUEST", "the memory is not one that this policy gave")
        if (missing := int(slots.max(initial=-1)) + 1 - len(array)) > 0:
            array = self._arrays[name] = np.pad(array, ((0, missing), (0, 0)))
        return array

    def clear(self, slots: Int64s | None = None) -> None:
        if slots is None:
            self._arrays = {}
            return
        for array in self._arrays.values():
            array[slots[slots < len(array)]] = 0

    def pack(self, owner: str) -> bytes:
        """For a caller to hold between steps. Empty if nothing is kept."""
        return Snapshot({"owner": owner}, self._arrays).pack() if self._arrays else b""

    def unpack(self, data: bytes, owner: str) -> None:
        """Take what `pack` gave. Another owner's states mean nothing here, so they are dropped."""
        if not data:
            return
        try:
            stored = Snapshot.unpack(data)
            arrays = stored.arrays.values()
            sound = all(
                a.dtype == np.float32 and a.ndim == 2 and np.isfinite(a).all() for a in arrays
            )
        except Damaged:
            sound = False
        if not sound:
            raise InvalidInput("BAD_REQUEST", "the memory is not one that a reply gave")
        if stored.meta.get("owner") == owner:
            self._arrays = {name: array.copy() for name, array in stored.arrays.items()}
