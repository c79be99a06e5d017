import numpy as np
import pytest

import waypost
from testkit.plan_check import RosJudge
from waypost.maps.floor import Floor, Safety
from waypost.maps.grid import KEEPOUT, STEPS, GridMap
from waypost.maps.keepout import with_keepout
from waypost.methods.opening import open_world

OPEN = np.full((40, 40), 254, np.uint8)


def test_the_radius_is_kept_from_walls_unknown_cells_and_the_edge(flat, flat_path):
    assert np.array_equal(flat.estimator.floor.drivable, RosJudge(flat_path, 0.22).drivable)
    assert flat.report["robot_radius"] == 0.22


def test_a_cell_at_exactly_the_radius_is_not_drivable(ros_map):
    floor = Floor(open_world(ros_map(OPEN)), Safety(robot_radius=0.15))
    assert floor.cells.min() == 3  # Column 2 is three cells from the wall beyond the edge.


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
