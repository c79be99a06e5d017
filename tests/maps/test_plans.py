import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse.csgraph import dijkstra

import waypost
from testkit.plan_check import RosJudge, Trip, grid_graph, walked_length
from waypost.cache import SOLVED_GOALS
from waypost.decisions.result import Places
from waypost.maps.floor import Floor
from waypost.maps.grid import STEPS, GridMap
from waypost.navigation.navigator import Navigator
from waypost.navigation.rules import Rule

CROSS = "###.###\n###.###\n.......\n###.###\n###.#.#\n"
WEST, EAST = (1.025, 1.025), (6.525, 1.025)


@pytest.fixture(scope="module")
def judge(flat_path):
    return RosJudge(flat_path, 0.22)


def towards(position, guidance, most):
    x, y, heading = guidance.waypoint
    step = min(most, math.dist(position, (x, y)))
    return position + step * np.array([math.cos(heading), math.sin(heading)])


def reason_of(call, *arguments, **options):
    with pytest.raises(waypost.WaypostError) as caught:
        call(*arguments, **options)
    return caught.value.reason


def test_a_plan_has_whole_cells_actions_and_the_decisions_passed(text_model):
    plan = text_model(CROSS).plan((1, 2), (3, 0))
    assert plan.path == [(1, 2), (2, 2), (3, 2), (3, 1), (3, 0)]
    assert {type(number) for cell in plan.path for number in cell} == {int}
    assert (plan.actions, plan.length, plan.cost, plan.decisions) == ([0, 0, 3, 3], 4, 4, [(3, 2)])
    assert plan.waypoints == [(1, 2, 0), (3, 2, -math.pi / 2), (3, 0, -math.pi / 2)]


def test_a_plan_that_stays_put_or_stops_short_of_a_junction_passes_nothing(text_model):
    model = text_model(CROSS)
    plan = model.plan((2, 2), (2, 2))
    assert (plan.path, plan.actions, plan.cost, plan.waypoints) == ([(2, 2)], [], 0, [(2, 2, 0)])
    assert model.plan((0, 2), (2, 2)).decisions == []


@pytest.mark.parametrize(
    ("start", "goal", "options", "reason"),
    [
        ((0, 0), (0, 2), {}, "START_BLOCKED"),
        ((0, 2), (0, 0), {}, "GOAL_BLOCKED"),
        ((-1, 2), (0, 2), {}, "START_OUTSIDE_MAP"),
        ((0, 2), (7, 1e300), {}, "GOAL_OUTSIDE_MAP"),
        ((0, 2), (5, 4), {}, "NO_PATH"),
        ((0, 2), (6, 2), {"via": [(0, 0)]}, "VIA_BLOCKED"),
        ((0, 2), (6, 2), {"via": [(9, 9)]}, "VIA_OUTSIDE_MAP"),
        ((0, 2), (6, 2), {"via": [(5, 4)]}, "NO_PATH"),
        ((0, 2), (6, 2), {"via": [(3, 2)] * 1001}, "BATCH_TOO_LARGE"),
        ((0, 2), (6, 2), {"obstacles": [(3, 2)]}, "NO_PATH"),
        ((0, 2), (6, 2), {"obstacles": [(0, 2)]}, "START_BLOCKED"),
        ((0, 2), (6, 2), {"obstacles": [(5, 2, 1)]}, "GOAL_BLOCKED"),
        ((0, 2), (6, 2), {"obstacles": [(1, 1, -1)]}, "BAD_REQUEST"),
        ((0, 2), (6, 2), {"obstacles": (1, 1)}, "BAD_REQUEST"),
        ((0, 2), (6, 2), {"tolerance": math.nan}, "BAD_REQUEST"),
        ((0, 2), (6, 2), {"speed": 1}, "BAD_REQUEST"),
        ((0, math.nan), (6, 2), {}, "BAD_POSITION"),
        ((0, 2, 1, 0), (6, 2), {}, "BAD_POSITION"),
        ((0, 2), (6, 2, math.inf), {}, "BAD_POSITION"),
        ([(0, 2), (1, 2)], (6, 2), {}, "BAD_POSITION"),
        ((0, 2), (6, 2), {"via": (3, 2)}, "BAD_POSITION"),
        ((0, 2), (6, 2), {"spacing": 0}, "BAD_REQUEST"),
        ((0, 2), (6, 2), {"spacing": 1e-9}, "BATCH_TOO_LARGE"),
        ("here", (6, 2), {}, "UNKNOWN_STATION"),
    ],
)
def test_each_failure_has_a_reason_of_its_own(text_model, start, goal, options, reason):
    assert reason_of(text_model(CROSS).plan, start, goal, **options) == reason


@pytest.mark.parametrize("diagonals", [False, True])
def test_plans_are_legal_and_as_short_as_dijkstras(text_model, diagonals):
    random = np.random.default_rng(2)
    floor = random.random((24, 31)) > 0.3
    header, wall = ("type octile\nheight 24\nwidth 31\nmap\n", "@") if diagonals else ("", "#")
    model = text_model(header + "\n".join(map("".join, np.where(floor, ".", wall))), destinations=8)
    cells, best = np.argwhere(floor)[:, ::-1], dijkstra(grid_graph(floor, diagonals=diagonals))
    for start, goal in random.integers(len(cells), size=(200, 2)) // (1, 20):  # Goals recur.
        if math.isinf(best[start, goal]):
            assert reason_of(model.plan, cells[start], cells[goal]) == "NO_PATH"
            continue
        plan = model.plan(cells[start], cells[goal])
        lengths = [walked_length(floor, plan.path), plan.length, plan.cost]
        assert lengths == pytest.approx([best[start, goal]] * 3)
        assert np.array_equal(cells[start] + STEPS[plan.actions].sum(axis=0), cells[goal])
    assert model.values(cells[5]) == pytest.approx(-best[5])
    assert model.cost_matrix(cells[::40]) == pytest.approx(best[::40, ::40])


def test_a_goal_that_recurs_is_cached_and_gives_the_same_plan(flat):
    goal = (6.1, 2.3)
    plans = [flat.plan(WEST, goal) for _ in range(3)]
    hits = SOLVED_GOALS.hits
    assert [flat.plan(WEST, goal)] * 3 == plans
    assert SOLVED_GOALS.hits == hits + 1


def test_a_cost_matrix_caches_its_stations_but_evicts_no_goal(flat, request):
    request.addfinalizer(lambda: SOLVED_GOALS.reset(512 << 20))
    SOLVED_GOALS.reset(20 * flat.state_count)  # Two goals.
    goal, stations = flat.guide(WEST, EAST).goal_state, [WEST, (2, 2), (3, 3)]
    flat.cost_matrix(stations)
    cached = [state in flat.navigator.goals for state in (goal, *flat.abstract_states(stations))]
    assert cached == [True, True, False, False]


def test_the_clearance_cost_keeps_path_and_waypoints_off_the_walls(flat, flat_path):
    trip = (3.025, 2.525), (5.025, 2.525)
    plan, wider = flat.plan(*trip), RosJudge(flat_path, 0.275)
    shortest = waypost.train(flat_path, clearance_cost=0, destinations=4).plan(*trip)
    assert plan.cost > plan.length > shortest.length == pytest.approx(shortest.cost)
    assert not wider.faults(plan, Trip(*trip))
    assert wider.faults(shortest, Trip(*trip))
    assert len(plan.waypoints) <= 8


def test_via_points_are_passed_in_order_and_are_waypoints(flat, judge):
    via = [(6.025, 3.025), (2.525, 4.025)]
    plan = flat.plan(WEST, EAST, via=via)
    assert not judge.faults(plan, Trip(WEST, EAST))
    assert [(x, y) for x, y, _ in plan.waypoints if (x, y) in via] == via
    legs = [flat.plan(*leg) for leg in zip([WEST, *via], [*via, EAST], strict=True)]
    assert plan.cost == pytest.approx(sum(leg.cost for leg in legs))


def test_a_tolerance_stops_at_the_nearest_cell_that_can_be_reached(flat):
    assert flat.plan(WEST, EAST, tolerance=1).path[-1] == EAST
    by_wall, in_closet = (6.525, 0.075), (1.125, 4.325)
    with pytest.raises(waypost.WaypostError, match=r"0\.075 metres from a blocked cell.*tolerance"):
        flat.plan(WEST, by_wall)
    assert reason_of(flat.plan, WEST, by_wall, tolerance=0.14) == "GOAL_BLOCKED"
    assert flat.plan(WEST, by_wall, tolerance=0.15).path[-1] == (6.525, 0.225)
    assert reason_of(flat.plan, WEST, in_closet, tolerance=0.3) == "NO_PATH"
    assert 0.3 < math.dist(flat.plan(WEST, in_closet, tolerance=1).path[-1], in_closet) < 0.65


def test_obstacles_hold_for_one_plan_and_are_kept_clear_of(flat, judge):
    before, random = flat.plan(WEST, EAST), np.random.default_rng(3)
    for _ in range(40):
        discs = random.uniform((2, 0.5, 0), (5.5, 1.5, 0.4), (2, 3))
        plan = flat.plan(WEST, EAST, obstacles=discs)
        assert not judge.faults(plan, Trip(WEST, EAST, obstacles=discs))
    assert max(y for _, y in flat.plan(WEST, EAST, obstacles=[(4, 1, 0.3)]).path) > 3.5
    assert flat.plan(WEST, EAST) == before


def test_a_replan_round_obstacles_is_nearly_as_cheap_as_a_plan(flat):
    random = np.random.default_rng(6)
    for discs in random.uniform((2, 0.5, 0), (5.5, 1.5, 0.4), (30, 2, 3)):
        best = flat.plan(WEST, EAST, obstacles=discs).cost
        assert best <= flat.guide(WEST, EAST, obstacles=discs).cost_to_go + 1e-6 < 1.2 * best
        assert Navigator(flat.navigator.floor).plan(WEST, EAST, obstacles=discs).cost == (
            pytest.approx(best)
        )


def test_a_plan_runs_between_exact_poses(flat, judge):
    start, via, goal = (1.013, 1.4, -2.0), (2.51, 3.04), (6.481, 0.77, 1.57)
    plan = flat.plan(start, goal, via=[via], spacing=0.1)
    assert not judge.faults(plan, Trip(start, goal))
    assert via in [point[:2] for point in plan.waypoints]
    assert (plan.poses[0], plan.poses[-1], plan.waypoints[-1]) == (start, goal, goal)
    steps = np.diff(np.array(plan.poses)[:, :2], axis=0)
    assert 0.08 < np.median(np.hypot(*steps.T)) <= np.hypot(*steps.T).max() <= 0.1 + 1e-9
    assert np.arctan2(*steps.T[::-1])[1:] == pytest.approx([p.heading for p in plan.poses[1:-1]])
    assert flat.plan(start, start[:2], spacing=1).poses == [start]
    assert flat.guide((6.49, 0.76), goal).waypoint == goal


def test_a_goal_needs_room_for_the_robot_where_it_is_and_not_at_its_cells_centre(flat_path, flat):
    assert reason_of(flat.plan, WEST, (6.5, 0.21)) == "GOAL_BLOCKED"
    wider = waypost.train(flat_path, robot_radius=0.23, destinations=4)
    assert wider.plan(WEST, (6.5, 0.24)).waypoints[-1][:2] == (6.5, 0.24)


@pytest.mark.parametrize(("tolerance", "ending"), [(0, "GOAL_BLOCKED"), (0.7, "arrived")])
def test_a_robot_on_the_goal_stops_only_one_that_has_come_up_to_it(flat, tolerance, ending):
    other = [(*EAST, 0.1), (EAST[0] - 0.2, EAST[1], 0.1)]
    position, options = np.array(WEST), {"obstacles": other, "tolerance": tolerance}
    try:
        for _ in range(100):
            guidance = flat.guide(position, EAST, **options)
            assert guidance.goal_occupied
            if guidance.arrived:
                break
            position = towards(position, guidance, 0.1)
    except waypost.WaypostError as error:
        assert error.reason == ending
    else:
        assert (ending, guidance.arrived) == ("arrived", True)
    assert 0.5 < math.dist(position, EAST) < 0.62
    assert reason_of(flat.plan, WEST, EAST, obstacles=other) == "GOAL_BLOCKED"


@pytest.mark.parametrize("heading", [0, 0.4, 2.0, -2.6])
def test_a_guided_robot_arrives_through_a_one_way_zone_without_circling(flat, heading):
    zone = Rule("hall", "one_way", [(1, 0.8), (3.2, 1), (3, 3), (1.2, 2.8)], heading=heading)
    site, random = flat.with_rules([zone]), np.random.default_rng(7)
    for position, goal in random.uniform((0.6, 0.6), (3.4, 3.1), (6, 2, 2)):
        for _ in range(int(site.plan(position, goal).length / 0.04) + 20):
            if (guidance := site.guide(position, goal)).arrived:
                break
            position = towards(position, guidance, 0.07)
        assert guidance.arrived


def test_a_robot_that_follows_the_guidance_arrives_without_touching_anything(flat, judge):
    random, goal = np.random.default_rng(4), EAST
    reachable = judge.centres[judge.regions == np.bincount(judge.regions).argmax()]
    for position in [np.array((2.01, 0.04)), *random.choice(reachable, 10)]:
        plan, driven = flat.plan(position, goal), 0.0
        assert flat.guide(position, goal).cost_to_go == pytest.approx(plan.cost)
        while not (guidance := flat.guide(position, goal)).arrived:
            before, position = position, towards(position, guidance, 0.08)
            driven += math.dist(before, position)
            assert driven < 1.1 * plan.length + 0.2
            assert driven < 0.3 or flat.locate([position]).distance[0] <= 0.05
        assert math.dist(position, goal) < 0.04


def test_guidance_from_off_a_cells_centre_never_clips_a_wall(text_model):
    random = np.random.default_rng(5)
    floor = random.random((20, 20)) > 0.15
    model = text_model("\n".join(map("".join, np.where(floor, ".", "#"))), destinations=4)
    cells = model.estimator.floor.cells[np.isfinite(model.values((10, 10)))]
    for position in cells + random.uniform(-0.5, 0.5, cells.shape):
        line = np.linspace(position, model.guide(position, (10, 10)).waypoint[:2], 500)
        assert floor[tuple(line.round().astype(int).T[::-1])].all()


def test_a_route_passes_a_point_without_exits_beside_it_but_not_one_behind_it(flat):
    only = Places.at_states(flat.abstract_states([(2.025, 2.025)]), flat.decisions.traffic)
    model = replace(flat, decisions=replace(flat.decisions, places=only))
    assert model.plan((1.025, 2.225), (3.025, 2.225)).decisions == [(2.025, 2.025)]
    assert model.plan((2.225, 2.225), (3.025, 2.225)).decisions == []
    assert model.plan((1.025, 2.225), (1.825, 2.225)).decisions == []


def test_guidance_names_the_next_decision_point_until_it_is_reached(text_model):
    model = text_model(CROSS)
    ahead = [model.guide(cell, (3, 0)).decision for cell in model.plan((1, 2), (3, 0)).path]
    assert ahead == [(3, 2), (3, 2), None, None, None]


def test_a_navigator_needs_no_model_and_follows_a_one_way_loop():
    ring = np.ones((3, 4), bool)
    ring[1, 1:3] = False
    floor = Floor(GridMap.from_floor("ring", np.hstack([ring, [[1], [0], [0]]])))
    top_row = [(-0.5, -0.5), (4.5, -0.5), (4.5, 0.5), (-0.5, 0.5)]  # It ends with no way back.
    navigator = Navigator(floor).with_rules([Rule("top", "one_way", top_row, heading=0)])
    stations = [(0, 0), (2, 0), (4, 0)]
    costs = np.transpose(list(navigator.cost_columns(stations, 0)))
    assert costs.tolist() == [[0, 2, 4], [8, 0, 2], [np.inf, np.inf, 0]]
    for _ in range(4):  # By search at first, and then from the solved goal.
        assert navigator.plan((2, 0), (0, 0)).length == 8
    with pytest.raises(waypost.WaypostError, match="no route"):
        navigator.plan((0, 0), (0, 2), via=[(4, 0)])
    assert navigator.plan((4, 0), (3, 0), tolerance=1).path == [(4, 0)]
