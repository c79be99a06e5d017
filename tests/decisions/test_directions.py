import math

import numpy as np
import pytest

from testkit.buildings import Building, star
from testkit.generated import maze
from testkit.lane_check import metric_map
from testkit.option_worlds import learn
from waypost import train
from waypost.maps.grid import GridMap
from waypost.navigation.wording import describe


@pytest.fixture(scope="module")
def comb():
    """A corridor 2 m wide, eastwards, with three side corridors to the north."""
    building = Building()
    building.add((0, 0), (32, 0), 2)
    for x in (8, 16, 24):
        building.add((x, 0), (x, -8), 2)
    free, _ = building.draw(0.1)
    model = learn(metric_map(free, 0.1), "routes", destinations=30)
    x, y = model.positions(np.arange(model.state_count)).min(0)
    return model, lambda east, north: (x - 0.25 + east, y + 0.75 + north)


def test_a_route_is_told_as_a_person_would_tell_it(comb):
    model, at = comb
    plan = model.plan(at(1, 0), at(24, 7))
    assert [turn.instruction for turn in plan.turns] == [
        *["go straight on"] * 2,
        "take the third left",
    ]
    assert [turn.place for turn in plan.turns] == plan.decisions
    assert [turn.distance for turn in plan.turns] == pytest.approx([7, 15, 23], abs=1)
    last = plan.turns[-1]
    assert last.angle == pytest.approx(math.pi / 2, abs=0.3) and last.exit[1] > last.place[1] + 1
    first, second = describe(plan.turns, plan.length, "metres")
    assert "straight through 2 junctions, and take the third left" in first
    assert second.endswith("to the goal.")
    assert [turn.direction for turn in model.plan(at(24, 7), at(20, 0)).turns] == ["right"]


def test_a_route_that_ends_in_a_junction_or_keeps_to_a_corridor_has_no_turn(comb):
    model, at = comb
    assert model.plan(at(1, 0), at(8, 0)).turns == model.plan(at(11, 0), at(13, 0)).turns == []


def test_guidance_names_each_turn_until_its_centre_is_behind(comb):
    model, at = comb
    plan = model.plan(at(1, 0), at(16, 7))
    told = [model.guide(position, at(16, 7)).turn for position in plan.path]
    named = [turn and (turn.place, turn.exit) for turn in told]
    assert list(dict.fromkeys(named)) == [*((turn.place, turn.exit) for turn in plan.turns), None]
    assert told[0].distance == pytest.approx(plan.turns[0].distance, abs=0.2)
    assert {turn.direction for turn in told if turn} <= {"straight", "left", "slight left"}


def test_exits_in_one_direction_are_counted_from_the_left():
    arms = 90 + 36 * np.arange(10)
    free, ((x, y, _),) = star(8, arms, length=5).draw()
    model = learn(GridMap.from_floor("star", free, 8), "routes", destinations=30)
    (point,) = model.decision_points()
    start, *goals = ((x + 40 * np.cos(a), y + 40 * np.sin(a)) for a in np.radians(arms))
    turns = [turn for goal in goals for turn in model.plan(start, goal).turns]
    assert len({turn.instruction for turn in turns}) == len({turn.exit for turn in turns}) == 9
    assert turns[1].instruction == "take the second exit from the left"
    assert {turn.exit for turn in turns} < set(point.exits)


def test_in_a_maze_the_turns_are_the_junction_cells_of_the_path_and_the_cells_after_them():
    model = learn(GridMap.from_floor("maze", maze(8, 2, loops=0.2)), "routes")
    points, rng = {point.position for point in model.decision_points()}, np.random.default_rng(0)
    for ends in rng.integers(model.state_count, size=(40, 2)):
        plan = model.plan(*model.positions(ends))
        steps = zip(plan.path, plan.path[1:], strict=False)
        assert [(t.place, t.exit) for t in plan.turns] == [s for s in steps if s[0] in points]


def test_a_minigrid_plan_has_turns():
    model = train("MiniGrid-KeyCorridorS3R2-v0", seed=1)
    plan = model.plan_mission()
    assert plan.decisions and [turn.place for turn in plan.turns] == plan.decisions
    assert set(plan.decisions) <= {point.position for point in model.decision_points()}
