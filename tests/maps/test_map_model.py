import math
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import waypost
from waypost.methods.opening import open_world
from waypost.model import from_bytes
from waypost.pictures.floors import WALL, draw_map, rgb
from waypost.pictures.scores import ROUTE, draw_scores
from waypost.pictures.sketch import sketch
from waypost.snapshot import Snapshot

CROSS = "##.##\n##.##\nS....\n##.##\n##.##"


def test_a_crossroads_scores_log2_of_3_and_its_arms_nothing(text_model):
    scores = text_model(CROSS).scores([(2, 2), (1, 2), (2.2, 1.8)])
    assert scores == pytest.approx([math.log2(3), 0, math.log2(3)], abs=1e-5)


@pytest.mark.parametrize(
    ("positions", "reason"),
    [([(2, 2), (0, 0)], "POSITION_BLOCKED"), ([(5, 2)], "OUTSIDE_MAP"), ((2, 2), "BAD_POSITION")],
)
def test_a_position_with_no_state_is_refused(text_model, positions, reason):
    with pytest.raises(waypost.WaypostError) as caught:
        text_model(CROSS).scores(positions)
    assert caught.value.reason == reason


def test_a_position_in_the_margin_gets_the_nearest_state(flat):
    located = flat.locate([(2.025, 0.225), (2.025, 0.075)])
    assert located.states[0] == located.states[1]
    assert located.distance == pytest.approx([0, 0.15])
    assert not located.unknown.any()
    assert flat.scores([]).shape == (0,)


def test_a_saved_model_gives_the_same_answers_without_torch(flat, tmp_path):
    flat.save(tmp_path / "flat.waypost")
    script = (
        "import sys, waypost; model = waypost.load('flat.waypost'); model.warm();"
        "print(model.plan((1, 1), (6, 3)), model.report); assert 'torch' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed == f"{flat.plan((1, 1), (6, 3))} {flat.report}\n"


def test_value_iteration_on_the_models_mdp_agrees_with_its_plans(text_model):
    model = text_model(CROSS)
    solution = model.mdp.reaching(model.abstract_states([(4, 2)])).solve(discount=1)
    assert solution.values == pytest.approx(model.values((4, 2)))


def _forgeries(meta, arrays):
    """The stored model with one part changed, and a checksum that still matches."""
    for name, array in arrays.items():
        if name.startswith("estimator/"):
            for wrong in (array[:-1], array.ravel(), array.astype(float), array + 50, array * 0):
                yield Snapshot(meta, arrays | {name: wrong})
    grid = meta["estimator"]["grid"]
    for part in (meta["estimator"], meta["estimator"]["safety"], grid, grid["frame"] or {}):
        for key, right in part.items():
            for part[key] in (None, -1, 0, 1e308, 10**400, "4", [], {}, True, right):
                yield Snapshot(meta, arrays)


@pytest.mark.fuzz
def test_a_forged_model_is_refused_or_still_sound(text_model, ros_map):
    models = text_model(CROSS), waypost.train(ros_map(np.full((12, 12), 254, np.uint8)))
    refused = 0
    for model in models:
        stored = Snapshot.unpack(model.to_bytes())
        for forged in _forgeries(stored.meta, stored.arrays):
            try:
                opened = from_bytes(forged.pack())
            except waypost.WaypostError as error:
                assert error.reason == "DAMAGED_MODEL"
                refused += 1
            else:
                opened.warm()
                assert opened.plan(*opened.positions([0, opened.state_count - 1])).length > 0
    assert refused > 100


def _has(path, colour):
    return (np.asarray(Image.open(path).convert("RGB")) == rgb(colour)).all(axis=2).any()


def test_pictures_show_the_walls_and_the_route(flat, tmp_path):
    draw_map(flat.layout(), tmp_path / "map.png")
    draw_scores(flat, tmp_path / "route.png", flat.plan((1, 1), (6, 3)), [(2, 2, 0.2)])
    assert [_has(tmp_path / "map.png", colour) for colour in (WALL, ROUTE)] == [True, False]
    assert [_has(tmp_path / "route.png", colour) for colour in (WALL, ROUTE)] == [True, True]


def test_a_map_of_one_cell_is_drawn_whatever_its_name(tmp_path):
    (tmp_path / r"$\oops$.txt").write_text("#.")
    model = waypost.train(tmp_path / r"$\oops$.txt")
    draw_scores(model, tmp_path / "a.png", model.plan((1, 0), (1, 0)))
    assert _has(tmp_path / "a.png", WALL)


def test_a_sketch_is_the_map_itself_if_it_fits_and_keeps_thin_walls_if_not(text_model, flat_path):
    assert sketch(text_model(CROSS).layout(), 80) == CROSS
    rows = sketch(open_world(flat_path), 40).splitlines()
    assert (len(rows), len(rows[5])) == (13, 40)
    assert rows[5][19:21] == "##"
