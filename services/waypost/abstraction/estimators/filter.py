"""An HMM's filter: the belief over the hidden states that show the view at hand."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.counts import Counts
from waypost.abstraction.estimators.observed import ObservedStates
from waypost.abstraction.estimators.quantiser import Quantiser
from waypost.arrays import Float32s, Float64s, Int64s, require
from waypost.compiled import compiled
from waypost.errors import Refused
from waypost.experience.observations import Observations
from waypost.snapshot import Snapshot

MAX_CLONES = 128
_SURPRISE = 1e-6
"""The weight of the prior in each update, so that the filter recovers from an unforeseen step."""


class Hmm(NamedTuple):
    """For compiled code. The states of view v are `first[v]` up to `first[v + 1]`."""

    first: Int64s
    views: Int64s
    entries: Int64s
    """The steps of pair p are entries `entries[p]` up to `entries[p + 1]`."""
    next_states: Int64s
    probabilities: Float64s
    starts: Float32s
    """P(state | its view), at the start of an episode."""
    prior: Float32s
    """P(state | its view), at any step."""


@dataclass(eq=False)
class Filter(ObservedStates):
    """z is the view, the observation's distance from it, and then the belief over its states."""

    views: Quantiser
    clones: Int64s
    """How many hidden states each view has."""
    counts: Counts
    starts: Float32s
    """How often each state began an episode."""

    def __post_init__(self) -> None:
        self.spec, self.radius, self.width = self.views.spec, self.views.radius, self.clones.max()
        self.memory_size = 2 + int(self.width)

    @cached_property
    def hmm(self) -> Hmm:
        counts, views = self.counts, np.repeat(np.arange(len(self.clones)), self.clones)
        arrivals = np.bincount(counts.next_states, counts.counts, len(views)) + self.starts + 1e-3
        prior = arrivals / np.bincount(views, arrivals)[views]
        starts = self.starts + prior  # One more episode, which could begin anywhere.
        return Hmm(
            np.append(0, self.clones.cumsum()),
            views,
            np.searchsorted(counts.pairs, np.arange(counts.tries.size + 1)),
            counts.next_states.copy(),
            counts.probabilities * ~counts.ended,
            (starts / np.bincount(views, starts)[views]).astype(np.float32),
            prior.astype(np.float32),
        )

    def encode(self, observations: Observations) -> Float32s:
        z = self._viewed(observations)
        states, real = self._states(z)
        z[:, 2:] = self.hmm.prior[states] * real
        return z

    def track(self, observations: Observations, past: Float32s, actions: Int64s) -> Float32s:
        z, past = self._viewed(observations), past.clip(0, len(self.clones) - 1)
        _track(self.hmm, past, actions, z)
        return z

    def _viewed(self, observations: Observations) -> Float32s:
        views, _, distance = self.views.weigh(self.views.encode(observations))
        z = np.zeros((len(views), self.memory_size), np.float32)
        z[:, 0], z[:, 1] = views[:, 0], distance
        return z

    def _states(self, z: Float32s) -> tuple[Int64s, NDArray[np.bool_]]:
        """The states of each row's view, padded with its first, and which are not padding."""
        views, ranks = z[:, :1].astype(np.int64), np.arange(self.width)
        real = ranks < self.clones[views]
        return self.hmm.first[views] + ranks * real, real

    def weigh(self, z: Float32s) -> tuple[Int64s, Float32s, Float32s]:
        order = np.argsort(-z[:, 2:], axis=1, kind="stable")
        states = np.take_along_axis(self._states(z)[0], order, 1)
        return states, np.take_along_axis(z[:, 2:], order, 1), z[:, 1].copy()

    def nearest_among(self, z: Float32s, states: NDArray[np.bool_]) -> tuple[Int64s, Float32s]:
        marked = np.flatnonzero(states)
        seen = self.views.centres[z[:, 0].astype(np.int64)]
        views, distance = self.views.nearest_among(
            seen, np.add.reduceat(states, self.hmm.first[:-1])
        )
        return marked[np.searchsorted(marked, self.hmm.first[views])], distance

    def warm(self) -> None:
        self.views.warm()
        blank = {name: np.zeros_like(part) for name, part in self.spec.empty(1).items()}
        self.track(blank, self.encode(blank), np.zeros(1, np.int64))

    def regrouped(self, groups: Int64s) -> Self:
        raise Refused("UNSUPPORTED", "hidden states of different views cannot be merged")

    def snapshot(self) -> Snapshot:
        own = Snapshot({}, {"clones": self.clones, "starts": self.starts})
        own = own.with_part("views", self.views.snapshot())
        return own.with_part("counts", Snapshot({}, self.counts.arrays()))

    @classmethod
    def from_snapshot(cls, stored: Snapshot, state_count: int) -> Self:
        clones, starts = stored.arrays["clones"], stored.arrays["starts"]
        views = Quantiser.from_snapshot(stored.part("views"), len(clones))
        require(clones, np.int64, (len(views.centres),), "clones", below=MAX_CLONES + 1)
        require(starts, np.float32, (state_count,), "starts", below=1 << 40)
        if clones.min() < 1 or clones.sum() != state_count:
            raise ValueError("the views' hidden states are not the model's states")
        return cls(
            views, clones, Counts.from_arrays(stored.part("counts").arrays, state_count), starts
        )


@compiled
def _track(hmm: Hmm, past: Float32s, actions: Int64s, z: Float32s) -> None:
    for row, action in enumerate(actions):
        update(hmm, int(past[row, 0]), past[row, 2:], action, int(z[row, 0]), z[row, 2:])


@compiled
def update(hmm: Hmm, last_view: int, last: Float32s, action: int, view: int, out: Float32s) -> None:
    """Write P(state | the last belief, the action, the view) to `out`. Action -1 starts anew."""
    first, end = hmm.first[view], hmm.first[view + 1]
    action_count = (len(hmm.entries) - 1) // len(hmm.views)
    out[:] = 0
    if not 0 <= action < action_count:
        out[: end - first] = hmm.starts[first:end]
        return
    out[: end - first] = _SURPRISE * hmm.prior[first:end]
    for state in range(hmm.first[last_view], hmm.first[last_view + 1]):
        pair, weight = state * action_count + action, last[state - hmm.first[last_view]]
        if hmm.entries[pair] == hmm.entries[pair + 1] and view == last_view:
            out[state - first] += weight  # An untried action that changes no view changed nothing.
        for entry in range(hmm.entries[pair], hmm.entries[pair + 1]):
            if first <= hmm.next_states[entry] < end:
                out[hmm.next_states[entry] - first] += weight * hmm.probabilities[entry]
    out /= out.sum()
