"""What options do: each one's trajectory, where they end, and where they are consulted."""

import os

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray

from waypost.decisions.pooling import pooled
from waypost.model import Model
from waypost.pictures.floors import FLOOR, INK, WALL, cell_colours, rgb, save_png
from waypost.pictures.scores import HEAT, START, UNVISITED


def draw_options(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a PNG of the three panels, for a model that `options` learned on a floor."""
    panels = Panels(model)
    figure = Figure(figsize=(11, 3.9), dpi=110, layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    panels.trajectories(left)
    panels.end_states(middle)
    panels.scores(right)
    report = model.report
    bits = f"{report['empowerment_bits']:.2f} of {report['empowerment_ceiling_bits']:.2f} bits"
    title = f"{model.origin.world}: {report['options']} options, {bits}"
    figure.suptitle(title, color=INK, parse_math=False)
    save_png(figure, path)


class Panels:
    """Each is cropped to the cells that were visited, with a margin."""

    def __init__(self, model: Model) -> None:
        source = "a map or a MiniGrid world, with method 'options'"
        model.need(model.extras.get("trajectories"), "a picture of options", source)
        self._model, self._grid = model, model.layout()
        self._cells = self._grid.to_cells(np.asarray(model.positions(np.arange(model.state_count))))
        self._flat = self._cells[:, 1] * self._grid.shape[1] + self._cells[:, 0]
        self._ends = model.extras["end_states"]
        options = len(self._ends)
        palette = colormaps["tab10"] if options <= 10 else colormaps["turbo"].resampled(options)
        self._colours = palette(np.arange(options))[:, :3]

    def trajectories(self, axes: Axes) -> None:
        self._paint(axes, cell_colours(self._grid), "A typical trajectory of each option")
        paths = self._cells[self._model.extras["trajectories"]]
        offsets = np.linspace(-0.3, 0.3, len(paths)) * min(len(paths) / 8, 1)
        for path, offset, colour in zip(paths, offsets, self._colours, strict=True):
            axes.plot(
                *(path + offset).T, color=colour, linewidth=1.3, marker="o", markevery=[-1], ms=5
            )
        axes.scatter(*paths[:, 0].T, color=START, edgecolors="white", marker="s", zorder=3)

    def end_states(self, axes: Axes) -> None:
        """A cell takes the colour of the option that most ends there, and is paler the rarer."""
        occupied, ends = np.unique(self._flat[self._ends], return_inverse=True)
        counts = np.array([np.bincount(row, minlength=len(occupied)) for row in ends])
        strength = np.sqrt(counts.max(0) / counts.max())[:, None]
        owners = 255 * self._colours[counts.argmax(0)]
        colours = cell_colours(self._grid)
        shades = strength * owners + (1 - strength) * rgb(FLOOR)
        colours.reshape(-1, 3)[occupied] = shades
        self._paint(axes, colours, "End states, by option")
        if self._model.report.get("regions"):  # A region's centre is one cell, too small to see.
            rows, columns = np.divmod(occupied, self._grid.shape[1])
            axes.scatter(columns, rows, color=(shades / 255).clip(0, 1), s=30)

    def scores(self, axes: Axes, title: str = "Decision score") -> None:
        occupied, groups = np.unique(self._flat, return_inverse=True)
        found = self._model.decisions
        score, _ = pooled(groups, len(occupied), found.score, found.traffic)
        scale = Normalize(0, max(float(np.nanquantile(score, 0.97)), 0.1))
        heat = HEAT(scale(np.nan_to_num(score)), bytes=True)[:, :3]
        colours = cell_colours(self._grid)
        colours.reshape(-1, 3)[occupied] = np.where(np.isnan(score)[:, None], rgb(UNVISITED), heat)
        self._paint(axes, colours, title)
        bar = ScalarMappable(scale, HEAT)
        axes.figure.colorbar(bar, ax=axes, label="bits a visit", extend="max", shrink=0.8)

    def _paint(self, axes: Axes, colours: NDArray[np.uint8], title: str) -> None:
        axes.imshow(colours, interpolation="nearest")
        visited = self._cells[self._model.decisions.traffic > 0]
        (left, top), (right, bottom) = visited.min(0) - 1.5, visited.max(0) + 1.5
        axes.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[], facecolor=WALL)
        axes.set_title(title, fontsize=10, color=INK)
