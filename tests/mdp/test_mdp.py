from itertools import product

import numpy as np
import pytest
from scipy import sparse

from testkit.generated import floor_and_graph, random_mdp, rooms, rubble, slippery
from waypost import Mdp, WaypostError

FOREST = np.array([[0.1, 0.9, 0], [1, 0, 0], [0.1, 0, 0.9], [1, 0, 0], [0.1, 0, 0.9], [1, 0, 0]])
FOREST_REWARDS = np.array([[0, 0], [0, 1], [4, 2]])
FOREST_VALUES = [26.244, 29.484, 33.484]


def policy_values(transitions, rewards, discount, policy):
    """By a dense linear solve, refined in extended precision."""
    states, actions = rewards.shape
    chain = transitions[np.arange(states) * actions + np.maximum(policy, 0)].toarray()
    pay = np.where(chain.any(axis=1), rewards[np.arange(states), policy], 0)
    chain = chain.astype(np.longdouble)
    chain /= np.maximum(chain.sum(axis=1, keepdims=True), 1e-9)
    chain[(chain.diagonal() == 1) & (pay == 0)] = 0
    system, values = np.eye(states) - discount * chain, np.zeros(states, np.longdouble)
    for _ in range(3):
        values += np.linalg.solve(system.astype(float), (pay - system @ values).astype(float))
    return values.astype(float)


def assert_solves(transitions, rewards, discount, tolerance=1e-6):
    """Check against dense policy iteration, which starts from the policy found."""
    available = (transitions @ np.ones(len(rewards))).reshape(rewards.shape) > 0
    solution = Mdp(transitions, np.where(available, rewards, 0)).solve(discount, tolerance)
    moving, policy = available.any(axis=1), solution.policy

    def worth(values):
        ahead = (transitions @ values).reshape(rewards.shape)
        return np.where(available, rewards + discount * ahead, -np.inf)

    while True:
        exact = policy_values(transitions, rewards, discount, policy)
        better = worth(exact).max(axis=1) > exact + 1e-13 * (1 + np.abs(exact).max())
        if not better.any():
            break
        policy = np.where(better, worth(exact).argmax(axis=1), policy)
    assert solution.converged and solution.error_bound <= tolerance
    assert (
        np.abs(solution.values - exact).max()
        <= solution.error_bound + 1e-11 * np.abs(exact).max() + 1e-12
    )
    found = worth(solution.values)[moving]
    residual = np.abs(found.max(axis=1) - solution.values[moving]).max(initial=0)
    assert solution.residual == pytest.approx(residual, abs=1e-14 * (1 + np.abs(exact).max()))
    chosen = found[np.arange(len(found)), solution.policy[moving]]
    np.testing.assert_allclose(chosen, found.max(axis=1), rtol=1e-12, atol=1e-12)
    assert (solution.policy[~moving] == -1).all()


def without_some_actions(transitions, share, random):
    kept = random.random((transitions.shape[0], 1)) >= share
    return transitions.multiply(kept).tocsr()


def test_the_forest_has_its_known_values():
    solution = Mdp(sparse.csr_array(FOREST), FOREST_REWARDS).solve(discount=0.9)
    np.testing.assert_allclose(solution.values, FOREST_VALUES, rtol=0, atol=1e-6)
    assert solution.policy.tolist() == [0, 0, 0]


@pytest.mark.parametrize("discount", [0, 0.5, 0.95, 0.9999])
@pytest.mark.parametrize("seed", range(16))
def test_random_mdps_match_a_linear_solve(seed, discount):
    random = np.random.default_rng(seed)
    states, actions, outcomes = random.integers(1, [120, 5, 5])
    shape = {"goals": seed % 2, "within": [None, 2][seed // 2 % 2], "seed": seed}
    transitions, rewards = random_mdp(states, actions, outcomes, **shape)
    if seed >= 8:
        transitions = without_some_actions(transitions, 0.25, random)
        rewards = random.normal(size=rewards.shape)
    assert_solves(transitions, rewards, discount, 1e-5)


@pytest.mark.parametrize("discount", [0.99, 1 - 1e-9, 1])
@pytest.mark.parametrize("slip", [0, 0.2, 2 / 3])
@pytest.mark.parametrize("prize", [0, 10])
def test_slippery_floors_match_a_linear_solve(prize, slip, discount):
    transitions, rewards = slippery(rooms(2, width=7), slip)
    goal = rewards[:, 0] == 0
    rewards[~goal] += prize * (transitions @ goal).reshape(rewards.shape)[~goal]
    assert_solves(transitions, rewards, discount)


@pytest.mark.parametrize("tolerance", [1, 1e-3, 1e-9])
def test_the_bound_holds_at_any_tolerance(tolerance):
    assert_solves(*random_mdp(200), 0.99, tolerance)
    assert_solves(*random_mdp(200, goals=2), 1, tolerance)


def test_a_long_cycle_that_sweeps_cannot_settle_is_solved():
    cycle = sparse.csr_array(np.roll(np.eye(301), 1, axis=1))
    assert_solves(cycle, np.random.default_rng(0).normal(size=(301, 1)), 0.99999)


def test_the_chance_of_reaching_a_goal_is_found_in_a_well_mixed_mdp():
    transitions, costs = random_mdp(600, goals=20)
    won = np.isin(np.arange(600), np.flatnonzero(costs[:, 0] == 0)[:10])
    assert_solves(transitions, -costs * (transitions @ won).reshape(costs.shape), 1)


def test_a_tolerance_below_rounding_is_reported_as_missed():
    for goals in 0, 1:
        solution = Mdp(*random_mdp(300, goals=goals)).solve(0.99, 1e-18)
        assert not solution.converged and 0 < solution.error_bound < 1e-9


@pytest.mark.parametrize("seed", range(150))
def test_discount_one_matches_trying_every_policy(seed):
    """With free moves, traps and prizes. A discount just under 1 stands in for the limit."""
    random = np.random.default_rng(seed)
    transitions, _ = random_mdp(5, 2, 1 + seed % 2, seed=seed)
    transitions = without_some_actions(transitions, 0.3, random)
    rewards = random.choice([-2.0, -1, 0, 0, 1.3], (5, 2))
    available = (transitions @ np.ones(5)).reshape(5, 2) > 0
    choices = [np.flatnonzero(row) if row.any() else [0] for row in available]
    tried = [policy_values(transitions, rewards, 1 - 1e-11, np.array(p)) for p in product(*choices)]
    best = np.max(tried, axis=0)
    try:
        solution = Mdp(transitions, rewards * available).solve(1)
    except WaypostError as error:
        assert error.reason == "UNBOUNDED" and np.abs(best).max() > 1e6
        return
    best[best < -1e6] = -np.inf
    np.testing.assert_allclose(solution.values, best, atol=1e-4)
    achieved = policy_values(transitions, rewards, 1 - 1e-11, solution.policy)
    np.testing.assert_allclose(achieved[best > -np.inf], best[best > -np.inf], atol=1e-4)
    assert solution.converged


def test_a_graph_gives_the_same_costs_as_an_mdp_and_comes_back():
    free = rubble(30)
    free[:, 20] = False
    _, graph = floor_and_graph(free, moves=8)
    mdp = Mdp.from_graph(graph)
    np.testing.assert_array_equal(mdp.likeliest_graph().successors, graph.successors)
    np.testing.assert_array_equal(mdp.rewards[mdp.available], -graph.move_costs()[mdp.available])
    steps, moving = mdp.likeliest_graph().cost_to_go([3, 40]), mdp.available.any(axis=1)
    assert np.isinf(steps[moving]).any()
    np.testing.assert_allclose(mdp.reaching([3, 40]).solve(1).values[moving], -steps[moving])


def test_the_likeliest_graph_adds_up_repeated_entries():
    repeated = sparse.csr_array(([0.4, 0.3, 0.3], [1, 2, 2], [0, 3, 3, 3]), (3, 3))
    assert Mdp(repeated, np.zeros((3, 1))).likeliest_graph().successors.tolist() == [
        [2],
        [-1],
        [-1],
    ]


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr", "dense"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_matrix_format_is_read(form, dtype):
    matrix = sparse.csr_matrix(FOREST.astype(dtype))
    given = matrix.toarray() if form == "dense" else matrix.asformat(form)
    values = Mdp(given, np.asfortranarray(FOREST_REWARDS)).solve(0.9).values
    np.testing.assert_allclose(values, FOREST_VALUES, atol=1e-5)


def test_the_input_is_neither_changed_nor_kept():
    matrix = sparse.csr_array(([0.5, 0.0, 0.5000001, 0.0], [1, 0, 1, 0], [0, 3, 4]), (2, 2))
    rewards = np.array([[3.0], [0.0]])
    before = matrix.data.copy(), matrix.indices.copy(), matrix.indptr.copy(), rewards.copy()
    mdp = Mdp(matrix, rewards)
    np.testing.assert_equal((matrix.data, matrix.indices, matrix.indptr, rewards), before)
    matrix.indices[:], rewards[:], mdp.transitions.indices[:] = 99, 0, 99
    assert mdp.solve().values.tolist() == [3, 0]


def spoiled(array, index, value):
    copy = np.array(array, float)
    copy[index] = value
    return copy


@pytest.mark.parametrize(
    ("transitions", "rewards", "words"),
    [
        (spoiled(FOREST, (3, 0), 0.999), FOREST_REWARDS, "state 1, action 1 .* sum to 0.999"),
        (spoiled(FOREST, 1, [1.5, -0.5, 0]), FOREST_REWARDS, "probability -0.5"),
        (spoiled(FOREST, (0, 0), np.nan), FOREST_REWARDS, "probability nan"),
        (spoiled(FOREST, (0, 0), np.inf), FOREST_REWARDS, "sum to inf"),
        (FOREST, spoiled(FOREST_REWARDS, (2, 0), np.nan), "state 2, action 0 .* reward nan"),
        (FOREST, spoiled(FOREST_REWARDS, (2, 0), np.inf), "reward inf"),
        (FOREST, FOREST_REWARDS.ravel(), "states × actions"),
        (FOREST, FOREST_REWARDS.T, r"\(6, 2\), not \(6, 3\)"),
        (FOREST, np.empty((0, 2)), "states × actions"),
        (FOREST * 1j, FOREST_REWARDS, "real numbers"),
        (None, FOREST_REWARDS, "real numbers"),
        (FOREST, "many", "real numbers"),
        (sparse.csr_array(([1.0], [7], [0, 1]), (1, 1)), [[0]], "outside the matrix"),
    ],
)
def test_a_bad_mdp_is_refused_by_its_cause(transitions, rewards, words):
    with pytest.raises(WaypostError, match=words) as caught:
        Mdp(transitions, rewards)
    assert caught.value.reason == "BAD_MDP"


@pytest.mark.parametrize("arguments", [(1.1,), (-0.1,), (np.nan,), ("1",), (0.9, 0), (0.9, np.nan)])
def test_a_bad_discount_or_tolerance_is_refused(arguments):
    with pytest.raises(WaypostError, match=r"discount|tolerance"):
        Mdp(FOREST, FOREST_REWARDS).solve(*arguments)


def test_gaining_for_ever_is_refused_at_discount_one():
    with pytest.raises(WaypostError, match="again and again"):
        Mdp(FOREST, FOREST_REWARDS).solve(1)
