"""A trained encoder, in numpy: it answers one observation in microseconds and needs no torch.

Each part of an observation goes through a stem of its own. The stems' outputs are joined, and a
hidden layer and a linear head follow. `network.py` is the same function in torch, for training.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from waypost.abstraction.readout import read_out
from waypost.arrays import Float32s
from waypost.compiled import vectorised
from waypost.experience.observations import Observations, ObservationSpec, Part
from waypost.snapshot import Arrays, Snapshot, unnest

GRID_CELLS = 256
"""An image of at most this many pixels is a grid: each pixel is a thing in its own right."""
_CHUNK = 128


@dataclass(frozen=True)
class Stem:
    """How one part is read: cut into rows, each of which goes through the same layers."""

    part: Part

    @cached_property
    def is_image(self) -> bool:
        return len(self.part.kept_shape) == 3

    @cached_property
    def is_grid(self) -> bool:
        return self.is_image and math.prod(self.part.kept_shape[:2]) <= GRID_CELLS

    @cached_property
    def window(self) -> tuple[int, int]:
        """The height and width of a grid's sliding window, or of a picture's patches."""
        height, width, _ = self.part.kept_shape
        if self.is_grid:
            return min(height, 3), min(width, 3)
        return (4, 4) if max(height, width) > 32 else (2, 2)

    def rows(self, batch: NDArray[Any]) -> NDArray[Any]:
        """batch × rows × inputs."""
        if self.part.categories:
            names = np.arange(self.part.categories) + self.part.first
            return batch[:, None, None] == names
        if not self.is_image:
            return batch[:, None]
        if not self.is_grid:
            return _patches(batch, self.window[0])
        windows = sliding_window_view(batch, self.window, axis=(1, 2))
        return windows.reshape(len(batch), -1, math.prod(windows.shape[3:]))


def has_pictures(spec: ObservationSpec) -> bool:
    return any(stem.is_image and not stem.is_grid for stem in map(Stem, spec.parts))


def _patches(images: NDArray[Any], side: int) -> NDArray[Any]:
    """Square patches, ordered so that each four in a row are a 2 × 2 block."""
    block = 2 * side
    count, rows, columns, channels = images.shape
    height, width = rows + -rows % block, columns + -columns % block
    if (height, width) != (rows, columns):
        padded = np.zeros((count, height, width, channels), images.dtype)  # Quicker than np.pad.
        padded[:, :rows, :columns] = images
        images = padded
    # Moving a patch's row as one item is several times faster than moving its pixels.
    lines = np.ascontiguousarray(images).reshape(count, height, -1)
    lines = lines.view(f"V{side * channels * images.itemsize}")
    lines = lines.reshape(count, height // block, 2, side, width // block, 2)
    moved = np.ascontiguousarray(lines.transpose(0, 1, 4, 2, 5, 3))
    return moved.view(images.dtype).reshape(count, -1, side * side * channels)


@vectorised
def _rectify(rows: Float32s, norm: bool) -> None:
    """In place: with `norm`, give each row mean 0 and variance 1; then clip it at 0."""
    zero, size = np.float32(0), np.float32(rows.shape[1])
    for row in range(len(rows)):
        total, squares, mean, scale = zero, zero, zero, np.float32(1)
        if norm:
            for column in range(rows.shape[1]):
                total += rows[row, column]
            mean = total / size
            for column in range(rows.shape[1]):
                squares += (rows[row, column] - mean) ** 2
            scale /= np.sqrt(squares / size + np.float32(1e-5))
        for column in range(rows.shape[1]):
            rows[row, column] = np.maximum((rows[row, column] - mean) * scale, zero)


class Encoder:
    """Takes observations to points z.

    `weights` has `NAME/weight` (inputs × outputs) and `NAME/bias` for the layers `stemP.0`,
    `stemP.1` (pictures only), `hidden` and `head`, and `stemP/mean`, which is taken from the rows.
    With weights under `readout/`, the head gives a teacher's Q-values, and z is read out of them.
    """

    def __init__(self, spec: ObservationSpec, weights: Arrays, norm: bool) -> None:
        self.spec, self.weights, self.norm = spec, weights, norm
        self._stems = [Stem(part) for part in spec.parts]
        self._readout = unnest("readout", weights)

    def encode(
        self, observations: Observations, progress: Callable[[int], None] | None = None
    ) -> Float32s:
        """One row of z for each observation."""
        count = len(next(iter(observations.values())))
        if 0 < count <= _CHUNK:
            return self._encode(observations)
        z = np.empty((count, self.size), np.float32)
        for start in range(0, count, _CHUNK):
            chunk = slice(start, start + _CHUNK)
            z[chunk] = self._encode({name: part[chunk] for name, part in observations.items()})
            if progress:
                progress(start)
        return z

    @property
    def size(self) -> int:
        """The dimensions of z. A readout adds one for each task."""
        return len(self.weights["head/bias"]) + len(self._readout["gap"] if self._readout else ())

    def teacher(self) -> "Encoder | None":
        """The layers that give Q-values, tasks × actions to a row, if there are any."""
        layers = {k: array for k, array in self.weights.items() if not k.startswith("readout/")}
        return Encoder(self.spec, layers, self.norm) if self._readout else None

    def _encode(self, observations: Observations) -> Float32s:
        features = [
            self._stem(f"stem{index}", stem.rows(observations[stem.part.name]))
            for index, stem in enumerate(self._stems)
        ]
        hidden = self._activate(self._linear("hidden", np.concatenate(features, axis=1)))
        outputs = self._linear("head", hidden)
        return read_out(outputs, self._readout) if self._readout else outputs

    def _stem(self, name: str, rows: NDArray[Any]) -> Float32s:
        x = rows.astype(np.float32)
        x -= self.weights[f"{name}/mean"]
        for layer in (f"{name}.0", f"{name}.1"):
            if f"{layer}/weight" in self.weights:
                x = self._activate(self._linear(layer, x).reshape(len(rows), -1))
        return x

    def _linear(self, name: str, x: Float32s) -> Float32s:
        weight = self.weights[f"{name}/weight"]
        y = x.reshape(-1, len(weight)) @ weight
        y += self.weights[f"{name}/bias"]
        return y

    def _activate(self, x: Float32s) -> Float32s:
        _rectify(x, self.norm)
        return x

    def snapshot(self) -> Snapshot:
        return Snapshot({"layout": self.spec.to_json(), "norm": self.norm}, self.weights)

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        spec = ObservationSpec.from_json(snapshot.meta["layout"])
        encoder = cls(spec, snapshot.arrays, bool(snapshot.meta["norm"]))
        for name, array in snapshot.arrays.items():
            if array.dtype != np.float32 or not array.size or not np.isfinite(array).all():
                raise ValueError(f"the encoder's {name} is not finite float32")
        blank = {name: np.zeros_like(part) for name, part in spec.empty(2).items()}
        if encoder.encode(blank).shape != (2, encoder.size):
            raise ValueError("the encoder's layers do not fit together")
        return encoder
