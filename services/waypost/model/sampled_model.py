"""`SampledModel`: options learned by stepping a simulator. Its states are those seen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from waypost.experience.observations import MAX_MAGNITUDE, ObservationSpec, Part
from waypost.maps.grid import GridMap
from waypost.mdp import Mdp
from waypost.model.answers import Located, Observed
from waypost.model.base import Findings, Model
from waypost.snapshot import Snapshot, nest, unnest

CELLS = ObservationSpec((Part("", (2,), "float32"),))
"""The layout of (x, y)."""

_MAX_PAIRS = 1 << 27  # Of a state and an action.
_CHUNK = 1 << 22  # Distances computed at once.


@dataclass(frozen=True, eq=False)
class Samples:
    layout: ObservationSpec
    states: NDArray[Any]
    """One row a state: an observation's parts, flattened end to end."""
    steps: NDArray[np.int32]
    """One row for each step that was taken: state, action, next state."""
    actions: int
    floor: GridMap | None = None
    """With a floor, the states are its cells."""

    def mdp(self) -> Mdp:
        """The steps' frequencies, without rewards."""
        count, (states, actions, following) = len(self.states), self.steps.T
        pairs = states.astype(np.int64) * self.actions + actions
        shares = 1 / np.bincount(pairs)[pairs]
        transitions = sparse.csr_array((shares, (pairs, following)), (count * self.actions, count))
        return Mdp(transitions, np.zeros((count, self.actions)))


class SampledModel(Model):
    """An input gets the nearest state. If it is unknown, too far from all, its score is NaN."""

    kind = "sampled"

    def __init__(self, findings: Findings, samples: Samples) -> None:
        super().__init__(findings)
        if self.state_count != len(samples.states):
            raise ValueError("the scores are not those of these states")
        self.samples = samples

    @cached_property
    def mdp(self) -> Mdp:
        return self.samples.mdp()

    def layout(self) -> GridMap:
        return self.samples.floor or super().layout()

    def positions(self, states: ArrayLike) -> NDArray[Any] | None:
        if self.samples.floor is None:
            return None
        return self.samples.states[np.asarray(states, np.intp)].astype(np.int64)

    def locate(self, inputs: Observed) -> Located:
        if self.samples.floor is not None:
            inputs = self.samples.floor.to_cells(np.asarray(self._flat(inputs)))
        states, distance = self._nearest(self._scaled(self._flat(inputs)))
        unknown = distance > self._radius
        return Located(states, (~unknown).astype(np.float32), distance, unknown)

    def scores_at(self, inputs: Observed, located: Located) -> NDArray[np.float32]:
        return np.where(located.unknown, np.float32(np.nan), self.decisions.score[located.states])

    def _flat(self, inputs: Observed) -> NDArray[Any]:
        parts = self.samples.layout.batch(inputs).values()
        return np.hstack(
            [part.reshape(len(part), np.prod(part.shape[1:], dtype=int)) for part in parts]
        )

    def _scaled(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        low, span = self._range
        return (rows - low) / span

    @cached_property
    def _range(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        low = self.samples.states.min(0).astype(np.float64)
        span = self.samples.states.max(0) - low
        return low, np.where(span > 0, span, 1)

    @cached_property
    def _points(self) -> NDArray[np.float64]:
        return self._scaled(self.samples.states)

    def _nearest(
        self, points: NDArray[np.float64], rank: int = 0
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """The nearest state to each point, or with `rank` 1 the next nearest, and its distance."""
        known = self._points
        lengths, step = np.square(known).sum(1), max(_CHUNK // len(known), 1)
        states = np.empty(len(points), np.int64)
        for at in range(0, len(points), step):
            farness = lengths - 2 * points[at : at + step] @ known.T
            states[at : at + step] = farness.argpartition(rank, axis=1)[:, rank]
        return states, np.linalg.norm(points - known[states], axis=1).astype(np.float32)

    @cached_property
    def _radius(self) -> float:
        """0 for whole numbers, else the gap within which 99% of states have a neighbour."""
        states = self.samples.states
        if len(states) < 2 or states.dtype.kind != "f" or (states % 1 == 0).all():
            return 0.0
        some = self._points[:: -(-len(states) // 1000)]
        return float(np.quantile(self._nearest(some, rank=1)[1], 0.99))

    def warm(self) -> None:
        self._radius, self._points  # noqa: B018 (computes them)

    @cached_property
    def nbytes(self) -> int:
        stored = sum(array.nbytes for array in self._snapshot().arrays.values())
        return stored + 8 * self.samples.states.size

    def body(self) -> Snapshot:
        samples = self.samples
        floor = samples.floor.snapshot() if samples.floor else Snapshot()
        meta = {"layout": samples.layout.to_json(), "actions": samples.actions, "floor": floor.meta}
        arrays = {"states": samples.states, "steps": samples.steps}
        return Snapshot(meta, arrays | nest("floor", floor.arrays))

    @classmethod
    def from_body(cls, findings: Findings, body: Snapshot) -> Self:
        layout, actions = ObservationSpec.from_json(body.meta["layout"]), body.meta["actions"]
        states, steps = body.arrays["states"], body.arrays["steps"]
        width = sum(np.prod(part.kept_shape, dtype=int) for part in layout.parts)
        if states.dtype not in (np.bool_, np.uint8, np.float32) or steps.dtype != np.int32:
            raise TypeError("the states or steps have the wrong type")
        if states.shape[1:] != (width,) or steps.shape[1:] != (3,):
            raise ValueError("the states or steps have the wrong shape")
        if type(actions) is not int or not 0 < len(states) * actions <= _MAX_PAIRS:
            raise ValueError("the number of states or actions is out of range")
        if not abs(states.astype(np.float32)).max() <= MAX_MAGNITUDE:
            raise ValueError("a state holds a number that is too large")
        if ((steps < 0) | (steps >= (len(states), actions, len(states)))).any():
            raise ValueError("a step names an unknown state or action")
        floor = None
        if body.meta["floor"]:
            floor = GridMap.from_snapshot(
                Snapshot(body.meta["floor"], unnest("floor", body.arrays))
            )
            floor.to_cells(states)
        return cls(findings, Samples(layout, states, steps, actions, floor))
