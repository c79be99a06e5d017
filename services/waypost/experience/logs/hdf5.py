"""The fields of an HDF5 file. Nothing is read that lies outside the file or needs a plug-in."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from waypost.errors import WaypostError
from waypost.experience.logs import fields
from waypost.experience.logs.fields import Fields, bad
from waypost.files import WorldFile

MALFORMED = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)
_BUILT_IN_FILTERS = {1, 2, 3, 32000}  # gzip, shuffle, checksum, lzf. Others load plug-ins.


class Hdf5File:
    def __init__(self, name: str, root: Any) -> None:
        self.name, self.root, self._bytes_left = name, root, fields.MAX_LOG_BYTES

    def array(self, field: str) -> NDArray[Any]:
        node = self.root
        for key in field.split("/"):
            # Minari calls the members of a tuple _index_0, and so on.
            links = ((name, node.get(name, getlink=True)) for name in (key, f"_index_{key}"))
            name, link = next(((n, link) for n, link in links if link is not None), (key, None))
            if not isinstance(link, h5py.HardLink):
                raise bad(f"{field} is {'missing' if link is None else 'a link, which is refused'}")
            node = node[name]
        storage = node.id.get_create_plist()
        filters = {storage.get_filter(index)[0] for index in range(storage.get_nfilters())}
        if node.is_virtual or node.external or filters - _BUILT_IN_FILTERS:
            raise bad(f"{field} is stored outside the file, or needs a plug-in")
        if h5py.check_vlen_dtype(node.dtype) == np.uint8 and node.ndim == 1:
            return self._ragged(node)
        if node.dtype.kind not in "biufS":
            raise bad(f"{field} must hold numbers, in rows of equal length")
        self.spend(node.nbytes)
        return np.asarray(node[()])

    def _ragged(self, node: Any) -> NDArray[Any]:
        """Rows of bytes, read one by one, since their lengths are not known beforehand."""
        self.spend(len(node) * 1024)
        rows = np.empty(len(node), object)
        for index in range(len(node)):
            rows[index] = node[index]
            self.spend(len(rows[index]))
        return rows

    def spend(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise fields.too_large(self.name)


@contextmanager
def open_hdf5(file: WorldFile) -> Iterator[Hdf5File]:
    try:
        with h5py.File(file.path, "r") as root:
            yield Hdf5File(file.name, root)
    except WaypostError:
        raise
    except MALFORMED:
        raise bad("it is damaged, or is not an HDF5 log") from None


@contextmanager
def hdf5_fields(file: WorldFile) -> Iterator[Fields]:
    with open_hdf5(file) as data:
        links: dict[str, Any] = {}
        data.root.visititems_links(links.__setitem__)
        if "num_episodes" in links and "actions_0" in links:
            yield _of_d3rlpy(data, int(data.array("num_episodes")))
            return
        groups = {name.rpartition("/")[0] for name in links}
        # Tianshou keeps a buffer's fields under _meta, beside its own bookkeeping.
        prefix = "_meta/" if "_meta" in groups else ""
        names = [name for name in links if name not in groups and name.startswith(prefix)]
        yield {name.removeprefix(prefix): partial(data.array, name) for name in names}


def _of_d3rlpy(data: Hdf5File, episodes: int) -> Fields:
    """It stores `actions_0`, `actions_1` and so on, and one `terminated` for each episode."""
    stored = {
        name: [data.array(f"{name}_{episode}") for episode in range(episodes)]
        for name in ("observations", "actions", "rewards", "terminated")
    }
    lengths = [len(actions) for actions in stored["actions"]]
    terminated = np.zeros(sum(lengths), bool)
    terminated[np.cumsum(lengths) - 1] = np.ravel(stored.pop("terminated"))
    joined: Fields = {name: partial(np.concatenate, arrays) for name, arrays in stored.items()}
    numbers = np.repeat(np.arange(episodes), lengths)
    return joined | {"terminated": lambda: terminated, "episodes": lambda: numbers}
