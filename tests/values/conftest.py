import numpy as np
import pytest

import waypost
from waypost.experience.rollout import collect
from waypost.experience.simulator import Simulator
from waypost.run import Run

COLUMN = "Waypost/ColumnWorld-v0"


@pytest.fixture(scope="session")
def column_model():
    return waypost.train(COLUMN, keep="values", teacher_steps=300_000, transitions=20_000)


@pytest.fixture(scope="session")
def cells():
    """Every observation of Column World, row by row."""
    return np.eye(90, dtype=np.float32).reshape(90, 30, 3)


@pytest.fixture(scope="session")
def column_q():
    """The exact Q-values at discount 0.9, by column, for up, down, left and right."""
    return np.array([[7.29, 7.29, 7.29, 8.1], [8.1, 8.1, 7.29, 9], [10, 10, 9.1, 10]])


@pytest.fixture
def column_log(tmp_path):
    """Writes random steps in Column World. Each keyword makes a field from the steps' columns."""
    steps = collect(Simulator.from_id(COLUMN), 6000, 0, Run())
    before, after = steps.frames[""][steps.before, ..., 0], steps.frames[""][steps.after, ..., 0]

    def write(**makers):
        fields = {
            "observations": before,
            "next_observations": after,
            "actions": steps.actions,
            "rewards": steps.rewards[:, 0],
            "terminations": steps.terminations,
        }
        columns = before.sum(1).argmax(1)
        np.savez(tmp_path / "log.npz", **fields | {k: make(columns) for k, make in makers.items()})
        return tmp_path / "log.npz"

    return write
