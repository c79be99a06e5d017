"""The quantised estimator's part in the loop.

The states are points in the space of standardised sensors. A network's imagined steps from them
fill the counts. The plan is solved twice: on states around the steps seen, and then with more
states where that first plan goes.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from scipy.spatial import KDTree

from waypost.abstraction.counts import Counts
from waypost.abstraction.estimators.quantiser import Quantiser
from waypost.abstraction.learned import Learned, Unsuited
from waypost.abstraction.loop import Fit, Learner
from waypost.abstraction.planning import action_values
from waypost.abstraction.policy import Choices
from waypost.abstraction.quantised.counting import imagined_counts
from waypost.abstraction.quantised.dynamics import Dynamics
from waypost.abstraction.sensors import sensor_names
from waypost.arrays import Float32s, Float64s, Int64s
from waypost.experience.rollout import Batch, Policy
from waypost.experience.transitions import Transitions
from waypost.neural import seeded
from waypost.run import Run

MAX_DIMENSIONS = 12
NEIGHBOURS = 12
_MAX_STATES, _MAX_PAIRS = 30_000, 150_000
_JITTER = 0.15
"""Standard deviations, by which the states spread around the points seen."""
_ON_PLAN = 0.75
"""The largest share of the states that lie where the plan goes."""
_EPSILON = 0.25
"""The chance of a random action when following the plan, in imagination and to explore."""
_RISK = 0.02
"""A step from a state d standard deviations from all data is lost with chance `_RISK` · d²."""
_NOVELTY_DISCOUNT = 0.98
_NEEDS_MEMORY = 0.1


class QuantisedLearner(Learner):
    name, usual_steps, growth, greedy_share, finalists = "quantised", 64_000, 2.0, 1 / 3, 3

    def fit(self, steps: Transitions, rng: np.random.Generator, run: Run) -> Fit:
        spread = steps.frames[""].std(0, dtype=np.float64)
        scale = np.where(spread > 1e-15, 1 / np.maximum(spread, 1e-15), 0).astype(np.float32)
        with seeded(int(rng.integers(2**31))):
            world = _fit_world(steps, scale, rng, run)
            discount = self.settings.discount or max(0.99, 1 - 5 / self.simulator.horizon)
            most = min(_MAX_STATES, _MAX_PAIRS // steps.action_count)
            around = world.around_data(round(most * (1 - _ON_PLAN)), rng)
            fine = coarse = world.quantise(self, around, rng, run)
            if world.rewards_vary:
                count = min(2 * len(steps), most - len(around))
                on_plan = world.along(
                    coarse.acting(coarse.plan(discount)), max(count, 60), rng, run
                )
                fine = world.quantise(self, np.concatenate([around, on_plan]), rng, run)
            errors = world.dynamics.persistent_error(world.steps)

        q_values, names = fine.plan(discount), np.array(sensor_names(self.sensors.spec))
        hidden = (
            f"in {names[world.kept][errors.argmax()]}" if errors.max() > _NEEDS_MEMORY else None
        )
        figures = {} if world.kept.all() else {"ignored_sensors": names[~world.kept].tolist()}
        learned = Learned(
            self.name,
            fine.estimator(),
            fine.counts,
            discount,
            q_values.astype(np.float32),
            figures=figures,
            settled=world.new_ground < 0.01,
            hidden=hidden,
        )
        plan, novelty = fine.acting(q_values), coarse.acting(coarse.novelty(rng))
        explorers = [world.policy(plan if world.rewards_vary else novelty, _EPSILON, rng)]
        explorers.append(world.policy(novelty, _EPSILON / 5, rng))
        least = steps.rewards[:, 0].min()
        self._lasting = (
            least * self.simulator.horizon if 0 < least == steps.rewards.max() else np.inf
        )
        self._informed = world.rewards_vary
        return Fit(learned, world.policy(plan, 0, rng), explorers)

    def levelled_off(self, fit: Fit, returns: list[float]) -> bool:
        """After a round that lasted whole episodes where only that pays, or two with no gain."""
        if returns and returns[-1] >= self._lasting * (1 - 1e-6):
            return True
        if len(returns) < 4 or not fit.learned.settled or not self._informed:
            return False
        return max(returns[-2:]) - max(returns[:-2]) <= 0.1 * (max(returns) - min(returns))


@dataclass(frozen=True)
class _World:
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

    def along(self, act: "_Acting", count: int, rng: np.random.Generator, run: Run) -> Float32s:
        """The points of imagined episodes, which mostly follow a plan."""
        firsts = self.points[self.steps.before[np.diff(self.steps.episodes, prepend=-1) > 0]]
        length = min(int(np.bincount(self.steps.episodes).max()), count // 30)
        points, visited = rng.choice(firsts, count // length), []
        points += _JITTER / 5 * rng.standard_normal(points.shape, np.float32)
        for done in range(length):
            run.report("imagining", done, length)
            points, ended = self._step(points, _noisy(act(points), _EPSILON, self.steps, rng), rng)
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
        self, learner: Learner, centres: Float32s, rng: np.random.Generator, run: Run
    ) -> "_Grid":
        matrix = np.diag(self.scale)[:, self.kept]
        states = np.arange(len(centres))
        quantiser = Quantiser(learner.sensors.spec, matrix, centres, states, 0.0, NEIGHBOURS)
        tasks = self.steps.rewards.shape[1]
        counts = imagined_counts(quantiser, self.dynamics.imagine(centres), tasks, rng, run)
        return _Grid(self, quantiser, counts)

    def policy(self, act: "_Acting", epsilon: float, rng: np.random.Generator) -> Policy:
        def policy(batch: Batch) -> Int64s:
            points = (batch.observations[""] * self.scale)[:, self.kept] - self.mean
            return _noisy(act(points), epsilon, self.steps, rng)

        return policy


@dataclass(frozen=True)
class _Acting:
    quantiser: Quantiser
    choices: Choices

    def __call__(self, points: Float32s) -> Int64s:
        return self.choices.blend(*self.quantiser.weigh(points)[:2])


@dataclass(frozen=True)
class _Grid:
    """A set of states, and the counts imagined among them."""

    world: _World
    quantiser: Quantiser
    counts: Counts

    @cached_property
    def _transitions(self) -> scipy.sparse.csr_array:
        return self.counts.matrix(end_state=True)

    def acting(self, q_values: Float64s) -> _Acting:
        return _Acting(self.quantiser, Choices.of(q_values))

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


def _fit_world(steps: Transitions, scale: Float32s, rng: np.random.Generator, run: Run) -> _World:
    """Fit the network to every sensor that varies, and again if some of them prove useless."""
    updates = min(1000 + len(steps) // 12, 4000)
    tested = rng.random(len(steps)) < min(0.2, 2000 / len(steps))

    def fitted(kept: NDArray[np.bool_], chosen: NDArray[np.bool_]) -> _World:
        points = (steps.frames[""] * scale)[:, kept]
        mean = points.mean(0, dtype=np.float64).astype(np.float32)
        centred = replace(steps, frames={"": points - mean})
        dynamics = Dynamics(centred)
        dynamics.fit(centred.select(chosen), updates, rng, run)
        return _World(centred, dynamics, kept, scale, mean)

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
