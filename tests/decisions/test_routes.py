from collections import Counter
from itertools import pairwise
from math import log2, prod

import numpy as np
import pytest

from testkit.generated import floor_and_graph, maze, rooms
from waypost import WaypostError
from waypost.decisions.places.floors import floor_junctions
from waypost.decisions.points import decision_points
from waypost.decisions.routes import routes
from waypost.mdp import Graph
from waypost.run import Run
from waypost.snapshot import Snapshot


def best_routes(graph, labels, costs, state):
    """Every best route from `state`, each a list of (state, action)."""
    if labels[state] == 0:
        return [[]]
    return [
        [(state, action), *rest]
        for action, successor in enumerate(graph.successors[state])
        if successor >= 0 and costs[state, action] + labels[successor] == labels[state]
        for rest in best_routes(graph, labels, costs, successor)
    ]


def by_definition(graph, goal_sets, rounds):
    """Scores and traffic from every route written out, with no flows and no recursion on Z."""
    costs, actions = graph.move_costs(), graph.action_count
    trips = []
    for index, goals in enumerate(goal_sets):
        labels = graph.cost_to_go(goals)
        for start in np.flatnonzero((labels > 0) & np.isfinite(labels)):
            found = best_routes(graph, labels, costs, start)
            trips.append((index, [[(s, m, a) for (_, m), (s, a) in pairwise(r)] for r in found]))
    default = np.full((graph.state_count, actions, actions), 1 / actions)
    for _ in range(rounds + 1):
        joint = np.zeros((len(goal_sets), *default.shape))
        for index, choices in trips:
            weights = np.array([prod(default[turn] for turn in turns) for turns in choices])
            for weight, turns in zip(weights / weights.sum(), choices, strict=True):
                for turn in turns:
                    joint[index][turn] += weight
        flows = joint.sum(axis=0) + 1e-20
        marginal = flows / flows.sum(axis=2, keepdims=True)
        default = 0.999 * marginal + 0.001 / actions
    given = (joint + 1e-300) / (joint + 1e-300).sum(axis=3, keepdims=True)
    bits, visits = (joint * np.log2(given / marginal)).sum(axis=(0, 2, 3)), flows.sum(axis=(1, 2))
    return bits / visits, visits / len(trips)


def assert_matches_definition(graph, places=None, tolerance=3e-4):
    decisions, figures = routes(graph, places=places)
    labels = np.arange(graph.state_count) if places is None else places
    goal_sets = [np.flatnonzero(labels == label) for label in np.unique(labels[labels >= 0])]
    score, traffic = by_definition(graph, goal_sets, figures["rounds"])
    assert figures["exact"] and score.max() > 0.1
    np.testing.assert_allclose(decisions.score, score, atol=tolerance)
    np.testing.assert_allclose(decisions.traffic, traffic, atol=tolerance / 3)


@pytest.mark.parametrize("seed", range(3))
def test_a_maze_with_ties_matches_the_definition(seed):
    assert_matches_definition(floor_and_graph(maze(4, seed, loops=0.6))[1], tolerance=2e-3)


def test_separate_regions_match_the_definition():
    free = np.hstack([maze(3, 0, loops=0.6), maze(3, 2)])
    assert_matches_definition(floor_and_graph(free)[1], tolerance=2e-3)


@pytest.mark.parametrize("seed", range(4))
def test_where_no_ring_parts_each_state_is_a_place(seed):
    random = np.random.default_rng(seed)
    graph = Graph(random.integers(-1, 24, (24, 5)), [1, 1, 2, 2, 3], random.integers(1, 3, 24))
    assert_matches_definition(graph, random.integers(-1, 12, 24) if seed % 2 else None)


@pytest.mark.parametrize(("arms", "bits"), [(3, 1.0), (4, log2(3))])
def test_an_even_junction_scores_the_log_of_its_choices(arms, bits):
    free = np.zeros((9, 9), bool)
    free[4, :] = free[: 5 if arms == 3 else 9, 4] = True
    floor, graph = floor_and_graph(free)
    decisions, _ = routes(graph)
    centre = floor.state_of[4, 4]
    assert decisions.score[centre] == pytest.approx(bits, abs=1e-6)
    assert np.flatnonzero(decisions.score).tolist() == decisions.points.tolist() == [centre]


@pytest.mark.parametrize("loops", [0, 0.05, 0.3])
@pytest.mark.parametrize(("size", "destinations"), [(9, None), (40, 64)])
def test_only_the_junctions_of_a_maze_score(size, destinations, loops):
    _, graph = floor_and_graph(maze(size, seed=size, loops=loops))
    decisions, figures = routes(graph, destinations=destinations)
    junction = (graph.successors >= 0).sum(axis=1) > 2
    assert figures["exact"] == (destinations is None)
    np.testing.assert_array_equal(decisions.score > 0, junction)
    assert junction[decisions.points].all() and len(decisions.points) > 0.95 * junction.sum()


def test_a_sample_estimates_the_exact_result():
    floor, graph = floor_and_graph(rooms(4, width=7), moves=8)
    junctions = floor_junctions(floor.state_of)
    exact, whole = routes(graph, junctions=junctions)
    sampled, part = routes(graph, destinations=100, junctions=junctions)
    assert part["destinations"] == 100
    assert part["bits_per_trip"] == pytest.approx(whole["bits_per_trip"], rel=0.05)
    assert sampled.traffic.sum() == pytest.approx(exact.traffic.sum(), rel=0.02)
    assert np.corrcoef(exact.score, sampled.score)[0, 1] > 0.97


def test_long_tied_routes_do_not_underflow():
    _, graph = floor_and_graph(np.ones((2, 1500), bool))
    decisions, _ = routes(graph, destinations=8)
    assert np.isfinite(decisions.score).all()
    assert decisions.traffic.sum() == pytest.approx(500, rel=0.05)  # A third of the length.


def test_a_lone_state_has_no_decisions():
    decisions, figures = routes(Graph([[-1, 0]]))
    assert (decisions.score, decisions.traffic, len(decisions.points)) == (0, 0, 0)
    assert figures["bits_per_trip"] == 0


class Interrupted(Run):
    """Stops at every `period`-th checkpoint, and resumes from it."""

    def __init__(self, period):
        self.period, self.saved, self.calls = period, None, Counter()

    def checkpoint(self, snapshot):
        self.calls["offered"] += 1
        if self.calls["offered"] % self.period == 0:
            self.saved = snapshot().pack()
            self.calls["stopped"] += 1
            raise InterruptedError

    def resume(self):
        return self.saved and Snapshot.unpack(self.saved)


def test_a_resumed_run_gives_the_same_result():
    _, graph = floor_and_graph(maze(6, loops=0.5))
    run, resumed = Interrupted(53), None
    while resumed is None:
        try:
            resumed = routes(graph, run, destinations=60)
        except InterruptedError:
            continue
    unbroken = routes(graph, destinations=60)
    assert run.calls["stopped"] > 8 and resumed[1] == unbroken[1]
    np.testing.assert_equal(resumed[0].arrays(), unbroken[0].arrays())


@pytest.mark.parametrize(
    "options", [{"destinations": 0}, {"places": [0]}, {"places": [-1, -1]}, {"places": [0.5, 1]}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(WaypostError):
        routes(Graph([[1], [0]]), **options)


def test_points_are_spaced_peaks_strongest_first_and_nan_counts_as_nothing():
    floor, graph = floor_and_graph(np.ones((60, 60), bool))
    score = np.pad(np.full((58, 58), 0.01), 1)
    score[10, 10], score[10, 12], score[40, 40], score[50:] = 2, 1, 3, np.nan
    points = decision_points(graph.successors, score.ravel(), np.ones(3600))
    assert floor.cells[points].tolist() == [[40, 40], [10, 10]]
