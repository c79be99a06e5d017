"""Site rules through the services."""

import json
import math
import time
from dataclasses import asdict

import pytest

import waypost
from testkit.replicas import replica
from testkit.stacks import wait_for
from waypost.navigation.rules import Rule
from waypost_client import Client, ClientError

RING = ".......\n.#####.\n.......\n"
TOP = [(1, -0.5), (5, -0.5), (5, 0.5), (1, 0.5)]
WEST, EAST = (0, 0), (6, 0)


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    path = tmp_path_factory.mktemp("ring") / "ring.txt"
    path.write_text(RING)
    return waypost.train(path)


@pytest.fixture
def name(request, client, ring):
    name = request.node.name[5:45]
    client.import_model(name, ring.to_bytes())
    return name


def reason_of(call, *arguments, **options):
    with pytest.raises(ClientError) as caught:
        call(*arguments, **options)
    return caught.value.reason


def test_an_acknowledged_rule_binds_every_kind_of_answer_on_every_replica(stack, client, name):
    with (
        replica(stack, "planner") as other,
        Client(planner=other.address) as elsewhere,
        elsewhere.replanner(name, EAST) as robot,
    ):
        for revision in range(1, 7):
            closed = revision % 2
            if closed:
                assert client.set_rule(name, "spill", kind="closed", polygon=TOP) == revision
            else:
                assert client.delete_rule(name, "spill") == revision
            cost, guidance = 10 if closed else 6, robot.guide(WEST)
            assert (guidance.cost_to_go, guidance.rules_revision) == (cost, revision)
            for plan in elsewhere.plan(name, WEST, EAST), *client.plans(name, [(WEST, EAST)]):
                assert (plan.cost, plan.rules_revision) == (cost, revision)
            assert elsewhere.cost_matrix(name, [WEST, EAST])[0, 1] == cost
            assert elsewhere.values(name, EAST)[0] == -cost


def test_a_served_plan_is_the_one_made_in_process(client, name, ring):
    rules = [
        Rule("aisle", "one_way", TOP, heading=0),
        Rule("canteen", "speed", [(1, 1.5), (5, 1.5), (5, 2.5), (1, 2.5)], speed=0.25),
        Rule("dock", "station", pose=(0, 0, 1.5)),
    ]
    client.set_rules(name, rules)
    assert [vars(rule) for rule in client.rules(name)] == [vars(rule) for rule in rules]
    own = ring.with_rules(rules).plan((6, 0, 1), "dock", spacing=0.5)
    assert asdict(own).items() <= asdict(client.plan(name, (6, 0, 1), "dock", spacing=0.5)).items()
    assert own.poses[-1] == (0, 0, 1.5) and 0.25 in own.speeds
    costs = client.cost_matrix(name, ["dock", EAST])
    assert costs[0, 1] == 6 < costs[1, 0]


def test_rules_outlive_versions_and_bind_old_ones_too(client, name, ring):
    client.set_rule(name, "spill", kind="closed", polygon=TOP)
    client.import_model(name, ring.to_bytes())
    assert [client.plan(f"{name}@{version}", WEST, EAST).cost for version in (1, 2)] == [10, 10]
    client.delete_alias(name, "latest")
    client.delete_model(name)
    client.import_model(name, ring.to_bytes())
    assert client.plan(name, WEST, EAST).cost == 10
    assert client.set_rules(name, [], replace=True) == 2
    assert client.plan(name, WEST, EAST).cost == 6


def test_a_rule_ends_by_itself(client, name):
    client.set_rule(name, "spill", kind="closed", polygon=TOP, seconds=3)
    (rule,) = client.rules(name)
    with client.replanner(name, EAST) as robot:
        wait_for(lambda: robot.guide(WEST).cost_to_go == 6)
    assert time.time() >= rule.expires
    assert (client.rules(name), client.rules(name).revision) == ([], 1)


def test_a_bad_change_stores_nothing(client, name):
    good = {"name": "spill", "kind": "closed", "polygon": TOP}
    for bad in (
        {"kind": "closed", "polygon": [(90, 0), (91, 0), (91, 1)]},
        {"kind": "closed", "polygon": [(0, 0), (1, math.nan), (1, 1)]},
        {"kind": "closed", "polygon": ["a", "b", "c"]},
        {"kind": "closed", "polygon": TOP, "second": 5},
        {"kind": "closed", "polygon": TOP, "seconds": 0},
        {"kind": "one_way", "polygon": TOP},
        {"kind": "station", "pose": "dock"},
        {"polygon": TOP},
    ):
        assert reason_of(client.set_rules, name, [good, bad | {"name": "bad"}]) == "BAD_RULE"
    assert reason_of(client.set_rules, name, [good] * 1001) == "TOO_MANY_RULES"
    assert reason_of(client.set_rules, "misspelt", [good]) == "MODEL_NOT_FOUND"
    assert reason_of(client.set_rules, f"{name}@1", [good]) == "BAD_NAME"
    assert reason_of(client.rules, "misspelt") == "MODEL_NOT_FOUND"
    assert reason_of(client.delete_rule, name, "spill") == "RULE_NOT_FOUND"
    assert reason_of(client.plan, name, WEST, "dock") == "UNKNOWN_STATION"
    assert client.rules(name).revision == 0


def test_the_commands_set_list_load_and_obey_rules(cli, stack, name, ring, tmp_path):
    corners = [f"{x},{y}" for x, y in TOP]
    cli("rules", "set", name, "spill", "closed", *corners, "--seconds", 3600)
    assert "Revision 2" in cli("rules", "set", name, "dock 1", "station", "6,0,1.5").stdout
    (tmp_path / "rules.geojson").write_text(cli("rules", "list", name, "--json").stdout)
    served = json.loads(cli("plan", name, "0,0", "dock 1", "--json").stdout)
    assert (served["length"], served["waypoints"][-1]) == (10, [6, 0, 1.5])

    cli("rules", "delete", name, "spill")
    assert "spill" not in cli("rules", "list", name).stdout
    ring.save(tmp_path / "ring.waypost")
    trial = cli("plan", "ring.waypost", "0,0", "dock 1", "--rules", "rules.geojson", "--json")
    assert json.loads(trial.stdout)["path"] == served["path"]
    assert "Revision 4" in cli("rules", "load", name, "rules.geojson", "--replace").stdout
    assert "spill" in cli("rules", "list", name).stdout
