"""One `Model`, whatever it was learned from."""

import multiprocessing
from operator import methodcaller
from pathlib import Path

import pytest

import waypost

FORMAT1 = Path(__file__).parent / "fixtures" / "format1"
NAMES = sorted(path.stem for path in FORMAT1.glob("*.waypost"))


def load(name):
    return waypost.load(FORMAT1 / f"{name}.waypost")


def test_every_model_is_of_one_class_and_can_be_sent_to_another_process():
    models = [load(name) for name in NAMES]
    for model in models:
        model.warm()
        assert type(model) is waypost.Model
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        points = pool.map(methodcaller("decision_points"), models)
    assert points == [model.decision_points() for model in models]


def test_an_iterator_outlives_the_model_that_gave_it():
    columns = load("text_routes").cost_columns([(0, 2), (5, 4)])
    assert [column.tolist() for column in columns] == [[0, 7], [7, 0]]


@pytest.mark.parametrize(
    ("name", "call", "advice"),
    [
        ("text_routes", methodcaller("policy"), "a simulator or a log"),
        ("text_routes", methodcaller("plan_mission"), "a MiniGrid world"),
        ("minigrid_routes", methodcaller("guide", (1, 3), (3, 3)), "a map"),
        ("lake_control", methodcaller("plan", (0, 0), (1, 1)), "a map"),
        ("stepped_options", methodcaller("route_graph"), "a map"),
    ],
)
def test_a_verb_whose_part_is_missing_says_what_would_provide_it(name, call, advice):
    with pytest.raises(waypost.WaypostError, match=f"train on {advice}") as caught:
        call(load(name))
    assert caught.value.reason == "UNSUPPORTED"


def test_a_mission_is_served(client):
    model = load("minigrid_routes")
    client.import_model("mission", model.to_bytes())
    for start in (None, (1, 2, 0)):
        assert client.plan_mission("mission", start).actions == model.plan_mission(start).actions
