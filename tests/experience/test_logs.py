import json
import zipfile

import gymnasium
import numpy as np
import pytest

from waypost.errors import WaypostError
from waypost.experience.logs import Log, fields
from waypost.files import WorldFile


def read_log(file):
    log = Log(file.name, file)
    log.describe()
    return log


def good_fields():
    pictures = np.arange(7 * 4, dtype=np.float32).reshape(7, 2, 2)
    return {
        "observations": pictures[[0, 1, 2, 4, 5]],
        "next_observations": pictures[[1, 2, 3, 5, 6]],
        "actions": np.array([0, 1, 2, 1, 0]),
        "rewards": np.arange(5.0),
        "terminations": np.array([1, 0, 0, 0, 0], bool),
    }


def read(tmp_path, arrays):
    np.savez(tmp_path / "log.npz", **{k: v for k, v in arrays.items() if v is not None})
    return read_log(WorldFile(tmp_path / "log.npz"))


def test_episodes_end_at_terminations_truncations_and_breaks(tmp_path):
    arrays = good_fields() | {"truncations": np.array([0, 0, 0, 1, 0])}
    steps = read(tmp_path, arrays).transitions
    assert steps.episodes.tolist() == [0, 1, 1, 2, 3]
    np.testing.assert_array_equal(steps.frames[""][steps.before, ..., 0], arrays["observations"])
    np.testing.assert_array_equal(
        steps.frames[""][steps.after, ..., 0], arrays["next_observations"]
    )


def test_parts_tasks_and_q_values(tmp_path):
    arrays = good_fields() | {"rewards": np.ones((5, 2)), "q_values": np.ones((5, 2, 4))}
    for field in ("observations", "next_observations"):
        arrays |= {f"{field}/image": arrays[field], f"{field}/hand": np.ones(5, int), field: None}
    described = read(tmp_path, arrays).describe()
    assert described["observation"] == {"observations/hand": [], "observations/image": [2, 2]}
    assert (described["actions"], described["tasks"], described["episodes"]) == (4, 2, 3)


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("observations", np.full((5, 2, 2), np.nan), "NaN"),
        ("observations", np.array([[1], [1, 2], [1], [1], [1]], object), "equal length"),
        ("observations", np.zeros((4, 2, 2)), "5 rows"),
        ("next_observations", np.zeros((5, 2, 3)), "shape"),
        ("next_observations", np.full((5, 2, 2), np.inf), "infinity"),
        ("actions", np.full(5, np.nan), "NaN"),
        ("actions", np.array(list("abcde")), "numbers"),
        ("rewards", np.full(5, np.nan), "NaN"),
        ("rewards", np.zeros(6), "5 rows"),
        ("actions", None, "missing. Found: observations, .* Wanted: actions, action, acts"),
        ("terminations", np.full(5, 2), "true or false"),
        ("q_values", np.zeros((5, 2)), "3 actions"),
    ],
)
def test_a_bad_field_is_named(tmp_path, field, value, cause):
    with pytest.raises(WaypostError, match=rf"^log\.npz: (the field )?{field} .*{cause}"):
        read(tmp_path, good_fields() | {field: value})


def test_sizes_are_checked_before_anything_is_read(tmp_path, monkeypatch):
    with (
        zipfile.ZipFile(tmp_path / "lie.npz", "w") as archive,
        archive.open("actions.npy", "w") as f,
    ):
        header = {"descr": "<i8", "fortran_order": False, "shape": (10**12,)}
        np.lib.format.write_array_header_1_0(f, header)
    with zipfile.ZipFile(tmp_path / "lie.npz", "a") as archive:
        archive.writestr("observations.npy", "")
    with pytest.raises(WaypostError, match="actions is damaged"):
        read_log(WorldFile(tmp_path / "lie.npz"))
    monkeypatch.setattr(fields, "MAX_LOG_BYTES", 100)
    with pytest.raises(WaypostError, match="holds over"):
        read(tmp_path, good_fields())


def refusals(path, log, trials):
    """Damage the file at `path` again and again. Anything but a clean refusal is raised."""
    data, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(trials):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[rng.integers(len(data), size=3)] = rng.integers(256, size=3)
        path.write_bytes(damaged.tobytes())
        try:
            read_log(WorldFile(log, uploaded=True))
        except WaypostError:
            refused += 1
    return refused


@pytest.mark.fuzz
def test_a_damaged_file_gets_a_clean_error(tmp_path):
    np.savez_compressed(tmp_path / "log.npz", **good_fields())
    assert refusals(tmp_path / "log.npz", tmp_path / "log.npz", 500) > 250


@pytest.fixture
def dataset(tmp_path):
    """Two episodes of Shapes World, written by Minari itself, which stores the images as JPEG."""
    storage = pytest.importorskip("minari.dataset.minari_storage")
    from minari.data_collector import EpisodeBuffer

    import waypost.worlds.envs  # noqa: F401

    env, episodes = gymnasium.make("Waypost/ShapesWorld-v0"), []
    for seed in range(2):
        seen = [env.reset(seed=seed)[0], *(env.step(action)[0] for action in range(3))]
        parts = {part: [observation[part] for observation in seen] for part in seen[0]}
        flags = {"terminations": [False] * 3, "truncations": [False, False, True]}
        episodes.append(
            EpisodeBuffer(observations=parts, actions=[0, 1, 2], rewards=[0.0, 1.0, 0.0], **flags)
        )
    folder = tmp_path / "shapes-v0"
    folder.mkdir()
    written = storage.MinariStorage.new(folder / "data", env.observation_space, env.action_space)
    written.update_episodes(episodes)
    return folder, list(written.get_episodes(range(2)))


def test_a_minari_dataset_reads_as_minari_reads_it(dataset):
    folder, episodes = dataset
    steps = read_log(WorldFile(folder, uploaded=True)).transitions
    assert steps.before.tolist() == [0, 1, 2, 4, 5, 6]
    assert (steps.action_count, steps.rewards.sum()) == (16, 2)
    images = np.concatenate([episode["observations"]["image"] for episode in episodes])
    np.testing.assert_array_equal(steps.frames["image"][..., 0], images)


def test_minari_metadata_never_makes_an_environment(dataset, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    spec = gymnasium.envs.registration.EnvSpec("Planted-v0", "planted:Env").to_json()
    metadata = {"env_spec": spec, "data_format": "hdf5"}
    (dataset[0] / "data/metadata.json").write_text(json.dumps(metadata))
    with pytest.raises(WaypostError, match="observation_space"):
        read_log(WorldFile(dataset[0], uploaded=True))


@pytest.mark.parametrize("way", ["link", "external", "virtual", "symlink"])
def test_a_minari_upload_reads_nothing_outside_itself(dataset, tmp_path, way):
    import h5py

    main, outside = dataset[0] / "data/main_data.hdf5", tmp_path / "outside.hdf5"
    outside.write_bytes(main.read_bytes())
    field = "episode_0/rewards"
    with h5py.File(main, "a") as data:
        del data[field]
        if way == "link":
            data[field] = h5py.ExternalLink(str(outside), field)
        elif way == "external":
            data.create_dataset(field, (3,), "u1", external=[(str(outside), 0, 3)])
        elif way == "virtual":
            layout = h5py.VirtualLayout((3,), "f8")
            layout[:] = h5py.VirtualSource(str(outside), field, (3,))
            data.create_virtual_dataset(field, layout)
    if way == "symlink":
        main.unlink()
        main.symlink_to(outside)
    with pytest.raises(WaypostError, match=r"a link|outside the file|there is no"):
        read_log(WorldFile(dataset[0], uploaded=True))


@pytest.mark.fuzz
def test_damaged_minari_metadata_gets_a_clean_error(dataset):
    assert refusals(dataset[0] / "data/metadata.json", dataset[0], 30) > 15
