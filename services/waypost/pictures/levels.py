"""The decisions in a level of a tile world, drawn over its picture."""

import os

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.patheffects import withStroke

from waypost.abstraction.gallery import as_pictures
from waypost.abstraction.tiles.level import Level
from waypost.maps.grid import GridMap
from waypost.pictures.floors import INK, Canvas
from waypost.pictures.scores import HEAT

_OPACITY = 0.7


def draw_level(level: Level, path: str | os.PathLike[str]) -> None:
    """Write a PNG of what `Model.unroll` gave: scores, decision points and their exits."""
    assert level.picture is not None
    scores, (down, across) = level.scores, (level.tiling.down, level.tiling.across)
    grid = GridMap.from_floor("", np.ones(level.shape, bool), 4)
    canvas = Canvas(grid, "Where the decisions are in this level")
    axes, (height, width) = canvas.axes, level.picture.shape[:2]
    limits = axes.get_xlim(), axes.get_ylim()
    left, right = (np.array([0, width]) - across.first) / across.pitch - 0.5
    top, bottom = (np.array([0, height]) - down.first) / down.pitch - 0.5
    picture = as_pictures(level.picture[None])[0]
    axes.imshow(picture, extent=(left, right, bottom, top), interpolation="nearest", aspect="auto")
    scale = Normalize(0, max(float(np.nanmax(scores)), 0.01))
    heat = HEAT(scale(np.nan_to_num(scores)))
    heat[..., 3] = _OPACITY * (scores > 0)
    axes.imshow(heat, interpolation="nearest", aspect="auto")
    axes.set(xlim=limits[0], ylim=limits[1])
    canvas.add_score_bar(ScalarMappable(scale, HEAT))

    halo = [withStroke(linewidth=3.5, foreground="white")]
    points = level.decision_points()
    for point in points:
        assert point.position
        for x, y in np.reshape(point.exits, (-1, 2)):
            line = [point.position[0], x], [point.position[1], y]
            axes.plot(*line, color=INK, linewidth=1.2, path_effects=halo)
    if points:
        x, y = np.array([point.position for point in points]).T
        label = "decision point, with a line to each exit"
        axes.scatter(x, y, canvas.marker_side**2, "white", edgecolors=INK, zorder=3, label=label)
    canvas.save(path)
