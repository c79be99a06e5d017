"""In a MiniGrid world, the states are the rows of its table."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.estimators import Estimator, Located, LocatedExactly, Observed
from waypost.arrays import Float32s
from waypost.decisions.pooling import pooled
from waypost.decisions.result import Decisions
from waypost.experience.state_table import StateTable
from waypost.navigation.state_index import StateIndex
from waypost.snapshot import Snapshot


class ListedStates(Estimator):
    index: StateIndex

    def __init__(self, table: StateTable) -> None:
        self.index, self.grid = StateIndex(table), table.floor
        # The index copies the rows, and the table keeps safe successors and cells.
        self.derived_bytes = table.states.nbytes + table.successors.nbytes + 44 * len(table.states)
        self._pooled: dict[int, tuple[Decisions, Float32s]] = {}

    def positions(self, states: NDArray[np.intp]) -> NDArray[Any]:
        return self.index.table.states[states, :2].astype(np.int64)

    def locate(self, inputs: Observed) -> Located:
        return LocatedExactly(self.index.first_states(inputs, "position"))

    def scores(self, decisions: Decisions, inputs: Observed, located: Located) -> Float32s:
        """A position that fits several states scores their mean over visits."""
        width = self.index.rows(inputs, "position").shape[1]
        grouping = self.index.groupings[width]
        if self._pooled.get(width, (None,))[0] is not decisions:
            score, _ = pooled(grouping.of, len(grouping.keys), decisions.score, decisions.traffic)
            self._pooled[width] = decisions, score
        return self._pooled[width][1][grouping.of[located.states]]

    def warm(self) -> None:
        self.locate(self.index.table.states[:1])

    def snapshot(self) -> Snapshot:
        return self.index.table.snapshot()

    @classmethod
    def from_snapshot(cls, stored: Snapshot, state_count: int) -> Self:
        table = StateTable.from_snapshot(stored)
        if len(table.states) != state_count:
            raise ValueError("the scores are not those of this table")
        return cls(table)
