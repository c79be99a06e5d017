import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from waypost import WaypostError
from waypost.files import WorldFile
from waypost.maps.grid import UNKNOWN, Frame, GridMap
from waypost.maps.reading import read_map
from waypost.methods.opening import open_world
from waypost_client.uploads import Upload

GREYS = [[0, 89, 90, 100, 199, 205, 211, 254]]
U = UNKNOWN
TRINARY = [[100, 100, U, U, U, U, 0, 0]]


@pytest.mark.parametrize(
    ("keys", "cells"),
    [
        ({}, TRINARY),
        ({"free_thresh": 0.25}, [[100, 100, U, U, 0, U, 0, 0]]),
        ({"free_thresh": 0.22, "occupied_thresh": 1}, [[100, U, U, U, 0, U, 0, 0]]),
        ({"negate": 1}, [[0, U, U, U, 100, 100, 100, 100]]),
        ({"negate": "True"}, [[0, U, U, U, 100, 100, 100, 100]]),
        ({"negate": "false", "mode": "Trinary", "extra": "{a: [1]}"}, TRINARY),
        ({"mode": "scale"}, [[100, 100, 99, 91, 5, 0, 0, 0]]),
        ({"mode": "raw", "negate": 1}, [[0, 89, 90, 100, U, U, U, U]]),
        ({"image": "/home/someone/maps/map.pgm"}, TRINARY),
        ({"resolution": "\xa00.05"}, TRINARY),
        ({"image": r"C:\maps\map.pgm"}, TRINARY),
        ({"image": "\tmap.pgm\t# saved by hand"}, TRINARY),
    ],
)
def test_greys_become_cells_by_nav2s_rules(ros_map, keys, cells):
    assert open_world(ros_map(GREYS, **keys)).cells.tolist() == cells


@pytest.mark.parametrize("yaw", ["-nan", "nan", ".nan", "0"])
def test_numbers_load_as_savers_write_them(ros_map, yaw):
    grid = open_world(ros_map(GREYS, resolution="5e-2", origin=f"[-1, 2.5e+0, {yaw}]"))
    assert grid.frame == Frame(0.05, -1, 2.5, 0)


def test_every_kind_of_image_gives_the_same_cells(ros_map, tmp_path):
    grey = np.array(GREYS, np.uint8)
    colour = np.dstack([grey] * 3)
    for pixels in (grey, colour, grey.astype(np.uint16) * 257, np.dstack([colour, 0 * grey + 255])):
        assert open_world(ros_map(pixels, suffix=".png")).cells.tolist() == TRINARY
    Image.fromarray(grey).convert("P").save(tmp_path / "palette.png")
    (tmp_path / "plain.pgm").write_text("P2\n# note\n8 1\n255\n" + " ".join(map(str, GREYS[0])))
    Image.fromarray(grey).save(tmp_path / "packed.tif", compression="tiff_lzw")
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.tiff")
    for image in ("palette.png", "plain.pgm", "packed.tif", "deep.tiff"):
        assert open_world(ros_map(GREYS, image=image)).cells.tolist() == TRINARY


def test_a_pixel_that_is_not_opaque_is_unknown(ros_map):
    pixels = [[(254, 254, 254, 255), (254, 254, 254, 254), (0, 0, 0, 0)]]
    assert open_world(ros_map(pixels, suffix=".png")).cells.tolist() == [[0, U, U]]


def test_a_colour_takes_the_most_restrictive_of_its_readings(ros_map):
    green, yellow, blue, ivory = (0, 255, 0), (255, 255, 0), (0, 0, 255), (255, 255, 240)
    path = ros_map([[green, yellow, blue, ivory]], suffix=".png")
    assert open_world(path).cells.tolist() == [[100, U, 100, 0]]


@pytest.mark.parametrize("free_thresh", [0.196, 0.25])
@pytest.mark.parametrize("moved", [200, 204, 206, 210])
def test_unexplored_grey_stays_unknown_after_an_editor_moves_it(ros_map, moved, free_thresh):
    whole, patch = np.full((30, 30), moved, np.uint8), np.full((30, 30), 205, np.uint8)
    patch[5:8, 5:8] = moved
    for grey in (whole, patch):
        assert (open_world(ros_map(grey, free_thresh=free_thresh)).cells == U).all()


def test_a_mappers_stray_light_greys_are_read_by_its_own_threshold(ros_map):
    grey = np.full((30, 30), 205, np.uint8)
    grey[5, 5:9] = 208
    assert open_world(ros_map(grey)).free.sum() == 4
    assert open_world(ros_map(grey, free_thresh=0.25)).free.sum() == 0


@pytest.mark.parametrize(
    ("before", "after", "encoding"),
    [
        ("%YAML:1.0\n", "", "utf-8"),
        ("%YAML:1.0\n---\n", "...\n---\n[", "utf-8"),
        ("# café\n", "\0\0\x1a", "latin-1"),
        *[("", "", encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")],
    ],
)
def test_yaml_that_ros_reads_loads_and_is_uploaded_whole(ros_map, before, after, encoding):
    path = ros_map(GREYS)
    path.write_bytes((before + path.read_text() + after).encode(encoding))
    assert open_world(path).cells.tolist() == TRINARY
    (upload := Upload()).add("world", path)
    assert {chunk.path for chunk in upload.chunks()} == {"world/map.yaml", "world/map.pgm"}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"origin": "[nan, 0, 0]"}, "origin x"),
        ({"origin": "[0, .nan, 0]"}, "origin y"),
        ({"origin": "[0, 0]"}, r"'origin': must be \[x, y, yaw\]"),
        ({"resolution": 0}, "resolution must be"),
        ({"resolution": "0,05"}, "'resolution'"),
        ({"resolution": None}, "'resolution'"),
        ({"free_thresh": 0.9}, "free_thresh must not be above"),
        ({"negate": "0\nresolution: 0.1"}, "line 5.*'resolution' is given twice"),
        ({"mode": "binary"}, "'mode'"),
        ({"negate": "[[]]"}, "'negate'"),
        ({"origin": "[0, 0"}, "line 4: bad YAML"),
        ({"image": "gone.pgm"}, "names 'gone.pgm', which was not found"),
        ({"image": "map.yaml"}, "not a PGM, PNG"),
        ({"extra": "[" * 5000}, "nests deeper"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_yaml_is_refused_with_its_cause(ros_map, keys, words):
    with pytest.raises(WaypostError, match=words):
        open_world(ros_map(GREYS, **keys))


def test_an_image_alone_is_refused_with_a_hint(ros_map):
    with pytest.raises(WaypostError, match="give the YAML"):
        open_world(ros_map(GREYS).with_suffix(".pgm"))


def test_aliases_are_never_expanded(ros_map):
    layers = {f"k{n}": f"&a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 40)}
    path = ros_map(GREYS, origin=None, k0="&a0 [x]", **layers)
    path.write_text(path.read_text() + "origin: [*a39, *a39, *a39]\nmode: *a39\n")
    with pytest.raises(WaypostError, match="must not hold a list"):
        open_world(path)


def _png_header(side):
    header = b"IHDR" + struct.pack(">2I5B", side, side, 8, 0, 0, 0, 0)
    chunk = struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    return b"\x89PNG\r\n\x1a\n" + chunk + struct.pack(">I", 0) + b"IDAT"


@pytest.mark.parametrize("header", [b"P5 9000 9000 255\n", _png_header(9000), _png_header(10**6)])
def test_a_huge_image_is_refused_from_its_header_alone(ros_map, tmp_path, header):
    (tmp_path / "huge.png").write_bytes(header)
    with pytest.raises(WaypostError) as caught:
        open_world(ros_map(GREYS, image="huge.png"))
    assert caught.value.reason == "MAP_TOO_LARGE"


def test_an_uploaded_yaml_reads_nothing_outside_its_folder(ros_map, tmp_path):
    outside = ros_map(GREYS, image=tmp_path / "map.pgm")
    (tmp_path / "upload").mkdir()
    uploaded = outside.rename(tmp_path / "upload" / "map.yaml")
    assert read_map(WorldFile(uploaded)).cells.tolist() == TRINARY
    with pytest.raises(WaypostError, match="not found"):
        read_map(WorldFile(uploaded, uploaded=True))


@pytest.mark.fuzz
@pytest.mark.filterwarnings("ignore::UserWarning")  # Pillow's, on damaged TIFF tags.
@pytest.mark.parametrize("damaged", ["map.yaml", "map.pgm", "map.png", "map.bmp", "map.tif"])
def test_any_damage_gives_a_map_or_a_clean_error(ros_map, tmp_path, damaged):
    path = ros_map(GREYS, suffix=damaged[3:].replace(".yaml", ".pgm"))
    clean, random, refused = (tmp_path / damaged).read_bytes(), np.random.default_rng(0), 0
    for _ in range(300):
        at = random.integers(min(len(clean), 120))
        noise = random.bytes(random.integers(3))
        (tmp_path / damaged).write_bytes(clean[:at] + noise + clean[at + random.integers(3) :])
        try:
            open_world(path).describe()
        except WaypostError as error:
            assert "\n" not in error.message
            refused += 1
    assert 0 < refused < 300


def test_a_cells_centre_follows_the_origin_and_yaw():
    grid = GridMap("a", np.zeros((2, 3), np.uint8), frame=Frame(0.5, 10, 20, np.pi / 2))
    assert grid.to_positions([(0, 1), (2, 0)]).tolist() == [[9.75, 20.25], [9.25, 21.25]]
    assert grid.extent() == [[9, 10], [20, 21.5]]


def test_a_position_on_a_border_belongs_to_the_cell_above_and_right_of_it():
    grid = GridMap("a", np.zeros((10, 10), np.uint8), frame=Frame(0.05))
    assert grid.to_cells([(0, 0), (0.15, 0.15), (0.35, 0.3)]).tolist() == [[0, 9], [3, 6], [7, 3]]


@given(
    st.builds(Frame, st.floats(0.005, 2), *[st.floats(-1e6, 1e6)] * 2, st.floats(-7, 7)),
    st.tuples(st.integers(0, 40), st.integers(0, 30)),
    st.tuples(st.floats(-0.499, 0.499), st.floats(-0.499, 0.499)),
)
def test_position_to_cell_to_position_round_trips(frame, cell, offset):
    grid = GridMap("a", np.zeros((31, 41), np.uint8), frame=frame)
    position = grid.to_positions([np.add(cell, offset)])
    assert grid.to_cells(position).tolist() == [list(cell)]
    distance = np.linalg.norm(grid.to_positions([cell]) - position)
    assert distance == pytest.approx(np.hypot(*offset) * frame.resolution, abs=1e-8)
