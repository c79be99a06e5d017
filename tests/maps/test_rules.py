import json
import math
import pickle
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import shapely

import waypost
from waypost.maps.grid import Frame, GridMap
from waypost.maps.polygons import cover
from waypost.model.model import from_bytes
from waypost.navigation.rules import MAX_RULES, Rule
from waypost.navigation.rules_geojson import from_geojson, read_rules, to_geojson
from waypost.pictures.scores import draw_scores

WEST, EAST = (1.01, 1.02), (6.53, 1.04)
DOOR = [(3.5, 0.2), (4.5, 0.2), (4.5, 1.8), (3.5, 1.8)]
WALL = [(3.5, 0), (4.5, 0), (4.5, 5), (3.5, 5)]
RULES = [
    Rule("a/é ☃", "closed", DOOR, expires=4e9),
    Rule("aisle", "one_way", DOOR, heading=0),
    Rule("canteen", "speed", DOOR, speed=0.3),
    Rule("dock", "station", pose=(*EAST, 3.14)),
    Rule("door", "station", pose=WEST),
]


@pytest.fixture
def site(flat):
    return flat.with_rules([])


def refusal(call, *arguments, **options):
    with pytest.raises(waypost.WaypostError) as caught:
        call(*arguments, **options)
    return f"{caught.value.reason}: {caught.value.message}"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "kind must be one of"),
        ({"kind": ["closed"]}, "kind must be one of"),
        ({"kind": "closed"}, "needs a polygon"),
        ({"kind": "closed", "polygon": DOOR, "speed": 1}, "has no speed"),
        ({"kind": "closed", "polygon": DOOR, "second": 1}, "no field 'second'"),
        ({"kind": "closed", "polygon": DOOR, "seconds": 0}, "seconds must be above 0"),
        ({"kind": "closed", "polygon": DOOR, "seconds": 1, "expires": 1}, "not both"),
        ({"kind": "closed", "polygon": DOOR, "expires": 1.8e12}, "seconds since 1970"),
        ({"kind": "closed", "polygon": DOOR, "expires": 3600}, "already passed"),
        ({"kind": "closed", "polygon": DOOR[:2]}, "3 to 256 corners"),
        ({"kind": "closed", "polygon": "abc"}, "3 to 256 corners"),
        ({"kind": "closed", "polygon": [(0, 0), (1, 1), (2, 2)]}, "has no area"),
        ({"kind": "closed", "polygon": [(0, 0), (1, 1), (1, 0), (0, 1)]}, "crosses itself"),
        ({"kind": "closed", "polygon": [(0, 0), (1, math.nan), (1, 0)]}, "a coordinate"),
        ({"kind": "closed", "polygon": np.add(DOOR, 100)}, "off the map"),
        ({"kind": "one_way", "polygon": DOOR, "heading": 90}, "radians"),
        ({"kind": "speed", "polygon": DOOR, "speed": 0}, "speed must be"),
        ({"kind": "speed", "polygon": DOOR, "speed": True}, "speed must be"),
        ({"kind": "station", "pose": (1,)}, "pose must be"),
        ({"kind": "station", "pose": (9, 9)}, "off the map"),
    ],
)
def test_a_bad_rule_is_refused_with_its_cause_and_changes_nothing(site, fields, words):
    message = refusal(site.set_rule, "a", **fields)
    assert message.startswith("BAD_RULE: rule 'a'")
    assert words in message
    assert site.rules() == []


def test_names_and_the_number_of_rules_are_limited(site):
    for name in ("", " a", "a\nb", "a" * 129, 7):
        assert "needs a name" in refusal(Rule, name, "station", pose=WEST)
    assert "two rules" in refusal(site.with_rules, RULES + RULES[:1])
    many = (Rule(str(number), "station", pose=WEST) for number in range(MAX_RULES + 1))
    assert refusal(site.with_rules, many).startswith("TOO_MANY_RULES")
    assert refusal(site.delete_rule, "a").startswith("RULE_NOT_FOUND")


def test_rules_survive_json_geojson_and_another_process(flat, tmp_path):
    assert [Rule.from_json(json.loads(json.dumps(rule.to_json()))) for rule in RULES] == RULES
    (tmp_path / "rules.geojson").write_text(json.dumps(to_geojson(RULES)), "utf-8-sig")
    assert list(read_rules(tmp_path / "rules.geojson")) == RULES
    assert pickle.loads(pickle.dumps(flat.with_rules(RULES))).rules() == RULES


def test_geojson_as_a_gis_writes_it_is_read_and_holes_are_refused():
    ring = [[x, y, 0] for x, y in [*DOOR, DOOR[0]]]
    properties = {"fid": 1, "name": "a", "kind": "closed", "speed": None}
    geometry = {"type": "MultiPolygon", "coordinates": [[ring]]}
    feature = {"type": "Feature", "properties": properties, "geometry": geometry}
    assert from_geojson(feature) == (Rule("a", "closed", DOOR),)
    geometry["coordinates"] = [[ring, ring]]
    assert "without holes" in refusal(from_geojson, feature)


@pytest.mark.fuzz
def test_any_damage_to_a_rules_file_gives_rules_or_a_clean_error(tmp_path):
    clean, random, refused = json.dumps(to_geojson(RULES)), np.random.default_rng(0), 0
    for at in random.integers(len(clean), size=400):
        noise = random.choice(["", "[]", "{}", "null", "1e999", "9" * 400, '"', "0,"])
        (tmp_path / "rules").write_text(clean[:at] + noise + clean[at + random.integers(4) :])
        try:
            read_rules(tmp_path / "rules")
        except waypost.WaypostError as error:
            refused += error.reason == "BAD_RULE"
    assert 200 < refused < 400


@pytest.mark.parametrize("seed", range(5))
def test_a_polygon_covers_exactly_the_cells_that_it_overlaps(seed):
    random = np.random.default_rng(seed)
    grid = GridMap("a", np.zeros((15, 20), np.uint8), frame=Frame(0.5, 1, 2, seed))
    angles = np.arange(7) * math.tau / 7
    corners = (10, 7) + random.uniform(1, 14, (7, 1)) * np.c_[np.cos(angles), np.sin(angles)]
    window, covered = cover(grid, grid.to_positions(corners))
    found, (rows, columns) = np.zeros(grid.shape, bool), np.indices(grid.shape)
    found[window] = covered
    squares = shapely.box(columns - 0.5, rows - 0.5, columns + 0.5, rows + 0.5)
    assert np.array_equal(found, shapely.intersects(shapely.Polygon(corners), squares))


def test_a_closed_zone_binds_every_answer_until_it_is_deleted(flat, site):
    before = flat.plan(WEST, EAST)
    site.guide(WEST, EAST)  # Solves the goal.
    site.set_rule("spill", kind="closed", polygon=DOOR)
    plan = site.plan(WEST, EAST)
    assert max(y for _, y in plan.path) > 3.5
    (state,) = site.abstract_states([WEST])
    costs = site.guide(WEST, EAST).cost_to_go, -site.values(EAST)[state]
    assert [*costs, site.cost_matrix([WEST, EAST])[0, 1]] == pytest.approx([plan.cost] * 3)
    assert flat.plan(WEST, EAST) == before
    site.delete_rule("spill")
    assert site.plan(WEST, EAST) == before


def test_a_rule_ends_when_it_expires(site, monkeypatch):
    rule = site.set_rule("spill", kind="closed", polygon=WALL, seconds=60)
    assert "obeys the site's closed" in refusal(site.plan, WEST, EAST)
    monkeypatch.setattr(time, "time", lambda: rule.expires)
    assert site.plan(WEST, EAST).length < 6
    assert site.rules() == []


def test_a_one_way_zone_is_driven_one_way_and_may_be_crossed(site):
    site.set_rule("door", kind="one_way", polygon=DOOR, heading=0)
    costs = site.cost_matrix([WEST, EAST])
    assert costs[1, 0] > 1.4 * costs[0, 1]
    for _ in range(4):  # By search at first, and then from the solved goal.
        assert site.plan(EAST, WEST).cost == pytest.approx(costs[1, 0])
    site.set_rule("door", kind="one_way", polygon=WALL, heading=1.57)
    assert site.cost_matrix([WEST, EAST]) == pytest.approx(costs[0, 1] * (1 - np.eye(2)), 1e-3)


def test_a_goal_just_ahead_in_a_one_way_zone_is_not_a_lap_away(site):
    site.set_rule("hall", kind="one_way", polygon=[(1, 1), (3, 1), (3, 3), (1, 3)], heading=0)
    for goal in [(2.045, 2.02), (2.06, 2.02), (2.045, 2.9)]:
        assert [point[:2] for point in site.plan((2.04, 2.02), goal).waypoints][1:] == [goal]
    assert site.plan((2.04, 2.02), (1.9, 2.02)).length > 2


def test_a_speed_zone_slows_a_plan_or_sends_it_round(site):
    site.set_rule("door", kind="speed", polygon=DOOR, speed=0.5)
    plan = site.plan(WEST, EAST)
    lines = zip(pairwise(plan.waypoints), plan.speeds, strict=True)
    assert [(a.x, b.x) for (a, b), speed in lines if speed == 0.5] == [(3.5, 4.5)]
    assert plan.duration == pytest.approx(6.52, abs=0.02)
    assert [site.guide(position, EAST).speed for position in (WEST, (4, 1))] == [1, 0.5]
    site.set_rule("door", kind="speed", polygon=DOOR, speed=0.05)
    assert set(site.plan(WEST, EAST).speeds) == {1}


def test_a_stations_name_goes_wherever_a_position_does(flat):
    site = flat.with_rules(RULES[3:])
    assert site.plan("door", "dock") == flat.plan(WEST, (*EAST, 3.14))
    assert site.plan(WEST, WEST, via=["dock"]) == flat.plan(WEST, WEST, via=[EAST])
    assert site.guide("door", "dock") == flat.guide(WEST, EAST)
    assert np.array_equal(site.cost_matrix(["door", EAST]), flat.cost_matrix([WEST, EAST]))
    assert "did you mean 'dock'" in refusal(site.values, "dok")


def test_a_picture_shows_each_rule(flat, tmp_path):
    pictures = set()
    for rules in [[], *([rule] for rule in RULES[1:4]), [Rule("$a^$", "closed", np.add(DOOR, 2))]]:
        draw_scores(flat.with_rules(rules), tmp_path / "site.png")
        pictures.add((tmp_path / "site.png").read_bytes())
    assert len(pictures) == 5


def test_a_model_of_format_1_keeps_its_states_but_plans_only_where_the_robot_fits():
    model = waypost.load(Path(__file__).parents[1] / "fixtures/format1/ros_routes.waypost")
    for copy in (model, from_bytes(model.to_bytes())):
        floor = copy.navigator.floor
        unfit = copy.positions(floor.state_of[(floor.state_of >= 0) & (floor.clearance <= 0.22)])
        assert (copy.state_count, len(unfit) > 0) == (328, True)
        assert not copy.locate(unfit).distance.any()
        assert np.isinf(copy.values((1.55, 3.65))[copy.abstract_states(unfit)]).all()
        assert refusal(copy.plan, (1.55, 3.65), unfit[0]).startswith("GOAL_BLOCKED")
        assert copy.plan(unfit[0], (1.55, 3.65)).way_out


def test_no_path_blames_obstacles_and_rules_only_when_they_are_the_cause(site):
    site.set_rule("spill", kind="closed", polygon=DOOR)
    in_closet, in_door, aside = (0.7, 4.3), [(4, 4, 0.5)], [(6, 3, 0.1)]
    assert refusal(site.plan, WEST, EAST, obstacles=in_door).endswith("request's obstacles")
    assert refusal(site.plan, WEST, in_closet, obstacles=in_door).endswith("radius 0.22 metres")
    site.set_rule("spill", kind="closed", polygon=WALL)
    assert refusal(site.plan, WEST, EAST, obstacles=aside).endswith("one-way zones")
