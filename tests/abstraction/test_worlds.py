import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

from waypost.errors import WaypostError
from waypost.experience.observations import ObservationSpec
from waypost.experience.rollout import collect
from waypost.experience.simulator import Simulator
from waypost.run import Run
from waypost.worlds.envs.shapes import LEVEL
from waypost.worlds.envs.shapes_tasks import GOALS

OURS = [name for name in gymnasium.registry if name.startswith("Waypost/")]


@pytest.mark.parametrize("name", OURS)
def test_every_world_keeps_the_contract(name):
    check_env(gymnasium.make(name).unwrapped, skip_render_check=True)
    simulator = Simulator.from_id(name, registered_only=True)
    first, again, other = (collect(simulator, 120, seed, Run()) for seed in (1, 1, 2))
    assert simulator.default_method == "abstraction"
    assert np.bincount(first.episodes).max() <= simulator.horizon
    assert first.frame_count == len(first) + first.episodes[-1] + 1
    np.testing.assert_equal(first.frames, again.frames)
    assert any(
        (first.frames[part][:100] != other.frames[part][:100]).any() for part in first.frames
    )


def test_column_world_pays_for_leaving_the_right_column():
    steps = collect(Simulator.from_id("Waypost/ColumnWorld-v0"), 300, 0, Run())
    in_right_column = steps.frames[""][steps.before][:, :, 2].sum((1, 2))
    np.testing.assert_array_equal(steps.rewards[:, 0], in_right_column)


@pytest.mark.parametrize(
    ("cells", "goals"),
    [
        ([0, 2, 15], set()),
        ([3, 4], set()),
        ([5, 5, 5], {"2S", "3S"}),
        ([5, 5, 6], {"2S", "2R", "3ST"}),
        ([1, 5, 9], {"2R", "3R"}),
        ([1, 5, 5, 9], {"2S", "2R"}),
        ([0, 0, 10, 10], {"2S", "2&2S"}),
        ([3, 6, 9], {"2D", "3D"}),
        ([0, 3, 5], set()),
        ([3, 0, 5], {"2D"}),
    ],
)
def test_shapes_goals(cells, goals):
    assert {task for task, holds in GOALS.items() if holds(cells)} == goals


def test_stacking_shows_in_the_image_and_ends_the_task():
    env = gymnasium.make("Waypost/ShapesWorld-2S-v0")
    env.reset(seed=0, options={"cells": [0, 5, 15]})
    assert env.step(1)[0]["hand"] == 0
    held, *_ = env.step(0)
    assert held["hand"] == 1 and not held["image"][:16, :16].any()
    stacked, reward, terminated, _, _ = env.step(5)
    assert (reward, terminated) == (10, True)
    assert round(stacked["image"][16:32, 16:32].max() / LEVEL) == 2


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("Taxi-v4?colour=red", "BAD_WORLD"),
        ("Nowhere-v0", "UNKNOWN_WORLD"),
        ("a b", "UNKNOWN_WORLD"),
    ],
)
def test_bad_ids_are_refused(name, reason):
    with pytest.raises(WaypostError) as caught:
        Simulator.from_id(name)
    assert caught.value.reason == reason


def test_a_remote_id_imports_nothing(tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(WaypostError, match="no environment is registered"):
        Simulator.from_id("planted:CartPole-v1", registered_only=True)


def test_an_observation_drawn_into_one_array_is_copied(corridor):
    canvas = np.zeros((10, 30), np.uint8)

    def reuse(observation):
        canvas[:] = observation
        return canvas

    reusing = gymnasium.wrappers.TransformObservation(corridor, reuse, None)
    plain, reused = (collect(Simulator.from_env(env), 50, 0, Run()) for env in (corridor, reusing))
    np.testing.assert_equal(plain.frames, reused.frames)


def test_held_out_episodes_share_no_frame_with_training(corridor):
    steps = collect(Simulator.from_env(corridor), 1000, 0, Run(), envs=1)
    train, held_out = steps.split()
    assert (len(train), len(held_out)) == (900, 100)
    assert not set(train.seen) & set(held_out.seen)


@pytest.mark.parametrize("shape", [(128, 192), (128, 192, 3), (3, 128, 192)])
def test_large_images_are_shrunk_by_averaging(shape):
    spec = ObservationSpec.of_space(spaces.Box(0, 255, shape, np.uint8))
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    last = image.transpose(1, 2, 0) if shape[0] == 3 else image
    means = last.reshape(64, 2, 64, 3, -1).mean((1, 3))
    np.testing.assert_allclose(spec.one(image)[""][0], means, atol=0.51)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
@pytest.mark.parametrize("shape", [(40, 72, 3), (210, 160, 1), (65, 9, 2)])
def test_uneven_blocks_share_out_every_pixel(shape, dtype):
    spec = ObservationSpec.of_space(spaces.Box(0, 1, shape, dtype))
    rng = np.random.default_rng(0)
    means = images = (rng.random((2, *shape)) < 0.2) * (1 if dtype is bool else 200)
    for axis, side in enumerate(shape[:2], 1):
        edges = np.arange(1, min(side, 64)) * side // min(side, 64)
        means = np.stack([block.mean(axis) for block in np.split(means, edges, axis)], axis)
    kept = spec.batch(images)[""]
    assert kept.dtype == dtype
    np.testing.assert_allclose(kept, means > 0 if dtype is bool else means, atol=0.51)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image": np.zeros((4, 5))}, r"observation/image has shape \(4, 5\)"),
        ({"image": np.full((4, 4), 0.5)}, "observation/image must hold whole numbers"),
        ({"arm": ([np.nan, 0], 1)}, "observation/arm/0 holds NaN"),
        ({"arm": ([0, 0], 3)}, "observation/arm/1 must hold whole numbers from 0 to 2"),
        ({"arm": None}, "has no part 'arm/0'"),
    ],
)
def test_a_bad_observation_names_its_part(change, message):
    arm = spaces.Tuple([spaces.Box(-1, 1, (2,)), spaces.Discrete(3)])
    space = spaces.Dict(image=spaces.Box(0, 255, (4, 4), np.uint8), arm=arm, note=spaces.Text(5))
    spec, good = ObservationSpec.of_space(space), space.sample()
    assert spec.batch([good, good])["arm/0"].shape == (2, 2)
    with pytest.raises(WaypostError, match=message):
        spec.one(good | change)
