"""Episodes that a network imagines, the states laid along them, and plans on those states."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from scipy.spatial import KDTree

from waypost.abstraction.counts import Counts
from waypost.abstraction.estimators.quantiser import Quantiser
from waypost.abstraction.learned import Unsuited
from waypost.abstraction.planning import action_values
from waypost.abstraction.policy import Choices
from waypost.abstraction.quantised.counting import imagined_counts
from waypost.abstraction.quantised.dynamics import Dynamics
from waypost.arrays import Float32s, Float64s, Int64s
from waypost.experience.observations import ObservationSpec
from waypost.experience.rollout import Batch, Policy
from waypost.experience.transitions import Transitions
from waypost.run import Run

MAX_DIMENSIONS = 12
NEIGHBOURS = 12
_JITTER = 0.15
"""Standard deviations, by which the states spread around the points seen."""
EPSILON = 0.25
"""The chance of a random action when following the plan, in imagination and to explore."""
_RISK = 0.02
"""A step from a state d standard deviations from all data is lost with chance `_RISK` · d²."""
_NOVELTY_DISCOUNT = 0.98


@dataclass(frozen=True)
class World:
    """The steps seen, in the coordinates z of the states, and the network that imitates them."""

    steps: Transitions
    dynamics: Dynamics
    kept: NDArray[np.bool_]
    scale: Float32s
    mean: Float32s
    """Of z. The network's inputs, and the frames of `steps`, are z less this."""

    @cached_property
    def points(self) -> Float32s:
        return self.steps.frames[""]

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points)

    @cached_property
    def rewards_vary(self) -> bool:
        rewards = self.steps.rewards[:, 0]
        return bool(np.ptp(rewards) or (rewards.any() and self.steps.terminations.any()))

    @property
    def new_ground(self) -> float:
        """The share of the later half of the frames that are far from all of the earlier half."""
        earlier, later = np.array_split(self.points, 2)
        return float(np.mean(KDTree(earlier).query(later[::8], eps=1)[0] > 0.5))

    def around_data(self, count: int, rng: np.random.Generator) -> Float32s:
        """Jittered points that were seen, each moved on by up to four imagined random steps."""
        points = self.points[rng.choice(self.steps.before, count)]
        points += _JITTER * rng.standard_normal(points.shape, np.float32)
        for moving in np.linspace(count, 0, 6).astype(int)[1:-1]:
            after, ended = self._step(points[:moving], None, rng)
            points[:moving] = np.where(ended[:, None], points[:moving], after)
        return points

    def along(self, act: "Acting", count: int, rng: np.random.Generator, run: Run) -> Float32s:
        """The points of imagined episodes, which mostly follow a plan."""
        firsts = self.points[self.steps.before[np.diff(self.steps.episodes, prepend=-1) > 0]]
        length = min(int(np.bincount(self.steps.episodes).max()), count // 30)
        points, visited = rng.choice(firsts, count // length), []
        points += _JITTER / 5 * rng.standard_normal(points.shape, np.float32)
        for done in range(length):
            run.report("imagining", done, length)
            points, ended = self._step(points, _noisy(act(points), EPSILON, self.steps, rng), rng)
            points[ended] = rng.choice(firsts, ended.sum())
            points[ended] += _JITTER / 5 * rng.standard_normal(points[ended].shape, np.float32)
            visited.append(points)
        return np.concatenate(visited)

    def _step(
        self, points: Float32s, actions: Int64s | None, rng: np.random.Generator
    ) -> tuple[Float32s, NDArray[np.bool_]]:
        if actions is None:
            actions = rng.integers(self.steps.action_count, size=len(points))
        imagined, taken = self.dynamics.imagine(points), (np.arange(len(points)), actions)
        return imagined.next_points[taken], imagined.ends[taken] > 0.5

    def quantise(
        self, spec: ObservationSpec, centres: Float32s, rng: np.random.Generator, run: Run
    ) -> "Grid":
        matrix = np.diag(self.scale)[:, self.kept]
        states = np.arange(len(centres))
        quantiser = Quantiser(spec, matrix, centres, states, 0.0, NEIGHBOURS)
        tasks = self.steps.rewards.shape[1]
        counts = imagined_counts(quantiser, self.dynamics.imagine(centres), tasks, rng, run)
        return Grid(self, quantiser, counts)

    def policy(self, act: "Acting", epsilon: float, rng: np.random.Generator) -> Policy:
        def policy(batch: Batch) -> Int64s:
            points = (batch.observations[""] * self.scale)[:, self.kept] - self.mean
            return _noisy(act(points), epsilon, self.steps, rng)

        return policy


@dataclass(frozen=True)
class Acting:
    quantiser: Quantiser
    choices: Choices

    def __call__(self, points: Float32s) -> Int64s:
        return self.choices.blend(*self.quantiser.weigh(points)[:2])


@dataclass(frozen=True)
class Grid:
    """A set of states, and the counts imagined among them."""

    world: World
    quantiser: Quantiser
    counts: Counts

    @cached_property
    def _transitions(self) -> scipy.sparse.csr_array:
        return self.counts.matrix(end_state=True)

    def acting(self, q_values: Float64s) -> Acting:
        return Acting(self.quantiser, Choices.of(q_values))

    def plan(self, discount: float) -> Float64s:
        """Q-values, in which a step far from the data may lead to the worst state there is.

        Otherwise the edge of the states would hold a plan in, as a wall that the world lacks.
        """
        rewards = self.counts.rewards[..., 0]
        worst = action_values(self._transitions, rewards, discount, 0.1).max(1).min()
        distances = self.world.tree.query(self.quantiser.centres, eps=0.5)[0]
        risks = self._transitions @ np.append(_RISK * np.minimum(distances**2, 1), 0)
        kept = self._transitions.multiply(1 - risks[:, None])
        rows = np.flatnonzero(risks)
        ends = np.full(len(rows), self.counts.state_count)
        lost = scipy.sparse.csr_array((risks[rows], (rows, ends)), kept.shape)
        rewards = rewards + worst * risks[: rewards.size].reshape(rewards.shape)
        return action_values((kept + lost).tocsr(), rewards, discount, 0.1)

    def novelty(self, rng: np.random.Generator) -> Float64s:
        """Q-values for a reward that grows with the distance from the steps seen."""
        sample = KDTree(rng.choice(self.world.points, 2000))
        bonus = np.append(sample.query(self.quantiser.centres, [8], eps=1)[0], 0)
        rewards = (self._transitions @ bonus).reshape(-1, self.counts.action_count)[:-1]
        return action_values(self._transitions, rewards, _NOVELTY_DISCOUNT, 0.1)

    def estimator(self) -> Quantiser:
        """The quantiser for observations, whose sensors keep their mean."""
        reach = self.quantiser.tree.query(self.world.points[::4], eps=0.5)[0].max()
        centres = self.quantiser.centres + self.world.mean
        return replace(self.quantiser, centres=centres, radius=max(2 * float(reach), 1.0))


def _noisy(actions: Int64s, epsilon: float, steps: Transitions, rng: np.random.Generator) -> Int64s:
    random = rng.integers(steps.action_count, size=len(actions))
    return np.where(rng.random(len(actions)) < epsilon, random, actions)


def fit_world(steps: Transitions, scale: Float32s, rng: np.random.Generator, run: Run) -> World:
    """Fit the network to every sensor that varies, and again if some of them prove useless."""
    updates = min(1000 + len(steps) // 12, 4000)
    tested = rng.random(len(steps)) < min(0.2, 2000 / len(steps))

    def fitted(kept: NDArray[np.bool_], chosen: NDArray[np.bool_]) -> World:
        points = (steps.frames[""] * scale)[:, kept]
        mean = points.mean(0, dtype=np.float64).astype(np.float32)
        centred = replace(steps, frames={"": points - mean})
        dynamics = Dynamics(centred)
        dynamics.fit(centred.select(chosen), updates, rng, run)
        return World(centred, dynamics, kept, scale, mean)

    if not scale.any():
        raise Unsuited("the observations never change")
    world = fitted(scale > 0, ~tested)
    useful = world.dynamics.useful_sensors(world.steps.select(tested), rng)
    if (useful.sum() or len(useful)) > MAX_DIMENSIONS:
        raise Unsuited(f"more than {MAX_DIMENSIONS} sensors matter")
    if useful.all() or not useful.any():
        return world
    kept = world.kept.copy()
    kept[kept] = useful
    return fitted(kept, np.ones_like(tested))
