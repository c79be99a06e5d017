"""`options`: decision states by intrinsic control, on a map or in a simulator."""

import math
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from waypost.abstraction.counts import Counts
from waypost.abstraction.estimators.listed import ListedStates
from waypost.abstraction.estimators.map_cells import MapCells
from waypost.abstraction.estimators.samples import CELLS, NearestSample
from waypost.decisions.options.listed import map_envs, minigrid_envs, reach_on_map, region_envs
from waypost.decisions.options.measured import Measured
from waypost.decisions.options.recipe import ADDITIONS, Addition, Recipe
from waypost.decisions.options.regions import Regions
from waypost.decisions.options.stepping import (
    FullMiniGrid,
    SimulatorVectorEnv,
    minigrid_images,
    observation_images,
)
from waypost.decisions.options.tabular import solve
from waypost.decisions.options.vector_envs import IndexedVectorEnv, Indices
from waypost.decisions.points import decision_points
from waypost.decisions.result import Decisions, Places
from waypost.errors import InvalidInput, LimitExceeded, Refused
from waypost.experience.listing import Listing, list_states
from waypost.experience.minigrid import floor_of
from waypost.experience.simulator import Simulator
from waypost.experience.state_table import StateTable
from waypost.maps.floor import Floor
from waypost.maps.grid import GridMap, spell
from waypost.methods.minigrid import peak_states
from waypost.methods.opening import World
from waypost.methods.routes import FloorSettings
from waypost.model import Model
from waypost.model.parts import Origin
from waypost.run import Run

MAX_OPTION_STEPS = 32_768
"""Options × horizon."""
MAX_EPISODE_VALUES = 1 << 17
"""The numbers in one stepped episode's observations."""
MAX_ACTIONS = 1_024
MAX_STEPPED_OPTIONS = 128

_MOST_ENVIRONMENTS = 256


class Settings(FloorSettings):
    options: int = Field(32, ge=2, le=1_024)
    """How many options to learn."""
    horizon: int = Field(8, ge=1, le=256)
    """The steps in an episode."""
    beta: float = Field(0.05, ge=0, le=1_000)
    """What a nat through the bottleneck costs, in nats of empowerment."""
    entropy: float | None = Field(None, ge=0, le=1_000)
    """The weight of A2C's entropy bonus. By default 0.035 / √(log₂ options)."""
    spawn: Literal["uniform"] | tuple[float, float] | None = None
    """Where episodes start. By default the world's own spawns, or anywhere if it has none."""
    recipe: Literal["waypost", "paper"] = "waypost"
    """`paper` switches off all our additions."""
    without: tuple[Addition, ...] = ()
    """Additions to switch off."""
    episodes: int = Field(2_000_000, ge=1, le=10**10)
    """The most episodes to train on, if empowerment does not saturate first."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU, if there is one, for a large world."""

    def as_recipe(self) -> Recipe:
        additions = ADDITIONS.difference(ADDITIONS if self.recipe == "paper" else self.without)
        # The more options share the floor, the less room each has for random moves.
        entropy = 0.035 / math.log2(self.options) ** 0.5 if self.entropy is None else self.entropy
        return Recipe(self.options, self.horizon, self.beta, entropy, additions, self.episodes)


def check(world: World, settings: Settings) -> None:
    if settings.options * settings.horizon > MAX_OPTION_STEPS:
        raise InvalidInput("BAD_SETTING", f"options × horizon must be at most {MAX_OPTION_STEPS:,}")
    if isinstance(world, GridMap):
        floor, recipe = settings.floor(world), settings.as_recipe()
        spawns = _map_spawns(floor, settings)
        if regions := _regions(floor, recipe):
            region_envs(regions, spawns, recipe)
        else:
            reach_on_map(floor, spawns, recipe)
    elif isinstance(world, Simulator):
        settings.refuse_without_map()
        if not world.is_minigrid:
            _check_steppable(world, settings)
    else:
        message = f"options must act in a world, and {world.name} is a log; use 'abstraction'"
        raise Refused("UNSUPPORTED", message)


def learn(world: World, settings: Settings, origin: Origin, run: Run) -> Model:
    if isinstance(world, GridMap):
        return _learn_map(settings.floor(world), settings, origin, run)
    assert isinstance(world, Simulator)
    if (listing := _listing(world, origin.seed, run)) is not None:
        return _learn_table(listing, settings, origin, run)
    _check_steppable(world, settings)
    return _learn_by_stepping(world, settings, origin, run)


def _listing(simulator: Simulator, seed: int, run: Run) -> Listing | None:
    try:
        return list_states(simulator, seed, run)
    except (Refused, LimitExceeded) as error:
        if error.reason in ("NOT_LISTABLE", "TOO_MANY_STATES"):
            return None
        raise


def _discover(envs: IndexedVectorEnv, recipe: Recipe, device: str, seed: int, run: Run) -> Measured:
    from waypost.decisions.options.learner import discover  # Only training needs torch.

    return discover(envs, recipe, seed, device, run)


def _coverage(score: NDArray[np.float32], cells: NDArray[Any]) -> dict[str, float]:
    """`cells` has one label for all the states of a cell."""
    return {"visited_share": len(np.unique(cells[~np.isnan(score)])) / len(np.unique(cells))}


def _regions(floor: Floor, recipe: Recipe) -> Regions | None:
    return Regions.of(floor) if "regions" in recipe.additions else None


def _learn_map(floor: Floor, settings: Settings, origin: Origin, run: Run) -> Model:
    recipe, count, spawns = settings.as_recipe(), len(floor.cells), _map_spawns(floor, settings)
    if regions := _regions(floor, recipe):
        envs, names = region_envs(regions, spawns, recipe)
        measured = solve(envs, recipe, origin.seed, run)
        decisions = regions.decisions(*measured.by_state(names, len(regions.centres)))
        names = regions.centres[names].astype(np.int64)
    else:
        envs, names = map_envs(floor, spawns, recipe)
        measured = _discover(envs, recipe, settings.device, origin.seed, run)
        (score, traffic), moves = measured.by_state(names, count), floor.successors()
        points = decision_points(moves, score, traffic)
        decisions = Decisions(score, traffic, Places.at_states(points, traffic, moves))
    report = floor.describe() | _coverage(decisions.score, np.arange(count)) | measured.report
    report["regions"] = len(regions.centres) if regions else None
    return Model(origin, MapCells(floor), decisions, report, extras=measured.extras(names))


def _map_spawns(floor: Floor, settings: Settings) -> Indices:
    grid = floor.grid
    if settings.spawn == "uniform" or not (settings.spawn or grid.spawns):
        return np.arange(len(floor.cells))
    cells = np.array(grid.spawns)
    if settings.spawn is not None:
        cells = grid.to_cells([settings.spawn], "spawn", "BAD_SETTING")
    spawns = floor.state_of[cells[:, 1], cells[:, 0]].astype(np.int64)
    for position in grid.to_positions(cells[spawns < 0])[:1]:
        raise InvalidInput("BAD_SETTING", f"spawn {spell(position)} is not on drivable floor")
    return spawns


def _learn_table(listing: Listing, settings: Settings, origin: Origin, run: Run) -> Model:
    table, recipe = listing.table, settings.as_recipe()
    envs, names = minigrid_envs(listing, _table_spawns(table, settings), recipe)
    measured = _discover(envs, recipe, settings.device, origin.seed, run)
    score, traffic = measured.by_state(names, len(table.states))
    report = table.describe() | _coverage(score, table.cells) | measured.report
    decisions = Decisions(
        score, traffic, Places.at_states(peak_states(table, score, traffic), traffic)
    )
    return Model(origin, ListedStates(table), decisions, report, extras=measured.extras(names))


def _table_spawns(table: StateTable, settings: Settings) -> Indices:
    if settings.spawn is None:
        return np.zeros(1, np.int64)
    if settings.spawn == "uniform":
        return table.poses
    cell = table.floor.to_cells([settings.spawn], "spawn", "BAD_SETTING")
    there = table.poses[(table.states[table.poses, :2] == cell).all(1)]
    if not len(there):
        raise InvalidInput("BAD_SETTING", f"spawn {spell(cell[0])} is not a cell to start from")
    return there.min(keepdims=True)


def _check_steppable(simulator: Simulator, settings: Settings) -> None:
    if settings.spawn is not None:
        message = f"setting 'spawn' needs listed states; {simulator.name} chooses its own start"
        raise InvalidInput("BAD_SETTING", message)
    if settings.options > MAX_STEPPED_OPTIONS:
        most = f"at most {MAX_STEPPED_OPTIONS} in a world that must be stepped"
        raise InvalidInput("BAD_SETTING", f"setting 'options' must be {most}")
    parts = simulator.spec.parts
    values = sum(part.categories or np.prod(part.kept_shape, dtype=int) for part in parts)
    if values * (settings.horizon + 1) > MAX_EPISODE_VALUES or simulator.action_count > MAX_ACTIONS:
        limits = f"{MAX_ACTIONS:,} actions, and {MAX_EPISODE_VALUES:,} numbers observed an episode"
        message = f"options takes at most {limits}; shorten `horizon`, or use method 'abstraction'"
        raise LimitExceeded("WORLD_TOO_LARGE", message)


def _learn_by_stepping(simulator: Simulator, settings: Settings, origin: Origin, run: Run) -> Model:
    recipe = replace(settings.as_recipe(), cheap_steps=False)
    wrap, floor, as_images = None, None, partial(observation_images, simulator.spec)
    if simulator.is_minigrid:
        with closing(simulator.make()) as env:
            env.reset(seed=origin.seed)
            floor = floor_of(simulator.name, env.unwrapped)
        wrap = partial(FullMiniGrid, layout_seed=origin.seed)
        as_images = partial(minigrid_images, floor.shape)
    with closing(simulator.vector(min(recipe.batch, _MOST_ENVIRONMENTS), wrap)) as pool:
        envs = SimulatorVectorEnv(pool, simulator.action_count, as_images, origin.seed)
        measured = _discover(envs, recipe, settings.device, origin.seed, run)

    spec, states, names = simulator.spec, np.array(envs.seen), np.arange(len(envs))
    if floor is not None:
        # Among moving things hardly a state recurs, so the model's states are the cells.
        cells = np.vstack([states[:, :2], np.argwhere(floor.free)[:, ::-1]])
        states, names = np.unique(cells.astype(np.float32), axis=0, return_inverse=True)
        spec, names = CELLS, names.ravel()
    visited = names[measured.states]
    moves = visited[..., :-1].ravel(), measured.actions.ravel(), visited[..., 1:].ravel()
    counts = Counts.of_moves(*moves, (len(states), simulator.action_count))
    score, traffic = measured.by_state(names, len(states))
    decisions = Decisions(
        score,
        traffic,
        Places.at_states(
            decision_points(counts.likeliest, score, traffic), traffic, counts.likeliest
        ),
    )
    estimator, extras = NearestSample(spec, states, floor), measured.extras(names)
    return Model(origin, estimator, decisions, measured.report, counts, extras=extras)
