import numpy as np
import pytest

import waypost
from waypost_client import ClientError

DOOR_KEY = "MiniGrid-DoorKey-5x5-v0"


def test_a_served_job_gives_the_model_of_a_local_run(client):
    settings = {"options": 4, "horizon": 3, "episodes": 30_000}
    client.train(DOOR_KEY, "options-door", "options", **settings).wait()
    local = waypost.train(DOOR_KEY, "options", **settings)
    start, goal = local.report["start"], local.report["goals"][0]
    cells = np.argwhere(local.layout().free)[:, ::-1]
    assert np.isnan(local.scores(cells)).any()
    np.testing.assert_array_equal(client.scores("options-door", cells), local.scores(cells))
    assert client.plan("options-door", start[:2], goal).actions == local.plan(start, goal).actions


def test_a_collapsed_run_does_not_become_latest(client):
    job = client.train(DOOR_KEY, "options-collapsed", "options", beta=100, episodes=40_000)
    assert "collapsed" in str(list(job.watch())[-1])
    with pytest.raises(ClientError):
        client.scores("options-collapsed", [(1, 1)])
