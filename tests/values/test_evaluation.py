import json
import sys

import gymnasium
import numpy as np
import pytest
from PIL import Image

import waypost
from waypost.abstraction.values.online import stagger
from waypost.errors import InvalidInput, NotFound, Refused
from waypost.experience.rollout import Rollout
from waypost.experience.simulator import Simulator
from waypost.model import from_bytes
from waypost.model.evaluation import evaluate
from waypost.pictures.episode import draw_episode
from waypost.snapshot import Snapshot

COLUMN, BREAKOUT = "Waypost/ColumnWorld-v0", "MinAtar/Breakout-v0"


def with_env_id(model, env_id):
    stored = Snapshot.unpack(model.to_bytes())
    stored.meta["controller"]["env_id"] = env_id
    return from_bytes(stored.pack())


def test_returns_are_those_of_the_real_environment(column_model):
    env = gymnasium.make(COLUMN)
    # Heading right from column c collects 4 + c in six steps.
    best = [4 + env.reset(seed=seed)[1]["state"][1] for seed in range(7, 157)]
    scores = evaluate(column_model, episodes=150, seed=7)
    assert list(scores) == ["vi", "mean_q", "teacher", "random"]
    for name in ("vi", "mean_q", "teacher"):
        assert scores[name].mean == pytest.approx(np.mean(best))
        assert scores[name].error == pytest.approx(np.std(best, ddof=1) / 150**0.5)
    assert scores["random"].mean < 3
    assert scores["random"].agreement == pytest.approx(0.25, abs=0.05)
    assert (scores["teacher"].agreement, scores["vi"].steps) == (1, 6)


def test_a_model_without_an_environment_must_be_given_one(column_model):
    model = with_env_id(column_model, None)
    with pytest.raises(Refused, match="name a world"):
        evaluate(model)
    assert evaluate(model, gymnasium.make(COLUMN), episodes=5)["vi"].mean >= 4
    with pytest.raises(InvalidInput, match="2 actions, but the model needs"):
        evaluate(model, "CartPole-v1")


def test_a_model_file_cannot_name_a_module_to_import(column_model):
    with pytest.raises(NotFound):
        evaluate(with_env_id(column_model, "this:CartPole-v1"))
    assert "this" not in sys.modules


@pytest.mark.parametrize("options", [{"episodes": 0}, {"seed": -1}, {"kind": "best"}])
def test_bad_requests_are_refused(column_model, options):
    with pytest.raises(InvalidInput, match=next(iter(options))):
        evaluate(column_model, **options)


def test_a_minigrid_model_wins_in_its_own_layout():
    scores = evaluate(waypost.train("MiniGrid-DoorKey-5x5-v0", seed=4), episodes=3)
    assert list(scores) == ["vi", "random"]
    assert scores["vi"].mean > 0.9 > scores["random"].mean


def test_the_command_prints_returns_and_draws_the_observations(column_model, cli, tmp_path):
    column_model.save(tmp_path / "m.waypost")
    printed = cli("evaluate", "m.waypost", "--kind", "mean_q", "--gif", "e.gif", "--json").stdout
    scores = json.loads(printed)
    assert list(scores) == ["mean_q", "teacher", "random"]
    assert scores["mean_q"]["mean"] == evaluate(column_model)["mean_q"].mean
    with Image.open(tmp_path / "e.gif") as gif:
        assert gif.size == (30, 300)


def test_without_minatar_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "minatar.gym", None)
    with pytest.raises(Refused, match="pip install minatar"):
        waypost.train(BREAKOUT)


def test_episodes_of_one_fixed_length_do_not_end_together():
    rollout = Rollout(Simulator.from_id("MountainCar-v0"), 4, 0)
    stagger(rollout, 200)
    over = np.array([rollout.step(np.ones(4, np.int64)).done for _ in range(400)])
    assert over.sum(1).max() == 1
    assert [np.diff(np.flatnonzero(ends)).tolist() for ends in over.T] == [[200]] * 4


def test_a_restored_rollout_of_games_goes_on_as_the_original_does():
    pytest.importorskip("minatar")
    simulator = Simulator.from_id(BREAKOUT)
    actions = np.random.default_rng(0).integers(6, size=(120, 64))
    original, restored = Rollout(simulator, 64, 0), Rollout(simulator, 64, 1)
    for step in actions[:60]:
        original.step(step)
    restored.restore(original.arrays())
    for step in actions[60:]:
        assert (original.step(step).done == restored.step(step).done).all()
        assert (original.frames[""] == restored.frames[""]).all()


def test_a_short_run_plays_breakout_here_and_through_the_planner(client, tmp_path):
    pytest.importorskip("minatar")
    settings = {"teacher_steps": 150_000, "transitions": 50_000, "max_states": 100}
    # So short a run may fall short of its best episodes, and then does not become `latest`.
    *_, status = client.train(BREAKOUT, "breakout", keep="values", **settings).watch()
    client.set_alias(f"breakout@{status.version}", "latest")
    model = from_bytes(client.export_model("breakout"))
    scores = evaluate(model, episodes=50)
    assert min(scores["vi"].mean, scores["mean_q"].mean) > 3 * scores["random"].mean

    env = Simulator.from_id(BREAKOUT).make()
    observations = [env.reset(seed=0)[0], *(env.step(1)[0] for _ in range(4))]
    for kind in ("vi", "mean_q"):
        served, local = client.policy("breakout", kind=kind), model.policy(kind=kind)
        assert [served.step(o).action for o in observations] == [
            local.step(o).action for o in observations
        ]

    draw_episode(model, tmp_path / "episode.gif", steps=5)
    with Image.open(tmp_path / "episode.gif") as gif:
        assert (gif.n_frames, gif.size) == (6, (320, 320))
