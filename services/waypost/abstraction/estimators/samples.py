"""Where `options` steps a simulator, the states are the observations that it saw."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.estimators import Estimator, Located, Observed
from waypost.arrays import Float32s
from waypost.decisions.result import Decisions
from waypost.experience.observations import MAX_MAGNITUDE, ObservationSpec, Part
from waypost.maps.grid import GridMap
from waypost.nearest import Centres
from waypost.snapshot import Snapshot

CELLS = ObservationSpec((Part("", (2,), "float32"),))
"""The spec of (x, y)."""


@dataclass(eq=False)
class NearestSample(Estimator):
    """An input gets the nearest state. If it is unknown, too far from all, its score is NaN."""

    spec: ObservationSpec
    states: NDArray[Any]
    """One row a state: an observation's parts, flattened end to end."""
    grid: GridMap | None = None
    """With a grid, the states are its cells."""

    def __post_init__(self) -> None:
        self.derived_bytes = 16 * self.states.size

    def positions(self, states: NDArray[np.intp]) -> NDArray[Any] | None:
        return None if self.grid is None else self.states[states].astype(np.int64)

    def locate(self, inputs: Observed) -> Located:
        if self.grid is not None:
            inputs = self.grid.to_cells(np.asarray(self._flat(inputs)))
        states, distance = self._centres.nearest(self._scaled(self._flat(inputs)))
        distance = distance.astype(np.float32)
        unknown = distance > self._radius
        return Located(states, (~unknown).astype(np.float32), distance, unknown)

    def scores(self, decisions: Decisions, inputs: Observed, located: Located) -> Float32s:
        return np.where(located.unknown, np.float32(np.nan), decisions.score[located.states])

    def _flat(self, inputs: Observed) -> NDArray[Any]:
        parts = self.spec.batch(inputs).values()
        return np.hstack(
            [part.reshape(len(part), np.prod(part.shape[1:], dtype=int)) for part in parts]
        )

    def _scaled(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        low, span = self._range
        return (rows - low) / span

    @cached_property
    def _range(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        low = self.states.min(0).astype(np.float64)
        span = self.states.max(0) - low
        return low, np.where(span > 0, span, 1)

    @cached_property
    def _centres(self) -> Centres:
        return Centres(self._scaled(self.states))

    @cached_property
    def _radius(self) -> float:
        """0 for whole numbers, else the gap within which 99% of states have a neighbour."""
        states = self.states
        if len(states) < 2 or states.dtype.kind != "f" or (states % 1 == 0).all():
            return 0.0
        points = self._centres.points
        some = points[:: -(-len(states) // 1000)]
        neighbours = points[self._centres.k_nearest(some, 2)[:, -1]]
        return float(np.quantile(np.linalg.norm(some - neighbours, axis=1), 0.99))

    def warm(self) -> None:
        self._radius, self._centres  # noqa: B018 (computes them)

    def snapshot(self) -> Snapshot:
        own = Snapshot({"spec": self.spec.to_json()}, {"states": self.states})
        return own.with_part("grid", self.grid.snapshot() if self.grid else None)

    @classmethod
    def from_snapshot(cls, stored: Snapshot, state_count: int) -> Self:
        spec, states = ObservationSpec.from_json(stored.meta["spec"]), stored.arrays["states"]
        width = sum(np.prod(part.kept_shape, dtype=int) for part in spec.parts)
        if states.dtype not in (np.bool_, np.uint8, np.float32):
            raise TypeError("the states have the wrong type")
        if states.shape != (state_count, width):
            raise ValueError("the states have the wrong shape")
        if not abs(states.astype(np.float32)).max() <= MAX_MAGNITUDE:
            raise ValueError("a state holds a number that is too large")
        grid = GridMap.from_snapshot(stored.part("grid")) if "grid" in stored.meta else None
        if grid:
            grid.to_cells(states)
        return cls(spec, states, grid)
