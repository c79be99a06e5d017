from dataclasses import dataclass
import numpy as np
from waypost.mdp.rows import *


@dataclass(frozen=True)
class Solution:
    values: Floats
    policy: Ints
    residual: float
    error_bound: float
    converged: bool
    iterations: int

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.policy.nbytes


def solve(rows, discount, tolerance):
    v = np.zeros(len(rows.rewards))
    t = np.isinf(rows.rewards).all(1)
    for i in range(20000):
        q = action_values(rows, v, discount)
        n = np.where(t, 0, q.max(1))
        r = abs(n - v).max()
        v = n
        if r < tolerance * 1e-3:
            break
    return Solution(
        v, np.where(t, -1, q.argmax(1)).astype(np.int32), r, r * 1e3, r < tolerance * 1e-3, i
    )
