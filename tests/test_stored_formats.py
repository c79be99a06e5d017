"""What a release stored must open whole in every later one. The fixtures never change."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import waypost
from testkit.stacks import private_stack

FORMAT1 = Path(__file__).parent / "fixtures" / "format1"
ANSWERS = json.loads((FORMAT1 / "answers.json").read_text())


@pytest.mark.parametrize("name", ANSWERS)
def test_a_model_file_gives_the_answers_that_it_gave_when_it_was_saved(name):
    model, then = waypost.load(FORMAT1 / f"{name}.waypost"), ANSWERS[name]
    assert then["report"].items() <= model.report.items()
    assert model.abstract_states(then["inputs"]).tolist() == then["states"]
    np.testing.assert_allclose(model.scores(then["inputs"]), np.array(then["scores"], float), 1e-6)
    if "cost" in then:
        assert model.plan(*then["inputs"][:2]).cost == pytest.approx(then["cost"])
    if "actions" in then:
        policy = model.policy(goal=then["inputs"][-1:])
        assert [policy.act(observation) for observation in then["inputs"][:-1]] == then["actions"]
    for kind, actions in then.get("policies", {}).items():
        policy = model.policy(kind=kind)
        assert [policy.step(observation).action for observation in then["inputs"]] == actions
    if "returns" in then:
        scores = waypost.evaluate(model, episodes=5)
        assert {name: scores[name].mean for name in then["returns"]} == then["returns"]


def test_a_redis_data_set_serves_its_models_and_runs_its_queued_job(tmp_path):
    shutil.copytree(FORMAT1 / "redis", tmp_path / "redis")
    with private_stack(tmp_path) as (_, client):
        # Not `latest`, which moves as soon as the queued job ends.
        for model, name in {"office@stable": "text_routes", "office@2": "ros_routes"}.items():
            assert client.export_model(model) == (FORMAT1 / f"{name}.waypost").read_bytes()
            then = ANSWERS[name]
            assert client.plan(model, *then["inputs"][:2]).cost == pytest.approx(then["cost"])
        (queued,) = client.jobs()
        assert client.job(queued.id).wait().version == 3
        assert [client.roll_back("office") for _ in range(2)] == [2, 1]
