import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from waypost.abstraction.policy import UnknownObservation
from waypost.errors import WaypostError
from waypost.model import from_bytes
from waypost.pictures.abstraction import draw_gallery, draw_state_graph
from waypost.snapshot import Snapshot

LEFT, RIGHT = 0, 1


@pytest.fixture
def pictures(corridor):
    """A fresh picture of each cell."""
    return [corridor.reset(seed=100 + cell, options={"cell": cell})[0] for cell in range(6)]


def test_the_states_are_the_cells(corridor_model, pictures):
    report, found = corridor_model.report, corridor_model.locate(pictures)
    assert (report["keep"], report["states"], report["passed"]) == ("control", 6, True)
    assert report["next_state_accuracy"] == report["reward_explained"] == 1
    assert sorted(found.states) == list(range(6))
    assert found.confidence.min() > 0.99 and not found.unknown.any()
    assert corridor_model.scores(pictures).max() < 0.01  # A corridor has no decisions.
    assert corridor_model.mdp.solve(0.5).values[found.states[5]] == pytest.approx(2, abs=1e-3)


def test_every_kind_of_goal_gives_the_same_way(corridor_model, pictures):
    states = corridor_model.abstract_states(pictures)
    by_picture = corridor_model.policy(goal=[pictures[2]])
    assert by_picture.goal_states.tolist() == [states[2]]
    for policy in (
        by_picture,
        corridor_model.policy(goal_states={int(states[2])}),
        corridor_model.policy(rewards=np.arange(6) == states[2]),
    ):
        assert [policy.act(picture) for picture in pictures] == [RIGHT, RIGHT, 2, LEFT, LEFT, LEFT]
        assert policy.step(pictures[5], route=True).route == states[:1:-1].tolist()
    assert [corridor_model.policy().act(picture) for picture in pictures[:5]] == [RIGHT] * 5


@pytest.mark.parametrize("kind", ["noise", "black", "white", "inverted"])
def test_a_strange_observation_is_flagged_counted_and_refused(corridor_model, pictures, kind):
    strange = {
        "noise": np.random.default_rng(0).integers(256, size=(10, 30)),
        "black": np.zeros((10, 30)),
        "white": np.full((10, 30), 255),
        "inverted": 255 - pictures[0],
    }[kind]
    policy = corridor_model.policy(goal=pictures[:1])
    assert corridor_model.locate([pictures[0], strange]).unknown.tolist() == [False, True]
    with pytest.warns(UnknownObservation):
        policy.act(strange)
    assert policy.step(strange).distance > policy.step(pictures[1]).distance
    assert policy.unknown_count == 2
    with pytest.warns(UnknownObservation):
        corridor_model.policy(goal=[strange])
    for goal, observation in ((pictures[0], strange), (strange, pictures[0])):
        with pytest.raises(WaypostError) as caught:
            corridor_model.policy(goal=[goal], strict=True).act(observation)
        assert caught.value.reason == "UNKNOWN_OBSERVATION"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"goal": np.zeros((10, 30))}, r"goal has shape \(10, 30\), but should have \(N, 10, 30\)"),
        ({"goal": []}, "no observations"),
        ({"goal_states": [6]}, "from 0 to 5"),
        ({"goal_states": [0.5]}, "whole numbers"),
        ({"rewards": [1, 2]}, "6 states"),
        ({"rewards": [np.nan] * 6}, "NaN"),
        ({"goal_states": [0], "rewards": [0] * 6}, "only one"),
        ({"kind": "best"}, "kind must be"),
        ({"kind": "mean_q"}, "keep='values'"),
    ],
)
def test_a_bad_request_names_its_cause(corridor_model, arguments, message):
    with pytest.raises(WaypostError, match=message):
        corridor_model.policy(**arguments)


def test_a_saved_model_acts_without_torch(corridor_model, pictures, tmp_path):
    corridor_model.save(tmp_path / "corridor.waypost")
    np.save(tmp_path / "pictures.npy", pictures)
    script = (
        "import sys, numpy, waypost; pictures = numpy.load('pictures.npy');"
        "policy = waypost.load('corridor.waypost').policy(goal=pictures[3:4]);"
        "print(policy.act(pictures[0]), 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.split() == [str(RIGHT), "False"]


@pytest.mark.fuzz
def test_a_tampered_model_is_refused_or_still_works(corridor_model, pictures):
    whole, refused = Snapshot.unpack(corridor_model.to_bytes()), 0
    changes = (
        lambda a: a[:-1],
        lambda a: a[:0],
        lambda a: a[None],
        lambda a: a.ravel()[0].reshape(()),
        lambda a: a.astype(np.float64) * np.nan,
        lambda a: a.astype(np.int64) + 99,
        lambda a: -1 - a.astype(np.int64),
    )
    for name in [name for name in whole.arrays if not name.startswith("decisions/")]:
        for change in changes:
            data = Snapshot(whole.meta, whole.arrays | {name: change(whole.arrays[name])}).pack()
            try:
                model = from_bytes(data)
            except WaypostError as error:
                assert error.reason == "DAMAGED_MODEL"
                refused += 1
            else:
                assert 0 <= model.policy(goal_states=[0]).step(pictures[0], route=True).action < 3
                assert model.abstract_states(pictures).max() < model.state_count
    assert refused > 100


@pytest.mark.parametrize("draw", [draw_gallery, draw_state_graph])
def test_pictures_are_drawn(corridor_model, tmp_path, draw):
    draw(corridor_model, tmp_path / "picture.png")
    assert np.asarray(Image.open(tmp_path / "picture.png").convert("L")).std() > 5
