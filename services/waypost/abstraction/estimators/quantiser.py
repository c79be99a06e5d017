"""A vector quantiser with no network: z is a linear function of the observation's numbers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from waypost.abstraction.estimators.observed import ObservedStates
from waypost.abstraction.sensors import MAX_SENSORS, Sensors, flatten, project
from waypost.arrays import Float32s, Int64s, require
from waypost.experience.observations import Observations, ObservationSpec
from waypost.snapshot import Arrays, Snapshot


@dataclass(eq=False)
class Quantiser(ObservedStates):
    spec: ObservationSpec
    matrix: Float32s
    """The observation's numbers × the dimensions of z. It selects, scales or sketches them."""
    centres: Float32s
    centre_states: Int64s
    radius: float
    neighbours: int = 1
    """The centres that a point is shared among: 1 where observations repeat exactly."""

    @cached_property
    def tree(self) -> KDTree:
        """Unlike matrix products, a tree is quick in few dimensions and finds equals exactly."""
        return KDTree(self.centres)

    @property
    def derived_bytes(self) -> int:  # type: ignore[override]
        return 2 * self.centres.nbytes + 24 * len(self.centres)

    @property
    def blurred(self) -> bool:
        return self.neighbours > 1

    def encode(self, observations: Observations) -> Float32s:
        return project(flatten(self.spec, observations), self.matrix)

    def readings(self) -> Float32s:
        """states × sensors: a centre of each, as an observation's numbers. One left out reads 0."""
        firsts = np.unique(self.centre_states, return_index=True)[1]
        return self.centres[firsts] @ np.linalg.pinv(self.matrix.astype(float)).astype(np.float32)

    def nearby(self, z: Float32s, slack: float = 0) -> tuple[Int64s, Float32s, Float32s]:
        """points × k: the nearest centres, their weights, and the distances to them.

        A weight falls linearly with distance, to nearly 0 for the last. With `slack`, a centre may
        be found in place of one that is nearer by that share, which is quicker.
        """
        count = min(self.neighbours, len(self.centres))
        distances, found = (a.reshape(len(z), count) for a in self.tree.query(z, count, slack))
        weights = 1.001 - distances / (distances[:, -1:] + 1e-30)
        weights /= weights.sum(1, keepdims=True)
        return found, weights.astype(np.float32), distances.astype(np.float32)

    def weigh(self, z: Float32s) -> tuple[Int64s, Float32s, Float32s]:
        found, weights, distances = self.nearby(z)
        return self.centre_states[found], weights, distances[:, 0]

    def regrouped(self, groups: Int64s) -> Self:
        return replace(self, centre_states=groups[self.centre_states])

    def snapshot(self) -> Snapshot:
        meta = {"spec": self.spec.to_json(), "radius": self.radius, "neighbours": self.neighbours}
        arrays: Arrays = {"matrix": self.matrix, "centres": self.centres}
        return Snapshot(meta, arrays | {"states": self.centre_states})

    @classmethod
    def from_snapshot(cls, stored: Snapshot, state_count: int) -> Self:
        spec = ObservationSpec.from_json(stored.meta["spec"])
        radius, neighbours = float(stored.meta["radius"]), stored.meta["neighbours"]
        matrix, centres, states = (stored.arrays[name] for name in ("matrix", "centres", "states"))
        count, size = centres.shape
        require(matrix, np.float32, (Sensors(spec).count, size), "quantiser's weights")
        require(centres, np.float32, (count, size), "centres")
        require(states, np.int64, (count,), "centres' states", below=state_count)
        sizes_fit = count and 0 < size <= MAX_SENSORS and type(neighbours) is int
        if not (sizes_fit and 0 < neighbours <= 256 and radius >= 0 and abs(matrix).max() < 1e20):
            raise ValueError("the quantiser's sizes are out of range")
        return cls(spec, matrix, centres, states, radius, neighbours)
