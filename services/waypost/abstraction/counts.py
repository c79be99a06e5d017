"""How often each state and action led to each next state, and for what reward."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from waypost.arrays import Float32s, Int64s, require
from waypost.experience.transitions import Transitions
from waypost.mdp import Mdp
from waypost.snapshot import Arrays


@dataclass(frozen=True)
class Counts:
    """The transitions seen: one entry for each distinct (pair, next state, ended), sorted so."""

    pairs: Int64s
    """state × actions + action."""
    next_states: Int64s
    ended: NDArray[np.bool_]
    """Whether the episode terminated there."""
    counts: Int64s
    rewards: Float32s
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

    @classmethod
    def of_moves(
        cls, states: NDArray[Any], actions: NDArray[Any], ends: NDArray[Any], shape: tuple[int, int]
    ) -> Self:
        """Count steps that have no rewards and end no episodes."""
        never = np.zeros(len(states), bool)
        return cls.tally(states, actions, np.zeros((len(states), 1)), ends, never, shape)

    def __add__(self, other: "Counts") -> Self:
        """The steps of both. One may have more states, which the other has then not visited."""
        states, actions = max(self.state_count, other.state_count), self.action_count
        keys = [(part.pairs * states + part.next_states) * 2 + part.ended for part in (self, other)]
        merged, entries = np.unique(np.concatenate(keys), return_inverse=True)
        counts = np.bincount(entries, np.append(self.counts, other.counts)).astype(np.int64)
        pairs, next_states = np.divmod(merged // 2, states)
        sums = np.zeros((states, *self.rewards.shape[1:]))
        for part in (self, other):
            sums[: part.state_count] += part.rewards * part.tries[..., None]
        tries = np.bincount(pairs, counts, states * actions).reshape(states, actions, 1)
        rewards = (sums / np.maximum(tries, 1)).astype(np.float32)
        return type(self)(pairs, next_states, merged % 2 == 1, counts, rewards)

    @property
    def state_count(self) -> int:
        return self.rewards.shape[0]

    @property
    def action_count(self) -> int:
        return self.rewards.shape[1]

    @cached_property
    def tries(self) -> Int64s:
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
    def likeliest(self) -> Int64s:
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

    def mdp(self) -> Mdp:
        """With the first task's rewards. If episodes terminate, they do so in one more state."""
        ends = bool(self.ended.any())
        rewards = np.pad(self.rewards[..., 0], ((0, int(ends)), (0, 0)))
        return Mdp(self.matrix(end_state=ends), rewards)

    def arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, state_count: int) -> Self:
        counts = cls(**arrays)
        _, action_count, tasks = counts.rewards.shape
        entries = (len(counts.pairs),)
        require(counts.rewards, np.float32, (state_count, action_count, tasks), "rewards")
        require(counts.pairs, np.int64, entries, "pairs", below=state_count * action_count)
        require(counts.next_states, np.int64, entries, "next states", below=state_count)
        require(counts.ended, np.bool_, entries, "terminations")
        require(counts.counts, np.int64, entries, "counts", below=1 << 40)
        if not tasks or counts.counts.min() < 1 or (np.diff(counts.pairs) < 0).any():
            raise ValueError("the counts are empty or out of order")
        return counts
