import numpy as np
import pytest

import waypost
from testkit.plan_check import RosJudge, Trip
from waypost.maps.distances import squared_gaps
from waypost.maps.floor import Floor, Safety
from waypost.maps.grid import KEEPOUT, STEPS, GridMap
from waypost.maps.masks import with_keepout
from waypost.methods.opening import open_world

OPEN = np.full((40, 40), 254, np.uint8)


def test_the_radius_is_kept_from_walls_unknown_cells_and_the_edge(flat, flat_path):
    assert np.array_equal(flat.estimator.floor.drivable, RosJudge(flat_path, 0.22).drivable)
    assert flat.report["robot_radius"] == 0.22


def test_a_cell_at_exactly_the_radius_is_not_drivable(ros_map):
    floor = Floor(open_world(ros_map(OPEN)), Safety(robot_radius=0.125))
    assert floor.cells.min() == 3  # The centre of column 2 is two and a half cells from the edge.


@pytest.mark.parametrize("seed", range(5))
def test_distances_to_centres_and_to_edges_are_exact(seed):
    random = np.random.default_rng(seed)
    free = random.random(random.integers(1, 25, 2)) > random.choice([0.01, 0.1, 0.6])
    offsets = abs(np.argwhere(np.ones_like(free))[:, None] - np.argwhere(~np.pad(free, 1)) + 1)
    assert np.array_equal(squared_gaps(free).ravel(), (offsets**2).sum(2).min(1))
    halves = ((2 * offsets - 1).clip(0) ** 2).sum(2).min(1)
    assert np.array_equal(squared_gaps(free, to_edges=True).ravel(), halves)


@pytest.mark.parametrize(("radius", "fits"), [(0.22, True), (0.245, False)])
def test_a_robot_passes_a_door_only_if_it_fits_between_the_cells_edges(ros_map, radius, fits):
    grey = OPEN.copy()
    grey[:15, 20] = grey[24:, 20] = 0  # The door is 0.45 m wide.
    model = waypost.train(ros_map(grey), robot_radius=radius, destinations=4)
    assert np.isfinite(model.cost_matrix([(0.5, 1), (1.5, 1)])).all() == fits
    warnings = model.report["warnings"]
    assert [f"for a robot of radius {radius}" in text for text in warnings] == [True] * (not fits)


def test_a_diagonal_door_is_passed_where_only_the_line_between_two_cells_is_clear(ros_map):
    grey = OPEN.copy()
    grey[np.eye(40, dtype=bool)] = 0
    grey[16:24, 16:24] = 254  # The door is 0.566 m wide, at 45°.
    path, trip = ros_map(grey), Trip((0.5, 0.5), (1.5, 1.5))
    model = waypost.train(path, robot_radius=0.28, destinations=4)
    assert len(set(RosJudge(path, 0.28).regions)) > 1
    assert model.report["drivable_regions"] == 1
    assert not RosJudge(path, 0.28).faults(model.plan(trip.start, trip.goal), trip)
    model.set_rule("door", kind="one_way", polygon=[(0, 2), (0, 1.5), (2, 0), (2, 0.5)], heading=0)
    assert np.isfinite(model.cost_matrix([trip.start, trip.goal])).tolist() == [[1, 1], [0, 1]]


def test_a_yaw_that_matters_must_be_applied_or_ignored_by_choice(ros_map):
    path = ros_map(OPEN, origin="[0, 0, 0.05]")
    assert "origin_yaw" in open_world(path).describe()["warnings"][0]
    with pytest.raises(waypost.WaypostError, match="Nav2 ignores it") as caught:
        waypost.train(path)
    assert caught.value.reason == "AMBIGUOUS_YAW"
    for choice, yaw in (("apply", 0.05), ("ignore", 0)):
        assert waypost.train(path, origin_yaw=choice, destinations=4).layout().frame.yaw == yaw
    slight = ros_map(OPEN, origin="[0, 0, 0.008]")
    assert not open_world(slight).describe()["warnings"]
    waypost.train(slight, destinations=4)
    with pytest.raises(waypost.WaypostError, match=r"mask\.yaml: the origin's yaw"):
        waypost.train(slight, keepout=ros_map(OPEN * 0, name="mask", origin="[1, 1, 0.5]"))


@pytest.mark.parametrize("paint", [(0, 255, 0, 255), (0, 0, 0, 250), (255, 255, 0, 128)])
@pytest.mark.parametrize("paper", [(254, 254, 254, 255), (205, 205, 205, 255), (0, 0, 0, 0)])
def test_a_keepout_zone_may_be_painted_in_colour_or_not_quite_opaque(ros_map, paint, paper):
    pixels = np.full((40, 40, 4), paper, np.uint8)
    pixels[:10, :10] = paint
    mask = ros_map(pixels, name="mask", suffix=".png")
    assert waypost.train(ros_map(OPEN), keepout=mask, destinations=4).report["keepout_cells"] == 100


def test_a_masks_weighted_zones_are_costs(ros_map):
    grey = OPEN.copy()
    grey[:, 15:25] = 100  # 89 in a scale map with these thresholds.
    mask = ros_map(grey, name="mask", mode="scale", free_thresh=0.25)
    model = waypost.train(ros_map(OPEN), keepout=mask, destinations=4, clearance_cost=0)
    assert model.plan((0.5, 1), (1.5, 1)).cost == pytest.approx(1 + 0.5 * 89 / 50)


def test_a_mask_closes_every_cell_that_it_overlaps(ros_map):
    mask = open_world(ros_map([[0]], name="mask", resolution=0.1, origin="[0.51, 1, 0]"))
    assert (with_keepout(open_world(ros_map(OPEN)), mask).cells == KEEPOUT).sum() == 3 * 2


@pytest.mark.parametrize("setting", ["keepout", "speed_mask"])
def test_a_mask_that_changes_no_cell_is_refused(ros_map, setting):
    with pytest.raises(waypost.WaypostError, match="changes no cell"):
        waypost.train(ros_map(OPEN), **{setting: ros_map(OPEN // 2, name="mask")})


@pytest.mark.parametrize(
    ("settings", "limit"),
    [
        ({}, 0.5),
        ({"speed_mask_units": "m/s", "speed_mask_base": 0, "speed_mask_multiplier": 0.004}, 0.3),
    ],
)
def test_a_speed_mask_limits_plans_and_is_saved(ros_map, tmp_path, settings, limit):
    values = np.zeros_like(OPEN)
    values[:, 15:25] = 75
    settings = settings | {"speed_mask": ros_map(values, name="mask", mode="raw"), "max_speed": 2}
    waypost.train(ros_map(OPEN), destinations=4, **settings).save(tmp_path / "slow.waypost")
    plan = waypost.load(tmp_path / "slow.waypost").plan((0.5, 1.025), (1.5, 1.025))
    assert [x for x, _, _ in plan.waypoints] == [0.5, 0.75, 1.25, 1.5]
    assert plan.speeds == [2, limit, 2]
    assert plan.duration == pytest.approx(0.5 / 2 + 0.5 / limit)


def test_unknown_cells_are_floor_only_when_allowed(ros_map):
    grey = OPEN.copy()
    grey[:, 20] = 205
    path, trip = ros_map(grey), [(0.5, 1), (1.5, 1)]
    with pytest.raises(waypost.WaypostError, match="no route"):
        waypost.train(path, destinations=4).plan(*trip)
    allowed = waypost.train(path, destinations=4, allow_unknown=True)
    assert allowed.plan(*trip).length == pytest.approx(1)


def test_a_route_avoids_costly_cells(ros_map):
    grey = OPEN.copy()
    grey[14:26, 10:30] = 95
    model = waypost.train(ros_map(grey, mode="scale"), destinations=4, clearance_cost=0)
    plan = model.plan((0.3, 1), (1.7, 1))
    assert plan.cost == pytest.approx(plan.length)
    assert plan.length > 1.6
    assert len(plan.waypoints) > 2


def test_a_coarse_keepout_mask_lies_by_its_own_origin(ros_map):
    mask = open_world(ros_map([[0, 254]], name="mask", resolution=0.5, origin="[0.5, 1, 0]"))
    closed = with_keepout(open_world(ros_map(OPEN)), mask).cells == KEEPOUT
    assert closed[10:20, 10:20].all()
    assert closed.sum() == 100


def test_a_thin_line_on_a_fine_keepout_mask_still_closes_the_way(ros_map):
    fine = np.full((200, 200), 254, np.uint8)
    fine[:, 100] = 0
    mask = ros_map(fine, name="mask", resolution=0.01)
    model = waypost.train(ros_map(OPEN), keepout=mask, destinations=4)
    assert model.report["drivable_regions"] == 2
    assert model.report["warnings"][0].startswith("the keepout mask cuts the floor into 2 parts")
    with pytest.raises(waypost.WaypostError, match="inside a keepout zone"):
        model.plan((0.5, 1), (1.01, 1))


def test_a_keepout_mask_that_misses_the_map_is_refused(ros_map):
    with pytest.raises(waypost.WaypostError, match="wholly off"):
        waypost.train(ros_map(OPEN), keepout=ros_map([[0]], name="mask", origin="[50, 0, 0]"))


def test_a_robot_that_fits_nowhere_is_refused(ros_map):
    with pytest.raises(waypost.WaypostError, match="robot_radius") as caught:
        waypost.train(ros_map(OPEN), robot_radius=22)
    assert caught.value.reason == "NO_FLOOR"


@pytest.mark.parametrize("radius", [0, 1, 1.7, 2.9])
def test_a_line_is_clear_only_if_it_keeps_the_radius_and_every_move_is(radius):
    random = np.random.default_rng(1)
    free = random.random((40, 40)) > 0.015
    floor = Floor(GridMap.from_floor("a", free, 8), Safety(radius))
    walls = np.argwhere(~free)[:, ::-1]
    clear = [ends for ends in random.choice(floor.cells, (400, 2)) if floor.line_is_clear(*ends)]
    assert 10 < len(clear) < 400
    for start, end in clear:
        offsets = np.linspace(start, end, 400)[:, None] - walls
        assert np.linalg.norm(offsets, axis=2).min() > radius
        assert abs(offsets).max(axis=2).min() > 0.5
    for state, move in np.argwhere(floor.successors() >= 0):
        assert floor.line_is_clear(floor.cells[state], floor.cells[state] + STEPS[move])
