"""The score heat map, with its decision points and a route."""

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.patches import Circle
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray
from scipy import ndimage

from waypost.arrays import Float32s
from waypost.decisions.pooling import pooled
from waypost.maps.grid import KEEPOUT
from waypost.model import Model
from waypost.navigation.plan import Plan
from waypost.pictures.floors import FLOOR, INK, Canvas, cell_colours, rgb
from waypost.pictures.rules import draw_rules

HEAT = LinearSegmentedColormap.from_list(
    "waypost", [FLOOR, "#fde9a9", "#fbb95a", "#f2743b", "#d3304a", "#8a1253"]
)
ROUTE, START, OBSTACLE, UNVISITED = "#1667d9", "#12a06a", "#7a52b3", "#dfe6ee"
WAY_OUT, TRAFFIC = "#e0218a", "#c5dbe0"


_MOST_POINTS = 150
_CROWDED_ROUTE = 40
_TRAILS = 0.9  # Of its colour, the most that traffic shows.
_THINNEST, _LEAST_SPOKE = 1.0, 9.0  # Points.


def draw_scores(
    model: Model,
    path: str | os.PathLike[str],
    plan: Plan | None = None,
    obstacles: Sequence[Sequence[float]] = (),
) -> None:
    """Write a PNG of a model whose states have positions. Raises UNSUPPORTED for any other."""
    grid = model.layout()
    cells = grid.to_cells(np.asarray(model.positions(np.arange(model.state_count))))
    canvas = Canvas(grid, f"Where the decisions are in {model.origin.world}", keep=cells)
    flat = np.ravel_multi_index(cells.T[::-1], grid.shape)
    occupied, cell_of = np.unique(flat, return_inverse=True)
    scores, traffic = pooled(cell_of, len(occupied), model.decisions.score, model.decisions.traffic)
    seen = np.isfinite(scores)
    colours = cell_colours(grid)
    unvisited = occupied[~seen & (grid.cells.flat[occupied] != KEEPOUT)]
    colours.reshape(-1, 3)[unvisited] = rgb(UNVISITED)
    occupied, scores, traffic = occupied[seen], scores[seen], traffic[seen]

    scale = Normalize(0, _top_of_scale(scores))
    shown = _thickened(canvas, occupied, scores)
    heat = HEAT(scale(shown), bytes=True)[:, :3]
    busy = _TRAILS * _share_of_busiest(traffic)[:, None]
    trails = busy * rgb(TRAFFIC) + (1 - busy) * colours.reshape(-1, 3)[occupied]
    colours.reshape(-1, 3)[occupied] = np.where(shown[:, None] > 0, heat, trails)
    canvas.add_key(TRAFFIC, "busy routes")
    canvas.paint(colours)
    if len(unvisited):
        canvas.add_key(UNVISITED, "never visited")
    canvas.add_score_bar(ScalarMappable(scale, HEAT))
    for x, y, *radius in obstacles:
        disc = Circle((x, y), max(*radius, grid.resolution / 2, 0), color=OBSTACLE, zorder=3.5)
        canvas.axes.add_artist(disc)
    if len(obstacles):
        canvas.add_key(OBSTACLE, "obstacle")
    draw_rules(canvas, model.rules())
    if plan is not None:
        _draw_route(canvas, plan)
    _draw_points(canvas, model, plan)
    canvas.save(path)


def _thickened(canvas: Canvas, occupied: NDArray[np.intp], values: Float32s) -> Float32s:
    """The greatest value around each cell, so that a place one cell wide shows on a large map."""
    field = np.zeros(canvas.grid.shape, np.float32)
    field.flat[occupied] = values
    return ndimage.maximum_filter(field, math.ceil(_THINNEST / canvas.cell_points)).flat[occupied]


def _share_of_busiest(traffic: Float32s) -> Float32s:
    busy = np.quantile(traffic[traffic > 0], 0.95) if (traffic > 0).any() else 1.0
    return (traffic / np.float32(busy)).clip(0, 1)


def _top_of_scale(scores: Float32s) -> float:
    """High enough for nearly every cell, so that a few outliers do not wash out the rest."""
    positive = scores[scores > 0]
    return max(float(np.quantile(positive, 0.999)), 1.0) if len(positive) else 1.0


def _draw_points(canvas: Canvas, model: Model, plan: Plan | None) -> None:
    points = model.decision_points(_MOST_POINTS)
    strongest, page_units = (
        [point.position for point in points],
        canvas.cell_points / canvas.grid.resolution,
    )
    wide = [point for point in points if point.radius * page_units > _LEAST_SPOKE]
    if spokes := [np.array([point.position, way]) for point in wide for way in point.exits]:
        canvas.axes.add_collection(
            LineCollection(spokes, colors=INK, lw=0.7, alpha=0.55, label="exit")
        )
    passed = plan.decisions if plan else []
    every = len(strongest) == len(model.decisions.points)
    label = "decision point" if every else f"top {len(strongest)} decision points"
    side = min(canvas.marker_side, 9)
    size, width = (side, 2) if len(passed) <= _CROWDED_ROUTE else (0.6 * side, 1.2)
    rings: list[tuple[Any, dict[str, Any]]] = [
        (list(set(strongest) - set(passed)), {"s": side**2, "ec": INK, "lw": 0.9, "label": label}),
        (passed, {"s": size**2, "ec": ROUTE, "lw": width, "label": "passed", "zorder": 5}),
    ]
    for positions, style in rings:
        if positions:
            x, y = np.array(positions).T
            canvas.axes.scatter(x, y, facecolors="none", **style)


def _draw_route(canvas: Canvas, plan: Plan) -> None:
    axes, side = canvas.axes, canvas.marker_side
    width = float(np.clip(canvas.cell_points / 4, 1.8, 4))
    x, y = np.array(plan.waypoints or plan.path).T[:2]
    axes.plot(
        x,
        y,
        color=ROUTE,
        linewidth=width,
        solid_joinstyle="round",
        path_effects=[withStroke(linewidth=width + 1.6, foreground="white")],
        label=f"route, {plan.length:,.1f} {canvas.grid.units}".replace(".0 ", " "),
        zorder=4,
    )
    if plan.way_out:
        axes.plot(*np.array(plan.way_out).T, color=WAY_OUT, lw=width + 1, label="way out", zorder=7)
    ends: dict[str, Any] = {"edgecolors": "white", "linewidths": 1.2, "zorder": 6, "clip_on": False}
    axes.scatter(x[0], y[0], s=(side + 2) ** 2, color=START, label="start", **ends)
    axes.scatter(x[-1], y[-1], s=(side + 9) ** 2, color=ROUTE, marker="*", label="goal", **ends)
