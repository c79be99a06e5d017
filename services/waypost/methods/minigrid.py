"""What `routes` and `options` share on a MiniGrid world, and `routes` itself there."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.estimators.listed import ListedStates
from waypost.arrays import Int32s, joined
from waypost.decisions.places.floors import floor_junctions
from waypost.decisions.places.rings import Junction
from waypost.decisions.points import decision_points
from waypost.decisions.pooling import pooled
from waypost.decisions.routes import routes
from waypost.errors import Refused
from waypost.experience.listing import check_listable, list_states
from waypost.experience.simulator import Simulator
from waypost.experience.state_table import LOST, StateTable
from waypost.mdp import Graph
from waypost.methods.opening import World
from waypost.model import Model
from waypost.model.parts import Origin
from waypost.run import Run


def check(world: World) -> None:
    """Quickly refuse a world whose states cannot be listed."""
    if not isinstance(world, Simulator):
        message = f"{world.name} is a log, whose states cannot be listed; use method 'abstraction'"
        raise Refused("NOT_LISTABLE", message)
    check_listable(world)


def learn_routes(world: World, origin: Origin, run: Run, destinations: int | None) -> Model:
    """A destination is a cell, whatever the heading and the doors on arrival."""
    assert isinstance(world, Simulator)
    table = list_states(world, origin.seed, run).table
    lost = table.outcomes == LOST
    decisions, figures = routes(
        Graph(table.safe_successors),
        run,
        seed=origin.seed,
        destinations=destinations,
        places=np.where(lost, -1, table.cells),
        junctions=junctions_of(table),
    )
    decisions = replace(decisions, score=np.where(lost, np.float32(np.nan), decisions.score))
    return Model(origin, ListedStates(table), decisions, table.describe() | figures)


def junctions_of(table: StateTable) -> list[Junction]:
    """Those of the floor that can be walked on, each with every state of its cells."""
    safe = np.flatnonzero(table.outcomes != LOST).astype(np.int32)
    by_cell = safe[np.argsort(table.cells[safe], kind="stable")]
    cells, first, counts = np.unique(table.cells[by_cell], return_index=True, return_counts=True)
    numbers = np.full(table.floor.shape, -1, np.int32)
    numbers.flat[cells] = np.arange(len(cells))
    found = []
    for junction in floor_junctions(numbers):
        own = junction.states
        rows = np.repeat(np.arange(len(own)), counts[own])
        states = joined(by_cell[first[cell] :][: counts[cell]] for cell in own)
        found.append(junction.renumbered(rows, states, by_cell[first[junction.mouths]]))
    return found


def peak_states(table: StateTable, score: NDArray[Any], traffic: NDArray[Any]) -> Int32s:
    """The cells where score × traffic peaks, each named by its state that has the most."""
    cells = decision_points(
        table.cell_moves(), *pooled(table.cells, table.floor.cells.size, score, traffic)
    )
    strongest = np.zeros(table.floor.cells.size, np.int32)
    order = np.argsort(-np.nan_to_num(score * traffic), kind="stable")
    unique, first = np.unique(table.cells[order], return_index=True)
    strongest[unique] = order[first]
    return strongest[cells]
