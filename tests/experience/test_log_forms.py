"""One log, as different people and libraries keep it."""

import json
import pickle
from dataclasses import asdict
from types import SimpleNamespace

import gymnasium
import h5py
import numpy as np
import pandas as pd
import pytest

from waypost.errors import WaypostError
from waypost.experience.rollout import collect
from waypost.experience.simulator import Simulator
from waypost.methods import prepare
from waypost.methods.opening import open_world
from waypost.run import Run

LIMIT = 20


@pytest.fixture(scope="module")
def steps():
    """Whole episodes of CartPole, of which some fall and some reach the time limit."""
    found = collect(
        Simulator.from_id("CartPole-v1"), 400, 0, Run(), envs=1, max_episode_steps=LIMIT
    )
    found = found.select(found.episodes < found.episodes[-1]).compact()
    # Without a flag for it, a fall on the very last step cannot be told from the limit.
    found.terminations[np.bincount(found.episodes)[found.episodes] == LIMIT] = False
    return found


@pytest.fixture
def log(steps):
    last = np.diff(steps.episodes, append=-1) != 0
    return SimpleNamespace(
        frames=steps.frames[""],
        o=steps.frames[""][steps.before],
        n=steps.frames[""][steps.after],
        a=steps.actions,
        r=steps.rewards[:, 0],
        fell=steps.terminations,
        cut=last & ~steps.terminations,
        last=last,
        episode=steps.episodes,
    )


def d4rl(x):
    flags = {"terminals": x.fell, "timeouts": x.cut, "infos/goal": x.o}
    return {"observations": x.o, "actions": x.a, "rewards": x.r, "next_observations": x.n} | flags


def sb3(x):
    named = {"observations": x.o, "next_observations": x.n, "actions": x.a[:, None], "rewards": x.r}
    named |= {"dones": x.last * 1.0, "timeouts": x.cut * 1.0}
    return {
        k: np.concatenate([v, np.zeros((300, *v.shape[1:]))])[:, None] for k, v in named.items()
    }


def tianshou(x):
    flags = {"terminated": x.fell, "truncated": x.cut, "done": x.last}
    return {"obs": x.o, "act": x.a, "rew": x.r, "obs_next": x.n} | flags


def imitation_transitions(x):
    return {"obs": x.o, "acts": x.a, "rews": x.r, "next_obs": x.n, "dones": x.last}


def imitation_trajectories(x):
    ends = {"indices": np.flatnonzero(x.last)[:-1] + 1, "terminal": x.fell[x.last]}
    return {"obs": x.frames, "acts": x.a, "rews": x.r} | ends


def table(x, first="obs_{}", second="next_obs_{}"):
    columns = {first.format(i): x.o[:, i] for i in range(4)}
    columns |= {second.format(i): x.n[:, i] for i in reversed(range(4))}
    return pd.DataFrame(columns | {"action": x.a, "reward": x.r, "terminated": x.fell})


def assert_same(world, steps):
    np.testing.assert_equal(asdict(open_world(world).transitions), asdict(steps))


@pytest.mark.parametrize(
    "names", [d4rl, sb3, tianshou, imitation_transitions, imitation_trajectories]
)
def test_each_librarys_names_in_memory_npz_and_hdf5(names, log, steps, tmp_path):
    np.savez(tmp_path / "log.npz", **names(log))
    with h5py.File(tmp_path / "log.h5", "w") as file:
        for name, array in names(log).items():
            file["_meta/" * (names is tianshou) + name] = array
    for world in (names(log), tmp_path / "log.npz", tmp_path / "log.h5"):
        assert_same(world, steps)


@pytest.mark.parametrize(
    "spelling",
    [
        ("obs_{}", "next_obs_{}"),
        ("State[{}]", "Next State[{}]"),
        ("obs{}", "obs_next.{}"),
        ("obs_{}", "obs_{}_next"),
    ],
)
def test_a_vector_in_columns(spelling, log, steps, tmp_path):
    frame = table(log, *spelling)
    frame.to_csv(tmp_path / "log.csv")
    frame.to_parquet(tmp_path / "log.parquet")
    for world in (frame, tmp_path / "log.csv", tmp_path / "log.parquet"):
        assert_same(world, steps)


def test_a_vector_in_one_cell(log, steps, tmp_path):
    vectors = {"observation.state": log.o.tolist(), "next_observation.state": log.n.tolist()}
    frame = pd.DataFrame(vectors | {"action": log.a, "next.reward": log.r, "next.done": log.last})
    frame.to_csv(tmp_path / "log.csv")
    frame.to_parquet(tmp_path / "log.parquet")
    assert_same(tmp_path / "log.csv", steps)
    assert_same(tmp_path / "log.parquet", steps)


def test_a_spreadsheets_csv(log, steps, tmp_path):
    text = table(log).to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
    (tmp_path / "log.csv").write_text(f"Pole runs\r\n\r\n{text};;;;;;;;;;\r\n", "utf-8-sig")
    assert_same(tmp_path / "log.csv", steps)


def test_shuffled_rows_with_named_episodes_and_a_last_row_that_has_no_action(log, steps):
    episodes = np.repeat(np.arange(log.last.sum()), np.bincount(log.episode) + 1)
    frame = pd.DataFrame(log.frames).add_prefix("obs_")
    frame["episode"], frame["t"] = [f"run {n}" for n in episodes], frame.index
    frame.loc[steps.before, ["action", "reward", "terminated"]] = np.c_[log.a, log.r, log.fell]
    assert_same(frame.iloc[frame.groupby("episode").cumcount().argsort(kind="stable")], steps)


def test_a_minari_dataset_by_folder_and_by_id(log, steps, tmp_path, monkeypatch):
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    env, folder = gymnasium.make("CartPole-v1"), tmp_path / "ours/pole-v0"
    folder.mkdir(parents=True)
    MinariStorage.new(folder / "data", env.observation_space, env.action_space).update_episodes(
        EpisodeBuffer(
            observations=np.vstack([log.o[rows], log.n[rows][-1]]),
            actions=log.a[rows],
            rewards=log.r[rows],
            terminations=log.fell[rows],
            truncations=log.cut[rows],
        )
        for rows in log.episode == np.unique(log.episode)[:, None]
    )
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    assert_same(folder, steps)
    assert_same("ours/pole-v0", steps)


def test_without_next_observations_the_following_row_serves(log, tmp_path):
    with h5py.File(tmp_path / "d3rlpy.h5", "w") as file:
        file["num_episodes"] = log.last.sum()
        for n, rows in enumerate(log.episode == np.unique(log.episode)[:, None]):
            file[f"observations_{n}"], file[f"actions_{n}"] = log.o[rows], log.a[rows, None]
            file[f"rewards_{n}"], file[f"terminated_{n}"] = log.r[rows, None], log.fell[rows][-1]
    flat = {name: array for name, array in d4rl(log).items() if name != "next_observations"}
    for world in (flat, tmp_path / "d3rlpy.h5"):
        found = open_world(world).transitions
        assert (found.terminations == log.fell[~log.cut]).all()
        assert (found.episodes == log.episode[~log.cut]).all()
        assert (found.frames[""][found.after[~found.terminations]] == log.n[~log.last]).all()


def test_without_rewards_a_flag_only_ends_the_episode(log):
    found = open_world({"observations": log.o, "actions": log.a, "terminals": log.last}).transitions
    assert (
        not found.terminations.any() and (found.frames[""][found.after] == log.n[~log.last]).all()
    )


@pytest.mark.parametrize("axes", [(0, 1), (1, 0)])
def test_an_axis_of_environments_is_told_from_one_of_time(axes):
    places = np.arange(3)[:, None, None] * 100.5 + np.arange(9)[:, None] * [1, 2]
    arrays = {"obs": places[:, :-1], "next_obs": places[:, 1:], "actions": np.ones((3, 8, 1))}
    arrays = {name: array.transpose(*axes, 2) for name, array in arrays.items()}
    assert (open_world(arrays).transitions.frames[""] == places.reshape(-1, 2)).all()
    del arrays["next_obs"]
    with pytest.raises(WaypostError, match="steps × environments or the reverse"):
        open_world(arrays).describe()


def test_real_actions_become_a_menu():
    rng = np.random.default_rng(0)
    corners = rng.choice([-1.0, 1.0], (2000, 2)) * [1, 100]
    noisy = corners * rng.normal(1, 0.01, corners.shape)
    for actions, slack in ((corners, 0), (noisy, 0.06), (np.sign(corners[:, 0]).astype(int), 0)):
        world = open_world({"obs": rng.random((2000, 2)), "act": actions})
        chosen = world.actions.to_env(world.transitions.actions)
        np.testing.assert_allclose(chosen, actions[:-1], rtol=slack)


def test_columns_of_any_name_can_be_given_their_roles(log, steps, cli, tmp_path):
    frame = table(log, "x{}", "then{}").rename(columns={"action": "push"})
    frame.to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(WaypostError, match=r"observations is missing. Found: x0, x1.*fields="):
        open_world(frame).describe()
    roles = {"observations": "x", "next_observations": "then"}
    fields = {role: [f"{name}{i}" for i in range(4)] for role, name in roles.items()}
    fields["actions"] = "push"
    world = prepare(open_world(frame), None, 0, {"fields": fields}).world
    np.testing.assert_equal(asdict(world.transitions), asdict(steps))
    shown = json.loads(
        cli("inspect", "log.csv", "--set", f"fields={json.dumps(fields)}", "--json").stdout
    )
    assert shown["fields"]["observations"] == "x0, x1, x2, x3"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("obs,state,action\n1,1,0\n", "both 'obs' and 'state' could be the observations"),
        ("obs_x,state_of_charge,action\n1,1,0\n", "unclear which of obs_x, state_of_charge"),
        ("obs,action_0,action_logp\n1,1,0\n", "unclear which of action_0, action_logp"),
        ("obs,action,action\n1,1,0\n", "2 columns are called 'action'"),
        ("obs,action\n1,0\n2,left\n", "action must hold numbers.*row 2 has 'left'"),
        ("obs,action\n1,0\n,1\n2,1\n", "obs is empty or NaN in row 2"),
        ("obs,action\n1,0\n2,1\n2,1,7\n", "Expected 2 columns, got 3"),
        ("obs,action\n", "no rows"),
        ("", "no header row"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(text, cause, tmp_path):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(WaypostError, match=cause):
        open_world(tmp_path / "log.csv").describe()


@pytest.mark.parametrize("name", ["buffer.pkl", "buffer", "buffer.npz"])
def test_a_pickle_is_refused_as_one(name, tmp_path):
    (tmp_path / name).write_bytes(pickle.dumps({"obs": [1]}))
    with pytest.raises(WaypostError, match="is a pickle"):
        open_world(tmp_path / name).describe()
