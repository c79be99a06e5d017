from contextlib import suppress
from itertools import pairwise

import gymnasium
import numpy as np
import pytest
from minigrid.wrappers import ImgObsWrapper, StochasticActionWrapper

import waypost
from testkit.minigrid_replay import replay
from waypost.errors import Damaged
from waypost.experience import listing
from waypost.experience.state_table import DROP
from waypost.maps.grid import KEEPOUT
from waypost.model import from_bytes
from waypost.snapshot import Snapshot

DOOR_KEY = "MiniGrid-DoorKey-6x6-v0"


@pytest.fixture(scope="module")
def door_key():
    return waypost.train(DOOR_KEY, seed=3)


@pytest.mark.parametrize(
    "name",
    [
        "Empty-8x8",
        "FourRooms",
        "DoorKey-8x8",
        "MultiRoom-N2-S4",
        "LavaCrossingS9N3",
        "UnlockPickup",
    ],
)
def test_plans_replay_in_the_real_world(name):
    env_id = f"MiniGrid-{name}-v0"
    env, model = gymnasium.make(env_id), from_bytes(waypost.train(env_id, seed=1).to_bytes())
    followed, reward, burnt = replay(env, 1, model.plan_mission())
    assert followed and reward > 0 and not burnt
    for y, x in np.random.default_rng(0).choice(np.argwhere(model.layout().free), 8):
        plan = model.plan(model.report["start"][:2], (x, y))
        followed, _, burnt = replay(env, 1, plan)
        assert followed and not burnt and plan.path[-1] == (x, y)


def test_a_plan_has_the_fewest_actions_and_counts_cells_as_length():
    plan = waypost.train("MiniGrid-Empty-5x5-v0").plan((1, 1), (3, 3))
    assert (plan.actions, plan.length, plan.cost) == ([2, 2, 1, 2, 2], 4, 5)
    assert plan.path == [(1, 1), (2, 1), (3, 1), (3, 1), (3, 2), (3, 3)]


def test_the_table_follows_random_walks_in_the_real_world(door_key):
    env, table, rng = gymnasium.make(DOOR_KEY), door_key.table, np.random.default_rng(0)
    world, rows = env.unwrapped, set()
    for _ in range(10):
        env.reset(seed=3)
        door, state = next(thing for thing in world.grid.grid if thing and thing.type == "door"), 0
        for action in rng.choice([a for a in range(7) if a != DROP], 300):
            ended = env.step(action)[2]
            state = (
                state if table.successors[state, action] < 0 else table.successors[state, action]
            )
            real = (*world.agent_pos, world.agent_dir, bool(world.carrying), door.encode()[2])
            assert tuple(table.states[state, :5]) == real
            rows.add(real[3:])
            if ended:
                break
    assert rows == {(False, 2), (True, 2), (True, 0), (True, 1)}


def test_the_seed_pins_the_layout(door_key):
    assert waypost.train(DOOR_KEY, seed=3).to_bytes() == door_key.to_bytes()
    assert waypost.train(DOOR_KEY, seed=4).report["start"] != door_key.report["start"]


def test_a_wrapped_environment_is_listed_and_left_usable(door_key):
    env = ImgObsWrapper(gymnasium.make(DOOR_KEY))
    assert np.array_equal(waypost.train(env, "routes", seed=3).table.states, door_key.table.states)
    assert env.reset(seed=0)[0].shape == (7, 7, 3)


def test_positions_of_every_length_agree(door_key):
    states, score, traffic = (
        door_key.table.states,
        door_key.decisions.score,
        door_key.decisions.traffic,
    )
    assert door_key.abstract_states(states).tolist() == list(range(len(states)))
    assert door_key.abstract_states([states[0, :2]]).tolist() == [0]
    for width in (2, 3):
        here = (states[:, :width] == states[0, :width]).all(1)
        mean = np.average(score[here], weights=traffic[here])
        assert door_key.scores([states[0, :width]])[0] == pytest.approx(mean)
    assert door_key.scores([]).shape == (0,)
    start, goal = states[0], door_key.report["goals"][0]
    assert door_key.values(goal)[0] == -door_key.plan(start, goal).cost


def test_options_and_routes_give_the_same_plans(door_key):
    model = waypost.train(DOOR_KEY, "options", seed=3, options=8, episodes=100_000)
    assert model.report["empowerment_bits"] > 2.7
    assert model.plan_mission().actions == door_key.plan_mission().actions
    for path in model.extras["trajectories"]:
        assert all(b == a or b in model.table.successors[a] for a, b in pairwise(path))


@pytest.mark.parametrize(
    ("start", "goal", "reason"),
    [
        ((0, 0), (1, 1), "START_BLOCKED"),
        ((1, 1), "lava", "GOAL_BLOCKED"),
        ((1, 1), (40, 1), "GOAL_OUTSIDE_MAP"),
        ((7, 7), (1, 1), "NO_PATH"),
        ((1, 1, 4), (7, 7), "BAD_POSITION"),
        ((1, 1, 0.5), (7, 7), "BAD_POSITION"),
        ((1, 1, 0, 70_000), (7, 7), "BAD_POSITION"),
        ((1, 1, 0, 1), (7, 7), "NO_PATH"),
        ((1,), (7, 7), "BAD_POSITION"),
        ((1, 1), (np.nan, 7), "BAD_POSITION"),
        ("here", (7, 7), "BAD_POSITION"),
    ],
)
def test_a_bad_plan_is_refused(start, goal, reason):
    model = waypost.train("MiniGrid-LavaCrossingS9N1-v0")
    if goal == "lava":
        goal = np.argwhere(model.layout().cells == KEEPOUT)[0, ::-1]
    with pytest.raises(waypost.WaypostError) as error:
        model.plan(start, goal)
    assert error.value.reason == reason


@pytest.mark.parametrize(
    ("world", "cause"),
    [
        ("MiniGrid-Dynamic-Obstacles-6x6-v0", "Dynamic-Obstacles-6x6-v0 .* moving obstacles"),
        ("CartPole-v1", "not a MiniGrid world"),
        (StochasticActionWrapper(gymnasium.make(DOOR_KEY), prob=0.9, random_action=0), "chance"),
    ],
)
def test_what_cannot_be_listed_is_refused_by_name(world, cause):
    with pytest.raises(waypost.WaypostError, match=f"{cause}.*'abstraction'") as error:
        waypost.train(world, "routes")
    assert error.value.reason == "NOT_LISTABLE"


def test_too_many_states_are_refused_by_routes_and_stepped_by_options(monkeypatch):
    monkeypatch.setattr(listing, "MAX_STATES", 20)
    with pytest.raises(waypost.WaypostError, match="over 20 states"):
        waypost.train(DOOR_KEY)
    assert waypost.train(DOOR_KEY, "options", options=2, horizon=1, episodes=1).dynamics


@pytest.mark.fuzz
@pytest.mark.parametrize("world", [DOOR_KEY, "FrozenLake-v1", "MiniGrid-Dynamic-Obstacles-5x5-v0"])
def test_an_altered_file_is_refused_or_still_answers(world):
    model = waypost.train(world, "options", options=2, horizon=2, episodes=1)
    stored, rng, refused = Snapshot.unpack(model.to_bytes()), np.random.default_rng(0), 0
    probe = [0] if world == "FrozenLake-v1" else model.positions([0])
    for _ in range(150):
        name = rng.choice([name for name in stored.arrays if name.startswith(("estim", "dynam"))])
        array = stored.arrays[name].copy()
        array.flat[rng.integers(array.size)] = np.array(rng.choice([-9, 3, 99, 30_000])).astype(
            array.dtype
        )
        changed = [array, array[1:], array[..., 1:], array.ravel(), array.astype(float)]
        altered = Snapshot(stored.meta, stored.arrays | {name: changed[rng.integers(5)]})
        try:
            loaded = from_bytes(altered.pack())
        except Damaged:
            refused += 1
            continue
        with suppress(waypost.WaypostError):
            assert loaded.mdp.state_count == model.state_count + ends_episodes(loaded)
            loaded.scores(probe)
            loaded.plan(probe[0], probe[0])
    assert refused > 50


def ends_episodes(model):
    return model.dynamics is not None and model.dynamics.ended.any()
