"""A lane graph over its map."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from waypost.maps.grid import GridMap
from waypost.navigation.rules import Rule
from waypost.pictures.floors import INK, Canvas, cell_colours
from waypost.pictures.rules import draw_rules

Feature = dict[str, Any]

_LANE, _NARROW, _SLOW, _CUT_OFF = "#1667d9", "#e8890c", "#0f9fb0", "#8b93a1"
_PLACE, _STATION = "#d92b3a", "#12a06a"


def draw_route_graph(
    grid: GridMap, graph: dict[str, Any], path: str | os.PathLike[str], rules: Iterable[Rule] = ()
) -> None:
    """Write a PNG of the GeoJSON that `Model.route_graph` gave, and of the rules' zones."""
    nodes = {
        f["properties"]["id"]: f for f in graph["features"] if "startid" not in f["properties"]
    }
    edges = [f for f in graph["features"] if "startid" in f["properties"]]
    lanes = [edge for edge in edges if _about(edge)["one_way"] or _ascends(edge)]
    title = f"Lane graph of {grid.name}: {len(nodes):,} nodes, {len(lanes):,} lanes"
    if (pieces := graph["metadata"]["pieces"]) > 1:
        title += f", {pieces} pieces"
    canvas = Canvas(grid, title, keep=grid.to_cells(_coordinates(list(nodes.values()))))
    canvas.paint(cell_colours(grid))
    draw_rules(canvas, [rule for rule in rules if rule.polygon])
    side = float(np.clip(90 / np.sqrt(len(nodes) + 1), 1.5, 7))
    _draw_lanes(canvas, lanes, nodes, side / 4)
    _draw_nodes(canvas, list(nodes.values()), side)
    canvas.save(path)


def _draw_lanes(
    canvas: Canvas, lanes: list[Feature], nodes: dict[int, Feature], width: float
) -> None:
    def kind(lane: Feature) -> tuple[str, str]:
        if any(_about(nodes[lane["properties"][end]])["piece"] for end in ("startid", "endid")):
            return "cut off", _CUT_OFF
        if "narrow" in _about(lane):
            return "no passing", _NARROW
        return ("lane", _LANE) if lane["properties"]["overridable"] else ("slow or costly", _SLOW)

    for label, colour in sorted(set(map(kind, lanes))):
        lines = _coordinates([lane for lane in lanes if kind(lane)[0] == label])
        collection = LineCollection(lines, colors=colour, linewidths=width, label=label)
        canvas.axes.add_collection(collection, autolim=False)
    for start, end in np.array(_coordinates([lane for lane in lanes if _about(lane)["one_way"]])):
        arrow = {"arrowstyle": "-|>", "color": INK, "linewidth": 0, "mutation_scale": 9 * width}
        tip, tail = 0.4 * start + 0.6 * end, 0.6 * start + 0.4 * end
        canvas.axes.annotate("", tip, tail, arrowprops=arrow | {"shrinkA": 0, "shrinkB": 0})


def _draw_nodes(canvas: Canvas, nodes: list[Feature], side: float) -> None:
    for label, key, marker, size, face, edge in (
        (None, None, "o", 0.65, _LANE, "none"),
        ("waiting point", "waiting_for", "s", 1.1, "white", _NARROW),
        ("decision point", "decision_point", "o", 0.95, _PLACE, "white"),
        ("station", "stations", "D", 1.2, _STATION, "white"),
    ):
        if points := _coordinates([node for node in nodes if not key or _about(node).get(key)]):
            x, y = np.transpose(points)
            style: dict[str, Any] = {"edgecolors": edge, "linewidths": side / 7, "zorder": 3}
            canvas.axes.scatter(x, y, (size * side) ** 2, face, marker=marker, label=label, **style)
    for node in nodes:
        if names := ", ".join(_about(node).get("stations", ())):
            canvas.axes.annotate(
                names,
                node["geometry"]["coordinates"],
                (side, side / 2),
                textcoords="offset points",
                fontsize=8,
                color=INK,
                parse_math=False,
                bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1},
            )


def _about(feature: Feature) -> dict[str, Any]:
    return feature["properties"]["metadata"]


def _ascends(edge: Feature) -> bool:
    return edge["properties"]["startid"] < edge["properties"]["endid"]


def _coordinates(features: list[Feature]) -> list[Any]:
    return [feature["geometry"]["coordinates"] for feature in features]
