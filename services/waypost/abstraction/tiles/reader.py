"""Read observations as rows of codes: one for each tile, and one for each number beside them."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.tiles.codes import Clusters, noise_radius
from waypost.abstraction.tiles.features import Codes, Shape
from waypost.abstraction.tiles.tiling import MAX_PITCH, MAX_TILE_CODES, Axis, Tiling, find_tiling
from waypost.arrays import Float32s, Int64s, require
from waypost.experience.observations import Observations, ObservationSpec, Part
from waypost.experience.transitions import Transitions
from waypost.snapshot import Snapshot, nest, unnest

MAX_NUMBER_CODES = 60
"""Among all the numbers beside the picture. Their codes follow those of the tiles."""
MAX_NUMBERS = 16

_MAX_LEVELS = 12
"""A number that takes more values than this at first is left out."""
_CLOCK = 0.9
"""So is one that changes in this share of the steps, as a clock does."""
_PICTURES = 64
_PIXELS = 4 << 20


def picture_of(spec: ObservationSpec) -> Part | None:
    """The largest image."""
    images = [part for part in spec.parts if len(part.kept_shape) == 3]
    return max(images, key=lambda part: math.prod(part.shape), default=None)


@dataclass(eq=False)
class Reader:
    picture: str
    """The name of that part."""
    tiling: Tiling
    tiles: Clusters
    columns: Int64s
    """The numbers that are read, among all those of the other parts."""
    levels: list[Clusters]
    """For each of them."""

    @classmethod
    def of(cls, steps: Transitions, picture: str) -> Self | None:
        """None if the pictures are not made of tiles."""
        pictures = steps.frames[picture]
        count = max(min(_PICTURES, _PIXELS // pictures[0].size), 8)
        some = steps.before[:: max(len(steps) // count, 1)]
        if not (found := find_tiling(pictures[some], pictures[some + 1])):
            return None
        numbers, columns, levels = _numbers(steps.frames, picture), list[int](), []
        for column, values in enumerate(numbers.T):
            # The median of a squared difference of two normal draws is 0.91 of their variance.
            noise = np.median(np.square(values[steps.after] - values[steps.before])) / 0.91
            whole = (values == values.round()).all()
            clusters = Clusters.empty(1, 0.0 if whole else noise_radius(float(noise), 1))
            codes = clusters.learn(values[:, None], _MAX_LEVELS + 1)
            ticks = (codes[steps.before] != codes[steps.after]).mean() > _CLOCK
            if len(clusters) <= _MAX_LEVELS and not ticks and len(columns) < MAX_NUMBERS:
                columns.append(column)
                levels.append(clusters)
        return cls(picture, *found, np.array(columns, np.int64), levels)

    def shape(self, observations: Observations) -> Shape:
        return Shape(*self.tiling.shape(observations[self.picture].shape[1:]))

    @property
    def _share(self) -> int:
        """The codes that each number may have."""
        return MAX_NUMBER_CODES // max(len(self.levels), 1)

    def learn(self, observations: Observations) -> Float32s:
        """The codes, with new ones for what is new. They are floats, as `collect` wants."""
        pictures = observations[self.picture]
        some = np.array_split(pictures, pictures.size // _PIXELS + 1)
        cuts = (self.tiling.cut(part) for part in some if len(part))
        tiles = np.concatenate([self.tiles.learn(cut, MAX_TILE_CODES) for cut in cuts])
        numbers = _numbers(observations, self.picture)[:, self.columns]
        beside = [each.learn(numbers[:, [i]], self._share) for i, each in enumerate(self.levels)]
        return self._joined(tiles.reshape(len(pictures), -1), beside).astype(np.float32)

    def read(self, observations: Observations) -> tuple[Codes, Float32s]:
        """The nearest codes, and how far the strangest tile is from its own, in radii."""
        pictures, tiles, far = observations[self.picture], [], []
        for picture in pictures:
            codes, distances = self.tiles.nearest(self.tiling.cut(picture[None]))
            tiles.append(codes)
            far.append(math.sqrt(distances.max() / self.tiles.radius))
        numbers = _numbers(observations, self.picture)[:, self.columns]
        beside = [each.nearest(numbers[:, [i]])[0] for i, each in enumerate(self.levels)]
        grids = np.reshape(tiles, (len(pictures), math.prod(self.shape(observations))))
        return self._joined(grids, beside), np.array(far, np.float32)

    def _joined(self, tiles: NDArray[Any], beside: list[Int64s]) -> Codes:
        numbers = [MAX_TILE_CODES + i * self._share + codes for i, codes in enumerate(beside)]
        return np.column_stack([tiles, *numbers]).astype(np.uint8)

    def drop_noise(self) -> Codes:
        """Drop the tiles' codes that noise has made. Gives each code's new number."""
        codes, kept = np.arange(256, dtype=np.uint8), self.tiles.drop_noise()
        codes[: len(kept)] = kept
        return codes

    def snapshot(self) -> Snapshot:
        arrays = nest("tiles", self.tiles.arrays()) | {"columns": self.columns}
        for i, each in enumerate(self.levels):
            arrays |= nest(f"levels/{i}", each.arrays())
        axes = [list(map(int, axis)) for axis in (self.tiling.down, self.tiling.across)]
        return Snapshot({"picture": self.picture, "axes": axes}, arrays)

    @classmethod
    def from_snapshot(cls, stored: Snapshot, spec: ObservationSpec) -> Self:
        down, across = (Axis(*axis) for axis in stored.meta["axes"])
        picture, columns = picture_of(spec), stored.arrays["columns"]
        if not (
            picture
            and picture.name == stored.meta["picture"]
            and all(type(n) is int and 0 <= n <= MAX_PITCH for n in (*down, *across))
            and all(0 < axis.size <= axis.pitch for axis in (down, across))
            and len(columns) <= MAX_NUMBERS
        ):
            raise ValueError("the tiling is malformed")
        numbers = _numbers(spec.empty(0), picture.name).shape[1]
        require(columns, np.int64, (len(columns),), "numbers beside the picture", numbers)
        size = down.size * across.size * picture.kept_shape[2]
        tiles = Clusters.from_arrays(unnest("tiles", stored.arrays), size, MAX_TILE_CODES)
        levels = [
            Clusters.from_arrays(
                unnest(f"levels/{i}", stored.arrays), 1, MAX_NUMBER_CODES // len(columns)
            )
            for i in range(len(columns))
        ]
        if not (tiles and tiles.radius and all(levels)):
            raise ValueError("the tiles have no codes")
        return cls(picture.name, Tiling(down, across), tiles, columns, levels)


def _numbers(observations: Observations, picture: str) -> Float32s:
    count = len(observations[picture])
    others = [part for name, part in observations.items() if name != picture]
    flat = [part.reshape(count, math.prod(part.shape[1:])) for part in others]
    return np.hstack([np.zeros((count, 0)), *flat], dtype=np.float32)
