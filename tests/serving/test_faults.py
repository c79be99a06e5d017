"""The short form of the fault benchmark."""

from testkit import faults


def test_no_job_is_lost_or_doubled_and_no_reply_is_wrong(tmp_path):
    counts = faults.run(tmp_path, jobs=5, kills=12, seed=0)
    # Three kills in a row, each before a checkpoint, end a job by design.
    assert counts["jobs succeeded"] + counts["jobs failed WORKER_LOST"] == 5
    assert counts["jobs succeeded"] >= 4
    assert counts["right replies"] > 0
    for fault in ("wrong replies", "wrong models", "published twice", "jobs made twice"):
        assert counts[fault] == 0, fault
