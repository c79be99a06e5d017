"""For a few real numbers whose rates are hidden: quantise the last two observations."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.estimators.observed import ObservedStates
from waypost.abstraction.estimators.quantiser import Quantiser
from waypost.abstraction.sensors import Sensors, flatten
from waypost.arrays import Float32s, Int64s
from waypost.experience.observations import Observations, ObservationSpec
from waypost.snapshot import Snapshot


def with_history(readings: Float32s, earlier: Float32s, actions: Int64s) -> Float32s:
    """Each reading, its change since the last step, and the action between, which is -1 if none.

    The action matters because a force changes a velocity a step before that shows in a position.
    """
    changes = (readings - earlier[:, : readings.shape[1]]) * (actions >= 0)[:, None]
    return np.column_stack([readings, changes, np.maximum(actions, 0)]).astype(np.float32)


@dataclass(eq=False)
class History(ObservedStates):
    """z is what `with_history` gives, which `inner` takes for an observation."""

    spec: ObservationSpec
    inner: Quantiser

    def __post_init__(self) -> None:
        self.radius, self.memory_size = self.inner.radius, len(self.inner.matrix)
        self.derived_bytes = self.inner.derived_bytes

    @property
    def blurred(self) -> bool:
        return self.inner.blurred

    def encode(self, observations: Observations) -> Float32s:
        readings = flatten(self.spec, observations)
        return with_history(readings, readings, np.full(len(readings), -1))

    def track(self, observations: Observations, past: Float32s, actions: Int64s) -> Float32s:
        return with_history(flatten(self.spec, observations), past, actions)

    def weigh(self, z: Float32s) -> tuple[Int64s, Float32s, Float32s]:
        return self.inner.weigh(self.inner.encode({"": z}))

    def nearest_among(self, z: Float32s, states: NDArray[np.bool_]) -> tuple[Int64s, Float32s]:
        return self.inner.nearest_among(self.inner.encode({"": z}), states)

    def regrouped(self, groups: Int64s) -> Self:
        return replace(self, inner=self.inner.regrouped(groups))

    def warm(self) -> None:
        self.inner.warm()

    def snapshot(self) -> Snapshot:
        return Snapshot({"spec": self.spec.to_json()}).with_part("inner", self.inner.snapshot())

    @classmethod
    def from_snapshot(cls, stored: Snapshot, state_count: int) -> Self:
        spec = ObservationSpec.from_json(stored.meta["spec"])
        inner = Quantiser.from_snapshot(stored.part("inner"), state_count)
        if inner.spec != ObservationSpec.of_vectors(2 * Sensors(spec).count + 1):
            raise ValueError("the quantiser is not one of two observations and an action")
        return cls(spec, inner)
