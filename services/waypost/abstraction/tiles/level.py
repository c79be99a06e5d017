"""One level of a tile world, unrolled from a picture: its states, and its decisions."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.tiles.features import Codes, Shape, describe
from waypost.abstraction.tiles.planning import Planner, as_mdp, budget, over_budget
from waypost.abstraction.tiles.rule import Rule
from waypost.abstraction.tiles.search import FINAL, UNKNOWN, Unrolled, unroll
from waypost.abstraction.tiles.tiling import Tiling
from waypost.arrays import Float32s, Int64s
from waypost.decisions.places.floors import cell_junctions
from waypost.decisions.pooling import pooled
from waypost.decisions.result import DecisionPoint, Decisions
from waypost.decisions.routes import routes
from waypost.errors import Refused
from waypost.mdp import Graph, Mdp

MAX_LEVEL_STATES = 200_000
_WALKING = 0.9
"""If this share of the agent's moves are to a tile beside it, places are found as on a floor."""


@dataclass(frozen=True, eq=False)
class Level:
    """Every state that can follow a picture. State 0 is the picture's own."""

    rule: Rule
    tiling: Tiling
    shape: Shape
    unrolled: Unrolled
    tiles: Int64s
    """The agent's tile in each state, counted in reading order; -1 once the episode is lost."""
    decisions: Decisions
    picture: NDArray[Any] | None = None

    @property
    def state_count(self) -> int:
        return len(self.tiles)

    @property
    def nbytes(self) -> int:
        return self.unrolled.states.nbytes + 2 * self.unrolled.leaves.nbytes + 32 * len(self.tiles)

    @cached_property
    def mdp(self) -> Mdp:
        """With the world's own rewards. Episodes end in one more state."""
        return as_mdp(self.unrolled, self.rule, self.rule.rewards)

    def positions(self, states: Any) -> Int64s:
        """The agent's (x, y) in each state, in tiles from the top left."""
        return np.stack(np.divmod(self.tiles[states], self.shape.columns)[::-1], -1)

    def decision_points(self, limit: int | None = None) -> list[DecisionPoint]:
        """The places where the most is decided, strongest first."""
        return self.decisions.listed(self.positions, limit)

    @property
    def scores(self) -> Float32s:
        """rows × columns: bits a visit with the agent on that tile, or NaN if it never can be."""
        safe, decisions = self.tiles >= 0, self.decisions
        count, score = math.prod(self.shape), np.full(math.prod(self.shape), np.nan, np.float32)
        means = pooled(self.tiles[safe], count, decisions.score[safe], decisions.traffic[safe])[0]
        score[self.tiles[safe]] = np.nan_to_num(means[self.tiles[safe]])
        return score.reshape(self.shape)


def unroll_level(planner: Planner, tiling: Tiling, shape: Shape, start: Codes) -> Level:
    """A destination is a tile for the agent, whatever else has changed on arrival."""
    rule, limit = planner.rule, min(budget(len(start)), MAX_LEVEL_STATES)
    if not rule.is_agent[start].any():
        raise Refused("UNKNOWN_OBSERVATION", "the picture shows no agent, so it has no routes")
    level = unroll(rule, shape, start, limit)
    if not level.complete:
        raise over_budget("the level's states cannot be listed", limit)
    lost = (level.ending(rule) >= FINAL) & (planner.gains[level.leaves.flat[level.arrivals]] <= 0)
    tiles = np.where(lost, -1, describe(level.states, shape, rule.is_agent)[0])
    moves = (level.successors != UNKNOWN) & (tiles[level.successors] >= 0)
    moves &= level.successors != np.arange(len(tiles))[:, None]
    ends = tiles[moves.nonzero()[0]], tiles[level.successors[moves]]
    strides = np.abs(np.subtract(*(np.divmod(end, shape.columns) for end in ends))).sum(0)
    walks = (strides == 1).sum() >= _WALKING * (strides > 0).sum()
    graph = Graph(np.where(moves, level.successors, -1))
    junctions = cell_junctions(shape, tiles) if walks else None
    decisions, _ = routes(graph, places=tiles, junctions=junctions)
    return Level(rule, tiling, shape, level, tiles, decisions)
