"""Read a map file of any format."""

import re

from waypost.errors import InvalidInput
from waypost.files import WorldFile
from waypost.maps.grid import MAX_CELLS, GridMap
from waypost.maps.images import IMAGE_SUFFIXES
from waypost.maps.ros_maps import read_ros_map
from waypost.maps.text_maps import parse_movingai_map, parse_text_map

MAX_TEXT_BYTES = MAX_CELLS + (1 << 20)


def read_map(file: WorldFile, *, as_mask: bool = False) -> GridMap:
    """A ROS map if the file is `.yaml` or `.yml`; else a MovingAI or text map, by its content."""
    suffix = file.path.suffix.lower()
    if suffix in (".yaml", ".yml"):
        return read_ros_map(file, as_mask=as_mask)
    if suffix in IMAGE_SUFFIXES:
        raise InvalidInput("BAD_MAP", f"{file.name} is an image; give the YAML file that names it")
    text = file.read(MAX_TEXT_BYTES).decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise InvalidInput("BAD_MAP", f"{file.name} is not UTF-8 text, so it is not a map")
    if re.match(r"\s*(type|height|width)\b", text, re.IGNORECASE):
        return parse_movingai_map(text, file.name)
    return parse_text_map(text, file.name)
