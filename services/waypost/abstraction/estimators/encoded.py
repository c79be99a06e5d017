"""An encoder takes an observation to a point z, and a codebook takes z to a state."""

from dataclasses import replace
from typing import Self

from waypost.abstraction.codebook import Codebook
from waypost.abstraction.encoder import Encoder
from waypost.abstraction.estimators.observed import ObservedStates
from waypost.arrays import Float32s, Int64s
from waypost.experience.observations import Observations
from waypost.snapshot import Snapshot, nest, unnest


class EncodedStates(ObservedStates):
    def __init__(self, encoder: Encoder, codebook: Codebook) -> None:
        self.encoder, self.codebook, self.spec = encoder, codebook, encoder.spec
        self.centres, self.centre_states = codebook.centres, codebook.states
        self.radius = codebook.radius

    def encode(self, observations: Observations) -> Float32s:
        return self.encoder.encode(observations)

    def weigh(self, z: Float32s) -> tuple[Int64s, Float32s, Float32s]:
        """Only the likeliest state, whose weight is its probability."""
        states, confidence, distance = self.codebook.locate(z)
        return states[:, None], confidence[:, None], distance

    def regrouped(self, groups: Int64s) -> Self:
        return type(self)(self.encoder, replace(self.codebook, states=groups[self.centre_states]))

    def teacher(self) -> Encoder | None:
        return self.encoder.teacher()

    def snapshot(self) -> Snapshot:
        encoder = self.encoder.snapshot()
        arrays = nest("encoder", encoder.arrays) | nest("codebook", self.codebook.arrays())
        return Snapshot(encoder.meta, arrays)

    @classmethod
    def from_snapshot(cls, stored: Snapshot, state_count: int) -> Self:
        encoder = Encoder.from_snapshot(Snapshot(stored.meta, unnest("encoder", stored.arrays)))
        codebook = unnest("codebook", stored.arrays)
        return cls(encoder, Codebook.from_arrays(codebook, state_count, encoder.size))
