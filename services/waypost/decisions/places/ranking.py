"""From junctions with their scores to the decision points."""

from collections.abc import Sequence

import numpy as np

from waypost.arrays import Float32s, Int64s
from waypost.decisions.places.rings import Junction
from waypost.decisions.result import Places


def ranked(
    junctions: Sequence[Junction], strength: Float32s, traffic: Float32s, state_count: int
) -> tuple[Places, Int64s]:
    """The junctions of any `strength` as places, strongest first, and which those are.

    Where places overlap, a state belongs to the one whose centre is nearest for its size.
    """
    chosen = np.argsort(-strength, kind="stable")[: np.count_nonzero(strength > 0)]
    kept = [junctions[index] for index in chosen]
    labels, nearest = np.full(state_count, -1), np.full(state_count, np.inf, np.float32)
    for label, junction in enumerate(kept):
        states, away = junction.states, junction.distance / junction.radius
        claimed = junction.members & (away < nearest[states])
        labels[states[claimed]], nearest[states[claimed]] = label, away[claimed]
    rows = [
        (j.states[0], j.radius, share, j.mouths, j.states[j.rim], j.piece[j.rim])
        for j, share in zip(kept, traffic[chosen], strict=True)
    ]
    return Places.of(rows, labels), chosen
