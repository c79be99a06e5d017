"""The HMM over z: which state emits a point, and how often each state leads to each other."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from waypost.compiled import compiled
from waypost.snapshot import Arrays
from waypost.worlds.transitions import Transitions

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]

_BLOCK = 1 << 19  # Distances held at once.


@dataclass(frozen=True)
class Emissions:
    """Each state is a mixture of round Gaussians, all of one spread."""

    centres: Floats
    states: Ints
    """The state of each centre."""
    spread: float
    """The standard deviation, as used for confidence."""
    radius: float
    """A point farther than this from every centre is unknown."""

    @classmethod
    def fit(cls, centres: Floats, states: Ints, z: Floats) -> Self:
        """Take the spread and the radius from how far the points `z` lie from the centres."""
        centres = centres.astype(np.float32)
        _, distance = nearest(centres, z)
        least = 1e-3 * float(centres.std(0).max()) + 1e-6  # Rounding, where z has no noise.
        spread = float(np.sqrt(np.square(distance).mean() / z.shape[1]))
        radius = 1.5 * float(np.quantile(distance, 0.999))
        return cls(centres, states.astype(np.int64), max(spread, least), max(radius, least))

    @cached_property
    def _columns(self) -> tuple[Floats, Floats, Floats]:
        return _as_columns(self.centres)

    def closeness(self, z: Floats) -> Floats:
        """points × centres: minus half the squared distance, plus a constant for each point."""
        origin, columns, halves = self._columns
        closeness = (z - origin) @ columns
        closeness -= halves
        return closeness

    def locate(self, z: Floats) -> tuple[Ints, Floats, Floats]:
        """Each point's state, that state's probability, and the distance to its nearest centre."""
        rows = max(1, _BLOCK // len(self.centres))
        if len(z) > rows:
            blocks = (self.locate(z[start : start + rows]) for start in range(0, len(z), rows))
            states, confidence, distance = map(np.concatenate, zip(*blocks, strict=True))
            return states, confidence, distance
        return _posterior(z, self.closeness(z), self.centres, self.states, self.spread**-2)

    def arrays(self) -> Arrays:
        sizes = np.array([self.spread, self.radius])
        return {"centres": self.centres, "states": self.states, "sizes": sizes}

    @classmethod
    def from_arrays(cls, arrays: Arrays, state_count: int, size: int) -> Self:
        centres, states, (spread, radius) = arrays["centres"], arrays["states"], arrays["sizes"]
        _require(centres, np.float32, (len(states), size), "centres")
        _require(states, np.int64, (len(centres),), "centres' states", below=state_count)
        if not (len(centres) and 1e-15 < spread < 1e15 and 0 < radius < 1e15):
            raise ValueError("there are no centres, or their spread or radius is out of range")
        return cls(centres, states, float(spread), float(radius))


@compiled
def _posterior(
    z: Floats, closeness: Floats, centres: Floats, centre_states: Ints, precision: float
) -> tuple[Ints, Floats, Floats]:
    states = np.empty(len(z), np.int64)
    confidence, distance = np.empty(len(z), np.float32), np.empty(len(z), np.float32)
    for point in range(len(z)):
        best = closeness[point].argmax()
        states[point], own, total = centre_states[best], 0.0, 0.0
        for centre in range(len(centres)):
            exponent = (closeness[point, centre] - closeness[point, best]) * precision
            if exponent > -30:
                density = np.exp(exponent)
                total += density
                own += density * (centre_states[centre] == states[point])
        confidence[point] = own / total
        distance[point] = np.sqrt(np.square(z[point] - centres[best]).sum())
    return states, confidence, distance


def _as_columns(centres: Floats) -> tuple[Floats, Floats, Floats]:
    origin = centres.mean(0)  # Near the points, so that float32 keeps small distances.
    columns = np.ascontiguousarray((centres - origin).T)
    return origin, columns, np.square(columns).sum(0) / 2


def nearest(
    centres: Floats, z: Floats, progress: Callable[[int], None] | None = None
) -> tuple[Ints, Floats]:
    """The index of each point's nearest centre, and the distance to it."""
    origin, columns, halves = _as_columns(centres)
    chosen = np.empty(len(z), np.int64)
    rows = max(16, _BLOCK // len(centres))
    for start in range(0, len(z), rows):
        closeness = (z[start : start + rows] - origin) @ columns
        closeness -= halves
        chosen[start : start + rows] = closeness.argmax(1)
        if progress:
            progress(start)
    return chosen, np.linalg.norm(z - centres[chosen], axis=1)


@dataclass(frozen=True)
class Counts:
    """The transitions seen: one entry for each distinct (pair, next state, ended), sorted so."""

    pairs: Ints
    """state × actions + action."""
    next_states: Ints
    ended: NDArray[np.bool_]
    """Whether the episode terminated there."""
    counts: Ints
    rewards: Floats
    """states × actions × tasks: the mean reward, or 0 where untried."""

    @classmethod
    def tally(
        cls,
        states: NDArray[Any],
        actions: NDArray[Any],
        rewards: NDArray[Any],
        next_states: NDArray[Any],
        ended: NDArray[np.bool_],
        shape: tuple[int, int],
    ) -> Self:
        """Count steps, given an entry of each array for each. `shape` is (states, actions)."""
        state_count, action_count = shape
        pairs = states.astype(np.int64) * action_count + actions
        keys, counts = np.unique(
            (pairs * state_count + next_states) * 2 + ended, return_counts=True
        )
        size = state_count * action_count
        sums = np.stack([np.bincount(pairs, task, size) for task in rewards.T], axis=1)
        means = sums / np.maximum(np.bincount(pairs, minlength=size), 1)[:, None]
        pairs, next_states = np.divmod(keys // 2, state_count)
        table = means.astype(np.float32).reshape(*shape, -1)
        return cls(pairs, next_states, keys % 2 == 1, counts, table)

    @classmethod
    def of(cls, states: NDArray[Any], steps: Transitions, state_count: int) -> Self:
        """Count `steps`, given the state of each of their frames."""
        before, after = states[steps.before], states[steps.after]
        shape = (state_count, steps.action_count)
        return cls.tally(before, steps.actions, steps.rewards, after, steps.terminations, shape)

    @property
    def state_count(self) -> int:
        return self.rewards.shape[0]

    @property
    def action_count(self) -> int:
        return self.rewards.shape[1]

    @cached_property
    def tries(self) -> Ints:
        """states × actions: how often each action was taken."""
        tries = np.bincount(self.pairs, self.counts, self.state_count * self.action_count)
        return tries.astype(np.int64).reshape(self.state_count, self.action_count)

    @cached_property
    def probabilities(self) -> NDArray[np.float64]:
        """Each entry's share of its pair."""
        return self.counts / self.tries.ravel()[self.pairs]

    @property
    def edges(self) -> scipy.sparse.csr_array:
        """states × states: the steps from one to the other, by any action."""
        ends = self.pairs // self.action_count, self.next_states
        return scipy.sparse.csr_array((self.counts, ends), (self.state_count,) * 2)

    @property
    def regions(self) -> NDArray[np.int32]:
        """A label for each state, shared by those that can reach each other."""
        from scipy.sparse.csgraph import connected_components

        return connected_components(self.edges, connection="strong")[1]

    @cached_property
    def likeliest(self) -> Ints:
        """states × actions: the next state seen most often, or -1 where untried."""
        order = np.lexsort((-self.counts, self.pairs))
        pairs, first = np.unique(self.pairs[order], return_index=True)
        likeliest = np.full(self.tries.size, -1)
        likeliest[pairs] = self.next_states[order[first]]
        return likeliest.reshape(self.tries.shape)

    def matrix(self, *, end_state: bool) -> Any:
        """Sparse probabilities, with a row for each pair; an untried pair's is empty.

        With `end_state`, terminations lead to one more state, the last, which has no actions.
        """
        states = self.state_count + end_state
        targets = np.where(self.ended & end_state, states - 1, self.next_states)
        shape = (states * self.action_count, states)
        return scipy.sparse.csr_array((self.probabilities, (self.pairs, targets)), shape)

    def arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, state_count: int) -> Self:
        counts = cls(**arrays)
        _, action_count, tasks = counts.rewards.shape
        entries = (len(counts.pairs),)
        _require(counts.rewards, np.float32, (state_count, action_count, tasks), "rewards")
        _require(counts.pairs, np.int64, entries, "pairs", below=state_count * action_count)
        _require(counts.next_states, np.int64, entries, "next states", below=state_count)
        _require(counts.ended, np.bool_, entries, "terminations")
        _require(counts.counts, np.int64, entries, "counts", below=1 << 40)
        if not tasks or counts.counts.min() < 1 or (np.diff(counts.pairs) < 0).any():
            raise ValueError("the counts are empty or out of order")
        return counts


def _require(
    array: NDArray[Any], dtype: type, shape: tuple[int, ...], what: str, below: int | None = None
) -> None:
    if array.dtype != dtype or array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"the {what} have the wrong type or shape, or are not finite")
    if below is not None and ((array < 0) | (array >= below)).any():
        raise ValueError(f"the {what} are out of range")
