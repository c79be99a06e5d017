from dataclasses import replace

import gymnasium
import numpy as np
import pytest

import waypost
from waypost.abstraction.settings import Settings
from waypost.abstraction.values.learning import teach
from waypost.abstraction.values.online import Segment, lambda_returns
from waypost.errors import InvalidInput
from waypost.methods import prepare
from waypost.methods.opening import open_world
from waypost.run import Run
from waypost.snapshot import Snapshot


class Corridor(gymnasium.Env):
    """Five cells. One task ends at the left end and one at the right, with a large reward."""

    observation_space = gymnasium.spaces.Discrete(5)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, prize=1000.0):
        self.prize = prize

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell, self.task = int(self.np_random.integers(1, 4)), int(self.np_random.integers(2))
        return self.cell, {"task": self.task}

    def step(self, action):
        self.cell = min(max(self.cell + 2 * action - 1, 0), 4)
        won = np.array([self.cell == 0, self.cell == 4])
        info = {"task": self.task, "rewards": np.where(won, self.prize, 0), "terminations": won}
        return self.cell, info["rewards"][self.task], bool(won[self.task]), False, info


def q_values(teacher, observations, actions):
    outputs = teacher.encode(teacher.spec.batch(observations))
    return outputs.reshape(len(outputs), -1, actions)


def test_lambda_returns_follow_a_greedy_run_and_stop_where_it_breaks():
    def column(*numbers):
        return np.array(numbers).reshape(-1, 1, 1)

    rewards, next_values = column(1.0, 2.0, 4.0), column(10.0, 20.0, 40.0)
    segment = Segment({}, None, rewards, next_values, column(True, False, False))
    second = 2 + 0.5 * 20
    expected = [1 + 0.5 * (0.15 * 10 + 0.85 * second), second, 4 + 0.5 * 40]
    assert lambda_returns(segment, 0.5).ravel() == pytest.approx(expected)


def test_a_time_limit_does_not_end_the_return(column_model, cells, column_q):
    found = q_values(column_model.estimator.encoder.teacher(), cells, 4).reshape(30, 3, 4)
    assert np.abs(found - column_q).max() < 0.15


def test_each_task_gets_its_own_values_in_the_worlds_own_rewards():
    settings = Settings(teacher_steps=100_000, transitions=200, discount=0.8)
    teacher = teach(replace(open_world(Corridor()), tasks=True), settings, 0, Run()).teacher
    found = q_values(teacher, [1, 2, 3], 2)
    assert found[:, 0, 0] == pytest.approx([1000, 800, 640], rel=0.03)
    assert found[:, 1, 1] == pytest.approx([640, 800, 1000], rel=0.03)


def test_a_random_log_of_two_tasks_teaches_the_best_values(column_log, cells, column_q):
    log = column_log(rewards=lambda columns: np.stack([columns == 2, columns == 0], 1) * 1.0)
    teacher = teach(open_world(log), Settings(teacher_steps=250_000), 0, Run()).teacher
    found = q_values(teacher, cells, 4).reshape(30, 3, 2, 4)
    assert np.abs(found[:, :, 0] - column_q).max() < 0.3
    assert np.abs(found[:, :, 1] - column_q[::-1, [0, 1, 3, 2]]).max() < 0.3


def test_a_logs_q_values_are_the_teacher_but_vi_follows_the_rewards(column_log, cells, column_q):
    leftward = column_q[::-1, [0, 1, 3, 2]]
    log = column_log(q_values=lambda columns: leftward[columns])
    model = waypost.train(log, keep="values", teacher_steps=100_000)
    middle = cells[1]
    assert model.policy(kind="mean_q").act(middle) == 2
    assert model.policy(kind="vi").act(middle) == 3


def test_a_reward_that_is_not_a_number_is_named():
    with pytest.raises(InvalidInput, match="rewards holds NaN"):
        waypost.train(Corridor(prize=np.nan), keep="values")


def test_a_world_without_rewards_fails_its_report():
    model = waypost.train(Corridor(prize=0), keep="values", teacher_steps=1000, transitions=500)
    assert any("no reward" in problem for problem in model.report["problems"])


class Saving(Run):
    """Keeps the second checkpoint, or starts from `saved`."""

    def __init__(self, saved=None):
        self.saved, self.offers, self.kept = saved, 0, None

    def checkpoint(self, snapshot):
        self.offers += 1
        if self.offers == 2:
            self.kept = Snapshot.unpack(snapshot().pack())

    def resume(self):
        return self.saved


@pytest.mark.parametrize("source", ["simulator", "log"])
def test_a_resumed_run_gives_the_same_model(source, column_log):
    settings = {"keep": "values", "max_states": 8}
    if source == "simulator":
        world, settings = "CartPole-v1", settings | {"teacher_steps": 16_000, "transitions": 500}
    else:
        world, settings = column_log(), settings | {"teacher_steps": 2000}
    training = prepare(open_world(world), None, 3, settings)
    unbroken = Saving()
    model = training.run(unbroken)
    resumed = Saving(unbroken.kept)
    assert training.run(resumed).to_bytes() == model.to_bytes()
    assert resumed.offers == unbroken.offers - 2
