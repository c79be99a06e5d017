"""Learned states: what they look like, and how they join up."""

import os

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from waypost.abstraction.gallery import SAMPLES
from waypost.model import Model
from waypost.model.model import ABSTRACTION
from waypost.pictures.floors import INK, save_png
from waypost.pictures.scores import HEAT

_GALLERY_COLUMNS = 3
_GRAPH_STATES = 400
_LABELLED_STATES = 100


def draw_gallery(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a PNG with a strip of held-out observations for each of the commonest states."""
    gallery = model.need(model.gallery, "a gallery", ABSTRACTION)
    states = list(dict.fromkeys(gallery.states.tolist()))
    _, height, width, _ = gallery.pictures.shape
    columns = min(_GALLERY_COLUMNS, len(states))
    rows = -(-len(states) // columns)
    strip = 0.62 * float(np.clip(height / width, 0.4, 2.5))
    size = (3.3 * max(columns, 2), rows * (strip + 0.3) + 0.4)
    figure = Figure(figsize=size, dpi=100, layout="constrained")
    for index, state in enumerate(states):
        axes = figure.add_subplot(rows, columns, index + 1)
        for place, picture in enumerate(gallery.pictures[gallery.states == state]):
            extent = (place, place + 0.95, 0, 0.95 * strip / 0.62)
            axes.imshow(picture, extent=extent, interpolation="nearest")
        axes.set(xlim=(0, SAMPLES))
        axes.set_title(f"state {state}", color=INK, fontsize=8, loc="left", pad=2)
        axes.set_axis_off()
    title = f"{model.origin.world}: the commonest {len(states)} of {model.state_count:,} states"
    figure.suptitle(title, color=INK, parse_math=False)
    save_png(figure, path)


def draw_state_graph(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a PNG of the states around the commonest, joined by each action's likeliest step."""
    counts = model.need(model.controller, "a state graph", ABSTRACTION).counts
    sources, actions = np.nonzero(counts.likeliest >= 0)
    entries = np.ones(len(sources)), (sources, counts.likeliest[sources, actions])
    links = scipy.sparse.csr_matrix(entries, (counts.state_count,) * 2)
    visits = counts.tries.sum(1)
    hops = scipy.sparse.csgraph.dijkstra(links, False, visits.argmax(), unweighted=True)
    shown = np.lexsort((-visits, hops))[:_GRAPH_STATES]
    links = links[shown][:, shown]
    places = _spread_out(scipy.sparse.csgraph.dijkstra(links, False, unweighted=True))

    figure = Figure(figsize=(8, 7), dpi=100, layout="constrained")
    axes = figure.subplots()
    lines = places[np.column_stack(links.nonzero())]
    axes.add_collection(LineCollection(list(lines), colors="0.75", linewidths=0.6, zorder=1))
    labelled = len(shown) <= _LABELLED_STATES
    x, y = places.T
    scores = model.decisions.score[shown]
    dots = axes.scatter(
        x, y, 70 if labelled else 22, c=scores, cmap=HEAT, vmin=0, edgecolors=INK, lw=0.4
    )
    for state, place in zip(shown if labelled else (), places, strict=False):
        axes.annotate(str(state), place, (5, 4), textcoords="offset points", color=INK, size=7)
    axes.set_axis_off()
    figure.colorbar(dots, shrink=0.5, label="Decision score (bits a visit)")
    some = "" if len(shown) == model.state_count else f"{len(shown)} of "
    title = f"{model.origin.world}: {some}{model.state_count:,} states"
    figure.suptitle(title, color=INK, parse_math=False)
    save_png(figure, path)


def _spread_out(hops: NDArray[np.float64]) -> NDArray[np.float64]:
    """Places in the plane whose distances are near `hops`, by stress majorisation."""
    hops = np.minimum(hops, hops[np.isfinite(hops)].max() + 2)
    squares = np.square(hops)
    inner = squares.mean(0) + squares.mean(1, keepdims=True) - squares - squares.mean()
    sizes, directions = np.linalg.eigh(inner / 2)
    places = np.random.default_rng(0).normal(0, 0.1, (len(hops), 2))
    places += directions[:, -2:] * np.sqrt(np.abs(sizes[-2:]))
    weights = np.divide(1, squares, out=np.zeros_like(hops), where=hops > 0)
    inverse = np.linalg.pinv(np.diag(weights.sum(1)) - weights, hermitian=True)
    for _ in range(100):
        distances = np.hypot(*(column - column[:, None] for column in places.T))
        pulls = weights * hops / (distances + 1e-9)
        places = inverse @ (pulls.sum(1, keepdims=True) * places - pulls @ places)
    return places
