import gymnasium
import numpy as np
import pytest

import waypost
from testkit.option_worlds import learn, maze
from waypost.decisions.subgoals import UNKNOWN, Controllers
from waypost.mdp import Graph

FOUR_ROOMS = "MiniGrid-FourRooms-v0"


@pytest.fixture(scope="module")
def four_rooms():
    return waypost.train(FOUR_ROOMS)


def test_subgoals_at_least_halve_the_steps_to_learn_a_goal(four_rooms):
    goals = [(2, 2), (16, 3), (4, 15), (14, 14)]
    helped = [waypost.learn_goal(four_rooms, goal) for goal in goals]
    flat = [waypost.learn_goal(four_rooms, goal, subgoals=[]) for goal in goals]
    assert all(run.reached and run.success >= 0.9 for run in helped + flat)
    assert 2 * sum(run.steps for run in helped) < sum(run.steps for run in flat)


@pytest.mark.parametrize("env_id", [FOUR_ROOMS, "MiniGrid-MultiRoom-N6-v0"])
def test_the_learned_actions_win_in_the_real_world(env_id):
    model = waypost.train(env_id, seed=2)
    start, goal = model.report["start"], model.report["goals"][0]
    learned = waypost.learn_goal(model, goal, start=start, episode_steps=100)
    env = gymnasium.make(env_id)
    env.reset(seed=2)
    assert sum(env.step(action)[1] for action in learned.actions(start)) > 0


def test_a_goal_on_a_map_is_learned_alike_for_one_seed():
    model = learn(maze(15, 0), "routes")
    learned = waypost.learn_goal(model, (1, 1), success=1)
    assert learned.curve == waypost.learn_goal(model, (1, 1), success=1).curve
    state = model.abstract_states([(13, 13)])[0]
    for action in learned.actions((13, 13)):
        state = model.graph.successors[state, action]
    assert model.positions([state]).tolist() == [[1, 1]]


def test_running_out_of_steps_is_reported(four_rooms):
    learned = waypost.learn_goal(four_rooms, (2, 2), subgoals=[], steps=1)
    assert not learned.reached and learned.success < 0.9
    with pytest.raises(waypost.WaypostError, match="no way"):
        learned.actions((16, 16))


@pytest.mark.parametrize(
    ("goal", "settings", "reason"),
    [
        ((0, 0), {}, "GOAL_BLOCKED"),
        ((2, 2), {"start": (16, 16), "episode_steps": 3}, "NO_PATH"),
        ((2, 2), {"success": 2}, "BAD_SETTING"),
        ((2, 2), {"subgoals": [(0, 0)]}, "POSITION_BLOCKED"),
    ],
)
def test_a_bad_task_is_refused(four_rooms, goal, settings, reason):
    with pytest.raises(waypost.WaypostError) as error:
        waypost.learn_goal(four_rooms, goal, **settings)
    assert error.value.reason == reason


@pytest.mark.parametrize("seed", range(5))
def test_a_controller_arrives_where_and_when_it_says(seed):
    rng = np.random.default_rng(seed)
    graph = Graph(rng.integers(-20, 60, (60, 3)).clip(min=-1))
    subgoal = rng.choice(60, 3)
    actions, steps, arrivals = (part[:, 0] for part in Controllers.towards(graph, [subgoal]))
    assert (steps < UNKNOWN).any()
    for start in np.flatnonzero(steps < UNKNOWN):
        state = start
        for _ in range(steps[start]):
            state = graph.successors[state, actions[state]]
        assert state == arrivals[start] and state in subgoal
