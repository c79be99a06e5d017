import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from testkit.generated import floor_and_graph
from waypost import WaypostError
from waypost.mdp import Graph


def random_graph(seed):
    """In turn: directed, a plain floor, and a floor with whole or with arbitrary weights."""
    random = np.random.default_rng(seed)
    if seed % 4 == 0:
        steps, weights = random.uniform(0.01, 1, 3), random.uniform(1, 9, 80)
        return Graph(random.integers(-1, 80, (80, 3)), steps, weights)
    free = random.random(random.integers(2, 30, 2)) >= random.choice([0, 0.1, 0.35])
    free[0, 0] = True
    floor, plain = floor_and_graph(free, random.choice([4, 8]))
    count = plain.state_count
    weights = [None, random.integers(1, 3, count), random.uniform(1, 1.1, count)][seed % 4 - 1]
    return Graph(plain.successors, floor.move_lengths * 0.05, weights, plain.opposite)


def scipy_matrix(graph, blocked):
    dense = np.full((graph.state_count,) * 2, np.inf)
    states, actions = np.nonzero(graph.successors >= 0)
    ends = states, graph.successors[states, actions]
    np.minimum.at(dense, ends, graph.move_costs()[states, actions])
    dense[blocked] = dense[:, blocked] = np.inf
    return sparse.csr_array(np.where(np.isinf(dense), 0, dense))


@pytest.mark.parametrize("seed", range(100))
def test_costs_match_scipy_and_both_searches_give_one_route(seed):
    graph, random = random_graph(seed), np.random.default_rng(seed)
    count, costs = graph.state_count, graph.move_costs()
    for share in 0, 0.1:
        blocked = random.random(count) < share
        goals = random.integers(count, size=random.integers(1, 4))
        labels = graph.cost_to_go(goals, blocked if share else None)
        expected = dijkstra(scipy_matrix(graph, blocked).T, indices=goals, min_only=True)
        np.testing.assert_array_equal(labels, np.where(blocked, np.inf, expected))
        to_first = graph.cost_to_go(goals[0], blocked)
        for start in random.integers(count, size=25):
            route = graph.follow(labels, start)
            searched = graph.search(start, goals[0], blocked if share else None)
            np.testing.assert_equal(
                searched and vars(searched),
                (first := graph.follow(to_first, start)) and vars(first),
            )
            if np.isinf(labels[start]):
                assert route is None
                continue
            steps = route.states[:-1], route.actions
            assert route.states[0] == start and route.states[-1] in goals
            np.testing.assert_array_equal(graph.successors[steps], route.states[1:])
            assert costs[steps].sum() == route.cost == labels[start]


@pytest.mark.parametrize("seed", range(12))
def test_regions_match_scipy(seed):
    graph = random_graph(seed)
    _, expected = connected_components(scipy_matrix(graph, []), directed=False)
    np.testing.assert_array_equal(graph.regions, expected)


def test_a_move_costs_its_step_times_the_mean_weight():
    graph = Graph([[1, -1], [1, 0]], [0.3, 0.7], [1, 4])
    np.testing.assert_allclose(graph.move_costs(), [[0.75, np.inf], [np.inf, 1.75]], rtol=1e-8)


def test_a_route_too_dear_for_exact_sums_is_still_found():
    _, plain = floor_and_graph(np.ones((3, 4000), bool), moves=8)
    weights = np.random.default_rng(0).uniform(6000, 7000, plain.state_count)
    weights[0] = 1
    graph = Graph(plain.successors, 2 * plain.costs.half_steps, weights, plain.opposite)
    for goal in range(3990, 4000):
        expected = graph.follow(graph.cost_to_go(goal), 0)
        assert graph.search(0, goal).cost == pytest.approx(expected.cost, rel=1e-12)


def test_ties_go_to_the_lowest_action():
    _, graph = floor_and_graph(np.ones((3, 3), bool))
    assert graph.search(0, 8).actions.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    "arguments",
    [
        ([1, 0],),
        ([[2], [0]],),
        ([[-2], [0]],),
        ([[1.0], [0.0]],),
        ([[1], [0]], [0]),
        ([[1], [0]], [np.nan]),
        ([[1], [0]], [1, 1]),
        ([[1], [0]], None, [1, 1e6]),
        ([[1], [-1]], None, None, [0]),
        ([[1], [0]], None, None, [1]),
        ([[1, -1], [-1, 0]], [1, 2], None, [1, 0]),
    ],
)
def test_a_bad_graph_is_refused(arguments):
    with pytest.raises(WaypostError) as caught:
        Graph(*arguments)
    assert caught.value.reason == "BAD_GRAPH"


@pytest.mark.parametrize("request_", [(2, 0), (-1, 0), (0, 2), (0, 0.5), (0, 1, [True])])
def test_a_bad_state_is_refused(request_):
    with pytest.raises(WaypostError) as caught:
        Graph([[1], [0]], opposite=[0]).search(*request_)
    assert caught.value.reason == "BAD_STATE"
