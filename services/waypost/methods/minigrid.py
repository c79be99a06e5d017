"""What `routes` and `options` share on a MiniGrid world, and `routes` itself there."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.estimators.listed import ListedStates
from waypost.arrays import Int32s
from waypost.decisions.places.floors import cell_junctions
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
    cells = np.where(lost, -1, table.cells)
    decisions, figures = routes(
        Graph(table.safe_successors),
        run,
        seed=origin.seed,
        destinations=destinations,
        places=cells,
        junctions=cell_junctions(table.floor.shape, cells),
    )
    decisions = replace(decisions, score=np.where(lost, np.float32(np.nan), decisions.score))
    return Model(origin, ListedStates(table), decisions, table.describe() | figures)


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
