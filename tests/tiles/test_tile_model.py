"""A model of a noisy tile world, as its user meets it."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import waypost
from testkit.tile_worlds import Vault
from waypost.abstraction.policy import UnknownObservation
from waypost.model import from_bytes
from waypost.model.evaluation import evaluate
from waypost.pictures.levels import draw_level
from waypost.snapshot import Snapshot

KINDS = {".": Vault.FLOOR, "#": Vault.WALL, "O": Vault.PIT, "k": Vault.KEY, "D": Vault.DOOR}
FORK = """
    #########
    #A.....k#
    ####.####
    ####.####
    ####.####
    ####D####
    #########
"""


def drawn(env, text, holding=False):
    """The observation of a level given as text."""
    rows = [[KINDS.get(letter, Vault.AGENT) for letter in row] for row in text.split()]
    image = env.unwrapped.paint(np.array(rows))
    return {"image": image, "beside": np.array([holding, 0], np.float32)}


def wins(policy, env, seed):
    observation, done = env.reset(seed=seed)[0], False
    while not done:
        observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
        done = terminated or truncated
    return reward > 0


def reason(call, *arguments, **keywords):
    with pytest.raises(waypost.WaypostError) as caught:
        call(*arguments, **keywords)
    return caught.value.reason


def test_auto_finds_the_tiles_and_merges_the_two_looks_of_the_floor(vault_model):
    report = vault_model.report
    assert (report["estimator"], report["passed"]) == ("tiles", True)
    assert (report["tile_pixels"], report["grid"]) == ([4, 5], [6, 6])
    assert report["transitions"] <= 5000
    assert report["played"]["return"] == pytest.approx(report["played"]["predicted"], abs=0.05)
    assert len(set(vault_model.estimator.merged[:7])) == 6


@pytest.mark.parametrize("size", [6, 12])
def test_it_wins_unseen_levels_of_any_size_once_stored(vault_model, vault, size):
    policy, env = from_bytes(vault_model.to_bytes()).policy(), vault(size)
    assert sum(wins(policy, env, seed) for seed in range(20)) >= 19


def test_evaluate_plays_a_larger_grid(vault_model, vault):
    scores = evaluate(vault_model, vault(9), episodes=10)
    assert scores["vi"].mean > 0.5 > scores["random"].mean


def test_a_goal_is_reached_by_a_shortest_route(vault_model, vault):
    start = drawn(vault(), FORK)
    goal = drawn(vault(), FORK.replace("A", ".").replace("####.####", "####A####", 1))
    step = vault_model.policy(goal=[goal]).step(start, route=True)
    assert (step.action, step.route) == (0, [10, 11, 12, 13, 22])


def test_what_cannot_be_planned_is_refused_with_its_cause(vault_model, vault):
    start, other = drawn(vault(), FORK), drawn(vault(), FORK.replace("k", "O"))
    assert reason(vault_model.policy(goal=[other]).act, start) == "NO_PATH"
    assert reason(vault_model.policy(max_states=8).act, start) == "SEARCH_BUDGET"
    assert reason(vault_model.policy(goal=[start]).act, vault().reset()[0]) == "BAD_OBSERVATION"
    assert reason(vault_model.policy, goal_states=[1]) == "UNSUPPORTED"
    cropped = start | {"image": start["image"][:-1]}
    assert reason(vault_model.policy().act, cropped) == "BAD_OBSERVATION"
    huge = start | {"image": np.zeros((4 + 4 * 70, 4 + 5 * 70, 3), np.uint8)}
    assert reason(vault_model.policy().act, huge) == "OBSERVATION_TOO_LARGE"


def test_a_tile_never_seen_is_unknown(vault_model, vault):
    strange = drawn(vault(), FORK)
    strange["image"][3:7, 3:8] = (255, 0, 255)
    assert vault_model.locate([drawn(vault(), FORK), strange]).unknown.tolist() == [False, True]
    assert reason(vault_model.policy(strict=True).act, strange) == "UNKNOWN_OBSERVATION"
    with pytest.warns(UnknownObservation):
        vault_model.policy().act(strange)


def test_one_picture_gives_the_decisions_of_its_level(vault_model, vault, tmp_path):
    level = vault_model.unroll(drawn(vault(), FORK))
    (point,) = level.decision_points()
    assert (point.position, len(point.exits)) == ((4, 1), 3)
    assert level.scores[1, 4] > 0 == level.scores[1, 1]
    assert np.isnan(level.scores[0]).all()
    # Six steps to the key, and seven more to the door.
    assert level.mdp.solve(1.0).values[0] == pytest.approx(1 - 13 * 0.01, abs=1e-4)
    at_fork = drawn(vault(), FORK.replace("A....", "...A."))
    assert (vault_model.scores([drawn(vault(), FORK), at_fork]) > 0).tolist() == [False, True]
    draw_level(level, tmp_path / "level.png")
    assert Image.open(tmp_path / "level.png").width > 300


def test_it_acts_without_torch_or_gymnasium(vault_model, vault, tmp_path):
    vault_model.save(tmp_path / "model")
    np.savez(tmp_path / "seen", **drawn(vault(), FORK))
    program = (
        "import sys, numpy, waypost;"
        "print(waypost.load('model').policy().act(dict(numpy.load('seen.npz'))),"
        "{'torch', 'gymnasium'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert result.stdout.split() == [b"0", b"set()"], result.stderr


def test_an_altered_file_is_refused_or_still_safe(vault_model, vault):
    stored, rng = Snapshot.unpack(vault_model.to_bytes()), np.random.default_rng(0)
    names = [name for name in stored.arrays if name.startswith("estimator/")]
    refused = 0
    for name in names * 4:
        array = stored.arrays[name].copy()
        array.flat[rng.integers(array.size)] = np.int64(rng.choice([-2, 0, 1, 255, 10**6])).astype(
            array.dtype
        )
        altered = array[:-1] if rng.random() < 0.2 else array
        try:
            model = from_bytes(Snapshot(stored.meta, stored.arrays | {name: altered}).pack())
            model.policy(max_states=500).step(drawn(vault(), FORK))
        except waypost.WaypostError as error:
            refused += error.reason == "DAMAGED_MODEL"
    assert refused >= len(names) / 2


def test_it_is_served(client, vault_model, vault):
    client.import_model("vault", vault_model.to_bytes())
    assert wins(client.policy("vault"), vault(8), seed=1)
    at_fork = {k: v[None] for k, v in drawn(vault(), FORK.replace("A....", "...A.")).items()}
    assert client.scores("vault", at_fork) == pytest.approx(vault_model.scores(at_fork))
