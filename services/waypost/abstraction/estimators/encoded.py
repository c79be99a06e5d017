"""An encoder takes an observation to a point z, and a codebook takes z to a state."""

from dataclasses import dataclass
from typing import Self

from waypost.abstraction.codebook import Codebook
from waypost.abstraction.encoder import Encoder
from waypost.abstraction.estimators import Estimator, Located, Observed
from waypost.snapshot import Snapshot, nest, unnest


@dataclass(eq=False)
class EncodedStates(Estimator):
    encoder: Encoder
    codebook: Codebook

    def __post_init__(self) -> None:
        self.spec = self.encoder.spec

    def locate(self, inputs: Observed, field: str = "observations") -> Located:
        z = self.encoder.encode(self.encoder.spec.batch(inputs, field))
        states, confidence, distance = self.codebook.locate(z)
        return Located(states, confidence, distance, ~(distance <= self.codebook.radius))

    def warm(self) -> None:
        for part in self.encoder.spec.parts:
            part.warm()
        self.codebook.locate(self.codebook.centres[:1])

    def snapshot(self) -> Snapshot:
        encoder = self.encoder.snapshot()
        arrays = nest("encoder", encoder.arrays) | nest("codebook", self.codebook.arrays())
        return Snapshot(encoder.meta, arrays)

    @classmethod
    def from_snapshot(cls, stored: Snapshot, state_count: int) -> Self:
        encoder = Encoder.from_snapshot(Snapshot(stored.meta, unnest("encoder", stored.arrays)))
        codebook = unnest("codebook", stored.arrays)
        return cls(encoder, Codebook.from_arrays(codebook, state_count, encoder.size))
