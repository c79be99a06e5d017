"""Routes between states, with a cache of the goals that recur."""

import numpy as np

from waypost.arrays import Float64s, Int32s
from waypost.cache import SOLVED_GOALS, GoalCache
from waypost.maps.floor import Floor, Mask
from waypost.mdp import Graph, Route

# One search costs a fraction of solving every cell, so a goal is solved only once it recurs.
_SEARCHES_BEFORE_SOLVING = 2
# How much dearer than the best a replan's detour may be. Proving one best takes most of the time.
REPLAN_SLACK = 0.2
_FEW_STATES = 10_000  # Searching all of these takes no longer than a replan may.


class Router:
    def __init__(self, floor: Floor, graph: Graph) -> None:
        self.floor, self.graph = floor, graph
        self.goals = GoalCache()
        self._searches = np.zeros(len(floor.cells), np.uint8)
        self._slack = REPLAN_SLACK if len(floor.cells) > _FEW_STATES else 0.0

    def restricted_to(self, floor: Floor) -> "Router":
        """For a floor that `Floor.restricted` made of this one."""
        same_moves = floor.drivable is self.floor.drivable and floor.against is None
        successors = self.graph.successors if same_moves else floor.successors()
        predecessors = None if floor.against is None else floor.successors(backwards=True)
        return Router(floor, self.graph.restricted(successors, predecessors, floor.weights))

    def cost_to_go(self, goal: int, *, evict: bool = True) -> Float64s:
        """Without `evict`, the goal is cached only if no other has to make room for it."""
        if not (evict or goal in self.goals or SOLVED_GOALS.has_room(8 * len(self._searches))):
            return self.graph.cost_to_go(goal)
        self._searches[goal] = 0
        return self.goals.get(goal, lambda: self.graph.cost_to_go(goal))

    def route(
        self, start: int, goal: int, blocked: Mask, listed: Int32s, *, replan: bool
    ) -> Route | None:
        """A best route round the states that are `blocked`, and also `listed`, or None.

        A `replan` will be asked for again, and may trade a little cost for time.
        """
        if replan or goal in self.goals or self._searches[goal] >= _SEARCHES_BEFORE_SOLVING:
            cost_to_go, slack = self.cost_to_go(goal), self._slack * replan
            if not len(listed):
                return self.graph.follow(cost_to_go, start)
            return self.graph.detour(cost_to_go, start, goal, blocked, listed, slack)
        self._searches[goal] += 1
        return self.graph.search(start, goal, blocked if len(listed) else None)
