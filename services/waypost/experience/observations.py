"""What a world's observations look like, and the checks that every observation passes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from waypost.errors import InvalidInput, LimitExceeded
from waypost.experience.shrinking import shrink

if TYPE_CHECKING:
    from gymnasium import Space

Observations: TypeAlias = dict[str, NDArray[Any]]
"""A checked batch, part by part. An observation of one part has the key ""."""

MAX_SIDE = 64
"""Larger images are shrunk to this many pixels a side."""
MAX_PARTS = 64
MAX_INPUTS = 1 << 16
"""The most numbers in one observation, after shrinking."""
MAX_MAGNITUDE = 1e15
"""Squares and their sums must fit in a float32."""


@dataclass(frozen=True)
class Part:
    """A number, a vector, or an image of height × width, with or without channels last."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    """What it is kept as: bool, uint8 or float32."""
    categories: int = 0
    """Above 0, the part is one whole number that names a category, counted from `first`."""
    first: int = 0
    channels_first: bool = False
    """Whether this is a stack of frames or a torch-style image, such as 3 × 84 × 84."""
    table: bool = False
    """Whether its two axes are rows and features, which must not be averaged like pixels."""
    open_ended: bool = False
    """Whether the categories are only those that a log showed, so that others may turn up."""
    full_size: bool = False
    """Whether an image is kept unshrunk, for a learner that reads it tile by tile."""

    def __post_init__(self) -> None:
        numbers = (*self.shape, self.categories, self.first)
        if len(self.shape) > 3 + self.channels_first or 0 in self.shape:
            problem = f"has shape {self.shape}, which is not a vector or an image"
            raise InvalidInput("BAD_OBSERVATION", f"{self.field('observations')} {problem}")
        if (
            not all(type(number) is int for number in numbers)
            or min(numbers[:-1]) < 0
            or (self.categories and self.shape)
            or (self.channels_first and len(self.shape) < 3)
            or self.dtype not in ("bool", "uint8", "float32")
        ):
            raise ValueError("an observation's spec is malformed")

    @classmethod
    def of(cls, name: str, shape: Sequence[int], dtype: Any) -> Self:
        kept = np.dtype(dtype).name if dtype in (np.bool_, np.uint8) else "float32"
        sides = tuple(map(int, shape))
        stacked = len(sides) == 4 or (len(sides) == 3 and _channels_lead(*sides))
        table = len(sides) == 2 and min(sides) < MAX_SIDE // 2 and max(sides) > MAX_SIDE
        return cls(name, sides, kept, channels_first=stacked, table=table)

    def field(self, whole: str) -> str:
        return f"{whole}/{self.name}" if self.name else whole

    @cached_property
    def kept_shape(self) -> tuple[int, ...]:
        """() for a category, (size,) for a vector, (height, width, channels) for an image."""
        if self.categories:
            return ()
        if len(self.shape) < 2 or self.table:
            return (math.prod(self.shape),)
        height, width = self.shape[self.channels_first :][:2]
        channels = math.prod(self.shape) // (height * width)
        if self.full_size:
            return (height, width, channels)
        return (min(height, MAX_SIDE), min(width, MAX_SIDE), channels)

    @cached_property
    def is_shrunk(self) -> bool:
        return math.prod(self.kept_shape) < math.prod(self.shape)

    def keep(self, batch: NDArray[Any]) -> NDArray[Any]:
        """A batch in the kept shape and type."""
        if self.channels_first:
            batch = np.moveaxis(batch, 1, 3)
        batch = batch.astype(self.dtype, copy=False)
        if self.is_shrunk:
            height, width, channels = self.kept_shape
            return shrink(batch.reshape(*batch.shape[:3], channels), height, width)
        return batch.reshape(len(batch), *self.kept_shape)

    def warm(self) -> None:
        """Load the compiled code that `keep` needs."""
        if self.is_shrunk:
            shrink(np.zeros((1, 1, 1, 1), self.dtype), 1, 1)

    def checked(self, value: Any, whole: str, *, batched: bool) -> NDArray[Any]:
        """Check a batch, or one observation, which becomes a batch of one."""
        field = self.field(whole)
        array = numbers_of(value, field, "BAD_OBSERVATION")
        if batched and array.shape == (0,):
            array = array.reshape(0, *self.shape)
        if not self.shape and array.shape[batched:] == (1,):
            array = array[..., 0]
        if array.shape[batched:] != self.shape or array.ndim < batched:
            wanted = ", ".join(["N"] * batched + [str(side) for side in self.shape])
            message = f"{field} has shape {array.shape}, but should have ({wanted})"
            raise InvalidInput("BAD_OBSERVATION", message)
        batch = array if batched else array[None]
        if (self.categories and not self.open_ended) or self.dtype not in ("float32", batch.dtype):
            low = self.first
            high = low + (self.categories or (2 if self.dtype == "bool" else 256)) - 1
            if not ((batch >= low) & (batch <= high) & (batch == np.round(batch))).all():
                message = f"{field} must hold whole numbers from {low} to {high}"
                raise InvalidInput("BAD_OBSERVATION", message)
        return self.keep(batch)


@dataclass(frozen=True)
class ObservationSpec:
    parts: tuple[Part, ...]

    def __post_init__(self) -> None:
        if not self.parts:
            raise InvalidInput("BAD_OBSERVATION", "observations hold no numbers")
        shrunk = (replace(part, full_size=False) for part in self.parts)
        inputs = sum(part.categories or math.prod(part.kept_shape) for part in shrunk)
        if len(self.parts) > MAX_PARTS or inputs > MAX_INPUTS:
            limits = f"{MAX_PARTS} parts and {MAX_INPUTS:,} numbers or categories"
            raise LimitExceeded("OBSERVATION_TOO_LARGE", f"observations may have at most {limits}")

    @classmethod
    def of_space(cls, space: "Space[Any]") -> Self:
        return cls(tuple(_parts_of(space, "")))

    @classmethod
    def of_vectors(cls, size: int) -> Self:
        return cls((Part("", (size,), "float32"),))

    @classmethod
    def from_json(cls, parts: list[dict[str, Any]]) -> Self:
        fields: list[dict[str, Any]] = [part | {"shape": tuple(part["shape"])} for part in parts]
        return cls(tuple(Part(**part) for part in fields))

    def at_full_size(self) -> Self:
        return type(self)(tuple(replace(part, full_size=True) for part in self.parts))

    def to_json(self) -> list[dict[str, Any]]:
        return [asdict(part) for part in self.parts]

    def describe(self) -> dict[str, list[int]]:
        return {part.field("observations"): list(part.shape) for part in self.parts}

    @property
    def frame_bytes(self) -> int:
        return sum(math.prod(p.kept_shape) * np.dtype(p.dtype).itemsize for p in self.parts)

    def empty(self, count: int) -> Observations:
        return {part.name: np.empty((count, *part.kept_shape), part.dtype) for part in self.parts}

    def one(self, observation: Any, field: str = "observation") -> Observations:
        """Check one observation, and make a batch of it."""
        return {
            part.name: part.checked(_find(observation, part, field), field, batched=False)
            for part in self.parts
        }

    def batch(self, inputs: Any, field: str = "observations") -> Observations:
        """Check a batch: an array, a mapping of arrays, or a sequence of observations."""
        batch = {}
        for part in self.parts:
            if part.name and isinstance(inputs, Sequence | np.ndarray) and np.iterable(inputs):
                values = [_find(observation, part, field) for observation in inputs]
            else:
                values = _find(inputs, part, field)
            batch[part.name] = part.checked(values, field, batched=True)
        if len({len(array) for array in batch.values()}) > 1:
            lengths = ", ".join(f"{name} has {len(array)}" for name, array in batch.items())
            raise InvalidInput("BAD_OBSERVATION", f"{field}: the parts differ in rows: {lengths}")
        return batch


def take(batch: Observations, rows: Any) -> Observations:
    return {name: part[rows] for name, part in batch.items()}


def concatenate(batches: Sequence[Observations]) -> Observations:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _channels_lead(first: int, second: int, third: int) -> bool:
    """Two equal sides are the picture's. Otherwise channels are the few beside two long sides."""
    return second == third != first or min(second, third) > max(first, 16)


def numbers_of(value: Any, field: str, reason: str) -> NDArray[Any]:
    """`value` as an array of finite numbers."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise InvalidInput(reason, f"{field} has rows of unequal length") from None
    if array.dtype.kind not in "biuf":
        raise InvalidInput(reason, f"{field} must hold numbers, in rows of equal length")
    if array.dtype.kind == "f" and array.size:
        # For a few numbers the calls cost most, and for many the copy would.
        few = array.size < 1024
        extreme = float(abs(array).max() if few else max(-array.min(), array.max()))
        if not extreme <= MAX_MAGNITUDE:
            problem = (
                f"a number beyond ±{MAX_MAGNITUDE:g}" if extreme < np.inf else "NaN or infinity"
            )
            raise InvalidInput(reason, f"{field} holds {problem}")
    return array


def _find(observation: Any, part: Part, field: str) -> Any:
    """A part of an observation. A nested one is named by its path, as in "arm/0"."""
    if not part.name:
        return observation
    if isinstance(observation, Mapping) and part.name in observation:
        return observation[part.name]
    try:
        for key in part.name.split("/"):
            observation = observation[key if isinstance(observation, Mapping) else int(key)]
    except (LookupError, TypeError, ValueError):
        raise InvalidInput("BAD_OBSERVATION", f"{field} has no part {part.name!r}") from None
    return observation


def _parts_of(space: "Space[Any]", name: str) -> Iterator[Part]:
    from gymnasium import spaces  # Serving a model does not need Gymnasium.

    if isinstance(space, spaces.Dict | spaces.Tuple):
        inner = space.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, subspace in inner:
            yield from _parts_of(subspace, f"{name}/{key}" if name else str(key))
    elif isinstance(space, spaces.Discrete):
        yield Part(name, (), "float32", int(space.n), int(space.start))
    elif isinstance(space, spaces.Box | spaces.MultiBinary | spaces.MultiDiscrete):
        yield Part.of(name, space.shape, space.dtype)
    elif space.dtype is None or space.dtype.kind != "U":  # Text, such as a mission, is left out.
        message = f"observations of kind {type(space).__name__} are not supported"
        raise InvalidInput("BAD_OBSERVATION", message)
