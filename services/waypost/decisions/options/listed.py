"""Vector environments for maps and MiniGrid, over the states within reach of a spawn."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.decisions.options.recipe import Recipe
from waypost.decisions.options.regions import Regions
from waypost.decisions.options.vector_envs import (
    Indices,
    TabularVectorEnv,
    check_size,
    renumbered,
    within_reach,
)
from waypost.errors import LimitExceeded
from waypost.experience.listing import Listing
from waypost.experience.minigrid import KINDS, draw
from waypost.experience.state_table import DONE
from waypost.maps.floor import Floor

MAX_REGION_BACKUPS = 1 << 26
"""Pairs of a region and a last move, times actions, options and horizon."""


def reach_on_map(floor: Floor, spawns: Indices, recipe: Recipe) -> Indices:
    """The states within reach. Refuses more than options can learn."""
    kept = within_reach(floor.successors()[:, :4], spawns, recipe.horizon)
    around = _window(floor.cells[kept], floor.grid.shape)
    check_size(floor.grid.name, len(kept), (*floor.drivable[around].shape, 2), recipe.options)
    return kept


def map_envs(floor: Floor, spawns: Indices, recipe: Recipe) -> tuple[TabularVectorEnv, Indices]:
    """The environments, with four moves and Stay, and the floor's number for each of its states."""
    kept = reach_on_map(floor, spawns, recipe)
    moves = renumbered(floor.successors()[kept, :4], kept)
    successors = np.pad(moves, ((0, 0), (0, 1)), constant_values=-1)
    around = _window(floor.cells[kept], floor.grid.shape)
    walls = ~floor.drivable[around]
    images = np.stack(np.broadcast_arrays(walls, floor.state_of[around] == kept[:, None, None]), -1)
    return TabularVectorEnv(successors, renumbered(spawns, kept), images), kept


def region_envs(
    regions: Regions, spawns: Indices, recipe: Recipe
) -> tuple[TabularVectorEnv, Indices]:
    """The environments, with a move to each neighbour and Stay, and each state's region."""
    spawns = np.unique(regions.labels[spawns])
    if len(spawns) > 1 and (joined := regions.successors[spawns, 0] >= 0).any():
        spawns = spawns[joined]
    kept = within_reach(regions.successors, spawns, recipe.horizon)
    moves = np.pad(renumbered(regions.successors[kept], kept), ((0, 0), (0, 1)), constant_values=-1)
    situations = np.count_nonzero(moves >= 0) + 2 * len(kept)
    if situations * moves.shape[1] * recipe.options * recipe.horizon > MAX_REGION_BACKUPS:
        size = f"{regions.floor.grid.name} has {len(kept):,} regions within reach"
        raise LimitExceeded("WORLD_TOO_LARGE", f"{size}; use fewer options or a shorter horizon")
    return TabularVectorEnv(moves, renumbered(spawns, kept), np.empty(0)), kept


def minigrid_envs(
    listing: Listing, spawns: Indices, recipe: Recipe
) -> tuple[TabularVectorEnv, Indices]:
    """The environments, and the table's number for each of its states.

    Of MiniGrid's actions it has those that ever change something, and `done`, which is Stay.
    """
    table = listing.table
    kept = within_reach(table.successors, spawns, recipe.horizon)
    actions = (table.successors[kept] >= 0).any(0) | (np.arange(table.successors.shape[1]) == DONE)
    successors = renumbered(table.successors[kept][:, actions], kept)

    rows, columns = _window(table.states[kept, :2], table.floor.shape)
    kinds, scenes = listing.kinds[:, rows, columns], listing.scenes[kept]
    check_size(table.floor.name, len(kept), (*kinds.shape[1:], len(KINDS) + 4), recipe.options)
    poses = table.states[kept, :3] - (columns.start, rows.start, 0)
    images = draw(kinds[scenes], poses, listing.carried[scenes])
    shown = images[..., images.any((0, 1, 2))]
    return TabularVectorEnv(successors, renumbered(spawns, kept), shown), kept


def _window(cells: NDArray[Any], shape: tuple[int, int]) -> tuple[slice, slice]:
    """The rows and columns that hold `cells` and their neighbours."""
    (left, top), (right, bottom) = cells.min(0).tolist(), cells.max(0).tolist()
    height, width = shape
    rows = slice(max(top - 1, 0), min(bottom + 2, height))
    return rows, slice(max(left - 1, 0), min(right + 2, width))
