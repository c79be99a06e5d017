"""Maps drawn in letters: Waypost's own text maps, and MovingAI's `.map` files."""

import re

import numpy as np
from numpy.typing import NDArray

from waypost.errors import InvalidInput, LimitExceeded
from waypost.maps.grid import MAX_SIDE, GridMap, check_size

MAX_SPAWNS = 1_000_000
_MAX_LINES = 2 * MAX_SIDE


def parse_text_map(text: str, name: str = "map") -> GridMap:
    """`#` is a wall, `.` or a space is floor, and `S` is floor with a spawn."""
    first, rows = _rows(text, name)
    check_size(name, max(map(len, rows)), len(rows))
    letters = _letters(rows, first, "#. S", "a text map has only '#', '.', ' ' and 'S'", name)
    if text.count("S") > MAX_SPAWNS:
        raise LimitExceeded("MAP_TOO_LARGE", f"{name} has more than {MAX_SPAWNS:,} spawns")
    spawns = tuple((column, row) for row, column in np.argwhere(letters == ord("S")).tolist())
    return GridMap.from_floor(name, _among(letters, b". S"), 4, spawns)


def parse_movingai_map(text: str, name: str = "map") -> GridMap:
    """A header, then rows in which `.`, `G` and `S` are ground."""
    first, lines = _rows(text, name)
    words = [line.lower().split(maxsplit=1) for line in lines[:16]]
    if ["map"] not in words:
        raise InvalidInput("BAD_MAP", f"{name} has no line 'map' after its header")
    end = words.index(["map"])
    header = {entry[0]: entry[1] for entry in words[:end] if len(entry) == 2}
    if header.get("type") != "octile":
        raise InvalidInput("BAD_MAP", f"{name} must have 'type octile' in its header")
    width, height = _side(header, "width", name), _side(header, "height", name)
    check_size(name, width, height)

    start = next((i for i in range(end + 1, len(lines)) if lines[i]), len(lines))
    first, rows = first + start, lines[start:]
    if len(rows) != height:
        raise InvalidInput("BAD_MAP", f"{name} has {len(rows)} rows, but its height is {height}")
    for number, row in enumerate(rows, first):
        if len(row) != width:
            problem = f"the row has {len(row)} cells, but the width is {width}"
            raise InvalidInput("BAD_MAP", f"{name}, line {number}: {problem}")
    letters = _letters(rows, first, ".GS@OTW", "a MovingAI map has only . G S @ O T W", name)
    return GridMap.from_floor(name, _among(letters, b".GS"), 8)


def _side(header: dict[str, str], key: str, name: str) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,17}", header.get(key, "")[:40]):
        raise InvalidInput("BAD_MAP", f"{name} needs a positive whole '{key}' in its header")
    return int(header[key][:40])


def _rows(text: str, name: str) -> tuple[int, list[str]]:
    """The lines from the first to the last that is not blank, and the number of the first."""
    if max(text.count("\n"), text.count("\r")) > _MAX_LINES:
        raise LimitExceeded("MAP_TOO_LARGE", f"{name} has more than {MAX_SIDE:,} rows")
    lines = [line.rstrip() for line in text.replace("\r\n", "\n").replace("\r", "\n").split("\n")]
    filled = [index for index, line in enumerate(lines) if line]
    if not filled:
        raise InvalidInput("BAD_MAP", f"{name} is empty")
    return filled[0] + 1, lines[filled[0] : filled[-1] + 1]


def _letters(rows: list[str], first: int, known: str, hint: str, name: str) -> NDArray[np.uint8]:
    """The rows as ASCII codes, with 0 beyond the end of a short one."""
    stranger = re.compile(f"[^{re.escape(known)}]")
    letters = np.zeros((len(rows), max(map(len, rows))), np.uint8)
    for index, row in enumerate(rows):
        if found := stranger.search(row):
            place = f"{name}, line {first + index}, column {found.start() + 1}"
            raise InvalidInput("BAD_MAP", f"{place}: unexpected {found.group()!r}; {hint}")
        letters[index, : len(row)] = np.frombuffer(row.encode(), np.uint8)
    return letters


def _among(letters: NDArray[np.uint8], wanted: bytes) -> NDArray[np.bool_]:
    return np.isin(np.arange(256), list(wanted))[letters]
