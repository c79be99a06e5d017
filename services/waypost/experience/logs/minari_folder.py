"""Read a Minari dataset's folder.

Minari's own loader is not used, because it trusts the folder: it may import and run the environment
that the metadata names, follows HDF5 links into other files, and opens images of any format.
"""

import io
import json
import math
from typing import Any

import gymnasium
import numpy as np
from minari.serialization import deserialize_space
from numpy.typing import NDArray
from PIL import Image

from waypost.errors import InvalidInput
from waypost.experience.actions import ActionSpec
from waypost.experience.logs import fields
from waypost.experience.logs.fields import bad
from waypost.experience.logs.hdf5 import MALFORMED, Hdf5File, open_hdf5
from waypost.experience.logs.rows import Contents
from waypost.experience.observations import ObservationSpec, Part
from waypost.experience.transitions import Transitions
from waypost.files import WorldFile

_MAX_METADATA_BYTES = 64 << 20  # It spells out the bounds of every pixel.
_SMALLEST_PICTURE = 32  # Minari 0.5.3 took smaller arrays of bytes for pictures too.
_FIELDS = ("observations", "actions", "rewards", "terminations")


def read_minari(folder: WorldFile) -> Contents:
    spec, space = _spaces(_member(folder, "metadata.json"))
    understood = {role: f"episode_N/{role}" for role in _FIELDS}
    with open_hdf5(_member(folder, "main_data.hdf5")) as data:
        episodes = [_episode(data, spec, f"episode_{n}", understood) for n in range(len(data.root))]
        if not any(len(episode[1]) for episode in episodes):
            raise bad("it has no steps")
        pictures, *columns = zip(*episodes, strict=True)
        episode = np.repeat(np.arange(len(episodes)), [len(array) for array in columns[0]])
        taken, rewards, ends = map(np.concatenate, columns)
    frames = {name: np.concatenate([p.pop(name) for p in pictures]) for name in list(pictures[0])}
    if isinstance(space, gymnasium.spaces.Discrete):
        actions = ActionSpec.of_space(space)
        if taken.size != len(taken) or (taken % 1).any():
            raise InvalidInput("BAD_ACTIONS", "actions must be one whole number a step")
        numbers = taken.astype(np.int64).ravel() - actions.start
        if numbers.min() < 0 or numbers.max() >= actions.count:
            raise InvalidInput("BAD_ACTIONS", "an action is outside action_space")
    else:
        actions, numbers = fields.numbered_actions(taken)
    before = np.arange(len(episode)) + episode
    steps = Transitions(spec, actions.count, frames, before, numbers, rewards, ends)
    return Contents(steps, actions, understood)


def _member(folder: WorldFile, name: str) -> WorldFile:
    for path in (folder.path / "data" / name, folder.path / name):
        inside = path.resolve().is_relative_to(folder.path.resolve())
        if path.is_file() and (inside or not folder.uploaded):
            return WorldFile(path, folder.uploaded)
    raise bad(f"there is no data/{name}; a folder must be a Minari dataset in HDF5 format")


def _spaces(file: WorldFile) -> tuple[ObservationSpec, Any]:
    text = file.read(_MAX_METADATA_BYTES)
    try:
        metadata = json.loads(text)
        observations = deserialize_space(metadata["observation_space"])
        actions = deserialize_space(metadata["action_space"])
    except MALFORMED:
        raise bad(f"{file.name} has no readable observation_space and action_space") from None
    if actions.shape is None:
        raise InvalidInput("BAD_ACTIONS", "an action must be one number or one array")
    return ObservationSpec.of_space(observations), actions


def _episode(
    data: Hdf5File, spec: ObservationSpec, name: str, understood: dict[str, str]
) -> tuple[Any, ...]:
    observations, actions, rewards, terminations = (f"{name}/{role}" for role in _FIELDS)
    taken = data.array(actions)
    parts = {part.name: data.array(part.field(observations)) for part in spec.parts}
    for part in spec.parts:
        if _is_jpeg(part, parts[part.name]):
            parts[part.name] = _decoded(data, part, parts[part.name])
            understood["observations"] = "episode_N/observations, which Minari stored as lossy JPEG"
    return (
        fields.checked_frames(spec, parts, observations, len(taken) + 1),
        taken,
        fields.checked_rewards(data.array(rewards), rewards, len(taken)),
        fields.checked_flags(data.array(terminations), terminations, len(taken)),
    )


def _is_jpeg(part: Part, array: NDArray[Any]) -> bool:
    as_declared = array.shape[1:] == part.shape
    return part.dtype == "uint8" and not as_declared and bytes(array[0][:2]) == b"\xff\xd8"


def _decoded(data: Hdf5File, part: Part, rows: NDArray[Any]) -> NDArray[Any]:
    field = part.field("observations")
    if len(part.shape) < 2 or min(part.shape[:2]) < _SMALLEST_PICTURE:
        advice = "record it again with jpeg_encoding=False, or as another type than uint8"
        raise bad(f"Minari stored {field} as lossy JPEG, which spoils such numbers; {advice}")
    data.spend(len(rows) * math.prod(part.shape))
    images = []
    for row in rows:
        try:
            image = Image.open(io.BytesIO(row), formats=["JPEG"])
        except Image.DecompressionBombError:
            image = None
        if image is None or (image.height, image.width) != part.shape[:2]:
            raise bad(f"{field} has an image whose shape is not {part.shape}")
        images.append(np.asarray(image).reshape(part.shape))
    return np.array(images)
