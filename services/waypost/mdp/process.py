"""`Mdp`: sparse transitions and rewards."""

from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from waypost.arrays import Float64s
from waypost.errors import InvalidInput
from waypost.mdp.forms import dimensions, expected_rewards, of_gymnasium, stacked
from waypost.mdp.graph import Graph, checked_states
from waypost.mdp.rows import Mask, action_values, as_matrix, checked_matrix, checked_rows, likeliest
from waypost.mdp.solution import Solution
from waypost.mdp.solving import solve


class Mdp:
    """A finite Markov decision process. It copies its input and never changes.

    `transitions` is a scipy sparse matrix whose row `state * actions + action` holds the next
    state's probabilities. `rewards` has one entry for each state, for each state and action, or,
    as a sparse matrix like `transitions`, for each transition. An action with an empty row or the
    reward -inf is not available. A state with none available is terminal: its value is 0, or its
    own reward if rewards are given by state.
    """

    def __init__(self, transitions: Any, rewards: Any) -> None:
        if dimensions(transitions) == 3:
            forms = "Mdp.by_action(P, R) if its first axis is the action, or Mdp.by_state(P, R)"
            raise InvalidInput("BAD_MDP", f"transitions has three axes; use {forms}")
        self._final: Float64s | None = None
        if dimensions(rewards) == 1 or sparse.issparse(rewards):
            transitions = checked_matrix(transitions)
            rewards = self._by_pair(transitions, rewards)
        self._rows = checked_rows(transitions, rewards)
        self.state_count, self.action_count = self._rows.rewards.shape

    def _by_pair(self, transitions: sparse.csr_array, rewards: Any) -> Any:
        if sparse.issparse(rewards) and rewards.shape == transitions.shape:
            return expected_rewards(transitions, sparse.csr_array(rewards))
        paid = rewards.toarray() if sparse.issparse(rewards) else np.asarray(rewards)
        states = transitions.shape[1]
        if paid.shape != (states,) or paid.dtype.kind not in "biuf":
            return paid
        available = transitions.sum(1).reshape(states, -1) != 0
        final = np.where(available.any(1), 0.0, paid)
        if not np.isfinite(final).all():
            raise InvalidInput("BAD_MDP", "a terminal state's reward must be finite")
        self._final = final if final.any() else None
        return np.where(available, paid[:, None], 0)

    @classmethod
    def by_action(cls, transitions: Any, rewards: Any) -> Self:
        """From actions × states × states, or a list of matrices, as pymdptoolbox keeps them."""
        return cls._of_matrices(transitions, rewards, by_action=True)

    @classmethod
    def by_state(cls, transitions: Any, rewards: Any) -> Self:
        """From states × actions × states, as QuantEcon keeps them."""
        return cls._of_matrices(transitions, rewards, by_action=False)

    @classmethod
    def _of_matrices(cls, transitions: Any, rewards: Any, by_action: bool) -> Self:
        rows = stacked(transitions, "transitions", by_action)
        if dimensions(rewards) == 3:
            rewards = expected_rewards(rows, stacked(rewards, "rewards", by_action))
        return cls(rows, rewards)

    @classmethod
    def from_gymnasium(cls, env: Any) -> Self:
        """From `env.unwrapped.P`. One more state, the last, is added if the ends need one."""
        return cls(*of_gymnasium(env))

    @classmethod
    def from_graph(cls, graph: Graph) -> Self:
        """The graph's moves, each rewarded with minus its cost."""
        possible = graph.successors >= 0
        successors = graph.successors[possible]
        arrays = np.ones(len(successors)), successors, np.append(0, possible.cumsum())
        return cls(
            sparse.csr_array(arrays, (possible.size, graph.state_count)), -graph.move_costs()
        )

    @cached_property
    def transitions(self) -> sparse.csr_array:
        return as_matrix(self._rows)

    @cached_property
    def rewards(self) -> Float64s:
        """States × actions; 0 where the action is not available."""
        return np.where(self.available, self._rows.rewards, 0)

    @property
    def available(self) -> Mask:
        """States × actions."""
        return self._rows.rewards > -np.inf

    @property
    def nbytes(self) -> int:
        """The memory held once `transitions` and `rewards` have been read."""
        return 2 * sum(array.nbytes for array in self._rows)

    def solve(self, discount: float = 0.99, tolerance: float = 1e-6) -> Solution:
        """The best values, to within `tolerance`, and a policy that is greedy for them.

        At discount 1 a value is the total reward until the end. It is -inf where every policy
        risks paying for ever, and an MDP where one can gain for ever is refused.
        """
        if not (isinstance(discount, Real) and 0 <= discount <= 1):
            raise InvalidInput("BAD_SETTING", f"discount must be from 0 to 1, not {discount!r}")
        if not (isinstance(tolerance, Real) and 0 < tolerance < np.inf):
            raise InvalidInput("BAD_SETTING", f"tolerance must be above 0, not {tolerance!r}")
        if self._final is None:
            return solve(self._rows, float(discount), float(tolerance))
        rows = self._rows._replace(rewards=self.action_values(self._final, discount))
        found = solve(rows, float(discount), float(tolerance))
        return replace(found, values=found.values + self._final)

    def action_values(self, values: ArrayLike, discount: float) -> Float64s:
        """States × actions: the reward plus the next state's discounted value, or -inf."""
        ahead = np.ascontiguousarray(values, np.float64)
        if ahead.shape != (self.state_count,):
            raise InvalidInput("BAD_STATE", "values must have one entry a state")
        return action_values(self._rows, ahead, float(discount))

    def reaching(self, goals: ArrayLike) -> "Mdp":
        """The task of reaching any of `goals`: they are terminal, and every step pays -1."""
        moving = self.available * 1.0
        moving[checked_states(goals, self.state_count)] = 0
        return Mdp(as_matrix(self._rows).multiply(moving.reshape(-1, 1)), -moving)

    def likeliest_graph(self) -> Graph:
        """The graph in which every action costs 1 and leads to its likeliest next state."""
        matrix = as_matrix(self._rows)
        matrix.sum_duplicates()
        return Graph(likeliest(checked_rows(matrix, self._rows.rewards)))
