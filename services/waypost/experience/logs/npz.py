"""Read a log from an `.npz` file: one row of each field for each step."""

import lzma
import math
import tokenize
import zipfile
import zlib
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from waypost.errors import InvalidInput, NotFound
from waypost.experience.logs import fields
from waypost.experience.logs.fields import bad
from waypost.experience.observations import Observations, ObservationSpec, Part, numbers_of
from waypost.experience.transitions import Transitions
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
_CHUNK = 4096


def read_npz(file: WorldFile) -> Transitions:
    try:
        archive = zipfile.ZipFile(file.path)
    except (FileNotFoundError, PermissionError) as error:
        raise NotFound("FILE_NOT_FOUND", f"cannot read {file.name}: {error.strerror}") from None
    except _UNREADABLE:
        raise bad(f"{file.name} is not an .npz file, or was cut short") from None
    with archive:
        if sum(member.file_size for member in archive.infolist()) > fields.MAX_LOG_BYTES:
            raise fields.too_large(file.name)
        try:
            return _transitions(_Archive(archive))
        except InvalidInput as error:
            raise InvalidInput(error.reason, f"{file.name}: {error}") from None


class _Archive:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.members = {item.filename.removesuffix(".npy"): item for item in archive.infolist()}

    def read(self, field: str) -> NDArray[Any]:
        if field not in self.members:
            raise bad(f"the field {field} is missing")
        try:
            with self._archive.open(self.members[field]) as stream:
                first = npy.read_magic(stream) == (1, 0)
                header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
                shape, _, dtype = header(stream)
                if dtype.kind in "biuf":
                    if math.prod(shape) * dtype.itemsize > self.members[field].file_size:
                        raise EOFError
                    stream.seek(0)
                    return npy.read_array(stream, allow_pickle=False)
        except _UNREADABLE:
            raise bad(f"{field} is damaged, or is not an array") from None
        raise bad(f"{field} must hold numbers, in rows of equal length, but holds {dtype.name}")

    def parts(self, field: str) -> Observations:
        """The array `field`, or else each `field/<part>`."""
        prefix = f"{field}/"
        names = sorted(name for name in self.members if name.startswith(prefix) and name != prefix)
        if names and field in self.members:
            raise bad(f"{field} is given both whole and in parts")
        if not names:
            return {"": self.read(field)}
        return {name.removeprefix(prefix): self.read(name) for name in names}


def _transitions(archive: _Archive) -> Transitions:
    actions = fields.checked_actions(archive.read("actions"))
    rows = len(actions)
    if not rows:
        raise bad("actions has no rows")
    first, second = archive.parts("observations"), archive.parts("next_observations")
    _check_rows(first, second, rows)
    rewards = fields.checked_rewards(archive.read("rewards"), "rewards", rows)
    terminations = fields.checked_flags(archive.read("terminations"), "terminations", rows)
    ends = terminations.copy()
    if "truncations" in archive.members:
        ends |= fields.checked_flags(archive.read("truncations"), "truncations", rows)
    q_values, action_count = None, int(actions.max()) + 1
    if "q_values" in archive.members:
        q_values = _checked_q_values(archive.read("q_values"), rewards.shape, action_count)
        action_count = q_values.shape[2]

    spec = ObservationSpec(tuple(_part(name, first[name], second[name]) for name in first))
    first = fields.checked_frames(spec, first, "observations", rows)
    second = fields.checked_frames(spec, second, "next_observations", rows)
    ends |= _breaks(first, second, rows)
    before = np.arange(rows) + np.cumsum(ends) - ends
    frames = spec.empty(int(before[-1]) + 2)
    for name, part in frames.items():
        part[before + 1] = second.pop(name)
        part[before] = first.pop(name)
    return Transitions(spec, action_count, frames, before, actions, rewards, terminations, q_values)


def _check_rows(first: Observations, second: Observations, rows: int) -> None:
    if first.keys() != second.keys():
        parts = f"{sorted(second)}, but observations has {sorted(first)}"
        raise bad(f"next_observations has the parts {parts}")
    for name, array in first.items():
        field = f"observations/{name}".removesuffix("/")
        if array.shape[:1] != (rows,):
            raise bad(f"{field} has shape {array.shape}, but actions has {rows:,} rows")
        if second[name].shape != array.shape:
            raise bad(f"next_{field} has shape {second[name].shape}, but {field} has {array.shape}")


def _part(name: str, first: NDArray[Any], second: NDArray[Any]) -> Part:
    dtype = np.result_type(first, second)
    if first.ndim == 1 and dtype.kind in "iu":  # A single whole number names a category.
        low, high = int(min(first.min(), second.min())), int(max(first.max(), second.max()))
        return Part(name, (), "float32", high - low + 1, low)
    return Part.of(name, first.shape[1:], dtype)


def _breaks(first: Observations, second: Observations, rows: int) -> NDArray[np.bool_]:
    """The rows whose next observation is not the following row's observation."""
    breaks = np.zeros(rows, bool)
    for name in first:
        for start in range(0, rows - 1, _CHUNK):
            stop = min(start + _CHUNK, rows - 1)
            differ = second[name][start:stop] != first[name][start + 1 : stop + 1]
            breaks[start:stop] |= differ.reshape(stop - start, -1).any(1)
    return breaks


def _checked_q_values(
    array: NDArray[Any], rewards: tuple[int, ...], actions: int
) -> NDArray[np.float32]:
    q_values = numbers_of(array[:, None] if array.ndim == 2 else array, "q_values", "BAD_LOG")
    if q_values.shape[:-1] != rewards or not actions <= q_values.shape[-1] <= fields.MAX_ACTIONS:
        wanted = f"{rewards[0]:,} rows × {rewards[1]} tasks × {actions} actions"
        raise bad(f"q_values has shape {array.shape}, but should have {wanted}")
    return q_values.astype(np.float32)
