"""The lane graph's geometry, ids and rules, on floors that were never trained on."""

import math
from dataclasses import replace

import numpy as np
import pytest
import shapely
from scipy import ndimage
from scipy.sparse.csgraph import connected_components, dijkstra

from testkit.follower import Follower
from testkit.generated import maze, rooms, rubble
from testkit.lane_check import Lanes, Trips, metric_map, with_pallet
from waypost.errors import InvalidInput, LimitExceeded, Refused
from waypost.maps.floor import Floor, Safety
from waypost.maps.grid import GridMap
from waypost.methods import prepare
from waypost.navigation.lanes import ids, network
from waypost.navigation.lanes.build import lane_graph
from waypost.navigation.lanes.formats import nav2
from waypost.navigation.navigator import Navigator
from waypost.navigation.rules import Rule
from waypost.run import Run

RADIUS = 0.3


def floor_of(grid, radius=RADIUS):
    return Floor(grid, Safety(radius, 0.5))


def geojson(grid, *rules, spacing=None):
    navigator = Navigator(floor_of(grid)).with_rules(rules)
    return nav2(lane_graph(navigator.floor, rules=navigator.rules, spacing=spacing))


def lanes_of(grid, *rules, spacing=None):
    return Lanes(geojson(grid, *rules, spacing=spacing))


def warehouse():
    """36 m × 20 m: six racks with aisles 1.8 m wide, beside an open floor."""
    free = np.ones((200, 360), bool)
    for left in range(20, 200, 30):
        free[30:170, left : left + 12] = False
    return metric_map(free)


def two_rooms(door):
    """Each is 10 m × 8 m. The door, of so many cells, is at (10.1, 4)."""
    free = np.ones((80, 202), bool)
    free[:, 100:102] = False
    free[40 - door // 2 : 40 + door // 2, 100:102] = True
    return metric_map(free)


def box(left, low, right, high):
    return [(left, low), (right, low), (right, high), (left, high)]


def edges_in(lanes, polygon):
    """The edges that pass through a polygon, with the direction of each."""
    lines = lanes.positions[lanes.arcs]
    inside = shapely.intersects(shapely.linestrings(lines), shapely.Polygon(polygon))
    return [(lanes.edges[n], lines[n, 1] - lines[n, 0]) for n in np.flatnonzero(inside)]


def pieces(lanes):
    return connected_components(lanes.matrix(), connection="strong")[0]


def assert_deployable(lanes, grid, radius=RADIUS):
    assert lanes.separation() >= 2 * radius and lanes.clearance(grid) >= radius
    assert lanes.most_at_a_node() <= 6 and len(lanes.pairs) <= 2 * len(lanes.nodes)
    numbers = [*lanes.nodes, *(edge["id"] for edge in lanes.edges)]
    assert len(set(numbers)) == len(numbers) and 0 <= min(numbers) <= max(numbers) < 2**16


@pytest.mark.parametrize("seed", range(8))
def test_lanes_stay_apart_and_off_the_walls_and_join_each_region(seed):
    noise = np.random.default_rng(seed).normal(size=(120, 160))
    grid = metric_map(ndimage.gaussian_filter(noise, 3 + seed % 2) > -0.08, 0.1, (3, -2, seed))
    floor = floor_of(grid, radius := (0.22, 0.3)[seed // 4])
    lanes = Lanes(nav2(lane_graph(floor)))
    assert_deployable(lanes, grid, radius)
    columns, rows = grid.to_cells(lanes.positions).T
    regions = ndimage.label(floor.drivable)[0]
    largest = regions[rows, columns] == np.bincount(regions[floor.drivable]).argmax()
    assert largest.sum() > 10 and np.isfinite(lanes.distances[largest][:, largest]).all()


@pytest.mark.parametrize(
    "free",
    [maze(8), maze(8, loops=0.2), rubble(25, 0.3), rooms(3, 7), np.ones((1, 40), bool)],
    ids=["maze", "loops", "rubble", "rooms", "corridor"],
)
def test_a_map_in_cells_gets_one_piece_that_crosses_no_wall(free):
    grid = GridMap.from_floor("cells", free)
    lanes = Lanes(nav2(lane_graph(Floor(grid))))
    assert pieces(lanes) == 1 and lanes.clearance(grid) > 0.3 and lanes.separation() > 0.69


def test_a_small_floor_gets_a_lane_if_one_fits():
    assert len(lanes_of(metric_map(np.ones((9, 14), bool))).pairs) == 1
    graph = lane_graph(Floor(GridMap.from_floor("cell", np.ones((1, 1), bool))))
    assert (len(graph.nodes), graph.edges) == (1, []) and "no room" in graph.warnings[0]


def test_every_aisle_has_a_lane_along_its_middle_and_the_detour_is_short():
    grid = warehouse()
    lanes = lanes_of(grid)
    assert_deployable(lanes, grid)
    for middle in np.arange(4.1, 17, 3):
        line = shapely.LineString([(middle, 4), (middle, 16)])
        assert shapely.union_all(lanes.lines).buffer(0.06).contains(line)
    assert Trips(floor_of(grid), starts=10).detours(lanes).mean() < 1.15


def test_spacing_trades_nodes_for_detour():
    grid = metric_map(np.ones((200, 300), bool))
    trips = Trips(floor_of(grid), starts=10)
    fine, coarse = lanes_of(grid, spacing=2), lanes_of(grid, spacing=6)
    assert len(fine.nodes) > 3 * len(coarse.nodes)
    assert trips.detours(fine).mean() < trips.detours(coarse).mean() - 0.03
    assert_deployable(lanes_of(grid, spacing=1e300), grid)


@pytest.mark.parametrize("spacing", [0, -1, 1.1, math.nan, math.inf, "3", True])
def test_a_bad_spacing_is_refused(spacing):
    with pytest.raises(InvalidInput, match="spacing must be a finite number, at least 1\\.2"):
        geojson(two_rooms(10), spacing=spacing)


def test_too_many_nodes_are_refused(monkeypatch):
    with pytest.raises(LimitExceeded, match="over 8,000 nodes"):
        lane_graph(Floor(GridMap.from_floor("field", np.ones((400, 400), bool))), spacing=4)
    monkeypatch.setattr(network, "MAX_NODES", 20)
    with pytest.raises(LimitExceeded, match="over 20 nodes"):
        lane_graph(Floor(GridMap.from_floor("maze", maze(8))))


def test_a_door_for_one_robot_is_a_named_stretch_with_a_waiting_point_on_each_side():
    lanes = lanes_of(two_rooms(door=10))
    narrow = [edge["metadata"] for edge in lanes.edges if "narrow" in edge["metadata"]]
    (name,) = {edge["narrow"] for edge in narrow}
    assert min(edge["width"] for edge in narrow) == pytest.approx(1.0, abs=0.02)
    waiting = [node.get("waiting_for") == [name] for node in lanes.nodes.values()]
    west, east = np.sort(lanes.positions[waiting, 0])
    assert 8 < west < 10 - RADIUS and 10.2 + RADIUS < east < 12.2
    assert not any("narrow" in edge["metadata"] for edge in lanes_of(two_rooms(door=14)).edges)


def test_a_graph_in_pieces_says_so():
    assert geojson(two_rooms(door=10))["metadata"]["warnings"] == []
    parted = geojson(two_rooms(door=4))
    assert parted["metadata"]["pieces"] == pieces(Lanes(parted)) == 2
    assert "in 2 pieces" in parted["metadata"]["warnings"][0]


def test_routes_by_cost_go_round_a_cost_zone():
    grid = metric_map(np.ones((160, 300), bool))
    cells = grid.cells.copy()
    cells[50:110, 110:190] = 90
    lanes = lanes_of(replace(grid, cells=cells))
    zone = box(11.1, 5.1, 18.9, 10.9)
    assert all(not edge["overridable"] for edge, _ in edges_in(lanes, zone))
    costs = lanes.matrix([edge["cost"] for edge in lanes.edges])
    start, route = lanes.nearest((4, 8)), [lanes.nearest((26, 8))]
    before = dijkstra(costs, indices=start, return_predecessors=True)[1]
    while route[-1] != start:
        route.append(before[route[-1]])
    assert not shapely.LineString(lanes.positions[route]).intersects(shapely.Polygon(zone))


@pytest.mark.parametrize("position", [(27, 10), (22.5, 4.5), (10.1, 9), (8, 1.5), (35, 19)])
def test_a_pallet_leaves_distant_nodes_their_ids_and_places(position):
    before, after = lanes_of(warehouse()), lanes_of(with_pallet(warehouse(), position))
    assert before.positions.tolist() != after.positions.tolist()
    assert before.kept_in(after, position).mean() >= 0.95
    assert before.farthest_reuse(after) < 0.6


def test_ids_survive_a_map_saved_with_another_origin():
    grid = warehouse()
    wider = metric_map(np.pad(grid.free, ((7, 33), (51, 0))), origin=(-5.1, -3.3, 0))
    before, after = lanes_of(grid), lanes_of(wider)
    assert len(before.nodes.keys() & after.nodes.keys()) > 0.9 * len(before.nodes)
    assert before.farthest_reuse(after) < 0.6


def test_crowded_points_get_ids_of_their_own():
    positions = np.random.default_rng(0).uniform(-5, 5, (1000, 2))
    assert len(set(ids.node_ids(positions, 72.4))) == 1000
    assert len(np.unique(ids.lane_ids(positions, positions[::-1], 72.4))) == 2000


def test_a_closed_zone_has_no_lane_and_moves_no_distant_node():
    grid, spill = warehouse(), box(6, 9, 8, 11)
    before, after = lanes_of(grid), lanes_of(grid, Rule("spill", "closed", spill))
    assert edges_in(before, spill) and pieces(after) == 1
    assert shapely.distance(after.lines, shapely.Polygon(spill)).min() >= RADIUS
    assert before.kept_in(after, (7, 10), beyond=4).mean() >= 0.95
    with pytest.raises(Refused, match="nowhere to drive"):
        geojson(grid, Rule("all", "closed", box(-1, -1, 40, 40)))


def test_a_one_way_aisle_keeps_its_nodes_and_loses_one_direction():
    grid, aisle = warehouse(), box(6.1, 4, 8.1, 16)
    before, after = lanes_of(grid), lanes_of(grid, Rule("up", "one_way", aisle, math.pi / 2))
    assert before.nodes.keys() == after.nodes.keys() and pieces(after) == 1
    assert {edge["id"] for edge, _ in edges_in(after, aisle)} == {
        edge["id"] for edge, way in edges_in(before, aisle) if way[1] > 0
    }


@pytest.mark.parametrize("both", [True, False])
def test_a_corridor_that_keeps_right_gets_a_lane_each_way(both):
    south, north = box(5, 0, 25, 1.3), box(5, 1.4, 25, 2.7)
    rules = [Rule("east", "one_way", south, 0.0), Rule("west", "one_way", north, math.pi)]
    lanes = lanes_of(metric_map(np.ones((27, 300), bool)), *rules[: 1 + both])
    assert pieces(lanes) == 1 and np.ptp(lanes.positions[:, 0]) > 25
    assert all(way[0] >= 0 for _, way in edges_in(lanes, south))


def test_a_speed_zone_limits_its_lanes_and_moves_none():
    grid, canteen = warehouse(), box(24, 6, 30, 12)
    before, after = lanes_of(grid), lanes_of(grid, Rule("canteen", "speed", canteen, speed=0.3))
    assert before.nodes.keys() == after.nodes.keys()
    slow = [edge for edge, _ in edges_in(after, canteen)]
    assert slow and {edge["metadata"]["abs_speed_limit"] for edge in slow} == {0.3}
    costs = {edge["id"]: edge["cost"] for edge in before.edges}
    assert all(edge["cost"] > costs[edge["id"]] for edge in slow)
    assert not any("speed_limit" in e["metadata"] for e, _ in edges_in(after, box(0, 0, 18, 20)))


def test_stations_are_nodes_at_their_exact_positions():
    poses = {
        "dock": (35.61, 7.33, 0),
        "beside": (35.5, 7.6),
        "same": (35.61, 7.33),
        "pick": (4.4, 9),
    }
    rules = [Rule(name, "station", pose=pose) for name, pose in poses.items()]
    graph = geojson(warehouse(), *rules, Rule("in a rack", "station", pose=(2.5, 9)))
    lanes = Lanes(graph)
    found = zip(lanes.nodes.values(), lanes.positions.tolist(), strict=True)
    named = {name: tuple(at) for node, at in found for name in node.get("stations", ())}
    assert named == {name: pose[:2] for name, pose in poses.items()} and pieces(lanes) == 1
    assert graph["metadata"]["warnings"] == ["the robot does not fit at station 'in a rack'"]


@pytest.mark.parametrize("seed", range(8))
def test_random_rules_are_obeyed(seed):
    random, rules, grid = np.random.default_rng(seed), [], warehouse()
    for index, kind in enumerate(["closed", "closed", "one_way", "one_way"]):
        low = random.uniform((0, 0), (32, 16))
        heading = random.integers(4) * math.pi / 2 if kind == "one_way" else None
        polygon = box(*low, *(low + random.uniform(1, 6, 2)))
        rules.append(Rule(f"zone {index}", kind, polygon, heading))
    lanes = lanes_of(grid, *rules)
    assert_deployable(lanes, grid)
    for rule in rules[:2]:
        assert shapely.distance(lanes.lines, shapely.Polygon(rule.polygon)).min() >= RADIUS
    for rule in rules[2:]:
        along = math.cos(rule.heading), math.sin(rule.heading)
        assert all(way @ along > -1e-6 for _, way in edges_in(lanes, rule.polygon))


@pytest.fixture(scope="module")
def maze_model():
    return prepare(GridMap.from_floor("maze", maze(7, loops=0.1)), None, 0, {}).run(Run())


def test_each_place_is_a_node_with_a_lane_for_each_exit(maze_model):
    lanes, points = Lanes(maze_model.route_graph()), maze_model.decision_points()
    degrees, nodes = np.bincount(lanes.pairs.ravel()), list(lanes.nodes.values())
    assert len(points) == sum(node["decision_point"] for node in nodes) > 5
    for point in points:
        node = lanes.nearest(point.position)
        assert tuple(lanes.positions[node]) == point.position and degrees[node] == len(point.exits)


def test_a_follower_needs_to_be_told_its_way_at_the_places_and_nowhere_else(maze_model):
    lanes = Lanes(maze_model.route_graph())
    follower = Follower(lanes, maze_model.layout())
    told = np.array([node["decision_point"] for node in lanes.nodes.values()])
    assert follower.detours(told).max() == pytest.approx(1)
    assert follower.detours(np.random.default_rng(0).permutation(told)).mean() > 1.1
