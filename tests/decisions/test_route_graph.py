import json

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

import waypost
from benchmarks.navigation.route_graphs import detours, network
from testkit.generated import maze, rooms, rubble


def text_model(folder, free):
    path = folder / "map.txt"
    path.write_text("\n".join("".join(row) for row in np.where(np.pad(free, 1), ".", "#")))
    return waypost.train(path, destinations=16)


def ros_model(folder, free):
    Image.fromarray(np.where(free, 254, 0).astype(np.uint8)).save(folder / "map.pgm")
    fields = "image: map.pgm\nresolution: 0.1\norigin: [3, -2, 0.4]\nnegate: 0\n"
    (folder / "map.yaml").write_text(fields + "free_thresh: 0.196\noccupied_thresh: 0.65\n")
    return waypost.train(folder / "map.yaml", origin_yaw="apply", destinations=16)


def cluttered(seed):
    noise = np.random.default_rng(seed).normal(size=(120, 160))
    return ndimage.gaussian_filter(noise, 3) > -0.08


def assert_well_formed_and_connected(model, geojson):
    features = json.loads(json.dumps(geojson, allow_nan=False))["features"]
    assert [feature["properties"]["id"] for feature in features] == list(range(len(features)))
    positions, edges = network(geojson)
    assert (edges != edges.T).nnz == 0 and not edges.diagonal().any()
    for feature in features[len(positions) :]:
        ends = [feature["properties"][end] for end in ("startid", "endid")]
        assert feature["geometry"]["coordinates"] == positions[ends].tolist()
    scores = [feature["properties"]["score"] for feature in features[: len(positions)]]
    np.testing.assert_array_equal(scores, model.scores(positions))
    regions = model.graph.regions[model.abstract_states(positions)]
    assert connected_components(edges)[0] == len(set(regions))
    assert np.bincount(model.graph.regions).argmax() in regions


@pytest.mark.parametrize("seed", range(4))
def test_edges_keep_the_radius_and_join_each_region(tmp_path, seed):
    free = cluttered(seed)
    model = ros_model(tmp_path, free)
    geojson = model.route_graph()
    assert_well_formed_and_connected(model, geojson)
    walls = model.layout().to_positions(np.argwhere(~np.pad(free, 1))[:, ::-1] - 1)
    positions, edges = network(geojson)
    for start, end in positions[np.transpose(edges.nonzero())]:
        along = np.clip((walls - start) @ (end - start) / np.sum((end - start) ** 2), 0, 1)
        assert np.linalg.norm(start + along[:, None] * (end - start) - walls, axis=1).min() > 0.22


def test_few_nodes_give_a_short_detour(tmp_path):
    model = ros_model(tmp_path, ndimage.zoom(rooms(3, width=7), 8, order=0))
    geojson = model.route_graph()
    nodes = [f["properties"] for f in geojson["features"] if f["geometry"]["type"] == "Point"]
    assert len(nodes) < 160 and detours(model.estimator.floor, geojson, starts=10).mean() < 1.13
    assert nodes[0]["decision_point"] and nodes[0]["score"] == model.decision_points(1)[0].score


@pytest.mark.parametrize(
    "free",
    [maze(8), maze(8, loops=0.2), rubble(25, 0.3), np.ones((1, 1), bool), np.ones((1, 40), bool)],
    ids=["maze", "loops", "rubble", "cell", "corridor"],
)
def test_a_text_map_gets_a_connected_graph_that_crosses_no_wall(tmp_path, free):
    model = text_model(tmp_path, free)
    geojson = model.route_graph()
    assert_well_formed_and_connected(model, geojson)
    positions, edges = network(geojson)
    for start, end in positions[np.transpose(edges.nonzero())]:
        columns, rows = np.rint(np.linspace(start, end, 200)).astype(int).T
        assert np.pad(free, 1)[rows, columns].all()
