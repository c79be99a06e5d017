from math import log2

import numpy as np
import pytest
from scipy.spatial import KDTree

from testkit import buildings
from testkit.buildings import Building, matches, star
from testkit.generated import floor_and_graph, maze, rubble
from testkit.lane_check import metric_map
from testkit.option_worlds import learn
from waypost.decisions.places.floors import floor_junctions
from waypost.decisions.places.graphs import neighbours_of
from waypost.decisions.routes import routes
from waypost.maps.floor import Floor
from waypost.maps.grid import GridMap
from waypost.mdp import Graph
from waypost.model import from_bytes

TEE, CROSSING = (0, 90, 180), (0, 90, 180, 270)


def junctions_in(building, **drawing):
    floor = Floor(GridMap.from_floor("building", building.draw(**drawing)[0], 8))
    return floor_junctions(floor.state_of)


def trained(free):
    return learn(GridMap.from_floor("building", free, 8), "routes", destinations=60)


@pytest.mark.parametrize("width", [3, 4, 8, 21, 60])
@pytest.mark.parametrize(
    "arms", [(0, 180), (0, 90), (0, 135), (0, 50), TEE, (0, 120, 240), CROSSING]
)
def test_a_corridor_has_no_place_and_a_junction_one_with_all_its_exits(width, arms):
    for angle, ragged in ((0, 0), (0.5, 0), (2.2, 0.02 * width)):
        found = junctions_in(star(width, arms, length=3), angle=angle, ragged=ragged)
        assert [len(junction.mouths) for junction in found] == [len(arms)] * (len(arms) > 2)


@pytest.mark.parametrize("degrees", [45, 60, 75])
def test_an_oblique_crossing_is_one_place(degrees):
    (found,) = junctions_in(star(14, (0, degrees, 180, 180 + degrees), length=4), angle=0.3)
    assert len(found.mouths) == 4


@pytest.mark.parametrize("width", [6, 15, 40])
@pytest.mark.parametrize("angle", [0, 0.7])
def test_pillars_and_alcoves_are_no_choice(width, angle):
    corridor = star(width, (0, 180), length=5)
    corridor.box(-width / 6, -width / 6, width / 6, width / 6, free=False)
    corridor.box(2 * width, -width, 3 * width, width)
    corridor.box(-3 * width, 0, -2.4 * width, 0.9 * width)
    model = trained(corridor.draw(angle=angle)[0])
    assert model.decision_points() == [] and not model.decisions.score.any()


@pytest.mark.parametrize(("arms", "bits"), [(TEE, 1), (CROSSING, log2(3))])
@pytest.mark.parametrize("width", [2, 10])
def test_all_of_an_even_junction_scores_the_log_of_its_choices(arms, bits, width):
    free, ((x, y, _),) = star(width, arms, length=8).draw()
    model = learn(GridMap.from_floor("star", free, 8), "routes")
    (point,) = model.decision_points()
    assert point.score == pytest.approx(bits, abs=0.02) and len(point.exits) == len(arms)
    away = abs(model.positions(np.arange(model.state_count)) - (x, y)).max(1)
    assert (model.decisions.score[away < width / 2] == np.float32(point.score)).all()
    assert not model.decisions.score[away > 1.5 * width].any() and point.radius < 1.5 * width


@pytest.mark.parametrize("loops", [0, 0.4])
def test_a_maze_one_cell_wide_has_a_place_in_each_junction_cell_with_or_without_geometry(loops):
    floor, graph = floor_and_graph(maze(10, seed=1, loops=loops))
    on_floor, _ = routes(graph, junctions=floor_junctions(floor.state_of))
    assert sorted(on_floor.points) == np.flatnonzero((graph.successors >= 0).sum(1) > 2).tolist()
    np.testing.assert_allclose(routes(graph)[0].score, on_floor.score, atol=1e-5)


@pytest.mark.parametrize("kind", buildings.KINDS)
def test_the_junctions_of_a_turned_and_noisy_building_are_found_at_two_resolutions(kind):
    for resolution in (0.06, 0.12):
        free, known = kind(7).draw(resolution, angle=1.0, ragged=0.02, specks=0.02)
        floor = Floor(metric_map(free, resolution))
        found = floor_junctions(floor.state_of, floor.safety.robot_radius, resolution)
        right = matches([floor.cells[junction.states[0]] for junction in found], known)
        assert right >= 0.9 * max(len(found), len(known))


def test_aisles_that_open_onto_a_wide_floor_have_a_place_at_each_mouth():
    hall = Building()
    hall.box(0, 0, 120, 40)
    for x in range(40, 81, 8):
        hall.box(x, 40, x + 3, 70)
        hall.junctions.append((x + 1.5, 40, 3))
    free, known = hall.draw()
    points = [point.position for point in trained(free).decision_points()]
    assert matches(points, known) == len(points) == len(known)


def test_states_scattered_over_a_maze_give_its_junctions_by_counting_moves():
    free, known = buildings.wide_maze(4).draw(0.1)
    rng, spots = np.random.default_rng(0), np.argwhere(free[::3, ::3])[:, ::-1] * 3
    spots = spots + rng.uniform(-0.9, 0.9, spots.shape)
    pairs = KDTree(spots).query_pairs(4.8, output_type="ndarray")
    between = np.linspace(*spots[pairs.T], 9).round().astype(int)
    pairs = pairs[free[between[..., 1], between[..., 0]].all(0)]
    decisions, _ = routes(Graph(neighbours_of(*pairs.T, len(spots))), destinations=40)
    right = matches(spots[decisions.points], known)
    assert right >= 0.85 * max(len(known), len(decisions.points))


@pytest.mark.parametrize("seed", range(12))
def test_any_floor_gives_sound_places_that_survive_being_stored(seed):
    rng = np.random.default_rng(seed)
    free = rubble(rng.integers(6, 16), rng.uniform(0.1, 0.4), seed)
    model = trained(free.repeat(1 + seed % 3, 0).repeat(1 + seed % 4, 1))
    places, score = model.decisions.places, model.decisions.score
    places.check(model.state_count)
    assert places.labels[places.centres].tolist() == list(range(len(places.centres)))
    assert (places.exit_counts > 2).all() and ((score > 0) == (places.labels >= 0)).all()
    assert (score[places.centres] <= np.log2(places.exit_counts - 1) + 1e-5).all()
    assert from_bytes(model.to_bytes()).decision_points() == model.decision_points()
