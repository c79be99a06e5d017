"""ROS occupancy maps: a YAML file and the image that it names, read as Nav2's map server does."""

import json
import math
import re
from contextlib import suppress
from typing import Any, Literal, Self

import numpy as np
import pydantic
import yaml
from numpy.typing import NDArray

from waypost.errors import InvalidInput, LimitExceeded
from waypost.files import WorldFile
from waypost.maps.grid import FREE, OCCUPIED, UNKNOWN, Frame, GridMap
from waypost.maps.images import Pixels, read_image

MAX_YAML_BYTES = 64 << 10
MAX_YAML_DEPTH = 32

_UNEXPLORED_GREY = 205
_DRIFT = 5  # How many levels an editor's colour profile or JPEG may have moved that grey.
_STRAY_SHARE = 0.1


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


def read_ros_map(file: WorldFile, *, as_mask: bool = False) -> GridMap:
    """A mask's unknown cells restrict nothing, so `as_mask` takes doubtful pixels for zones."""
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
    pixels = read_image(file.named(metadata.image))
    return GridMap(file.name, _cells(pixels, metadata, as_mask), 8, (), frame)


def _read_yaml(file: WorldFile) -> dict[str, Any]:
    data = file.read(MAX_YAML_BYTES)
    text = data.decode(json.detect_encoding(data), errors="replace")  # YAML's rule is JSON's.
    # yaml-cpp, which ROS reads with, skips directives such as OpenCV's %YAML:1.0, and takes a tab
    # for a space. Web pages paste no-break spaces, and some tools pad a file with control codes.
    text = re.sub(r"(?m)^%.*|[\0-\t\v\f\x0e-\x1f\x7f-\xa0]", " ", text)
    try:
        _check_nesting(text, file.name)
        content = next(yaml.load_all(text, _Loader), None)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InvalidInput("BAD_MAP", f"{file.name}{line}: bad YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise InvalidInput("BAD_MAP", f"{file.name} is not YAML") from None
    if not isinstance(content, dict):
        problem = "it has no keys such as 'image' and 'resolution'"
        raise InvalidInput("BAD_MAP", f"{file.name} is not a ROS map: {problem}")
    return content


def _check_nesting(text: str, name: str) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.DocumentEndEvent):  # Only the first document is read.
            return
        if depth > MAX_YAML_DEPTH:
            raise LimitExceeded("MAP_TOO_LARGE", f"{name} nests deeper than {MAX_YAML_DEPTH}")


def _cells(pixels: Pixels, metadata: _Metadata, as_mask: bool) -> NDArray[np.uint8]:
    """The most restrictive of the ways to read each pixel."""
    readings = [_occupancy_of_greys(metadata, grey)[grey] for grey in pixels.greys]
    if pixels.alpha is None:
        return readings[0]
    cells = np.maximum(*readings)
    if as_mask:  # An unknown reading gives way to a cost, and paint that reads as neither closes.
        cells = np.where(cells == UNKNOWN, np.minimum(*readings), cells)
        doubtful = (readings[0] == UNKNOWN) | (readings[1] == UNKNOWN)
        cells[doubtful & pixels.coloured] = OCCUPIED
    else:
        cells[pixels.alpha < 255] = UNKNOWN
    cells[(readings[0] == OCCUPIED) | (readings[1] == OCCUPIED)] = OCCUPIED
    cells[pixels.alpha == 0] = UNKNOWN  # Such a pixel's colour is whatever the editor left there.
    return cells


def _occupancy_of_greys(metadata: _Metadata, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The cell that each of the 256 greys stands for."""
    greys = np.arange(256)
    if metadata.mode == "raw":
        return np.where(greys <= OCCUPIED, greys, UNKNOWN).astype(np.uint8)
    darkness = (greys if metadata.negate else 255 - greys) / 255
    low, high = metadata.free_thresh, metadata.occupied_thresh
    cells = np.full(256, UNKNOWN, np.uint8)
    if metadata.mode == "scale" and low < high:
        cells[:] = np.rint(100 * (darkness - low).clip(0, high - low) / (high - low))
    cells[darkness <= low] = FREE
    if metadata.mode == "trinary" and not metadata.negate:  # A free_thresh of 0.25 makes it floor.
        separates = cells[_UNEXPLORED_GREY] == UNKNOWN and _lighter_greys_are_stray(image)
        cells[_UNEXPLORED_GREY - _DRIFT : _UNEXPLORED_GREY + 1 + _DRIFT * (not separates)] = UNKNOWN
    cells[darkness >= high] = OCCUPIED
    return cells


def _lighter_greys_are_stray(image: NDArray[np.uint8]) -> bool:
    """Whether the greys just above the unexplored one are few, and nowhere fill 3 × 3 pixels.

    They are then a mapper's own estimates for cells that it barely saw, and no editor's work.
    """
    lighter = (image > _UNEXPLORED_GREY) & (image <= _UNEXPLORED_GREY + _DRIFT)
    if np.count_nonzero(lighter) > _STRAY_SHARE * np.count_nonzero(image == _UNEXPLORED_GREY):
        return False
    columns = lighter[:-2] & lighter[1:-1] & lighter[2:]
    return not (columns[:, :-2] & columns[:, 1:-1] & columns[:, 2:]).any()
