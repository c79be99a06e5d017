"""`Mdp`: sparse transitions and rewards."""

from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from waypost.arrays import Float64s
from waypost.errors import InvalidInput
from waypost.mdp.graph import Graph, checked_states
from waypost.mdp.rows import Mask, action_values, as_matrix, checked_rows, likeliest
from waypost.mdp.solution import Solution
from waypost.mdp.solving import solve


class Mdp:
    """A finite Markov decision process. It copies its input and never changes.

    `transitions` is a scipy sparse matrix whose row `state * actions + action` holds the next
    state's probabilities. `rewards` is states × actions. An empty row is an action that is not
    available, and a state with none available is terminal: its value is 0.
    """

    def __init__(self, transitions: Any, rewards: ArrayLike) -> None:
        self._rows = checked_rows(transitions, rewards)
        self.state_count, self.action_count = self._rows.rewards.shape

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
        return solve(self._rows, float(discount), float(tolerance))

    def action_values(self, values: ArrayLike, discount: float) -> Float64s:
        """States × actions: the reward plus the next state's discounted value, or -inf."""
        ahead = np.ascontiguousarray(values, np.float64)
        if ahead.shape != (self.state_count,):
            raise InvalidInput("BAD_STATE", "values must have one entry a state")
        return action_values(self._rows, ahead, float(discount))

    def reaching(self, goals: ArrayLike) -> "Mdp":
        """The task of reaching any of `goals`: they are terminal, and every step pays -1."""
        moving = np.ones((self.state_count, self.action_count))
        moving[checked_states(goals, self.state_count)] = 0
        return Mdp(as_matrix(self._rows).multiply(moving.reshape(-1, 1)), -moving)

    def likeliest_graph(self) -> Graph:
        """The graph in which every action costs 1 and leads to its likeliest next state."""
        matrix = as_matrix(self._rows)
        matrix.sum_duplicates()
        return Graph(likeliest(checked_rows(matrix, self._rows.rewards)))
