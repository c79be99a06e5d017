"""The three formats describe one graph, in the form that each one's loader needs."""

import json
import math

import numpy as np
import pytest
import yaml
from click.testing import CliRunner
from PIL import Image

import waypost
from testkit.lane_check import Lanes
from waypost.cli.graph import graph
from waypost.errors import InvalidInput

AWKWARD = "yes: $x$ [1]"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A crossroads of corridors 2 m wide, whose east arm has a door 1 m wide."""
    folder, free = tmp_path_factory.mktemp("cross"), np.zeros((160, 160), bool)
    free[70:90] = free[:, 70:90] = True
    free[:75, 120:123] = free[85:, 120:123] = False
    Image.fromarray(np.where(free, 254, 0).astype(np.uint8)).save(folder / "map.pgm")
    fields = "image: map.pgm\nresolution: 0.1\norigin: [-8, -8, 0]\nnegate: 0\n"
    (folder / "map.yaml").write_text(fields + "free_thresh: 0.196\noccupied_thresh: 0.65\n")
    model = waypost.train(folder / "map.yaml", robot_radius=0.3, destinations=16)
    model.set_rule(AWKWARD, kind="station", pose=(-7, 0, 1.5 * math.pi))
    model.set_rule("slow", kind="speed", polygon=[(-2, 4), (2, 4), (2, 7), (-2, 7)], speed=0.25)
    return model


def lines(pairs):
    return sorted((*start, *end) for start, end in pairs)


def nav2_lines(model):
    lanes = Lanes(model.route_graph())
    return lines(lanes.positions[lanes.arcs].tolist())


def test_nav2_keeps_our_figures_where_its_loader_reads_them(model):
    geojson = model.route_graph()
    assert "null" not in json.dumps(geojson, allow_nan=False)
    lanes = Lanes(geojson)
    for edge in lanes.edges:
        assert edge.keys() == {"id", "startid", "endid", "cost", "overridable", "metadata"}
        assert edge["cost"] > edge["metadata"]["length"] > 0
    assert {edge["metadata"].get("speed_limit") for edge in lanes.edges} == {None, 25.0}
    strongest = model.decision_points()[0]
    node = list(lanes.nodes.values())[lanes.nearest(strongest.position)]
    assert node["decision_point"] and node["score"] == pytest.approx(strongest.score)


def test_rmf_has_a_mutex_between_two_holding_points(model):
    (level,) = model.route_graph(format="rmf")["levels"].values()
    vertices, lanes = level["vertices"], level["lanes"]
    assert lines((vertices[a][:2], vertices[b][:2]) for a, b, _ in lanes) == nav2_lines(model)
    names = [options["name"] for *_, options in vertices]
    assert len(set(names)) == len(names) and AWKWARD in names
    (mutex,) = {options["mutex"] for *_, options in lanes if "mutex" in options}
    touched = [vertices[end] for end in {a for a, _, options in lanes if "mutex" in options}]
    outside = [(x, options) for x, _, options in touched if options.get("mutex") != mutex]
    assert sorted(x > 4.15 for x, _ in outside) == [False, True]
    assert all(options["is_holding_point"] for _, options in outside)
    assert {options.get("speed_limit") for *_, options in lanes} == {None, 0.25}


def test_lif_lists_the_same_edges_and_the_station(model):
    document = model.route_graph(format="lif")
    (layout,) = document["layouts"]
    assert document["metaInformation"]["lifVersion"] == "1.0.0"
    at = {node["nodeId"]: tuple(node["nodePosition"].values()) for node in layout["nodes"]}
    ends = [(at[edge["startNodeId"]], at[edge["endNodeId"]]) for edge in layout["edges"]]
    assert lines(ends) == nav2_lines(model)
    assert at.keys() == set(map(str, Lanes(model.route_graph()).nodes))
    (station,) = layout["stations"]
    assert station["stationId"] == AWKWARD and at[station["interactionNodeIds"][0]] == (-7, 0)
    assert station["stationPosition"]["theta"] == pytest.approx(-math.pi / 2)
    speeds = {edge["vehicleTypeEdgeProperties"][0].get("maxSpeed") for edge in layout["edges"]}
    assert speeds == {None, 0.25}


def test_an_unknown_format_is_refused(model):
    with pytest.raises(InvalidInput, match="format must be one of nav2, rmf, lif"):
        model.route_graph(format="osm")


def test_the_command_writes_yaml_for_rmf_and_draws_the_graph(model, tmp_path):
    file, out, png = (str(tmp_path / name) for name in ("m.waypost", "g.yaml", "g.png"))
    model.save(file)
    arguments = [file, "--format", "rmf", "--spacing", "2", "--out", out, "--png", png]
    result = CliRunner().invoke(graph, arguments, catch_exceptions=False)
    assert "narrow stretches  1" in result.stdout and Image.open(png).format == "PNG"
    written = yaml.safe_load((tmp_path / "g.yaml").read_text())
    assert written == waypost.load(file).route_graph("rmf", spacing=2)
