"""Find where a picture's tiles lie: of the tilings that reproduce it, the briefest."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from waypost.abstraction.tiles.codes import Clusters, noise_radius
from waypost.arrays import Float32s, Float64s

MAX_TILE_CODES = 190
MAX_FIRST_CODES = 64
"""With more kinds of tile in the first pictures, there would be no end to them."""
MAX_TILES = 4096
MAX_NOISY_TILES = 1024
MAX_PITCH = 48
MIN_TILES_A_SIDE = 3

_CODE_NATS = 20
"""What one more code adds to a description. It needs rules of its own, whatever its size."""
_LOSS = 0.1
"""What a tiling may lose of the pictures beyond the best one, as a share of the noise."""
_PITCHES = 5
"""Tried on each axis."""
_WIDENINGS = 1.3 ** np.arange(9)
"""Of the radius, for noise that has heavy tails or is stronger on some tiles."""


class Axis(NamedTuple):
    """Along one side of a picture, tile i covers `size` pixels from `first + i * pitch`."""

    first: int
    pitch: int
    size: int

    def count(self, length: int) -> int:
        return max((length - self.first - self.size) // self.pitch + 1, 0)


@dataclass(frozen=True)
class Tiling:
    down: Axis
    across: Axis

    def shape(self, picture: Sequence[int]) -> tuple[int, int]:
        """The rows and columns of tiles in a picture of this height and width."""
        return self.down.count(picture[0]), self.across.count(picture[1])

    def cut(self, pictures: NDArray[Any]) -> Float32s:
        """A row of pixels for each tile of each picture."""
        down, across = self.down, self.across
        sizes = down.size, across.size
        windows = np.lib.stride_tricks.sliding_window_view(pictures, sizes, (1, 2))
        tiles = windows[:, down.first :: down.pitch, across.first :: across.pitch]
        tiles = np.ascontiguousarray(np.moveaxis(tiles, 3, -1))
        return tiles.reshape(-1, down.size * across.size * pictures.shape[3]).astype(np.float32)


class _Fit(NamedTuple):
    tiling: Tiling
    clusters: Clusters
    error: float
    """What the codes leave out and is still there a step later, so is not noise: a variance."""
    nats: float


def find_tiling(pictures: NDArray[Any], following: NDArray[Any]) -> tuple[Tiling, Clusters] | None:
    """`following` holds each picture one step later, which shows the noise."""
    pixels = pictures.astype(np.float32)
    floor = (0.002 * float(np.ptp(pixels))) ** 2  # Far above rounding, far below what one can see.
    noise = max(_noise_variance(pixels, following), floor)
    varying = pixels - pixels.mean(0)
    if not floor or not varying.any():
        return None
    down, across = (_axes(np.moveaxis(varying, side, -1), noise) for side in (1, 2))
    tilings = [Tiling(*axes) for axes in product(down, across)]
    most, widenings = (MAX_NOISY_TILES, _WIDENINGS) if noise > floor else (MAX_TILES, np.ones(1))
    tilings = [t for t in tilings if np.prod(t.shape(pictures.shape[1:])) <= most]
    scatter = varying * (following - pixels.mean(0))
    fits = [
        fit for t in tilings if (fit := _fit(t, pictures, following, scatter, noise * widenings))
    ]
    if not fits:
        return None
    bearable = min(fit.error for fit in fits) + _LOSS * noise + floor
    return min((fit for fit in fits if fit.error <= bearable), key=lambda fit: fit.nats)[:2]


def _noise_variance(pixels: Float32s, following: NDArray[Any]) -> float:
    """Most parts of a picture change only by noise in most steps."""
    change = np.square(pixels - following).mean(3) / 2
    bands = np.array_split(change, min(4, change.shape[1]), 1)
    blocks = [b for band in bands for b in np.array_split(band, min(4, change.shape[2]), 2)]
    return float(np.median([np.median(block.mean((1, 2))) for block in blocks]))


def _axes(varying: Float32s, noise: float) -> list[Axis]:
    """The likeliest ways to cut the last axis.

    Pieces that start where tiles start vary in fewer ways than pieces that straddle two tiles, so
    their covariance has the smaller determinant. At a wrong pitch, no start is better than another.
    """
    length = varying.shape[-1]
    lines = varying.reshape(-1, length)
    covariance = (lines.T @ lines).astype(np.float64) / len(lines)
    variance = covariance.diagonal()
    padded = np.pad(covariance, (MAX_PITCH, 2 * MAX_PITCH))
    ranked = []
    for pitch in range(2, min(length // MIN_TILES_A_SIDE, MAX_PITCH) + 1):
        starts = MAX_PITCH + pitch * np.arange(-1, length // pitch + 1)
        pooled = np.sum([padded[at : at + 2 * pitch, at : at + 2 * pitch] for at in starts], 0)
        pieces = np.array([pooled[i : i + pitch, i : i + pitch] for i in range(pitch)])
        costs = np.linalg.slogdet(pieces * pitch / length + np.eye(pitch) * variance.mean() / 20)[1]
        contrast = np.median(costs) - costs.min()
        first = 0 if costs[0] <= costs.min() + contrast / 20 else int(costs.argmin())
        ranked.append((-contrast, _with_cut_tiles(first, pitch, variance > 2 * noise)))
    return [Axis(0, 1, 1), *(axis for _, axis in sorted(ranked)[:_PITCHES])]


def _with_cut_tiles(first: int, pitch: int, varies: NDArray[np.bool_]) -> Axis:
    """If the picture's edge cuts the margin off a tile that varies, do without it in every tile."""
    rest = (len(varies) - first) % pitch
    lost_before = pitch - first if 2 * first > pitch and varies[:first].any() else 0
    lost_after = pitch - rest if 2 * rest > pitch and varies[-rest:].any() else 0
    return Axis(0 if lost_before else first, pitch, pitch - lost_before - lost_after)


def _fit(
    tiling: Tiling,
    pictures: NDArray[Any],
    following: NDArray[Any],
    scatter: Float32s,
    noises: Float64s,
) -> _Fit | None:
    """Cluster at the least radius at which hardly any code is made by noise.

    `scatter` is the error of the mean picture, which stands for all outside the tiles.
    """
    tiles = tiling.cut(pictures)
    if len(noises) > 1 and not _clustered(tiles, noises[-1]):
        return None
    for noise in noises:
        if clusters := _clustered(tiles, noise):
            for _ in range(2):
                clusters.refine(tiles)
            if len(clusters.drop_noise()) <= len(clusters) + 1:
                break
    else:
        return None
    clusters.radius *= 1.2  # Training will see a thousand times as many tiles.
    codes, _ = clusters.nearest(tiles)
    drawn = clusters.centres[codes]
    inside = ((tiles - drawn) * (tiling.cut(following) - drawn)).sum(dtype=float)
    outside = scatter.sum(dtype=float) - tiling.cut(scatter).sum(dtype=float)
    nats = len(tiles) / len(pictures) * entr(np.bincount(codes) / len(codes)).sum()
    error = float(inside + outside) / scatter.size
    return _Fit(tiling, clusters, error, float(nats) + _CODE_NATS * len(clusters))


def _clustered(tiles: Float32s, noise: float) -> Clusters | None:
    """None if there are too many kinds."""
    clusters = Clusters.empty(tiles.shape[1], noise_radius(noise, tiles.shape[1]))
    for some in np.array_split(tiles, 8):
        clusters.learn(some, MAX_FIRST_CODES + 1)
        if len(clusters) > MAX_FIRST_CODES:
            return None
    return clusters
