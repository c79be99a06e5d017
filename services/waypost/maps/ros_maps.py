"""ROS occupancy maps: a YAML file and the image that it names, read as Nav2's map server does."""

import io
import math
import struct
from contextlib import suppress
from typing import Any, Literal, Self

import numpy as np
import pydantic
import yaml
from numpy.typing import NDArray
from PIL import BmpImagePlugin, Image, JpegImagePlugin, PngImagePlugin, PpmImagePlugin

from waypost.errors import InvalidInput, LimitExceeded
from waypost.files import WorldFile
from waypost.maps.grid import FREE, MAX_CELLS, OCCUPIED, UNKNOWN, Frame, GridMap, check_size

IMAGE_SUFFIXES = (".pgm", ".pbm", ".ppm", ".png", ".bmp", ".jpg", ".jpeg")
MAX_YAML_BYTES = 64 << 10
MAX_YAML_DEPTH = 32
MAX_IMAGE_BYTES = 4 * MAX_CELLS + (1 << 20)

_UNEXPLORED_GREY = 205
_DECODERS = (
    PpmImagePlugin.PpmImageFile,
    PngImagePlugin.PngImageFile,
    BmpImagePlugin.BmpImageFile,
    JpegImagePlugin.JpegImageFile,
)


class _Metadata(pydantic.BaseModel):
    """The YAML's keys. Others are ignored."""

    image: str = pydantic.Field(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")
    resolution: float
    origin: tuple[float, float, float]
    negate: bool
    free_thresh: float = pydantic.Field(ge=0, le=1)
    occupied_thresh: float = pydantic.Field(ge=0, le=1)
    mode: Literal["trinary", "scale", "raw"] = "trinary"

    @pydantic.field_validator("origin", mode="before")
    @classmethod
    def _three_numbers(cls, value: Any) -> Any:
        if not isinstance(value, list) or len(value) != 3:
            raise ValueError("must be [x, y, yaw]")
        return ["nan" if str(part).lower() == ".nan" else part for part in map(_scalar, value)]

    @pydantic.field_validator("negate", mode="before")
    @classmethod
    def _integer_or_boolean(cls, value: Any) -> Any:
        with suppress(ValueError):
            return int(_scalar(value)) != 0
        return value

    @pydantic.field_validator("mode", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> str:
        return _scalar(value).lower() or "trinary"

    @pydantic.model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.mode != "raw" and self.free_thresh > self.occupied_thresh:
            raise ValueError("free_thresh must not be above occupied_thresh")
        return self


def _scalar(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("must not hold a list or a mapping")
    return value


class _Loader(yaml.BaseLoader):
    """Leaves every scalar a string, so that `5e-2` and `-nan` need no special case.

    It also shares what an alias names and expands no merge key, so nothing can blow up.
    """

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        """Readers disagree on whether the first or the last of a repeated key counts."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in _Metadata.model_fields:
                if key.value in seen:
                    problem = f"key {key.value!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_ros_map(file: WorldFile) -> GridMap:
    try:
        metadata = _Metadata.model_validate(_read_yaml(file))
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        key = f"key {first['loc'][0]!r}: " if first["loc"] else ""
        problem = (
            first["msg"].removeprefix("Value error, ").replace("Field required", "it is missing")
        )
        raise InvalidInput("BAD_MAP", f"{file.name}: {key}{problem}") from None
    x, y, yaw = metadata.origin
    try:
        frame = Frame(metadata.resolution, x, y, 0.0 if math.isnan(yaw) else yaw)
    except ValueError as error:
        raise InvalidInput("BAD_MAP", f"{file.name}: {error}") from None
    grey, see_through = _read_image(file.named(metadata.image))
    cells = _occupancy_of_greys(metadata)[grey]
    cells[see_through] = UNKNOWN
    return GridMap(file.name, cells, 8, (), frame)


def _read_yaml(file: WorldFile) -> dict[str, Any]:
    text = file.read(MAX_YAML_BYTES).decode("utf-8-sig", errors="replace")
    # yaml-cpp, which ROS reads with, takes a tab for a space, and web pages paste no-break ones.
    text = text.replace("\t", " ").replace("\xa0", " ")
    try:
        _check_nesting(text, file.name)
        content = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InvalidInput("BAD_MAP", f"{file.name}{line}: bad YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise InvalidInput("BAD_MAP", f"{file.name} is not YAML in UTF-8 text") from None
    if not isinstance(content, dict):
        problem = "it has no keys such as 'image' and 'resolution'"
        raise InvalidInput("BAD_MAP", f"{file.name} is not a ROS map: {problem}")
    return content


def _check_nesting(text: str, name: str) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_YAML_DEPTH:
            raise LimitExceeded("MAP_TOO_LARGE", f"{name} nests deeper than {MAX_YAML_DEPTH}")


def _read_image(file: WorldFile) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Each pixel's grey, and whether it is less than opaque."""
    data = file.read(MAX_IMAGE_BYTES)
    try:
        image = _read_header(data)
        check_size(file.name, *image.size)
        if image.mode.startswith("I"):  # 16 bits, which Pillow's conversions clip.
            grey = (np.asarray(image, np.int32) + 128) // 257
            return grey.astype(np.uint8), np.zeros(grey.shape, bool)
        if not image.has_transparency_data:
            return np.asarray(image.convert("L")), np.zeros(image.size[::-1], bool)
        pixels = np.asarray(image.convert("RGBA").convert("LA"))
        return pixels[..., 0], pixels[..., 1] < 255
    except (OSError, ValueError, SyntaxError, EOFError, IndexError, struct.error) as error:
        raise InvalidInput("BAD_MAP", f"cannot decode {file.name}: {error}") from None


def _read_header(data: bytes) -> Image.Image:
    # Unlike `Image.open`, the decoders leave the limit on size to us, and it is lower.
    for decoder in _DECODERS:
        with suppress(SyntaxError):
            return decoder(io.BytesIO(data))
    raise ValueError("it is not a PGM, PNG, BMP or JPEG image")


def _occupancy_of_greys(metadata: _Metadata) -> NDArray[np.uint8]:
    """The cell that each of the 256 greys stands for."""
    greys = np.arange(256)
    if metadata.mode == "raw":
        return np.where(greys <= OCCUPIED, greys, UNKNOWN).astype(np.uint8)
    darkness = (greys if metadata.negate else 255 - greys) / 255
    low, high = metadata.free_thresh, metadata.occupied_thresh
    cells = np.full(256, UNKNOWN, np.uint8)
    if metadata.mode == "scale" and low < high:
        cells[:] = np.rint(100 * (darkness - low).clip(0, high - low) / (high - low)).clip(1, 99)
    cells[darkness <= low] = FREE
    cells[darkness >= high] = OCCUPIED
    if metadata.mode == "trinary" and not metadata.negate:
        cells[_UNEXPLORED_GREY] = UNKNOWN  # A free_thresh of 0.25 would make it floor.
    return cells
