"""`StateTable`: a MiniGrid world with every state listed. Using one needs no MiniGrid."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from waypost.maps.grid import GridMap
from waypost.snapshot import Arrays, Snapshot, nest, unnest

RUNNING, WON, LOST = 0, 1, 2
FORWARD, DROP, DONE = 2, 4, 6
"""Three of MiniGrid's seven actions."""


@dataclass(frozen=True, eq=False)
class StateTable:
    """States come in the order in which the start reaches them, so state 0 is the start."""

    floor: GridMap
    """Walls are occupied, lava is keepout, and floor that cannot be reached is unknown."""
    states: NDArray[np.int16]
    """A row is x, y, heading, the object carried (from 1, or 0), each door (0 open, 1 closed,
    2 locked), then each object's x and y (-1 when it is off the floor)."""
    successors: NDArray[np.int32]
    """By state and MiniGrid action: the next state, or -1 if nothing changes."""
    outcomes: NDArray[np.uint8]
    """RUNNING, or how the episode has ended."""

    @cached_property
    def safe_successors(self) -> NDArray[np.int32]:
        """Without the actions that lose the episode, such as a step into lava."""
        return np.where(self.outcomes[self.successors] == LOST, np.int32(-1), self.successors)

    @cached_property
    def cells(self) -> NDArray[np.int64]:
        """Each state's cell, as an index into the flattened floor."""
        return self.states[:, 1].astype(np.int64) * self.floor.shape[1] + self.states[:, 0]

    @cached_property
    def poses(self) -> NDArray[np.int64]:
        """The first state in each cell and heading, among those where the episode runs."""
        running = np.flatnonzero(self.outcomes == RUNNING)
        first = np.unique((self.cells * 4 + self.states[:, 2])[running], return_index=True)[1]
        return running[first]

    def cell_moves(self) -> NDArray[np.int64]:
        """By cell and heading: the cell that a safe step forward ever leads to, or -1."""
        moves = np.full((self.floor.cells.size, 4), -1)
        ahead = self.safe_successors[:, FORWARD]
        moving = np.flatnonzero(ahead >= 0)
        moves[self.cells[moving], self.states[moving, 2]] = self.cells[ahead[moving]]
        return moves

    def describe(self) -> dict[str, object]:
        """For a model's report."""
        goals = np.unique(self.states[self.outcomes == WON, :2], axis=0)
        return {"start": self.states[0].tolist(), "goals": goals.tolist()}

    def snapshot(self) -> Snapshot:
        floor = self.floor.snapshot()
        arrays: Arrays = {
            "states": self.states,
            "successors": self.successors,
            "outcomes": self.outcomes,
        }
        return Snapshot(floor.meta, arrays | nest("floor", floor.arrays))

    @classmethod
    def from_snapshot(cls, stored: Snapshot) -> Self:
        """Rebuild what `snapshot` gave. Raises ValueError, TypeError or KeyError if it is wrong."""
        floor = GridMap.from_snapshot(Snapshot(stored.meta, unnest("floor", stored.arrays)))
        states, successors = stored.arrays["states"], stored.arrays["successors"]
        outcomes = stored.arrays["outcomes"]
        if [part.dtype.name for part in (states, successors, outcomes)] != [
            "int16",
            "int32",
            "uint8",
        ]:
            raise TypeError("the table has the wrong types")
        count = outcomes.size
        if (states.ndim, successors.ndim, outcomes.ndim) != (2, 2, 1) or not count:
            raise ValueError("the table has the wrong shapes")
        if (len(states), len(successors)) != (count, count) or states.shape[1] < 4:
            raise ValueError("the table's parts differ in size")
        if not FORWARD < successors.shape[1] <= DONE + 1 or floor.frame is not None:
            raise ValueError("the table is not that of a MiniGrid world")
        if ((states[:, :3] < 0) | (states[:, :3] >= (*floor.shape[::-1], 4))).any():
            raise ValueError("a state is off the floor")
        if successors.min() < -1 or successors.max() >= count or outcomes.max() > LOST:
            raise ValueError("the table names an unknown state or outcome")
        return cls(floor, states, successors, outcomes)
