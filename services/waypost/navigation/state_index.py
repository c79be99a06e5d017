"""Find the states of a listed MiniGrid world that a position names."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waypost.arrays import Int64s
from waypost.errors import InvalidInput, Refused
from waypost.experience.observations import numbers_of
from waypost.experience.state_table import LOST, StateTable
from waypost.maps.grid import KEEPOUT, OCCUPIED, spell


class Grouping(NamedTuple):
    """The states, grouped by the first few numbers of their rows."""

    keys: NDArray[np.void]
    first: Int64s
    """Each group's state that the start reaches soonest."""
    of: Int64s
    """Each state's group."""


class StateIndex:
    """A position is (x, y), (x, y, heading) or a whole row of `table.states`.

    The shorter ones fit several states. As a goal any of them will do. Otherwise the position
    means the one that the start reaches soonest.
    """

    def __init__(self, table: StateTable) -> None:
        self.table = table

    @cached_property
    def groupings(self) -> dict[int, Grouping]:
        """By the length of a position."""
        states = self.table.states
        return {
            n: Grouping(*np.unique(_keys(states[:, :n]), return_index=True, return_inverse=True))
            for n in (2, 3, states.shape[1])
        }

    def first_states(self, positions: object, what: str) -> Int64s:
        rows = self.rows(positions, what)
        return self.groupings[rows.shape[1]].first[self._groups(rows, what)]

    def goal_states(self, goal: ArrayLike) -> Int64s:
        """The states that count as being at `goal`."""
        rows = self.rows([goal], "goal")
        states = np.flatnonzero(self.groupings[rows.shape[1]].of == self._groups(rows, "goal"))
        return states[self.table.outcomes[states] != LOST]

    def rows(self, inputs: object, what: str) -> NDArray[np.int16]:
        """Check a batch of positions. `what` is "position", "start" or "goal"."""
        given = numbers_of(inputs, f"each {what}", "BAD_POSITION")
        given = given.reshape(0, 2) if given.shape == (0,) else given
        if given.ndim != 2 or given.shape[1] not in self.groupings:
            forms = f"(x, y), (x, y, heading) or a whole state of {max(self.groupings)} numbers"
            raise InvalidInput("BAD_POSITION", f"each {what} must be {forms}")
        rest = given[:, 2:].astype(np.float64)
        if ((rest % 1 != 0) | (abs(rest) >= 2**15)).any() or not np.isin(
            rest[:, :1], range(4)
        ).all():
            rule = "a heading is 0 (east), 1, 2 or 3, and a state holds small whole numbers"
            raise InvalidInput("BAD_POSITION", f"bad {what}: {rule}")
        outside = "OUTSIDE_MAP" if what == "position" else f"{what.upper()}_OUTSIDE_MAP"
        cells = self.table.floor.to_cells(given[:, :2], what, outside)
        kinds = self.table.floor.cells[cells[:, 1], cells[:, 0]]
        blocked = (kinds == OCCUPIED) | ((kinds == KEEPOUT) & (what != "position"))
        for index in np.flatnonzero(blocked)[:1]:
            why = "in a wall" if kinds[index] == OCCUPIED else "in lava"
            raise _refusal(what, f"{what.upper()}_BLOCKED", f"{spell(cells[index])} is {why}")
        return np.hstack([cells, rest]).astype(np.int16)

    def _groups(self, rows: NDArray[np.int16], what: str) -> NDArray[np.int64]:
        known, keys = self.groupings[rows.shape[1]].keys, _keys(rows)
        groups = np.searchsorted(known, keys).clip(max=len(known) - 1)
        for row in rows[known[groups] != keys][:1].tolist():
            reason = "UNKNOWN_STATE" if what == "position" else "NO_PATH"
            raise _refusal(what, reason, f"{tuple(row)} cannot be reached in this layout")
        return groups


def _keys(rows: NDArray[np.int16]) -> NDArray[np.void]:
    return np.ascontiguousarray(rows).view(f"V{2 * rows.shape[1]}").ravel()


def _refusal(what: str, reason: str, problem: str) -> InvalidInput | Refused:
    """As on a map, a bad position is wrong input, and a bad start or goal is a refusal."""
    return (InvalidInput if what == "position" else Refused)(reason, f"{what} {problem}")
