"""Learned states: what they look like, and how they join up."""

import os
import textwrap
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from waypost.abstraction.estimators.quantiser import Quantiser
from waypost.abstraction.gallery import SAMPLES, STATES
from waypost.abstraction.inspection import spelled
from waypost.abstraction.sensors import Sensors
from waypost.experience.simulator import Env
from waypost.model import Model
from waypost.model.evaluation import world_of
from waypost.model.model import ABSTRACTION
from waypost.pictures.episode import rendered
from waypost.pictures.floors import INK, save_png
from waypost.pictures.scores import HEAT

_GALLERY_COLUMNS = 3
_NAMED_SENSORS = 8
_RENDERED_STEPS = 3000
_GRAPH_STATES = 400
_LABELLED_STATES = 100


def draw_gallery(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a PNG with a strip of held-out observations for each of the commonest states.

    States of categories or numbers are written out, beside the environment's own rendering if
    there is one. Those at decision points then come first.
    """
    gallery = model.need(model.gallery, "a gallery", ABSTRACTION)
    commonest = dict.fromkeys(gallery.states.tolist())
    strips = {state: list(gallery.pictures[gallery.states == state]) for state in commonest}
    named = isinstance(model.estimator, Quantiser) and not Sensors(model.estimator.spec).sketched
    if not any(len(part.kept_shape) == 3 for part in model.estimator.spec.parts):
        strips = _renderings(model) or ({state: [] for state in strips} if named else strips)
    first = next(iter(strips.values()))
    height, width = first[0].shape[:2] if first else (1, 1)
    slots = 2 if named else SAMPLES
    columns = min(_GALLERY_COLUMNS + named, len(strips))
    rows, side = -(-len(strips) // columns), 3.1 / slots
    strip = side * float(np.clip(height / width, 0.4, 2.5)) / (1 if first else 2)
    size = (3.3 * max(columns, 2), rows * (strip + 0.3) + 0.4)
    figure = Figure(figsize=size, dpi=100, layout="constrained")
    for index, (state, pictures) in enumerate(strips.items()):
        axes = figure.add_subplot(rows, columns, index + 1)
        for place, picture in enumerate(pictures[: slots - named]):
            extent = (place, place + 0.95, 0, 0.95 * strip / side)
            axes.imshow(picture, extent=extent, interpolation="antialiased" if named else "nearest")
        if named:
            found = list(model.describe_state(state).items())[:_NAMED_SENSORS]
            lines = (
                f"{name.removeprefix('observation') or name} {spelled(v)}" for name, v in found
            )
            text = "\n".join(textwrap.shorten(line, 30) for line in lines)
            options = {"size": 7, "va": "top", "transform": axes.transAxes, "parse_math": False}
            axes.text(0.5 * bool(pictures), 1, text, color=INK, **options)  # type: ignore[arg-type]
        axes.set(xlim=(0, slots))
        decides = ", a decision point" * (state in model.decisions.points)
        axes.set_title(f"state {state}{decides}", color=INK, fontsize=8, loc="left", pad=2)
        axes.set_axis_off()
    title = f"{model.origin.world}: {len(strips)} of {model.state_count:,} states"
    figure.suptitle(title, color=INK, parse_math=False)
    save_png(figure, path)


def _renderings(model: Model) -> dict[int, list[NDArray[np.uint8]]]:
    """The environment's own pictures of states that play reaches; none if it cannot draw."""
    if not (model.dynamics and model.controller and model.controller.env_id):
        return {}
    simulator = world_of(model, None)
    if not simulator.can_render:
        return {}
    policy = model.policy() if model.dynamics.rewards[..., 0].any() else None

    def walk(env: Env) -> Iterator[int]:
        """The states of the same episodes each time, in which half the actions are random."""
        rng, over = np.random.default_rng(0), True
        for step in range(_RENDERED_STEPS):
            if over:
                observation, _ = env.reset(seed=step)
            yield int(model.abstract_states([observation])[0])
            (action,) = simulator.actions.to_env(rng.integers(simulator.action_count, size=1))
            action = policy.step(observation).action if policy and rng.random() < 0.5 else action
            observation, _, terminated, truncated, _ = env.step(action)
            over = terminated or truncated

    with closing(simulator.make(render_mode="rgb_array")) as env:
        visits = Counter(walk(env))
        wanted = [state for state in model.decisions.points.tolist() if state in visits]
        wanted += [state for state, _ in visits.most_common()]
        strips: dict[int, list[Any]] = {state: [] for state in list(dict.fromkeys(wanted))[:STATES]}
        for state in walk(env):
            if state in strips and len(strips[state]) < SAMPLES:
                strips[state].append(np.asarray(rendered(env)))
    return {state: pictures for state, pictures in strips.items() if pictures}


def draw_state_graph(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a PNG of the states around the commonest, joined by each action's likeliest step."""
    counts = model.need(model.dynamics if model.controller else None, "a state graph", ABSTRACTION)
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
