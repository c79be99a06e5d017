"""The loop with exact and quantised states, and its verdict, on small worlds with known answers."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from gymnasium.wrappers import TimeLimit, TransformObservation

import waypost
from waypost.abstraction.evidence import DECISIVE, evidence
from waypost.abstraction.quantised.counting import barycentric
from waypost.errors import WaypostError
from waypost.methods import prepare
from waypost.methods.opening import open_world
from waypost.model import from_bytes
from waypost.run import Run
from waypost.snapshot import Snapshot


class Lock(gymnasium.Env):
    """Eight right moves in a row pay 10. Giving up pays 1 at once, and a wrong move starts over.

    The right move depends on the stage and on a colour that is drawn for each episode.
    """

    observation_space, action_space = MultiDiscrete([9, 2]), Discrete(3)

    def __init__(self, pays=1.0):
        self.pays = pays

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stage, self.colour = 0, int(self.np_random.integers(2))
        return np.array([self.stage, self.colour]), {}

    def step(self, action):
        self.stage = (self.stage + 1) * int(action == (self.stage + self.colour) % 2)
        reward = self.pays * (1 if action == 2 else 10 * (self.stage == 8))
        return np.array([self.stage, self.colour]), reward, bool(reward), False, {}


def lock(**keywords):
    return TimeLimit(Lock(**keywords), 12)


def seen_as(env, change):
    return TransformObservation(env, change, Box(-np.inf, np.inf, change(env.reset()[0]).shape))


class Cart(gymnasium.Env):
    """Push a cart to the middle of its track and hold it there. The third sensor is noise."""

    observation_space, action_space = Box(-np.inf, np.inf, (3,)), Box(-2, 2, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.speed = self.np_random.uniform(-1, 1), 0.0
        return self.observe(), {}

    def observe(self):
        return np.array([1000 * self.x, self.speed / 1000, self.np_random.normal()], np.float32)

    def step(self, action):
        self.speed = 0.9 * self.speed + 0.02 * float(action[0])
        self.x += self.speed
        return self.observe(), -abs(self.x), False, False, {}


@pytest.fixture(scope="module")
def lock_model():
    return from_bytes(waypost.train(lock()).to_bytes())


@pytest.fixture(scope="module")
def cart_model():
    return from_bytes(waypost.train(TimeLimit(Cart(), 30), transitions=1000).to_bytes())


def test_exploring_by_plan_sees_past_a_deceptive_reward(lock_model):
    report = lock_model.report
    assert (report["estimator"], report["passed"]) == ("exact", True)
    assert (report["played"]["return"], report["played"]["baseline"]) == (10, 1)
    assert report["played"]["predicted"] == pytest.approx(10)
    assert report["tried"]["exact"] == "returned 10" and "quantised" not in report["tried"]
    assert report["transitions"] < 10_000


def test_a_sensor_of_noise_is_left_out_of_exact_states(lock_model):
    rng = np.random.default_rng(0)
    model = waypost.train(seen_as(lock(), lambda seen: np.append(seen / 7, rng.normal())))
    assert model.report["ignored_sensors"] == ["observation[2]"]
    assert (model.state_count, model.report["played"]["return"]) == (lock_model.state_count, 10)


def test_a_model_starved_of_steps_fails_and_keeps_to_them():
    report = waypost.train(lock(), transitions=100).report
    assert report["transitions"] == 100 and report["verdict_steps"] > 0
    assert not report["passed"] and "transitions" in " ".join(report["problems"])


def test_a_missing_sensor_is_named_as_the_cause():
    world = seen_as(lock(), lambda seen: seen[:1] * 1.0)
    report = waypost.train(world, estimator="exact", transitions=5000).report
    assert not report["passed"] and "a sensor is missing" in report["problems"][0]


def test_max_states_is_kept_to_and_its_cost_is_measured():
    enough, too_few = (waypost.train(lock(), max_states=n, transitions=5000) for n in (8, 2))
    assert enough.state_count <= 8 and enough.report["passed"]
    assert too_few.state_count == 2
    assert too_few.report["played"]["without_max_states"] == 10


def test_states_that_behave_alike_are_merged_unless_all_control_is_kept():
    assert waypost.train("Waypost/ColumnWorld-v0").state_count == 3
    whole = waypost.train("Waypost/ColumnWorld-v0", keep="control")
    assert whole.state_count == 90 and whole.report["passed"]


def test_a_world_without_rewards_is_judged_by_its_goals():
    played = waypost.train(TimeLimit(Lock(pays=0), 30), keep="control").report["played"]
    assert played["goals_reached"] == 1 and played["goal_distance"] > 4


def test_real_numbers_are_quantised_whatever_their_units(cart_model):
    report = cart_model.report
    assert (report["estimator"], report["passed"]) == ("quantised", True)
    assert report["ignored_sensors"] == ["observation[2]"]
    assert report["played"]["return"] > -4 > -12 > report["played"]["baseline"]


def test_a_policy_acts_in_the_environments_own_space_one_at_a_time_or_in_batches(cart_model):
    policy, observations = cart_model.policy(), np.float32([[800, 0, 0], [-800, 0, 0]])
    policy.reset()
    assert policy.act(observations[0]) in Cart.action_space
    assert policy.act(observations).tolist() == [[-2], [2]]
    with pytest.raises(WaypostError, match=r"should have \(3\)"):
        policy.act([1.0, 2.0])
    actions, memory = policy.predict(observations, state=None, episode_start=np.ones(2, bool))
    assert actions.tolist() == [[-2], [2]] and memory is None


def test_continuous_actions_and_batches_are_served(cart_model, client):
    client.import_model("cart", cart_model.to_bytes())
    policy, observations = client.policy("cart"), np.float32([[800, 0, 0], [-800, 0, 0]])
    assert policy.act(observations[0]) in Cart.action_space
    assert policy.predict(observations)[0].tolist() == [[-2], [2]]


class Interrupted(Run):
    """Stops at its second checkpoint, and resumes from that."""

    saved, offers = None, 0

    def checkpoint(self, snapshot):
        self.offers += 1
        if self.offers == 2:
            self.saved = Snapshot.unpack(snapshot().pack())
            raise InterruptedError

    def resume(self):
        return self.saved


def test_a_resumed_loop_gives_the_same_model():
    training = prepare(open_world("FrozenLake-v1"), None, 1, {"transitions": 5000})
    run, unbroken = Interrupted(), Interrupted()
    unbroken.offers = 2
    with pytest.raises(InterruptedError):
        training.run(run)
    assert training.run(run).to_bytes() == training.run(unbroken).to_bytes()
    assert run.offers == unbroken.offers - 2


@pytest.mark.parametrize("seed", range(5))
def test_only_what_predicts_the_outcome_has_evidence(seed):
    context, cause, noise, luck = np.random.default_rng(seed).integers(3, size=(4, 600))
    outcomes = np.where(luck == 0, cause, context)
    assert evidence(context, noise, outcomes).sum() < 0
    assert evidence(context, cause, outcomes).sum() > DECISIVE


def test_tilted_weights_remove_the_drift_toward_dense_centres():
    offsets = np.random.default_rng(0).normal(0.15, 0.4, (200, 12, 2)).astype(np.float32)
    even = np.full((200, 12), 1 / 12, np.float32)
    before, after = (
        np.abs(w[:, None] @ offsets).mean() for w in (even, barycentric(even, offsets))
    )
    assert after < before / 10


def test_a_state_is_described_by_its_values_or_its_ranges(lock_model, cart_model):
    (state,) = lock_model.abstract_states([[3, 1]])
    assert lock_model.describe_state(state) == {"observation[0]": [3], "observation[1]": [1]}
    (state,) = cart_model.abstract_states([[500, 0, 0]])
    ranges = cart_model.describe_state(state)
    assert list(ranges) == ["observation[0]", "observation[1]"]
    assert 450 < ranges["observation[0]"][0] < ranges["observation[0]"][1] < 550


def test_progress_shows_the_return_as_it_rises(capsys):
    waypost.train(lock(), progress=True)
    assert "learning exact states: return 10 after" in capsys.readouterr().err


def test_the_report_opens_with_what_play_showed(lock_model, cli, tmp_path):
    lock_model.save(tmp_path / "lock.waypost")
    lines = cli("report", "lock.waypost", "--gallery", "gallery.png").stdout.splitlines()
    assert lines[0].startswith("Returns 10 ± 0") and lines[2] == "Passes."
    assert (tmp_path / "gallery.png").stat().st_size > 5000
