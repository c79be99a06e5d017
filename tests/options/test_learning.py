import math
import subprocess
import sys
import threading

import gymnasium
import numpy as np
import pytest
from PIL import Image

import waypost
from testkit.buildings import matches, offices
from testkit.lane_check import metric_map
from testkit.option_worlds import junction_auroc, line_contrast, maze, widened
from waypost.experience.simulator import Simulator
from waypost.maps.grid import GridMap
from waypost.model import from_bytes
from waypost.pictures.options import draw_options
from waypost.run import Run
from waypost.snapshot import Snapshot

ROOM = "..... ..... ..S.. ..... ....."
CORRIDOR_ROOM = "##S## ##.## ..... ..... ..... ..... ....."


@pytest.fixture(scope="module")
def halves(learn):
    return learn(ROOM, options=2, episodes=200_000)


def test_two_options_split_a_room_and_decide_on_the_line_between(halves):
    assert halves.report["empowerment_bits"] >= 0.95
    assert halves.report["empowerment_ceiling_bits"] == 1
    cells, share = line_contrast(halves)
    assert cells <= 9 and share > 2 * cells / 25


def test_reported_empowerment_agrees_with_the_end_states(halves):
    ends = np.array([np.bincount(row, minlength=25) for row in halves.extras["end_states"]])
    given = ends / ends.sum(1, keepdims=True)
    ratio = np.divide(given, given.mean(0), out=np.ones_like(given), where=given > 0)
    counted = (given * np.log2(ratio)).sum(1).mean()
    assert halves.report["empowerment_bits"] == pytest.approx(counted, abs=0.05)


def test_trajectories_start_at_the_spawn_and_move_a_cell_at_a_time(halves):
    paths = halves.positions(halves.extras["trajectories"].ravel()).reshape(2, 9, 2)
    assert (paths[:, 0] == 2).all()
    assert abs(np.diff(paths, axis=1)).sum(-1).max() == 1
    assert halves.decisions.traffic.sum() == pytest.approx(8)


def test_the_picture_of_options_is_drawn(halves, tmp_path):
    draw_options(halves, tmp_path / "options.png")
    assert len(Image.open(tmp_path / "options.png").getcolors(1 << 24)) > 100
    with pytest.raises(waypost.WaypostError, match="picture of options"):
        draw_options(waypost.train("MiniGrid-Empty-5x5-v0"), tmp_path / "none.png")


@pytest.mark.parametrize(("text", "reachable"), [(CORRIDOR_ROOM, 27), (".S ..", 4)])
def test_32_options_come_near_the_ceiling(learn, text, reachable):
    report = learn(text).report
    assert report["empowerment_ceiling_bits"] == pytest.approx(math.log2(reachable))
    assert report["empowerment_bits"] >= 0.9 * math.log2(reachable)
    assert report["saturated"] and report["passed"]


@pytest.mark.parametrize("width", [1, 2, 4])
def test_junctions_outrank_corridors_and_become_places(learn, width):
    world, ways = widened(maze(15, 0), width)
    model = from_bytes(learn(world).to_bytes())
    assert junction_auroc(model.decisions.score, ways) >= 0.9
    assert model.report["visited_share"] == 1 and model.report["passed"]
    points = model.decision_points()
    assert all(len(point.exits) > 2 and point.radius > 0 for point in points)
    assert (ways[model.decisions.points] > 2).mean() >= 0.8 and len(points) > 3
    plan = model.plan(*model.positions([0, model.state_count - 1]))
    assert [turn.place for turn in plan.turns] == plan.decisions != []


def test_the_learned_default_policy_is_what_empties_the_corridors(learn):
    world, ways = widened(maze(15, 0), 1)
    ours, fixed = (learn(world, without=off).decisions.score for off in ([], ["default_policy"]))
    assert ours[ways == 2].mean() < 0.5 * fixed[ways == 2].mean()


def test_a_map_in_metres_is_learned_over_regions(learn):
    free, known = offices(0).draw(0.1)
    model = learn(metric_map(free, 0.1))
    assert model.report["regions"] < 400 < model.state_count and model.report["passed"]
    assert matches(model.navigator.floor.cells[model.decisions.points], known) >= 0.7 * len(known)


def test_the_papers_recipe_learns_the_room(learn):
    assert learn(ROOM, options=2, recipe="paper", episodes=24_000).report["empowerment_bits"] > 0.9


def test_cells_where_no_option_acts_are_unvisited(learn):
    model = from_bytes(learn("S.......", horizon=3, episodes=20_000).to_bytes())
    assert np.isnan(model.scores([(x, 0) for x in range(8)])).tolist() == [False] * 3 + [True] * 5
    assert model.report["empowerment_ceiling_bits"] == 2
    assert model.report["visited_share"] == 3 / 8


@pytest.mark.parametrize(("text", "beta"), [(ROOM, 50), ("S#.", 0.05)])
def test_a_collapsed_run_says_so(learn, text, beta):
    report = learn(text, options=2, beta=beta, episodes=60_000).report
    assert report["collapsed"] and not report["passed"]
    assert "collapsed" in report["problems"][0]


class Stopped(Exception):
    pass


class Saving(Run):
    """Keeps every checkpoint as bytes, and stops at the `last`."""

    def __init__(self, saved=None, last=None):
        self.saved, self.last, self.figures = saved, last, []

    def report(self, stage, done, total, **figures):
        assert done <= total
        self.figures.append(figures)

    def checkpoint(self, snapshot):
        if self.last is not None and self.figures[-1]["episodes"] >= self.last:
            self.saved = snapshot().pack()
            raise Stopped

    def resume(self):
        return self.saved and Snapshot.unpack(self.saved)


@pytest.mark.parametrize(
    ("world", "settings"),
    [
        (CORRIDOR_ROOM, {"episodes": 12_000}),
        (ROOM, {"episodes": 3_000, "recipe": "paper"}),
        ("MiniGrid-DoorKey-5x5-v0", {"episodes": 6_000, "spawn": "uniform"}),
        ("FrozenLake-v1", {"episodes": 600, "options": 4}),
    ],
)
def test_a_resumed_run_gives_the_model_of_an_unbroken_one(learn, world, settings):
    world = Simulator.from_id(world) if "-v" in world else world
    first = Saving(last=settings["episodes"] // 2)
    with pytest.raises(Stopped):
        learn(world, run=first, **settings)
    second = Saving(first.saved)
    resumed = learn(world, run=second, **settings)
    assert min(f["episodes"] for f in second.figures if f) > first.last
    assert resumed.to_bytes() == learn(world, **settings).to_bytes()


def test_progress_has_the_figures_and_the_seed_matters(learn):
    run = Saving()
    model = learn(ROOM, run=run, options=4, beta=0.25, episodes=6_000)
    assert run.figures[0] == {"episodes": 0, "empowerment_bits": 0, "options": 4, "beta": 0}
    assert run.figures[-1]["beta"] == 0.25 and run.figures[-1]["episodes"] >= 6_000
    other = learn(ROOM, seed=1, options=4, beta=0.25, episodes=6_000)
    assert not np.array_equal(model.decisions.traffic, other.decisions.traffic)


@pytest.mark.parametrize(
    ("world", "settings", "reason"),
    [
        ("S#.", {"spawn": (1, 0)}, "BAD_SETTING"),
        ("S#.", {"spawn": (9, 0)}, "BAD_SETTING"),
        (ROOM, {"options": 1}, "BAD_SETTING"),
        (ROOM, {"options": 1_000, "horizon": 200}, "BAD_SETTING"),
        (GridMap.from_floor("hall", np.ones((200, 200), bool)), {}, "WORLD_TOO_LARGE"),
        (maze(39, 0), {"options": 1_000, "horizon": 32, "spawn": "uniform"}, "WORLD_TOO_LARGE"),
        ("CartPole-v1", {"spawn": "uniform"}, "BAD_SETTING"),
        ("CartPole-v1", {"options": 500}, "BAD_SETTING"),
        ("MiniGrid-Empty-5x5-v0", {"robot_radius": 1}, "BAD_SETTING"),
        ("MiniGrid-Empty-5x5-v0", {"spawn": (0, 0)}, "BAD_SETTING"),
    ],
)
def test_a_bad_request_is_refused(learn, world, settings, reason):
    world = Simulator.from_id(world) if "-v" in str(world) else world
    with pytest.raises(waypost.WaypostError) as error:
        learn(world, **settings)
    assert error.value.reason == reason


def test_one_spawn_in_a_large_map_learns_its_surroundings(learn):
    hall = GridMap.from_floor("hall", np.ones((500, 500), bool))
    model = learn(hall, spawn=(250, 100), episodes=2_000)
    visited = model.positions(np.flatnonzero(model.decisions.traffic))
    assert len(visited) > 20 and abs(visited - (250, 100)).sum(1).max() <= 8


def test_a_world_with_continuous_states_is_learned_by_stepping():
    model = waypost.train("CartPole-v1", "options", options=2, episodes=6_000)
    assert model.report["empowerment_bits"] > 0.8
    model = from_bytes(model.to_bytes())
    seen = model.estimator.states[:50]
    assert model.abstract_states(seen).tolist() == list(range(50))
    near, far = model.scores([[0, 0, 0, 0], [3, 3, 3, 3]])
    assert near >= 0 and np.isnan(far)


def test_moving_obstacles_are_stepped_and_scored_by_cell():
    model = waypost.train("MiniGrid-Dynamic-Obstacles-5x5-v0", "options", options=2, episodes=200)
    model = from_bytes(model.to_bytes())
    assert model.state_count == 9 and model.layout().shape == (5, 5)
    assert model.scores([(1, 1)])[0] > 0
    assert np.allclose(model.mdp.transitions.sum(1)[model.mdp.available.ravel()], 1)


class Uncopyable(gymnasium.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.lock = threading.Lock()


def test_an_environment_that_cannot_be_copied_plays_one_episode_at_a_time():
    settings = {"options": 2, "horizon": 2, "episodes": 64}
    alone = waypost.train(Uncopyable(gymnasium.make("CliffWalking-v1")), "options", **settings)
    assert sorted(alone.estimator.states.ravel()) == [12, 24, 25, 36]
    assert np.isnan(alone.scores([36, 0])).tolist() == [False, True]


def test_checking_a_request_and_loading_a_model_import_no_torch(tmp_path):
    waypost.train("MiniGrid-Empty-5x5-v0", "options", episodes=1).save(tmp_path / "table")
    waypost.train("FrozenLake-v1", "options", episodes=1).save(tmp_path / "sampled")
    script = """
import sys, waypost
waypost.load("table").plan((1, 1), (3, 3))
waypost.load("sampled").scores([0])
assert "gymnasium" not in sys.modules
from waypost.methods import open_world, prepare
prepare(open_world("MiniGrid-Empty-5x5-v0"), "options", 0, {})
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
