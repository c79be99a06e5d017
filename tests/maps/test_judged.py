"""Plans under random rules and obstacles, against a judge with exact geometry."""

from dataclasses import replace

import numpy as np
import pytest

import waypost
from testkit.plan_check import RosJudge, Trip
from testkit.random_sites import judge_random_trips
from waypost.navigation.rules import Rule

WEST, EAST = (1.01, 1.02), (6.53, 1.04)
DOOR = [(3.5, 0.2), (4.5, 0.2), (4.5, 1.8), (3.5, 1.8)]


@pytest.mark.parametrize("seed", range(3))
def test_plans_on_a_cluttered_turned_map_are_safe_and_refusals_are_justified(ros_map, seed):
    random = np.random.default_rng(seed)
    greys = np.array([254, 0, 205], np.uint8)
    path = ros_map(
        random.choice(greys, (90, 120), p=[0.997, 0.002, 0.001]), origin=f"[-3, 7, {seed}]"
    )
    mask = ros_map([[0, 254, 0]], name="mask", resolution=0.6, origin=f"[-3, 7.3, {seed + 0.3}]")
    radius = (0.22, 0.1, 0.17)[seed]
    model = waypost.train(
        path, keepout=mask, origin_yaw="apply", robot_radius=radius, destinations=4
    )
    judge = RosJudge(path, radius, mask)
    assert np.array_equal(model.navigator.floor.drivable, judge.drivable)
    tally, faults = judge_random_trips(model, judge, random, rule_sets=4, trips=25)
    assert not faults
    assert min(tally["planned"], 4 * tally["led out"], 4 * tally["GOAL_BLOCKED"]) > 30


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"kind": "closed"}, "line too near"),
        ({"kind": "one_way", "heading": 3.14}, "line against a one-way zone"),
        ({"kind": "speed", "speed": 0.3}, "too fast"),
    ],
)
def test_the_judge_catches_a_plan_that_breaks_a_rule(flat, flat_path, fields, fault):
    judge, rule = RosJudge(flat_path, 0.22), {"name": "door", "polygon": DOOR, **fields}
    judge.set_rules([rule])
    assert fault in judge.faults(flat.plan(WEST, EAST), Trip(WEST, EAST))
    ruled = flat.with_rules([Rule.from_json(rule)])
    assert not judge.faults(ruled.plan(WEST, EAST), Trip(WEST, EAST))


def test_the_judge_catches_overlaps_and_needless_refusals(flat, flat_path):
    judge, trip = RosJudge(flat_path, 0.22), Trip((3.025, 2.525), (5.025, 2.525))
    small = waypost.train(flat_path, robot_radius=0.1, destinations=4)
    assert judge.faults(small.plan(trip.start, trip.goal), trip) == [
        "path too near",
        "line too near",
    ]
    assert judge.faults(flat.plan(WEST, EAST), Trip(WEST, EAST, obstacles=[(4, 1, 0)]))
    unmarked = replace(flat.plan((2, 0.1), EAST), way_out=[])
    assert "line too near" in judge.faults(unmarked, Trip((2, 0.1), EAST))
    for reason in ("NO_PATH", "START_BLOCKED", "GOAL_BLOCKED"):
        assert not judge.justifies(reason, trip)
        assert not judge.justifies(reason, Trip((2, 0.1), EAST))
    assert judge.justifies("NO_PATH", Trip(WEST, (0.7, 4.3)))
