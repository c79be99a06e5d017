"""The short form of the fault benchmark."""

from types import SimpleNamespace

from testkit import faults
from testkit.history import GOAL, History, Reply, State


def test_no_job_is_lost_or_doubled_and_no_reply_is_wrong(tmp_path):
    counts = faults.run(tmp_path, jobs=3, kills=6, seed=0)
    # Three kills in a row, each before a checkpoint, end a job by design.
    assert counts["jobs succeeded"] + counts["jobs failed WORKER_LOST"] == 3
    assert counts["jobs succeeded"] >= 2
    assert counts["right replies"] > 0
    for fault in (
        "wrong replies",
        "wrong models",
        "published twice",
        "jobs made twice",
        "wrong latest at the end",
    ):
        assert counts[fault] == 0, fault


def test_the_judge_catches_a_stale_version_and_stale_rules(tmp_path):
    history = History(tmp_path, SimpleNamespace(import_model=lambda *_: State(1)), seed=0)
    history.worlds[2] = "small1.txt"
    history.states += [State(2, begun=1, acknowledged=2), State(2, 6, 1, begun=5, acknowledged=6)]

    def right(version, asked):
        path = history.models[history.worlds[version]].plan((1, 23), GOAL).path
        return history.is_right(Reply("plan", (1, 23), asked, asked + 0.1, path, version))

    assert [right(1, asked) for asked in (0, 1.5, 3)] == [True, True, False]
    assert [right(2, asked) for asked in (0, 1.5, 3, 5.5, 7)] == [False, True, True, True, False]
