"""Finding tiles, fitting a rule, and searching."""

import gymnasium
import numpy as np
import pytest

import waypost
from testkit.tile_worlds import Noisy, Painted, Sokoban, Vault, ahead
from waypost.abstraction.learned import Unsuited
from waypost.abstraction.settings import Settings
from waypost.abstraction.tiles.learning import TileLearner
from waypost.abstraction.tiles.tiling import find_tiling
from waypost.abstraction.tiles.trees import fit_tree, leaves_of
from waypost.experience.simulator import Simulator
from waypost.run import Run
from waypost.snapshot import Snapshot


class Ice(Painted):
    """The agent slides until something stops it. The cell that pays, if any, is not drawn."""

    def __init__(self, size=6, pays=False):
        super().__init__((size, size))
        self.pays = pays

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.rocks = self.np_random.random(self.shape) < 0.2
        self.agent, self.end = self.free_cells(self.rocks)[:2]
        self.steps = 0
        return self.observe(), {}

    def kinds(self):
        kinds = self.rocks.astype(int)
        kinds[self.agent] = 2
        return kinds

    def step(self, action):
        blocked = np.pad(self.rocks, (0, 1), constant_values=True)
        while not blocked[ahead(self.agent, action)]:
            self.agent = ahead(self.agent, action)
        won, self.steps = self.pays and self.agent == self.end, self.steps + 1
        return self.observe(), float(won), won, self.steps >= 30, {}


def learned(world, cap, run=None, **settings):
    learner = TileLearner(Simulator.from_env(world), Settings(**settings), 0, run or Run())
    return next(learner.improve(cap))


@pytest.mark.parametrize("seed", range(6))
def test_tiles_are_found_whatever_their_size_border_and_noise(seed):
    rng = np.random.default_rng(seed)
    tile, border = tuple(rng.integers(3, 9, 2).tolist()), tuple(rng.integers(0, 3, 2).tolist())
    env = Noisy(Vault(6, tile=tile, border=border), deviation=seed % 3 * 5)
    pairs = [(env.reset(seed=n)[0]["image"], env.step(n % 4)[0]["image"]) for n in range(40)]
    tiling, clusters = find_tiling(*map(np.array, zip(*pairs, strict=True)))
    assert (tiling.down, tiling.across) == tuple((border[0], side, side) for side in tile)
    assert len(clusters) == 6


def test_a_tree_learns_a_rule_and_leaves_noise_alone():
    rng = np.random.default_rng(0)
    samples = rng.integers(4, size=(3000, 20), dtype=np.uint8)
    truth = np.where((samples[:, 3] == 1) & (samples[:, 7] == 2), 9, 5)
    tree = fit_tree(samples, np.where(rng.random(3000) < 0.1, 14 - truth, truth), np.full(20, 5.0))
    assert len(tree) == 5
    assert (tree[leaves_of(tree, samples), 1] == truth).all()


def test_a_goal_that_is_not_drawn_leaves_a_model_for_goal_pictures():
    model = waypost.train(lambda: Ice(pays=True), transitions=3000)
    assert model.report["played"]["goals_reached"] > 0.95
    with pytest.raises(waypost.WaypostError, match="needs a goal"):
        model.policy()
    # Slides are longer than any in training.
    env = Ice(14)
    env.reset(seed=0)
    goal = [env.step(action)[0] for action in (0, 1, 2, 3, 0, 1)][-1]
    policy, observation = model.policy(goal=[goal]), env.reset(seed=0)[0]
    for _ in range(len(policy.step(observation, route=True).route) - 1):
        observation = env.step(policy.act(observation))[0]
    assert (observation == goal).all()


def test_best_first_search_solves_what_breadth_first_cannot_list():
    controller = learned(lambda: Sokoban(3, 7), 10_000).controller()
    env, policy, solved = Sokoban(3, 10), controller.policy(max_states=40_000), 0
    for seed in range(4):
        observation, won, truncated = env.reset(seed=seed)[0], False, False
        while not (won or truncated):
            observation, _, won, truncated, _ = env.step(policy.act(observation))
        solved += won
    assert solved >= 3


def test_a_world_without_tiles_or_with_one_layout_is_passed_over():
    def clouds(observation):
        return np.random.default_rng(observation.sum()).integers(256, size=observation.shape)

    class Fixed(Ice):
        def reset(self, *, seed=None, options=None):
            super().reset(seed=0)
            self.agent = [tuple(cell) for cell in np.argwhere(~self.rocks)][seed % 20]
            return self.observe(), {}

    space = Ice().observation_space
    with pytest.raises(Unsuited, match=r"not made of tiles|few layouts|no rule"):
        learned(lambda: gymnasium.wrappers.TransformObservation(Ice(), clouds, space), 5000)
    with pytest.raises(Unsuited, match="few layouts"):
        learned(Fixed, 5000)
    assert learned(Fixed, 1300, estimator="tiles").figures["codes"] == 3


def test_a_run_that_is_stopped_resumes_to_the_same_model():
    class Stopping(Run):
        saved, stop = None, True

        def checkpoint(self, snapshot):
            self.saved = snapshot().pack()
            if self.stop:
                raise KeyboardInterrupt

        def resume(self):
            return self.saved and Snapshot.unpack(self.saved)

    run = Stopping()
    with pytest.raises(KeyboardInterrupt):
        learned(Vault, 2000, run)
    run.stop = False
    resumed, whole = learned(Vault, 2000, run), learned(Vault, 2000)
    assert resumed.estimator.snapshot().pack() == whole.estimator.snapshot().pack()
