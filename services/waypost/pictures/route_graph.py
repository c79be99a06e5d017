"""A route graph over its map."""

import os
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from waypost.maps.grid import GridMap
from waypost.pictures.floors import INK, Canvas, cell_colours
from waypost.pictures.scores import HEAT, ROUTE


def draw_route_graph(grid: GridMap, graph: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """Write a PNG of the GeoJSON that `Model.route_graph` gave."""
    nodes = [f for f in graph["features"] if f["geometry"]["type"] == "Point"]
    lines = [
        f["geometry"]["coordinates"] for f in graph["features"] if "startid" in f["properties"]
    ]
    positions = np.array([node["geometry"]["coordinates"] for node in nodes]).reshape(-1, 2)
    title = f"Route graph of {grid.name}: {len(nodes):,} nodes, {len(lines):,} directed edges"
    canvas = Canvas(grid, title, keep=grid.to_cells(positions))
    canvas.paint(cell_colours(grid))
    side = float(np.clip(150 / np.sqrt(len(nodes) + 1), 2, 9))
    canvas.axes.add_collection(LineCollection(lines, colors=ROUTE, linewidths=side / 7), False)
    dots = canvas.axes.scatter(
        positions[:, 0],
        positions[:, 1],
        c=[node["properties"]["score"] or 0 for node in nodes],
        s=side**2,
        cmap=HEAT,
        vmin=0,
        edgecolors=INK,
        linewidths=side / 12,
        zorder=3,
    )
    canvas.add_score_bar(dots)
    canvas.save(path)
