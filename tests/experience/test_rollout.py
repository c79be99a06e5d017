import os
import sys
from dataclasses import replace
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.vector import AutoresetMode

import waypost
from waypost.errors import InvalidInput, LimitExceeded, NotFound
from waypost.experience.actions import ActionSpec
from waypost.experience.observations import ObservationSpec
from waypost.experience.rollout import collect, play, random_policy
from waypost.experience.simulator import Simulator
from waypost.experience.transitions import Transitions
from waypost.methods import prepare
from waypost.methods.opening import open_world
from waypost.model import from_bytes
from waypost.run import Run


class Counter(gymnasium.Env):
    """Shows (episode's number, step, last action), pays the action, and ends after action 3."""

    observation_space = spaces.Box(0, np.inf, (3,))
    action_space = spaces.Discrete(3, start=1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = np.float32([self.np_random.integers(10**6), 0, 0])
        return self.state, {"task": "go to the door"}

    def step(self, action):
        assert action in self.action_space
        self.state[1:] = self.state[1] + 1, action
        return self.state, action, action == 3, False, {"task": "text", "rewards": {"speed": -1}}


@pytest.mark.parametrize(("steps", "envs"), [(1, 1), (7, 3), (200, 1), (1003, 7)])
def test_steps_lie_in_episodes_with_the_environments_own_rewards(steps, envs):
    found = collect(Simulator.from_env(Counter), steps, 0, Run(), envs=envs, max_episode_steps=4)
    before, after = found.frames[""][found.before], found.frames[""][found.after]
    assert len(found) == steps and len(found.seen) == found.frame_count
    assert (after[:, :2] - before[:, :2] == [0, 1]).all() and after[:, 1].max() <= 4
    assert (after[:, 2] == found.actions + 1).all() and (after[:, 2:] == found.rewards).all()
    assert (found.terminations == (found.actions == 2)).all()
    assert len(np.unique(before[:, 0])) == found.episodes[-1] + 1


def test_joined_transitions_keep_their_episodes_apart():
    parts = [collect(Simulator.from_env(Counter), 50, seed, Run()) for seed in (0, 1)]
    joined = Transitions.join(parts)
    assert joined.episodes[-1] == parts[0].episodes[-1] + parts[1].episodes[-1] + 1
    np.testing.assert_equal(joined.take(joined.after[50:]), parts[1].take(parts[1].after))


def test_several_tasks_must_be_asked_for():
    class Two(gymnasium.Wrapper):
        def step(self, action):
            return *self.env.step(action)[:4], {"rewards": [5, 7]}

    simulator = Simulator.from_env(Two(gymnasium.make("CartPole-v1")))
    asked = prepare(simulator, None, 0, {"tasks": True}).world
    assert (collect(simulator, 5, 0, Run()).rewards == [1]).all()
    assert (collect(asked, 5, 0, Run()).rewards == [5, 7]).all()
    ours = Simulator.from_id("Waypost/ShapesWorld-3S-3R-v0")
    assert collect(ours, 5, 0, Run()).rewards.shape == (5, 2)
    with pytest.raises(InvalidInput, match="must hold numbers"):
        collect(replace(Simulator.from_env(Counter), tasks=True), 5, 0, Run())


def test_several_processes_give_the_same_steps():
    one = Simulator.from_id("CartPole-v1")
    first, second = (collect(replace(one, processes=n), 2000, 0, Run()) for n in (1, 3))
    np.testing.assert_equal(first.frames, second.frames)
    where = partial(wrappers.TransformReward, func=lambda _: os.getpid())
    simulator = replace(Simulator.from_env(lambda: where(Counter())), processes=2)
    assert len(set(collect(simulator, 20, 0, Run()).rewards.flat) - {os.getpid()}) == 2


def test_play_gives_each_seeds_own_episode():
    def alone(seed):
        env = gymnasium.make("CartPole-v1")
        observation, steps, ended = env.reset(seed=seed)[0], 0, False
        while not ended:
            observation, _, ended, *_ = env.step(int(observation[2] > 0))
            steps += 1
        return steps

    simulator = Simulator.from_id("CartPole-v1")
    played = play(simulator, lambda b: 1 * (b.observations[""][:, 2] > 0), range(7), envs=3)
    assert played.returns.tolist() == played.lengths.tolist() == [alone(s) for s in range(7)]
    assert played.terminated.all()


@pytest.mark.parametrize(
    ("world", "least", "most"),
    [
        ("MiniGrid-FourRooms-v0", 100, 100),
        (wrappers.TimeLimit(CartPoleEnv(), 77), 77, 77),
        ("Blackjack-v1", 2, 12),
        (CartPoleEnv(), 5000, 5000),  # Random play soon falls, but lasting pays.
    ],
)
def test_the_horizon_is_the_real_one(world, least, most):
    assert least <= open_world(world).horizon <= most


def test_an_id_may_name_its_package(tmp_path, monkeypatch):
    (tmp_path / "pkg").mkdir()
    entry = "gymnasium.envs.classic_control:CartPoleEnv"
    (tmp_path / "pkg/sub.py").write_text(f"import gymnasium as g; g.register('Own-v0', {entry!r})")
    monkeypatch.syspath_prepend(tmp_path)
    assert open_world("pkg.sub:Own-v0").action_count == 2
    del gymnasium.registry["Own-v0"], sys.modules["pkg.sub"], sys.modules["pkg"]
    with pytest.raises(NotFound, match="there is no file"):
        open_world("maps/office.yaml")


def test_an_id_takes_keywords_and_remembers_them():
    settings = {"env_kwargs": {"is_slippery": False, "map_name": "8x8"}}
    lake = prepare(open_world("FrozenLake-v1"), None, 0, settings).world
    again = Simulator.from_id(lake.env_id, registered_only=True, words=True).make().unwrapped
    assert (again.nrow, len(again.P[0][1])) == (8, 1)
    assert open_world("Pendulum-v1?g=1.5").make().unwrapped.g == 1.5


def test_a_remote_caller_gives_no_text_as_a_keyword():
    lake = open_world("FrozenLake-v1")
    assert prepare(lake, None, 0, {"env_kwargs": {"is_slippery": False}}, {}).world.env_id
    with pytest.raises(InvalidInput, match="could name a file"):
        prepare(lake, None, 0, {"env_kwargs": {"map_name": "8x8"}}, {})
    with pytest.raises(InvalidInput, match="could name a file"):
        Simulator.from_id("FrozenLake-v1?map_name=maps/a", registered_only=True, words=True)


def wrapped_vector(mode):
    vector = gymnasium.make_vec("CartPole-v1", 3, "sync", {"autoreset_mode": mode})
    return gymnasium.vector.VectorWrapper(vector)


@pytest.mark.parametrize(
    "make",
    [
        lambda: partial(gymnasium.make, "CartPole-v1"),
        lambda: gymnasium.make_vec("CartPole-v1", 3),
        lambda: gymnasium.make_vec("CartPole-v1", 3, "sync"),
        *(partial(wrapped_vector, mode) for mode in AutoresetMode),
    ],
)
def test_factories_and_vector_environments_are_worlds(make):
    simulator = open_world(make())
    steps = collect(simulator, 300, 0, Run())
    fallen = np.abs(steps.frames[""][steps.after, 2]) > np.radians(12)
    assert fallen.any() and (fallen == steps.terminations).all() and (steps.rewards == 1).all()
    assert 10 < play(simulator, random_policy(simulator, 0), range(20)).returns.mean() < 40


@pytest.mark.parametrize(
    ("space", "count"),
    [
        (spaces.Discrete(3, start=-1), 3),
        (spaces.Box(-2, 2, (1,)), 3),
        (spaces.Box(0, np.inf, (2,)), 9),
        (spaces.Box(-np.inf, np.inf, (2, 3)), 13),
        (spaces.MultiDiscrete([2, 3], start=[1, 0]), 6),
        (spaces.MultiBinary(3), 8),
    ],
)
def test_every_numbered_action_is_in_the_space(space, count):
    actions = ActionSpec.from_json(ActionSpec.of_space(space).to_json())
    given = actions.to_env(np.arange(actions.count))
    assert len(np.unique(given, axis=0)) == count and all(action in space for action in given)


def test_a_policy_acts_in_the_environments_own_space():
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False)
    env = wrappers.TransformAction(lake, lambda action: action - 5, spaces.Discrete(4, start=5))
    model = from_bytes(waypost.train(env, keep="control", transitions=3000, updates=100).to_bytes())
    assert model.policy().act(14) == 5 + 2


@pytest.mark.parametrize(
    ("shape", "kept"),
    [
        ((4, 84, 84, 3), (64, 64, 12)),
        ((8, 84, 84), (64, 64, 8)),
        ((4, 7, 7), (7, 7, 4)),
        ((7, 7, 20), (7, 7, 20)),
        ((100, 5), (500,)),
    ],
)
def test_stacks_keep_their_frames_and_tables_their_numbers(shape, kept):
    spec = ObservationSpec.of_space(spaces.Box(0, 1, shape))
    observation = np.zeros(shape, np.float32)
    observation[-1] = 1
    found = spec.one(observation)[""]
    assert found.shape == (1, *kept) and set(found.flat) == {0, 1}
    assert found.mean() == pytest.approx(1 / shape[0])


def test_minigrid_wrapped_to_give_pixels_is_learned_from_them():
    from minigrid.wrappers import ImgObsWrapper, RGBImgObsWrapper

    env = gymnasium.make("MiniGrid-Empty-5x5-v0")
    assert open_world(env).default_method == "routes"
    assert open_world(ImgObsWrapper(RGBImgObsWrapper(env))).default_method == "abstraction"


def test_too_many_steps_names_the_setting_to_lower():
    with pytest.raises(LimitExceeded, match="lower the setting 'transitions'"):
        waypost.train("Waypost/ShapesWorld-v0", keep="control", transitions=20_000_000)
