import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from waypost import WaypostError
from waypost.maps.text_maps import parse_movingai_map, parse_text_map
from waypost.methods.opening import open_world

TEXT = "#####\n#S .#\n#.#\n###\n"
MOVINGAI = "type octile\nheight 2\nwidth 4\nmap\n.GS@\nOTW.\n"

SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "trailing spaces": lambda text: text.replace("\n", " \t \n"),
    "blank lines": lambda text: f"\n  \n{text}\n\n",
    "no last newline": str.rstrip,
}


@pytest.fixture
def read(tmp_path):
    def read(text, name="a.txt"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return open_world(tmp_path / name)

    return read


def test_a_text_map_has_floor_spawns_and_wall_beyond_short_rows(read):
    grid = read(TEXT)
    assert np.argwhere(grid.free).tolist() == [[1, 1], [1, 2], [1, 3], [2, 1]]
    assert (grid.shape, grid.spawns, grid.moves) == ((4, 5), ((1, 1),), 4)


def test_a_movingai_swamp_is_ground_and_water_is_blocked(read):
    grid = read(MOVINGAI, "a.map")
    assert grid.free.tolist() == [[True, True, True, False], [False, False, False, True]]
    assert (grid.spawns, grid.moves) == ((), 8)


@pytest.mark.parametrize("text", [TEXT, MOVINGAI])
@pytest.mark.parametrize("change", SAVED_AS.values(), ids=SAVED_AS)
def test_how_a_file_was_saved_changes_nothing(read, text, change):
    clean, saved = read(text), read(change(text))
    assert np.array_equal(saved.cells, clean.cells)
    assert saved.spawns == clean.spawns


@pytest.mark.parametrize(
    ("text", "reason", "words"),
    [
        ("\n###\n#x#\n", "BAD_MAP", "line 3, column 2: unexpected 'x'"),
        (" \n\n", "BAD_MAP", "is empty"),
        (TEXT.encode("utf-16"), "BAD_MAP", "not UTF-8"),
        (MOVINGAI.replace("W", "?"), "BAD_MAP", "line 6, column 3"),
        (MOVINGAI.replace("OTW.", "OT"), "BAD_MAP", "line 6: the row has 2 cells"),
        (MOVINGAI.replace("height 2", "height 3"), "BAD_MAP", "has 2 rows"),
        (MOVINGAI.replace("width 4", "width -4"), "BAD_MAP", "'width'"),
        (MOVINGAI.replace("octile", "hex"), "BAD_MAP", "type octile"),
        ("type octile\nheight 30000\nwidth 30000\nmap\n", "MAP_TOO_LARGE", "30,000 x 30,000"),
        ("." * 30_000 + "\n." * 30_000, "MAP_TOO_LARGE", "30,000 x 30,001"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_map_is_refused_with_its_cause(read, text, reason, words):
    with pytest.raises(WaypostError, match=words) as caught:
        read(text)
    assert caught.value.reason == reason


def test_describe_counts_cells_and_regions():
    facts = parse_text_map("...#.\n###.#\n").describe()
    assert (facts["free"], facts["occupied"], facts["unknown"], facts["regions"]) == (5, 5, 0, 3)
    assert facts["largest_regions"][0] == {"cells": 3, "position": [1, 0]}


@pytest.mark.fuzz
@given(
    st.sampled_from([TEXT, MOVINGAI]), st.integers(0, 45), st.integers(0, 5), st.text(max_size=4)
)
def test_any_edit_gives_a_map_or_a_clean_error(text, at, removed, added):
    for parse in (parse_text_map, parse_movingai_map):
        try:
            facts = parse(text[:at] + added + text[at + removed :]).describe()
        except WaypostError as error:
            assert error.reason == "BAD_MAP"
            assert "\n" not in error.message
        else:
            assert facts["free"] + facts["occupied"] == facts["width"] * facts["height"]
