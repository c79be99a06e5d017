import math

import numpy as np
import pytest

import waypost
from testkit.plan_check import RosJudge, Trip

EAST = (6.525, 1.025)


def refusal(model, *trip, **options):
    with pytest.raises(waypost.WaypostError) as caught:
        model.plan(*trip, **options)
    return caught.value


def test_a_start_in_the_margin_is_led_straight_out_and_the_plan_says_so(flat, flat_path):
    start = (2.025, 0.025)
    plan = flat.plan(start, EAST)
    assert plan.way_out == [start, (2.025, 0.225)]
    assert plan.path[:5] == [(2.025, y) for y in (0.025, 0.075, 0.125, 0.175, 0.225)]
    assert not RosJudge(flat_path, 0.22).faults(plan, Trip(start, EAST))
    assert plan.cost > flat.plan(plan.path[4], EAST).cost + 0.2
    assert flat.guide(start, EAST).way_out
    assert flat.plan((2.01, 0.23), EAST).way_out == []


def test_a_start_in_the_margin_is_not_squeezed_through_a_slit(flat):
    for start in [(1.425, 4.525), (1.35, 4.3), (1.4, 4.4)]:
        assert refusal(flat, start, EAST).reason == "NO_PATH"


def test_a_robot_is_not_led_along_a_slot(ros_map):
    grey = np.zeros((40, 100), np.uint8)
    grey[:, 60:] = grey[18:21] = 254
    model = waypost.train(ros_map(grey), robot_radius=0.3, destinations=4)
    assert "too narrow" in refusal(model, (0.2, 1.025), (4, 1)).message
    assert math.dist(*model.plan((2.9, 1.025), (4, 1)).way_out) < 0.45


@pytest.mark.parametrize("corner", [".", "#"])
def test_the_way_out_leads_to_the_floor_that_has_the_goal(text_model, corner):
    island = text_model(f"#{corner}###...\n........\n#.###...", robot_radius=1)
    assert island.plan((2, 1), (6, 1)).way_out == [(2, 1), (5, 1)]


@pytest.mark.parametrize("tolerance", [0, 3])
def test_a_tolerance_does_not_lead_away_from_a_goal_that_can_be_reached(text_model, tolerance):
    model = text_model("#.##...\n.......\n#.##...", robot_radius=1)
    assert model.plan((2, 1), (4, 1), tolerance=tolerance).path == [(2, 1), (3, 1), (4, 1)]


def test_a_robot_too_near_an_obstacle_backs_away_from_it(flat):
    start, out = flat.plan((1.025, 1.025), EAST, obstacles=[(1.225, 1.025, 0.1)]).way_out
    assert out[0] < start[0]


def test_with_a_tolerance_a_start_just_inside_a_wall_leaves_by_its_own_side(flat):
    assert refusal(flat, (3.96, 2.0), EAST).reason == "START_BLOCKED"
    assert flat.plan((3.96, 2.0), EAST, tolerance=0.5).way_out[1][0] < 3.95
    assert flat.plan((4.04, 2.0), EAST, tolerance=0.5).way_out[1][0] > 4.05
    assert refusal(flat, (3.99, 2.0), EAST, tolerance=0.02).reason == "START_BLOCKED"
    # The closet's wall is one cell thick, and the start is on its inner side.
    assert refusal(flat, (0.7, 3.54), EAST, tolerance=0.5).reason == "NO_PATH"


def test_with_a_tolerance_a_start_in_a_closed_zone_leaves_by_the_nearest_edge(flat):
    model = flat.with_rules([])
    model.set_rule("spill", kind="closed", polygon=[(1, 1), (3, 1), (3, 3), (1, 3)])
    assert "inside the closed zone 'spill'" in refusal(model, (1.02, 2.025), EAST).message
    assert model.plan((1.02, 2.025), EAST, tolerance=0.5).way_out[1] == (0.775, 2.025)
    assert refusal(model, (2, 2), EAST, tolerance=0.5).reason == "START_BLOCKED"
    assert math.dist(*model.plan((2, 2), EAST, tolerance=2).way_out) < 1.3
