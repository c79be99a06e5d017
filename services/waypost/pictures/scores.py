"""The score heat map, with its decision points and a route."""

import os
from collections.abc import Sequence

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.patches import Circle
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray

from waypost.model import Model
from waypost.model.plan import Plan
from waypost.pictures.floors import FLOOR, INK, Canvas, cell_colours, rgb

HEAT = LinearSegmentedColormap.from_list(
    "waypost", [FLOOR, "#fde9a9", "#fbb95a", "#f2743b", "#d3304a", "#8a1253"]
)
ROUTE, START, OBSTACLE, UNVISITED = "#1667d9", "#12a06a", "#7a52b3", "#dfe6ee"

Floats = NDArray[np.float64]

_MOST_POINTS = 150
_CROWDED_ROUTE = 40
_PALEST = 0.3


def draw_scores(
    model: Model,
    path: str | os.PathLike[str],
    plan: Plan | None = None,
    obstacles: Sequence[Sequence[float]] = (),
) -> None:
    """Write a PNG of a model whose states have positions. Raises UNSUPPORTED for any other."""
    grid = model.layout()
    cells = grid.to_cells(np.asarray(model.positions(np.arange(model.state_count))))
    places, scores, traffic = _by_cell(model, np.ravel_multi_index(cells.T[::-1], grid.shape))
    seen = ~np.isnan(scores)
    scale = Normalize(0, _top_of_scale(scores[seen]))
    heat = HEAT(scale(scores[seen]), bytes=True)[:, :3]
    strength = _strength(traffic[seen])[:, None]
    colours = cell_colours(grid)
    colours.reshape(-1, 3)[places] = rgb(UNVISITED)
    colours.reshape(-1, 3)[places[seen]] = strength * heat + (1 - strength) * rgb(FLOOR)

    canvas = Canvas(grid, f"Where the decisions are in {model.origin.world}", keep=cells)
    canvas.paint(colours)
    if not seen.all():
        canvas.add_key(UNVISITED, "never visited")
    canvas.add_score_bar(ScalarMappable(scale, HEAT), "; paler where few trips pass")
    for x, y, *radius in obstacles:
        disc = Circle((x, y), max(*radius, grid.resolution / 2, 0), color=OBSTACLE, zorder=3.5)
        canvas.axes.add_artist(disc)
    if len(obstacles):
        canvas.add_key(OBSTACLE, "obstacle")
    if plan is not None:
        _draw_route(canvas, plan)
    _draw_points(canvas, model, plan)
    canvas.save(path)


def _by_cell(model: Model, places: NDArray[np.intp]) -> tuple[NDArray[np.intp], Floats, Floats]:
    """Each distinct place, the mean of its states' scores by their traffic, and that traffic."""
    score, traffic = model.decisions.score, model.decisions.traffic
    distinct, which = np.unique(places, return_inverse=True)
    weights = np.where(np.isnan(score), 0, np.nan_to_num(traffic).astype(np.float64) + 1e-30)
    totals = np.bincount(which, weights).astype(np.float64)
    with np.errstate(invalid="ignore"):
        return distinct, np.bincount(which, weights * np.nan_to_num(score)) / totals, totals


def _strength(traffic: Floats) -> Floats:
    """How much of its colour each cell keeps. A high score matters little where no trip passes."""
    busy = np.quantile(traffic, 0.85) if len(traffic) else 1.0
    return (traffic / busy).clip(_PALEST, 1)


def _top_of_scale(scores: Floats) -> float:
    """High enough for nearly every cell, so that a few outliers do not wash out the rest."""
    positive = scores[scores > 0]
    return max(float(np.quantile(positive, 0.999)), 0.01) if len(positive) else 1.0


def _marker_side(canvas: Canvas) -> float:
    return float(np.clip(1.25 * canvas.cell_points, 7, 18))


def _draw_points(canvas: Canvas, model: Model, plan: Plan | None) -> None:
    total, side = len(model.decisions.points), _marker_side(canvas)
    if shown := [point.position for point in model.decision_points(_MOST_POINTS)]:
        label = "decision point" if len(shown) == total else f"top {len(shown)} decision points"
        x, y = np.array(shown).T
        canvas.axes.scatter(
            x,
            y,
            s=side**2,
            facecolors="none",
            edgecolors=INK,
            linewidths=0.9,
            label=label,
            zorder=3,
        )
    if plan is not None and plan.decisions:
        x, y = np.array(plan.decisions).T
        size, width = (side**2, 2) if len(x) <= _CROWDED_ROUTE else (side**2 / 3, 1.2)
        canvas.axes.scatter(
            x,
            y,
            s=size,
            facecolors="none",
            edgecolors=ROUTE,
            linewidths=width,
            label="passed",
            zorder=5,
        )


def _draw_route(canvas: Canvas, plan: Plan) -> None:
    axes, side = canvas.axes, _marker_side(canvas)
    width = float(np.clip(canvas.cell_points / 4, 1.8, 4))
    x, y = np.array(plan.path).T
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
    ends = {"edgecolors": "white", "linewidths": 1.2, "zorder": 6, "clip_on": False}
    axes.scatter(x[0], y[0], s=(side + 2) ** 2, color=START, label="start", **ends)
    axes.scatter(x[-1], y[-1], s=(side + 9) ** 2, color=ROUTE, marker="*", label="goal", **ends)
