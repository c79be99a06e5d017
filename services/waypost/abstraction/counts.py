"""How often each state and action led to each next state, and for what reward."""

import math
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
        pairs = states.astype(np.int64) * shape[1] + actions
        sums = np.stack([np.bincount(pairs, task, math.prod(shape)) for task in rewards.T], axis=1)
        return cls.summed(pairs, next_states, ended, None, sums.reshape(*shape, -1))

    @classmethod
    def summed(
        cls,
        pairs: Int64s,
        next_states: NDArray[Any],
        ended: NDArray[np.bool_],
        times: Int64s | None,
        reward_sums: NDArray[Any],
    ) -> Self:
        """From outcomes in any order, each seen `times` or once, and each pair's total rewards."""
        states, actions, _ = reward_sums.shape
        keys, entries = np.unique((pairs * states + next_states) * 2 + ended, return_inverse=True)
        tries = np.bincount(pairs, times, states * actions).reshape(states, actions, 1)
        rewards = (reward_sums / np.maximum(tries, 1)).astype(np.float32)
        counts = np.bincount(entries, times).astype(np.int64)
        pairs, next_states = np.divmod(keys // 2, states)
        return cls(pairs, next_states, keys % 2 == 1, counts, rewards)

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
        sums = np.zeros((max(self.state_count, other.state_count), *self.rewards.shape[1:]))
        for part in (self, other):
            sums[: part.state_count] += part.rewards * part.tries[..., None]
        return self.summed(
            np.append(self.pairs, other.pairs),
            np.append(self.next_states, other.next_states),
            np.append(self.ended, other.ended),
            np.append(self.counts, other.counts),
            sums,
        )

    def regrouped(self, groups: Int64s) -> Self:
        """The same steps, with state s renamed `groups[s]`."""
        sums = np.zeros((groups.max() + 1, *self.rewards.shape[1:]))
        np.add.at(sums, groups, self.rewards * self.tries[..., None])
        states, actions = np.divmod(self.pairs, self.action_count)
        pairs = groups[states] * self.action_count + actions
        return self.summed(pairs, groups[self.next_states], self.ended, self.counts, sums)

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
