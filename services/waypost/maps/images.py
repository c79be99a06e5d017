"""Decode a map's image into greys, in each of the ways that versions of ROS do."""

import io
import struct
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import (
    BmpImagePlugin,
    Image,
    JpegImagePlugin,
    PngImagePlugin,
    PpmImagePlugin,
    TiffImagePlugin,
)

from waypost.errors import InvalidInput
from waypost.files import WorldFile
from waypost.maps.grid import MAX_CELLS, check_size

IMAGE_SUFFIXES = (".pgm", ".pbm", ".ppm", ".pnm", ".png", ".bmp", ".jpg", ".jpeg", ".tif", ".tiff")
MAX_IMAGE_BYTES = 4 * MAX_CELLS + (1 << 20)

_DECODERS = (
    PpmImagePlugin.PpmImageFile,
    PngImagePlugin.PngImageFile,
    BmpImagePlugin.BmpImageFile,
    JpegImagePlugin.JpegImageFile,
    TiffImagePlugin.TiffImageFile,
)
_DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, LookupError, TypeError)
_LEAST_CHROMA = 32  # JPEG and colour profiles tint a grey by fewer levels than this.

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class Pixels:
    greys: tuple[Bytes, ...]
    """For a colour image, its luma, which recent Nav2 reads, and the mean, which Humble does."""
    alpha: Bytes | None = None
    coloured: NDArray[np.bool_] | None = None


def read_image(file: WorldFile) -> Pixels:
    data = file.read(MAX_IMAGE_BYTES)
    try:
        image = _read_header(data)
        check_size(file.name, *image.size)
        return _pixels(image)
    except (*_DECODING_ERRORS, OverflowError, struct.error, Image.DecompressionBombError) as error:
        raise InvalidInput("BAD_MAP", f"cannot decode {file.name}: {error}") from None


def _read_header(data: bytes) -> Image.Image:
    # Unlike `Image.open`, the decoders leave the limit on size to us, and it is lower.
    for decoder in _DECODERS:
        with suppress(SyntaxError):
            return decoder(io.BytesIO(data))
    raise ValueError("it is not a PGM, PNG, BMP, JPEG or TIFF image")


def _pixels(image: Image.Image) -> Pixels:
    if image.mode == "F" or (image.mode == "I" and image.format == "TIFF"):
        raise ValueError("its samples are not unsigned integers of 1, 8 or 16 bits")
    if image.mode.startswith("I"):  # 16 bits, which Pillow's conversions clip.
        return Pixels((((np.asarray(image, np.int32) + 128) // 257).astype(np.uint8),))
    if image.mode in ("1", "L") and not image.has_transparency_data:
        return Pixels((np.asarray(image.convert("L")),))
    image = image.convert("RGBA")
    red, green, blue, alpha = map(np.asarray, image.split())
    mean = ((red.astype(np.uint16) + green + blue + 1) // 3).astype(np.uint8)
    chroma = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    return Pixels((np.asarray(image.convert("L")), mean), alpha, chroma >= _LEAST_CHROMA)
