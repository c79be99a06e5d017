"""A site's rules, over a picture of its map."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import shapely
from matplotlib.colors import to_rgba
from matplotlib.patches import Polygon

from waypost.navigation.rules import Rule
from waypost.pictures.floors import INK, Canvas

_COLOURS = {"closed": "#c2273b", "one_way": "#0b7f8c", "speed": "#b97a00", "station": "#4b3fae"}
_MOST_NAMES = 60
_ARROW_POINTS = 22.0  # Between a one-way zone's arrows, on the page.


def draw_rules(canvas: Canvas, rules: Iterable[Rule]) -> None:
    """Closed zones are hatched, one-way zones have arrows, and speed zones give their limit."""
    rules, axes = list(rules), canvas.axes
    limits, keyed = (axes.get_xlim(), axes.get_ylim()), set()
    for rule in rules:
        key = None if rule.kind in keyed else rule.kind.replace("_", "-")
        keyed.add(rule.kind)
        position = _draw_station(canvas, rule, key) if rule.pose else _draw_zone(canvas, rule, key)
        if len(rules) <= _MOST_NAMES:
            units = "m" if canvas.grid.frame else "cells"
            axes.annotate(
                rule.name + (f", {rule.speed:g} {units}/s" if rule.speed else ""),
                position,
                (0, 9 if rule.pose else 0),
                textcoords="offset points",
                ha="center",
                va="bottom" if rule.pose else "center",
                fontsize=8,
                color=INK,
                parse_math=False,
                zorder=7,
                bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1},
            )
    axes.set(xlim=limits[0], ylim=limits[1])


def _draw_zone(canvas: Canvas, rule: Rule, key: str | None) -> tuple[float, float]:
    """Returns a point in the part of it that shows."""
    axes, colour = canvas.axes, _COLOURS[rule.kind]
    style: dict[str, Any] = {"facecolor": to_rgba(colour, 0.14), "edgecolor": colour, "zorder": 2.5}
    hatch = "////" if rule.kind == "closed" else None
    axes.add_patch(Polygon(rule.polygon, hatch=hatch, label=key, **style))
    (left, right), (low, high) = axes.get_xlim(), sorted(axes.get_ylim())
    shown = shapely.Polygon(rule.polygon) & shapely.box(left, low, right, high)
    if shown.is_empty:
        return rule.polygon[0]
    inside = shown.representative_point()
    if rule.heading is not None:
        step = _ARROW_POINTS * canvas.grid.resolution / canvas.cell_points
        left, low, right, high = shown.bounds
        x, y = np.meshgrid(_spread(left, right, step), _spread(low, high, step))
        within = shapely.contains_xy(shown, x, y)
        x, y = (x[within], y[within]) if within.any() else (inside.x, inside.y)
        _draw_arrows(canvas, x, y, rule.heading, colour, "middle")
    return inside.x, inside.y


def _spread(low: float, high: float, step: float) -> Any:
    count = max(round((high - low) / step), 1)
    return low + (np.arange(count) + 0.5) * (high - low) / count


def _draw_station(canvas: Canvas, rule: Rule, key: str | None) -> tuple[float, float]:
    assert rule.pose
    (x, y, *heading), colour = rule.pose, _COLOURS["station"]
    canvas.axes.scatter(x, y, 45, colour, marker="D", edgecolors="white", zorder=5.5, label=key)
    if heading:
        _draw_arrows(canvas, x, y, heading[0], colour, "tail")
    return x, y


def _draw_arrows(canvas: Canvas, x: Any, y: Any, heading: float, colour: str, pivot: str) -> None:
    upwards = 1 if canvas.grid.frame else -1  # On a map in cells, y runs down the page.
    across, up = np.full_like(x, np.cos(heading)), np.full_like(x, upwards * np.sin(heading))
    style: dict[str, Any] = {"units": "inches", "scale": 5, "width": 0.016, "headwidth": 4.5}
    canvas.axes.quiver(x, y, across, up, color=colour, pivot=pivot, zorder=2.6, **style)
