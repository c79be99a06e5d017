"""Shrink images by averaging blocks of pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.compiled import compiled


def shrink(images: NDArray[Any], height: int, width: int) -> NDArray[Any]:
    """`images` is batch × rows × columns × channels, in bool, uint8 or float32, which is kept.

    A boolean block is true if any of its pixels is.
    """
    count, rows, _, channels = images.shape
    lines = np.require(images, requirements=["C", "A", "W"]).reshape(
        count, rows, images.shape[2] * channels
    )
    means = _block_means(lines, height, width, channels)
    return (np.rint(means) if images.dtype == np.uint8 else means).astype(images.dtype, copy=False)


@compiled
def _block_means(
    lines: NDArray[Any], height: int, width: int, channels: int
) -> NDArray[np.float32]:
    count, rows, length = lines.shape
    tops = np.arange(height + 1) * rows // height
    lefts = np.arange(width + 1) * (length // channels) // width
    means = np.empty((count, height, width, channels), np.float32)
    sums = np.empty(length, np.float32)
    for image in range(count):
        for y in range(height):
            sums[:] = 0
            for row in range(tops[y], tops[y + 1]):
                for index in range(length):
                    sums[index] += np.float32(lines[image, row, index])
            for x in range(width):
                area = np.float32((tops[y + 1] - tops[y]) * (lefts[x + 1] - lefts[x]))
                for channel in range(channels):
                    total = np.float32(0)
                    for column in range(lefts[x], lefts[x + 1]):
                        total += sums[np.uint64(column * channels + channel)]
                    means[image, y, x, channel] = total / area
    return means
