"""Options over regions, where the objective's expectations can be summed instead of sampled.

The options π(a | s, m, Ω) pay β · KL(π ‖ π₀) a step to depart from a default policy π₀(a | s, m),
where m is the last move. Three updates take turns, as in the Blahut–Arimoto algorithm:

    π  ∝ π₀ · exp(Q / β), by soft value iteration on the reward log q(Ω | s)
    q  ← the share of each option among the episodes that end in s
    π₀ ← the options' average, weighted by how often each is in (s, m)

Everything starts uniform, except that each state starts with a random option as q's favourite.
"""

import math

import numpy as np
from scipy import sparse
from scipy.special import rel_entr

from waypost.arrays import Float64s
from waypost.decisions.options.measured import Measured, summary
from waypost.decisions.options.recipe import Recipe
from waypost.decisions.options.vector_envs import Indices, TabularVectorEnv
from waypost.run import Run

ROUNDS = 24

_MEASURED_STEPS = 1 << 20
_MEASURED_SPAWNS = 100
_SMOOTHING = 1e-3  # The share of q and of π₀ that stays uniform, so that nothing is ruled out.
_LEAST_BETA = 1e-3


class _Situations:
    """A situation is a state with the agent's memory: none, that it stayed, or whence it came."""

    def __init__(self, envs: TabularVectorEnv, remembers: bool) -> None:
        count, moves = len(envs), envs.successors
        ahead = moves + remembers * count * (1 + np.arange(count)[:, None])
        keys, numbers = np.unique(np.append(np.arange(count), ahead), return_inverse=True)
        self.states = keys % count
        """Each situation's state. The first of them are those with no memory."""
        self.successors = numbers[count:].reshape(moves.shape)[self.states]
        # Of the actions that change nothing, only the last, Stay, is offered.
        self.offered = (moves != np.arange(count)[:, None])[self.states]
        self.offered[:, -1] = True
        self.arrivals = _sums(self.successors.ravel(), len(keys))
        self.by_state = _sums(self.states, count)


def _sums(groups: Indices, count: int) -> sparse.csr_array:
    """The matrix that adds up rows by group."""
    size = len(groups)
    return sparse.csr_array((np.ones(size), (groups, np.arange(size))), (count, size))


def solve(envs: TabularVectorEnv, recipe: Recipe, seed: int, run: Run) -> Measured:
    """Learn options in `envs`, whose last action is Stay, then measure them on fresh episodes."""
    rng, options = np.random.default_rng(seed), recipe.options
    world = _Situations(envs, "last_move" in recipe.additions)
    even = world.offered / world.offered.sum(1, keepdims=True)
    default, values = even, np.zeros((len(world.states), options))
    ends = np.zeros((len(envs), options))
    pairs = np.arange(max(ends.shape))
    ends[rng.permutation(pairs) % len(envs), pairs % options] = 1
    for done in range(ROUNDS):
        decoder = ends / ends.sum(1, keepdims=True)
        reward = np.log(decoder + _SMOOTHING / options)[world.states]
        policy, values = _improved(world, default, reward, values, recipe)
        steps, last = _occupancy(world, policy, envs.spawns, recipe.horizon)
        ends = world.by_state @ last + _SMOOTHING * decoder / len(envs)
        if "default_policy" in recipe.additions:
            taken = steps.sum(2) + 1e-12 * even
            default = (1 - _SMOOTHING) * taken / taken.sum(1, keepdims=True) + _SMOOTHING * even
        bits = _information(world.by_state @ last)
        figures = {"empowerment_bits": bits, "options": options, "beta": recipe.beta}
        run.report("options", done + 1, ROUNDS, episodes=0, **figures)
    return _measured(envs, world, policy, default, recipe, rng)


def _improved(
    world: _Situations, default: Float64s, reward: Float64s, values: Float64s, recipe: Recipe
) -> tuple[Float64s, Float64s]:
    """π by situation, action and option, and its values, after a horizon of soft backups.

    The policy cannot see the time, so a discount stands in for the episode's end.
    """
    beta, discount = max(recipe.beta, _LEAST_BETA), 1 - 1 / recipe.horizon
    for _ in range(recipe.horizon):
        ahead = ((1 - discount) * reward + discount * values)[world.successors]
        ahead[~world.offered] = -np.inf
        best = ahead.max(1)
        weights = default[..., None] * np.exp((ahead - best[:, None]) / beta)
        values = best + beta * np.log(weights.sum(1))
    return weights / weights.sum(1, keepdims=True), values


def _occupancy(
    world: _Situations, policy: Float64s, spawns: Indices, horizon: int
) -> tuple[Float64s, Float64s]:
    """How often each option takes each action in each situation, and where it ends."""
    here, visits = np.zeros((2, len(policy), policy.shape[2]))
    here[spawns] = 1 / len(spawns)
    for _ in range(horizon):
        visits += here
        here = world.arrivals @ (policy * here[:, None]).reshape(-1, policy.shape[2])
    return policy * visits[:, None], here


def _information(joint: Float64s) -> float:
    """I(rows; columns) in bits."""
    joint = joint / joint.sum()
    seen, apart = joint > 0, joint.sum(1, keepdims=True) * joint.sum(0)
    return float(joint[seen] @ np.log2(joint[seen] / apart[seen]))


def _measured(
    envs: TabularVectorEnv,
    world: _Situations,
    policy: Float64s,
    default: Float64s,
    recipe: Recipe,
    rng: np.random.Generator,
) -> Measured:
    """A step's score is its KL from π₀. Staying in a state is one visit."""
    options, horizon = recipe.options, recipe.horizon
    each = _MEASURED_STEPS // (options * horizon)
    chosen, cumulative = np.arange(options)[:, None], policy.cumsum(1)
    path = np.empty((options, each, horizon + 1), np.int64)
    actions = np.empty_like(path[..., 1:])
    path[..., 0] = envs.reset(options * each, rng).reshape(options, each)
    for t in range(horizon):
        bounds = cumulative[path[..., t], :-1, chosen]
        actions[..., t] = (rng.random((options, each, 1)) >= bounds).sum(-1)
        path[..., t + 1] = world.successors[path[..., t], actions[..., t]]
    bits = rel_entr(policy, default[..., None]).sum(1) / math.log(2)
    states = world.states[path]
    arriving = np.diff(states[..., :-1], prepend=-1) != 0
    spawns = envs.spawns[:: -(-len(envs.spawns) // _MEASURED_SPAWNS)]
    reached = (_occupancy(world, policy, spawn, horizon)[1] for spawn in spawns[:, None])
    empowerment = float(np.mean([_information(world.by_state @ last) for last in reached]))
    report = summary(envs, recipe, empowerment, options, 0) | {"saturated": True, "device": "cpu"}
    return Measured(states, actions, bits[path[..., :-1], chosen[..., None]], arriving, report)
