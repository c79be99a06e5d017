"""Read a Minari dataset's folder.

Minari's own loader is not used, because it trusts the folder: it may import and run the environment
that the metadata names, follows HDF5 links into other files, and opens images of any format.
"""

import io
import json
import math
from typing import Any

import gymnasium
import h5py
import numpy as np
from minari.serialization import deserialize_space
from numpy.typing import NDArray
from PIL import Image

from waypost.errors import InvalidInput
from waypost.experience.logs import fields
from waypost.experience.logs.fields import bad
from waypost.experience.observations import Observations, ObservationSpec, Part
from waypost.experience.transitions import Transitions
from waypost.files import WorldFile

_MAX_METADATA_BYTES = 64 << 20  # It spells out the bounds of every pixel.
_BUILT_IN_FILTERS = {1, 2, 3, 32000}  # gzip, shuffle, checksum, lzf. Others load plug-ins.
_MALFORMED = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    Image.DecompressionBombError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def read_minari(folder: WorldFile) -> Transitions:
    try:
        spec, action_count = _spaces(_member(folder, "metadata.json"))
        return _Reader(folder.name, spec, action_count).read(_member(folder, "main_data.hdf5"))
    except InvalidInput as error:
        raise InvalidInput(error.reason, f"{folder.name}: {error}") from None


def _member(folder: WorldFile, name: str) -> WorldFile:
    for path in (folder.path / "data" / name, folder.path / name):
        inside = path.resolve().is_relative_to(folder.path.resolve())
        if path.is_file() and (inside or not folder.uploaded):
            return WorldFile(path, folder.uploaded)
    raise bad(f"there is no data/{name}; a folder must be a Minari dataset in HDF5 format")


def _spaces(file: WorldFile) -> tuple[ObservationSpec, int]:
    text = file.read(_MAX_METADATA_BYTES)
    try:
        metadata = json.loads(text)
        observations = deserialize_space(metadata["observation_space"])
        actions = deserialize_space(metadata["action_space"])
    except _MALFORMED:
        raise bad(f"{file.name} has no readable observation_space and action_space") from None
    if not isinstance(actions, gymnasium.spaces.Discrete) or actions.start != 0:
        message = "actions must be Discrete, from 0; continuous actions are not supported"
        raise InvalidInput("BAD_ACTIONS", message)
    return ObservationSpec.of_space(observations), int(actions.n)


class _Reader:
    def __init__(self, name: str, spec: ObservationSpec, action_count: int) -> None:
        self.name, self.spec, self.action_count = name, spec, action_count
        self.bytes_left = fields.MAX_LOG_BYTES

    def read(self, file: WorldFile) -> Transitions:
        try:
            with h5py.File(file.path, "r") as data:
                episodes = [self._episode(data, f"episode_{index}") for index in range(len(data))]
        except InvalidInput:
            raise
        except _MALFORMED:
            raise bad(f"{file.name} is damaged, or is not Minari's") from None
        if not any(len(episode[1]) for episode in episodes):
            raise bad(f"{file.name} has no steps")
        pictures, actions, rewards, ends = zip(*episodes, strict=True)
        if len({array.shape[1] for array in rewards}) > 1:
            raise bad("rewards has rows of unequal length")
        frames = {
            name: np.concatenate([p.pop(name) for p in pictures]) for name in list(pictures[0])
        }
        episode = np.repeat(np.arange(len(actions)), [len(array) for array in actions])
        steps = map(np.concatenate, (actions, rewards, ends))
        before = np.arange(len(episode)) + episode
        return Transitions(self.spec, self.action_count, frames, before, *steps)

    def _episode(self, data: Any, name: str) -> tuple[Any, ...]:
        actions = fields.checked_actions(self._array(data, f"{name}/actions"), f"{name}/actions")
        if (actions >= self.action_count).any():
            raise InvalidInput("BAD_ACTIONS", f"{name}/actions has one outside action_space")
        rows = len(actions)
        field = f"{name}/rewards"
        rewards = fields.checked_rewards(self._array(data, field), field, rows)
        field = f"{name}/terminations"
        ends = fields.checked_flags(self._array(data, field), field, rows)
        field = f"{name}/observations"
        parts: Observations = {p.name: self._part(data, field, p) for p in self.spec.parts}
        return fields.checked_frames(self.spec, parts, field, rows + 1), actions, rewards, ends

    def _part(self, data: Any, whole: str, part: Part) -> NDArray[Any]:
        field = part.field(whole)
        array = self._array(data, field)
        if part.dtype != "uint8" or len(part.shape) < 2 or array.ndim > 2:
            return array
        self._spend(len(array) * math.prod(part.shape))
        images = []
        for row in array:
            image = Image.open(io.BytesIO(row), formats=["JPEG"])
            if (image.height, image.width) != part.shape[:2]:
                raise bad(f"{field} has an image whose shape is not {part.shape}")
            images.append(np.asarray(image).reshape(part.shape))
        return np.array(images)

    def _array(self, node: Any, field: str) -> NDArray[Any]:
        """The array at `field`, so long as all of it lies in this file."""
        for key in field.split("/"):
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
        if node.dtype.kind not in "biuf":
            raise bad(f"{field} must hold numbers, in rows of equal length")
        self._spend(node.nbytes)
        return np.asarray(node[()])

    def _ragged(self, node: Any) -> NDArray[Any]:
        """Rows of bytes, read one by one, since their lengths are not known beforehand."""
        self._spend(len(node) * 1024)
        rows = np.empty(len(node), object)
        for index in range(len(node)):
            rows[index] = node[index]
            self._spend(len(rows[index]))
        return rows

    def _spend(self, size: int) -> None:
        self.bytes_left -= size
        if self.bytes_left < 0:
            raise fields.too_large(self.name)
