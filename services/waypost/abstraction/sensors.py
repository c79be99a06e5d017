"""An observation as one row of numbers, which is all that the exact and quantised states need."""

import math
from functools import cached_property

import numpy as np

from waypost.arrays import Float32s
from waypost.experience.observations import Observations, ObservationSpec

MAX_SENSORS = 64
_SKETCH = 32


def flatten(spec: ObservationSpec, observations: Observations) -> Float32s:
    """The parts, end to end. A category is its number."""
    parts = [observations[part.name] for part in spec.parts]
    rows = [part.reshape(len(part), math.prod(part.shape[1:])) for part in parts]
    return np.concatenate(rows, axis=1, dtype=np.float32)


def sensor_names(spec: ObservationSpec) -> list[str]:
    """A name for each column of `flatten`."""
    names = []
    for part in spec.parts:
        name, size = part.field("observation"), math.prod(part.kept_shape)
        names += [name] if size == 1 else [f"{name}[{index}]" for index in range(size)]
    return names


class Sensors:
    """Reads a few numbers as they are, and many through a sketch: random signed sums of them.

    Equal observations have equal sketches, and different ones almost surely do not.
    """

    def __init__(self, spec: ObservationSpec) -> None:
        self.spec, self.count = spec, sum(math.prod(part.kept_shape) for part in spec.parts)
        self.sketched = self.count > MAX_SENSORS

    @cached_property
    def matrix(self) -> Float32s:
        if not self.sketched:
            return np.eye(self.count, dtype=np.float32)
        return np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (self.count, _SKETCH))

    def read(self, observations: Observations) -> Float32s:
        rows = flatten(self.spec, observations)
        return project(rows, self.matrix) if self.sketched else rows


def project(rows: Float32s, matrix: Float32s) -> Float32s:
    """Summed in float64, so that a row's result does not depend on the batch that it is in."""
    return np.matmul(rows, matrix, dtype=np.float64).astype(np.float32)
