"""States of real vectors, drawn on any two of their coordinates."""

import os
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from numpy.typing import NDArray
from scipy.spatial import KDTree

from waypost.abstraction.controller import Controller
from waypost.abstraction.estimators import Observed
from waypost.abstraction.estimators.quantiser import Quantiser
from waypost.abstraction.sensors import MAX_SENSORS, sensor_names
from waypost.errors import InvalidInput
from waypost.model import Model
from waypost.pictures.floors import INK, save_png
from waypost.pictures.scores import HEAT

_PIXELS = 400


def draw_coordinates(
    model: Model,
    path: str | os.PathLike[str],
    axes: tuple[int, int] = (0, 1),
    goal: Observed | None = None,
) -> None:
    """Write a PNG of the decision scores and points, and of the values for `goal` or the rewards.

    `axes` are two positions in the observation. Its other numbers are not shown.
    """
    estimator = model.estimator
    readable = isinstance(estimator, Quantiser) and len(estimator.matrix) <= MAX_SENSORS
    controller = model.need(model.controller if readable else None, "coordinates", "short vectors")
    assert isinstance(estimator, Quantiser) and isinstance(controller, Controller)
    names = sensor_names(estimator.spec)
    if len(set(axes)) != 2 or not all(0 <= axis < len(names) for axis in axes):
        message = f"axes must be two different numbers from 0 to {len(names) - 1}"
        raise InvalidInput("BAD_REQUEST", message)
    places = estimator.readings()[:, list(axes)]
    panels: dict[str, Any] = {"decision score, bits": (model.decisions.score, HEAT)}
    if goal is not None:
        panels["cost to the goal: steps, risk and doubt"] = (
            -controller.policy(goal).choices.values,
            "viridis_r",
        )
    elif controller.counts.rewards.any():
        panels["value"] = controller.policy().choices.values, "viridis"

    figure = Figure(figsize=(7 * len(panels), 5.4), dpi=100, layout="constrained")
    for index, (label, (values, colours)) in enumerate(panels.items(), 1):
        panel = figure.add_subplot(1, len(panels), index)
        figure.colorbar(_paint(panel, places, values, colours), label=label, shrink=0.8)
        points = places[model.decisions.points].T
        panel.scatter(
            points[0], points[1], s=150, facecolors="none", edgecolors=INK, linewidths=1.5
        )
        panel.set(xlabel=names[axes[0]], ylabel=names[axes[1]])
    if goal is not None:
        goals = places[controller.policy(goal).choices.is_goal].T
        panel.scatter(goals[0], goals[1], s=160, marker="*", color="crimson")
    title = f"{model.origin.world}: {len(model.decisions.points)} decision points, circled"
    figure.suptitle(title, color=INK, parse_math=False)
    save_png(figure, path)


def _paint(panel: Axes, places: NDArray[Any], values: NDArray[Any], colours: Any) -> AxesImage:
    """Each pixel shows the nearest state, if one is near. Grey stands for no value."""
    low, span = places.min(0), np.where(np.ptp(places, axis=0) > 0, np.ptp(places, axis=0), 1)
    tree, steps = KDTree((places - low) / span), np.linspace(-0.04, 1.04, _PIXELS)
    distinct = KDTree(np.unique(tree.data, axis=0))
    reach = min(np.quantile(distinct.query(distinct.data, [2])[0], 0.95), 0.04)
    distance, nearest = tree.query(np.stack(np.meshgrid(steps, steps), axis=-1))
    (left, bottom), (right, top) = low + span * steps[[0, -1], None]
    frame: Any = {"origin": "lower", "extent": (left, right, bottom, top), "aspect": "auto"}
    panel.imshow(np.where(distance > reach, np.nan, 0.3), cmap="Greys", vmin=0, vmax=1, **frame)
    known = np.isfinite(values)
    shown = np.where((distance <= reach) & known[nearest], values[nearest], np.nan)
    # The few states beside a hazard would otherwise take up the whole scale.
    least, most = np.quantile(values[known], [0.02, 0.98]) if known.any() else (0, 1)
    return panel.imshow(shown, cmap=colours, vmin=least, vmax=most, **frame)
