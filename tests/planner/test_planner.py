"""Plans through real gRPC and the command line, against the same model in this process."""

import json
import math
from dataclasses import asdict

import grpc
import numpy as np
import pytest
from PIL import Image

import waypost
from waypost_client import ClientError
from waypost_v1 import planner_pb2, planner_pb2_grpc

START, GOAL = (-6.0, -1.0), (7.0, 9.0)
IN_WALL, IN_KEEPOUT, SHUT_IN = (0.02, 2.0), (-5.0, 6.0), (7.5, -2.5)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A hall of two rooms with a closed corner. Its values fill more than one message."""
    folder = tmp_path_factory.mktemp("hall")
    grey = np.full((280, 320), 254, np.uint8)
    grey[40:240, 160] = grey[250, 290:] = grey[250:, 290] = 0
    keys = "negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.25\n"
    for name, pixels, place in [
        ("hall", grey, "resolution: 0.05\norigin: [-8, -3, 0]"),
        ("mask", np.zeros((1, 1), np.uint8), "resolution: 2\norigin: [-6, 5, 0]"),
    ]:
        Image.fromarray(pixels).save(folder / f"{name}.pgm")
        (folder / f"{name}.yaml").write_text(f"image: /elsewhere/{name}.pgm\n{place}\n{keys}")
    (folder / "tee.txt").write_text(".....\n##.##\n##.##\n")
    return folder


@pytest.fixture(scope="module")
def hall(folder, client):
    settings = {"keepout": folder / "mask.yaml", "destinations": 8}
    job = client.train(folder / "hall.yaml", name="planned", **settings)
    model = waypost.train(folder / "hall.yaml", **settings)
    model.save(folder / "hall.waypost")
    job.wait()
    return model


def same(served, local):
    fields = asdict(local)
    fields.pop("goal_state", None)
    return asdict(served) == {"version": 1, "rules_revision": 0, **fields}


def test_a_served_plan_is_the_local_one(client, hall):
    options = {"via": [IN_WALL, (3, 0)], "tolerance": 0.4, "obstacles": [(-3, 0, 0.5), (5, 5)]}
    assert same(client.plan("planned", START, GOAL), hall.plan(START, GOAL))
    assert same(client.plan("planned", START, GOAL, **options), hall.plan(START, GOAL, **options))


def test_cells_come_back_as_whole_numbers(client, folder):
    client.train(folder / "tee.txt", name="tee").wait()
    plan = client.plan("tee", (0, 0), np.array([2, 2]))
    assert repr((plan.path[-2:], plan.decisions)) == "([(2, 1), (2, 2)], [(2, 0)])"


@pytest.mark.parametrize(
    ("start", "goal", "reason", "code"),
    [
        (IN_WALL, GOAL, "START_BLOCKED", "FAILED_PRECONDITION"),
        (START, IN_KEEPOUT, "GOAL_BLOCKED", "FAILED_PRECONDITION"),
        (START, SHUT_IN, "NO_PATH", "FAILED_PRECONDITION"),
        ((99, 0), GOAL, "START_OUTSIDE_MAP", "INVALID_ARGUMENT"),
        (START, (99, 0), "GOAL_OUTSIDE_MAP", "INVALID_ARGUMENT"),
        (START, (math.nan, 0), "BAD_POSITION", "INVALID_ARGUMENT"),
    ],
)
def test_errors_keep_their_reasons(client, hall, start, goal, reason, code):
    with pytest.raises(ClientError) as caught:
        client.plan("planned", start, goal)
    assert (caught.value.reason, caught.value.code.name) == (reason, code)


def test_a_start_left_out_is_not_taken_for_the_origin(stack, hall):
    request = planner_pb2.PlanRequest(model="planned", trip={"goal": {"x": 1, "y": 1}})
    options = [("grpc.enable_http_proxy", 0)]
    with (
        grpc.insecure_channel(stack.addresses()["planner"], options) as channel,
        pytest.raises(grpc.RpcError, match="has no start"),
    ):
        planner_pb2_grpc.PlannerServiceStub(channel).Plan(request, timeout=60)


def test_one_failed_trip_does_not_spoil_a_batch(client, hall):
    results = client.plans("planned", [(START, GOAL), (START, SHUT_IN), (GOAL, START)] * 30)
    assert len(results) == 90
    assert {result.reason for result in results[1::3]} == {"NO_PATH"}
    assert same(results[-1], hall.plan(GOAL, START))
    assert client.plans("planned", []) == []


def test_the_replanning_stream_guides_and_outlives_an_error(client, hall):
    with client.replanner("planned", GOAL) as replanner:
        for position in hall.plan(START, GOAL).path[::40]:
            assert same(replanner.guide(position), hall.guide(position, GOAL))
        with pytest.raises(ClientError, match="occupied"):
            replanner.guide(IN_WALL)
        door = [(0, 10, 1.0), (0, -2, 0.3)]
        detour = replanner.guide(START, door)
        assert same(detour, hall.guide(START, GOAL, obstacles=door))
        assert detour.cost_to_go > replanner.guide(START).cost_to_go
        assert replanner.guide(GOAL).arrived


def test_values_and_the_cost_matrix_agree_with_plans(client, hall):
    values, cost = client.values("planned", GOAL), hall.plan(START, GOAL).cost
    assert len(values) > 65_536
    assert np.array_equal(values, hall.values(GOAL))
    assert values[client.abstract_states("planned", [START, SHUT_IN])].tolist() == [
        -cost,
        -math.inf,
    ]
    inf = math.inf
    matrix = client.cost_matrix("planned", [START, GOAL, SHUT_IN])
    assert matrix.tolist() == [[0, cost, inf], [cost, 0, inf], [inf, inf, 0]]
    with pytest.raises(ClientError) as caught:
        client.cost_matrix("planned", [START, IN_WALL])
    assert caught.value.reason == "STATION_BLOCKED"


def test_the_plan_command_takes_a_file_or_a_name(cli, stack, hall, folder, tmp_path):
    trip = ["-6,-1", "7,9", "--via", "-1,-2", "--obstacle", "5,5,0.5", "--json"]
    served = json.loads(cli("plan", "planned", *trip, "--png", "route.png").stdout)
    assert served == {
        "version": 1,
        "rules_revision": 0,
        **json.loads(cli("plan", folder / "hall.waypost", *trip).stdout),
    }
    assert served["cost"] == hall.plan(START, GOAL, via=[(-1, -2)], obstacles=[(5, 5, 0.5)]).cost
    assert Image.open(tmp_path / "route.png").format == "PNG"
    assert "[NO_PATH]" in cli("plan", "planned", "-6,-1", "7.5,-2.5", status=1).stderr


def test_the_route_graph_is_the_same_by_every_way(cli, stack, client, hall, tmp_path):
    assert client.route_graph("planned") == hall.route_graph()
    assert client.route_graph("planned", "rmf", spacing=5) == hall.route_graph("rmf", spacing=5)
    assert "nodes" in cli("graph", "planned", "--out", "g.geojson", "--png", "g.png").stdout
    assert json.loads((tmp_path / "g.geojson").read_text()) == hall.route_graph()
    assert Image.open(tmp_path / "g.png").format == "PNG"


def test_inspect_counts_cells_and_previews_the_map(cli, folder):
    facts = json.loads(cli("inspect", folder / "hall.yaml", "--json").stdout)
    assert [facts[key] for key in ("free", "occupied", "unknown", "regions")] == [89341, 259, 0, 2]
    shown = cli("inspect", folder / "hall.yaml").stdout
    assert "x -8 to 8 m, y -3 to 11 m" in shown
    assert "..#.." in shown


def test_a_minigrid_model_plans_but_refuses_what_needs_a_map(client):
    client.train("MiniGrid-Empty-5x5-v0", name="planner-empty").wait()
    plan = client.plan("planner-empty", (1, 1), (3, 2))
    assert (plan.path[-1], plan.actions, plan.waypoints) == ((3, 2), [2, 2, 1, 2], [])
    with pytest.raises(ClientError) as caught:
        client.cost_matrix("planner-empty", [(1, 1)])
    assert caught.value.reason == "UNSUPPORTED"
