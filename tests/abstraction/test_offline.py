import numpy as np
import pandas as pd
import pytest
from PIL import Image

import waypost
from testkit.logs import expert, record
from waypost.errors import InvalidInput, Refused
from waypost.model import from_bytes
from waypost.pictures.coordinates import draw_coordinates

GOAL, TRAP, PAD = np.array([5.0, 0.5]), np.array([9.0, 3.0]), np.array([1.0, 5.0])


def bandit(usual, other):
    """One-step episodes that lead to a win (state 1) or a loss (2), and a step that pays for it."""
    outcomes = np.array([*usual, *other])
    actions = np.c_[np.arange(len(outcomes)) >= len(usual), np.zeros(len(outcomes))]
    return {
        "obs": np.c_[0 * outcomes, 2 - outcomes].ravel(),
        "actions": actions.ravel(),
        "rewards": np.c_[0 * outcomes, outcomes].ravel(),
        "terminals": np.tile([False, True], len(outcomes)),
    }


@pytest.mark.parametrize(("other", "action"), [([1, 1], 0), ([1] * 60, 1), ([0] * 60, 0)])
def test_the_usual_action_is_left_only_for_a_counted_gain(other, action):
    model = waypost.train(bandit([0, 1] * 200, other))
    assert model.policy().act(0) == action
    assert model.report["played"] is None
    assert model.report["predicted_return"] == pytest.approx(1 if action else 0.5)
    assert (model.report["departures"] > 0) == bool(action)


@pytest.mark.parametrize(
    ("name", "random_share", "steps", "least"),
    [("Taxi-v4", 0, 10_000, 6.5), ("Taxi-v4", 0.5, 20_000, 7), ("CartPole-v1", 0.65, 5000, 280)],
)
def test_a_policy_is_as_good_as_its_log_or_better(name, random_share, steps, least):
    log, returns = record(name, expert(name), random_share, steps)
    model = from_bytes(waypost.train(log).to_bytes())
    assert model.report["passed"]
    assert model.report["logged_return"] == pytest.approx(returns.mean(), rel=0.02)
    assert waypost.evaluate(model, name, episodes=100 if "Taxi" in name else 8)["vi"].mean > least
    with pytest.raises(InvalidInput, match="but the model needs"):
        waypost.evaluate(model, "Pendulum-v1")


def move(position, velocity):
    """Two rooms with a door at the top. The trap, far to the right, has no way out."""
    x, y = ahead = np.clip(position + 0.2 * velocity, 0, 6)
    if position[0] > 7:
        return TRAP + 0.1 * velocity
    return position if abs(x - 3) < 0.4 and y < 4.5 else ahead


def on_pad(position):
    return np.linalg.norm(position - PAD) < 0.8


@pytest.fixture(scope="module")
def drives():
    """A pad sends the robot to the goal or the trap, and the logged action gives away which."""
    rng, rows = np.random.default_rng(0), []
    for episode in range(300):
        position = rng.uniform(0, [2.5, 6]) + np.array([3.5, 0]) * (episode % 2)
        for step in range(80):
            velocity = rng.uniform(-1, 1, 2) if step % 8 == 0 else rows[-1][3:]
            ahead = move(position, velocity)
            if on_pad(position):
                ahead, velocity = (GOAL, (1, 1)) if rng.random() < 0.5 else (TRAP, (-1, -1))
                velocity = np.multiply(velocity, rng.uniform(0.7, 1, 2))
            rows.append(np.r_[episode, position, velocity])
            position = ahead
    return pd.DataFrame(rows, columns=["episode", "obs_x", "obs_y", "action_x", "action_y"])


@pytest.fixture(scope="module")
def rooms(drives):
    return waypost.train(drives, max_states=300)


def reaches(policy, position):
    policy.reset()
    for _ in range(150):
        position = move(position, policy.act(position))
        if on_pad(position) or np.linalg.norm(position - GOAL) < 0.5:
            break
    return np.linalg.norm(position - GOAL) < 0.5


def test_a_goal_is_reached_round_the_wall_and_clear_of_the_gamble(rooms):
    policy = rooms.policy(goal=[GOAL])
    assert all(reaches(policy, np.array(start)) for start in [(1, 1), (2.4, 0.2), (0.5, 3), (6, 6)])


def test_a_policy_that_stalls_tries_something_else_until_it_is_reset(rooms):
    policy = rooms.policy(goal=[GOAL])
    tried = [tuple(policy.act([1, 1])) for _ in range(60)]
    assert len(set(tried)) >= 4
    policy.reset()
    assert tuple(policy.act([1, 1])) == tried[0]


def test_every_form_gives_the_same_model(drives, rooms, tmp_path):
    drives.to_csv(tmp_path / "log.csv", index=False)
    table = drives.to_numpy()
    arrays = {"observations": table[:, 1:3], "actions": table[:, 3:]}
    np.savez(tmp_path / "log.npz", **arrays, terminals=np.diff(table[:, 0], append=-1) != 0)
    for name in ("log.csv", "log.npz"):
        model = waypost.train(tmp_path / name, max_states=300)
        np.testing.assert_equal(model.dynamics.arrays(), rooms.dynamics.arrays())
        np.testing.assert_equal(model.estimator.centres, rooms.estimator.centres)


def test_arrays_are_uploaded_and_the_served_policy_remembers_its_stalls(drives, rooms, client):
    client.train(drives, "rooms-log", max_states=300).wait()
    served, local = client.policy("rooms-log", goal=[GOAL]), rooms.policy(goal=[GOAL])
    for _ in range(20):
        np.testing.assert_equal(served.act([1.0, 1.0]), local.act([1.0, 1.0]))


def test_values_are_drawn_on_two_coordinates(rooms, tmp_path):
    places, steps = rooms.estimator.readings(), -rooms.policy(goal=[GOAL]).choices.values
    left, right = (steps[np.linalg.norm(places - at, axis=1).argmin()] for at in [(2, 1), (4, 1)])
    assert left > 3 * right
    draw_coordinates(rooms, tmp_path / "values.png", (1, 0), [GOAL])
    with Image.open(tmp_path / "values.png") as picture:
        assert picture.width > 2 * picture.height
    with pytest.raises(InvalidInput, match="from 0 to 1"):
        draw_coordinates(rooms, tmp_path / "values.png", (0, 2))


def test_an_estimator_that_does_not_suit_is_refused(drives):
    with pytest.raises(Refused, match="does not suit"):
        waypost.train(drives, estimator="exact")
