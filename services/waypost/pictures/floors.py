"""Draw a map in its own frame: the background that scores, routes and graphs lie on."""

import io
import os
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D
from numpy.typing import NDArray
from PIL import Image

from waypost.atomic import write_atomically
from waypost.maps.grid import KEEPOUT, OCCUPIED, UNKNOWN, GridMap

FLOOR, WALL, UNEXPLORED, CLOSED, INK = "#fbfaf6", "#27303f", "#c9ced6", "#cdb9e6", "#27303f"

_DPI = 140
_LONG_SIDE, _LARGEST_CELL, _NARROWEST, _LOWEST = 9.5, 0.7, 6.5, 3.6  # Inches, as are the margins.
_LEFT, _RIGHT, _BOTTOM, _TOP = 0.7, 1.05, 0.95, 0.55
_MOST_PIXELS_A_SIDE = 2_000


def draw_map(grid: GridMap, path: str | os.PathLike[str]) -> None:
    """Write a PNG of the map as Waypost reads it."""
    canvas = Canvas(grid, grid.name)
    canvas.paint(cell_colours(grid))
    if grid.spawns:
        canvas.axes.scatter(*grid.to_positions(grid.spawns).T, color="#1a9c6b", label="spawn")
    canvas.save(path)


def rgb(colour: Any) -> NDArray[np.uint8]:
    return (255 * to_rgba_array(colour)[..., :3]).round().astype(np.uint8)


def cell_colours(grid: GridMap) -> NDArray[np.uint8]:
    """Rows by columns by red, green and blue."""
    palette = np.zeros((256, 3), np.uint8)
    palette[:OCCUPIED] = np.linspace(rgb(FLOOR)[0], rgb("#b9ab8c")[0], OCCUPIED)
    palette[[OCCUPIED, KEEPOUT, UNKNOWN]] = rgb([WALL, CLOSED, UNEXPLORED])
    return palette[grid.cells]


class Canvas:
    """A figure whose axes are the map's frame, cropped to the part that is known."""

    def __init__(self, grid: GridMap, title: str, keep: NDArray[Any] | None = None) -> None:
        """`keep` lists cells to show even though they are unknown."""
        self.grid = grid
        self._window = grid.known_window(keep)
        rows, columns = self._window
        edges = [(x, y) for x in (columns.start, columns.stop) for y in (rows.start, rows.stop)]
        corners = grid.to_positions(np.array(edges) - 0.5)
        low, high = corners.min(axis=0), corners.max(axis=0)
        inches = min(_LONG_SIDE / (high - low).max(), _LARGEST_CELL / grid.resolution)
        self.cell_points = 72 * inches * grid.resolution
        """A cell's side on the page."""
        self.marker_side = float(np.clip(1.25 * self.cell_points, 7, 18))

        width, height = np.maximum((high - low) * inches, 0.05)
        page = np.array(
            [max(width + _LEFT + _RIGHT, _NARROWEST), max(height, _LOWEST) + _BOTTOM + _TOP]
        )
        self.figure = Figure(figsize=tuple(page), dpi=_DPI, facecolor="white")
        left = _LEFT + (page[0] - width - _LEFT - _RIGHT) / 2
        self._page, self._right = page, left + width
        self.axes = self._add_axes(left, width, height)
        self.axes.set_xlim(low[0], high[0])
        self.axes.set_ylim((low[1], high[1]) if grid.frame else (high[1], low[1]))
        self.axes.set_title(title, loc="left", fontsize=12, color=INK, parse_math=False, pad=13)
        for axis in (self.axes.xaxis, self.axes.yaxis):
            axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=not grid.frame))
        if grid.frame:
            self.axes.set_ylabel("metres", fontsize=8, color="#6b7280")
        self._keys = [
            Patch(color=colour, label=label)
            for kind, colour, label in (
                (UNKNOWN, UNEXPLORED, "unknown"),
                (KEEPOUT, CLOSED, "keepout"),
            )
            if (grid.cells[self._window] == kind).any()
        ]

    def _add_axes(self, left: float, width: float, height: float) -> Axes:
        x, y = self._page
        bottom = _BOTTOM + (y - _BOTTOM - _TOP - height) / 2
        axes = self.figure.add_axes((left / x, bottom / y, width / x, height / y))
        axes.tick_params(labelsize=8, colors="#6b7280", length=2)
        axes.spines[:].set_visible(False)
        return axes

    def add_score_bar(self, scale: ScalarMappable) -> None:
        axes = self._add_axes(self._right + 0.18, 0.14, self._page[1] - _BOTTOM - _TOP)
        bar = self.figure.colorbar(scale, cax=axes)
        bar.set_label("decision score, bits a visit", fontsize=9, color=INK)
        axes.spines[:].set_visible(False)

    def add_key(self, colour: str, label: str) -> None:
        self._keys.append(Patch(color=colour, label=label))

    def paint(self, colours: NDArray[np.uint8]) -> None:
        """Show one colour a cell."""
        rows, columns = self._window
        origin, right, down = self.grid.to_positions(np.array([(0.0, 0), (1, 0), (0, 1)]))
        placement = Affine2D.from_values(*(right - origin), *(down - origin), *origin)
        image = Image.fromarray(colours[self._window])
        image = image.reduce(max(1, max(image.size) // _MOST_PIXELS_A_SIDE))
        limits = self.axes.get_xlim(), self.axes.get_ylim()
        self.axes.imshow(
            np.asarray(image),
            extent=(columns.start - 0.5, columns.stop - 0.5, rows.stop - 0.5, rows.start - 0.5),
            transform=placement + self.axes.transData,
            interpolation="nearest" if self.cell_points * _DPI / 72 >= 2 else "hanning",
            aspect="auto",
        )
        self.axes.set(xlim=limits[0], ylim=limits[1])

    def save(self, path: str | os.PathLike[str]) -> None:
        if handles := [*self.axes.get_legend_handles_labels()[0], *self._keys]:
            columns = min(len(handles), int(self._page[0] / 1.45))
            self.figure.legend(
                handles=handles,
                loc="lower center",
                ncols=columns,
                frameon=False,
                fontsize=9,
                markerscale=min(1, 9 / self.marker_side),
            )
        save_png(self.figure, path)


def save_png(figure: Figure, path: str | os.PathLike[str]) -> None:
    png = io.BytesIO()
    figure.savefig(png, format="png", metadata={"Software": None})
    write_atomically(Path(path), png.getvalue())
