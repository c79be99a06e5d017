"""List a MiniGrid world's states, by putting the environment in each and trying every action."""

from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from gymnasium.error import DependencyNotInstalled
from numpy.typing import NDArray

from waypost.errors import LimitExceeded, Refused
from waypost.experience.minigrid import PORTABLE, door_state, floor_of, kind_of, kinds_of, pose_of
from waypost.experience.simulator import Env, Simulator
from waypost.experience.state_table import DONE, DROP, FORWARD, LOST, RUNNING, WON, StateTable
from waypost.maps.grid import UNKNOWN
from waypost.run import Run

MAX_STATES = 300_000
MAX_SCENE_CELLS = 20_000_000
"""Cells, times the ways in which the doors and objects can stand."""

_REPLAYS, _RANDOM_STEPS = 24, 40
_ADVICE = "use method 'abstraction', or 'options', which steps it"

_State: TypeAlias = tuple[int, int, int, int, int]
"""x, y, heading, scene, outcome."""


@dataclass(frozen=True)
class Listing:
    """A table, with what is needed to draw its states."""

    table: StateTable
    scenes: NDArray[np.int64]
    """Each state's scene: an index into the next two."""
    kinds: NDArray[np.int8]
    carried: NDArray[np.int8]


def check_listable(simulator: Simulator) -> None:
    """Quickly refuse most of what `list_states` would."""
    if not simulator.is_minigrid:
        raise _unlistable(simulator, "it is not a MiniGrid world")
    with closing(simulator.make()) as env:
        world: Any = env.unwrapped
        if not FORWARD < simulator.action_count <= DONE + 1:
            raise _unlistable(simulator, "its actions are not MiniGrid's")
        try:
            env.reset(seed=0)
        except DependencyNotInstalled as error:
            raise Refused("MISSING_PACKAGE", f"cannot start {simulator.name}: {error}") from error
        cells = list(world.grid.grid)
        for _ in range(8):
            env.step(0)
            if world.grid.grid != cells:
                raise _unlistable(simulator, "it has moving obstacles")


def list_states(simulator: Simulator, seed: int, run: Run) -> Listing:
    """Every state that the start can reach, in the layout that `seed` gives.

    Putting things down multiplies the states by the places to put them, so that action is left
    out unless the mission cannot be won without it, and the states then fit within the limit.
    """
    check_listable(simulator)
    actions = list(range(simulator.action_count))
    with closing(simulator.make()) as env:
        listing = _Lister(simulator, env, seed).listing([a for a in actions if a != DROP], run)
        if WON not in listing.table.outcomes and (listing.carried >= 0).any() and DROP in actions:
            with suppress(LimitExceeded):
                listing = _Lister(simulator, env, seed).listing(actions, run)
        _compare(simulator, env, seed, listing.table)
    return listing


class _Scene(NamedTuple):
    """All of a state but the agent's pose. Objects compare by identity."""

    cells: tuple[Any, ...]
    carrying: Any
    doors: tuple[tuple[bool, bool], ...]


class _Lister:
    def __init__(self, simulator: Simulator, env: Env, seed: int) -> None:
        env.reset(seed=seed)
        self._simulator = simulator
        self._world = cast(Any, env.unwrapped)
        self._floor = floor_of(simulator.name, self._world)
        things = [thing for thing in (*self._world.grid.grid, self._world.carrying) if thing]
        things += [thing.contains for thing in things if thing.contains]
        self._doors = [thing for thing in things if thing.type == "door"]
        self._objects = [thing for thing in things if thing.type in PORTABLE]
        self._scenes: list[_Scene] = []
        self._scene_ids: dict[_Scene, int] = {}
        self._rows: list[list[int]] = []
        self._kinds: list[NDArray[np.int8]] = []

    def listing(self, actions: list[int], run: Run) -> Listing:
        world = self._world
        # Rendering an observation is nine tenths of a step, and none is needed.
        render_mode, world.render_mode, world.gen_obs = world.render_mode, None, lambda: None
        try:
            found, successors = self._search(actions, run)
        finally:
            world.render_mode = render_mode
            del world.gen_obs
        poses, scenes, outcomes = np.split(np.array(found), [3, 4], axis=1)
        states = np.hstack([poses, np.array(self._rows, np.int16)[scenes.ravel()]], dtype=np.int16)
        cells = np.where(self._floor.free, np.uint8(UNKNOWN), self._floor.cells)
        cells[poses[:, 1], poses[:, 0]] = self._floor.cells[poses[:, 1], poses[:, 0]]
        table = StateTable(
            replace(self._floor, cells=cells), states, successors, outcomes.ravel().astype(np.uint8)
        )
        carried = np.array([kind_of(scene.carrying) for scene in self._scenes], np.int8)
        return Listing(table, scenes.ravel(), np.array(self._kinds), carried)

    def _search(self, actions: list[int], run: Run) -> tuple[list[_State], NDArray[np.int32]]:
        world, width = self._world, self._simulator.action_count
        found = [(*pose_of(world), self._scene(), RUNNING)]
        ids = {found[0]: 0}
        successors = []
        for index, state in enumerate(found):
            if index % 1024 == 0:
                run.report("listing", index, len(found))
            row = [-1] * width
            for action in actions if state[-1] == RUNNING else ():
                after = self._try(state, action)
                if after != state:
                    row[action] = ids.setdefault(after, len(found))
                    if row[action] == len(found):
                        found.append(after)
            successors.append(row)
            if len(found) > MAX_STATES:
                raise self._too_large(f"over {MAX_STATES:,} states")
        return found, np.array(successors, np.int32)

    def _try(self, state: _State, action: int) -> _State:
        world = self._world
        x, y, heading, scene, _ = state
        cells, carrying, doors = self._scenes[scene]
        world.agent_pos, world.agent_dir, world.step_count = (x, y), heading, 0
        world.grid.grid, world.carrying = list(cells), carrying
        for door, flags in zip(self._doors, doors, strict=True):
            door.is_open, door.is_locked = flags
        _, reward, ended, _, _ = world.step(action)
        if self._current() != self._scenes[scene]:
            scene = self._scene()
        return (*pose_of(world), scene, _outcome(reward, ended))

    def _current(self) -> _Scene:
        doors = tuple([(door.is_open, door.is_locked) for door in self._doors])
        return _Scene(tuple(self._world.grid.grid), self._world.carrying, doors)

    def _scene(self) -> int:
        """The number of the scene as it stands now, which is listed if it is new."""
        scene = self._current()
        number = self._scene_ids.setdefault(scene, len(self._scenes))
        if number == len(self._scenes):
            if number * len(scene.cells) > MAX_SCENE_CELLS:
                raise self._too_large(f"over {number:,} arrangements of its doors and objects")
            self._scenes.append(scene)
            self._kinds.append(kinds_of(self._world))
            self._rows.append(self._row(scene))
        return number

    def _row(self, scene: _Scene) -> list[int]:
        held = self._objects.index(scene.carrying) + 1 if scene.carrying in self._objects else 0
        row = [held, *map(door_state, self._doors)]
        for thing in self._objects:
            lying = thing in scene.cells
            row += (
                divmod(scene.cells.index(thing), self._floor.shape[1])[::-1] if lying else (-1, -1)
            )
        return row

    def _too_large(self, what: str) -> LimitExceeded:
        message = f"{self._simulator.name} has {what}, too many to list; {_ADVICE}"
        return LimitExceeded("TOO_MANY_STATES", message)


def _outcome(reward: Any, ended: bool) -> int:
    return RUNNING if not ended else WON if reward > 0 else LOST


def _compare(simulator: Simulator, env: Env, seed: int, table: StateTable) -> None:
    """Replay the table in the wrapped environment, where chance or hidden state would show."""
    world: Any = env.unwrapped
    rng = np.random.default_rng(seed)
    # In the order of listing, a state's first mention is the last step of a shortest way to it.
    mentioned, first = np.unique(table.successors, return_index=True)
    arrival = dict(zip(mentioned.tolist(), first.tolist(), strict=True))
    targets = [*np.flatnonzero(table.outcomes == WON)[:4], *rng.choice(len(table.states), _REPLAYS)]
    listed = [a for a in range(simulator.action_count) if a != DROP]
    for target in targets:
        actions = rng.choice(listed, _RANDOM_STEPS).tolist()
        while target:
            target, action = divmod(arrival[target], simulator.action_count)
            actions.insert(0, action)
        env.reset(seed=seed)
        state = 0
        for action in actions:
            world.step_count = 0  # Late in an episode, even a win pays less than nothing.
            _, reward, ended, _, _ = env.step(action)
            state = (
                state if table.successors[state, action] < 0 else table.successors[state, action]
            )
            expected = (*table.states[state, :3], table.outcomes[state])
            if (*pose_of(world), _outcome(reward, ended)) != expected:
                raise _unlistable(simulator, "its steps depend on chance or on more than the grid")
            if ended:
                break


def _unlistable(simulator: Simulator, why: str) -> Refused:
    message = f"the states of {simulator.name} cannot be listed, as {why}; {_ADVICE}"
    return Refused("NOT_LISTABLE", message)
