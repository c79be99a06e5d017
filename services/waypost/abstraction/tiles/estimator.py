"""`Tiles`: the estimator of a world drawn in tiles. It holds a rule, and no list of states."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.estimators import Estimator, Located, Observed
from waypost.abstraction.tiles.features import Codes, Shape, describe
from waypost.abstraction.tiles.level import Level, unroll_level
from waypost.abstraction.tiles.planning import Planner
from waypost.abstraction.tiles.reader import Reader
from waypost.abstraction.tiles.rule import Rule
from waypost.abstraction.tiles.search import unroll
from waypost.abstraction.tiles.tiling import MAX_TILES, Tiling
from waypost.arrays import Float32s, Int64s, require
from waypost.cache import GoalCache
from waypost.deadline import check_deadline
from waypost.decisions.result import Decisions
from waypost.errors import LimitExceeded
from waypost.experience.observations import Observations, ObservationSpec, Part, numbers_of
from waypost.snapshot import Snapshot, nest, unnest


class Grids(NamedTuple):
    """A batch of observations, as the rule sees them."""

    shape: Shape
    states: Codes
    distance: Float32s
    """Of each picture's strangest tile from its code. Above 1, it is like none that was seen."""


class Tiles(Estimator):
    """The state that it reports is the agent's tile, counted in reading order."""

    searches = True

    def __init__(
        self, spec: ObservationSpec, reader: Reader, merged: Codes, rule: Rule, discount: float
    ) -> None:
        self.learned_spec, self.reader, self.merged, self.rule = spec, reader, merged, rule
        self.planner, self._levels = Planner(rule, discount), GoalCache()
        parts = [
            _AnyGrid(**asdict(part), tiling=reader.tiling) if part.name == reader.picture else part
            for part in spec.parts
        ]
        self.spec = ObservationSpec(tuple(parts))
        self.shape = reader.shape(spec.empty(0))
        """Of the grids that it learned from."""

    def read(self, observations: Observations) -> Grids:
        codes, distance = self.reader.read(observations)
        return Grids(self.reader.shape(observations), self.merged[codes], distance)

    def agent_tiles(self, states: Codes, shape: Shape) -> Int64s:
        """0 where there is no agent."""
        return describe(states, shape, self.rule.is_agent)[0].clip(0)

    def locate(self, inputs: Observed) -> Located:
        shape, states, distance = self.read(self.spec.batch(inputs))
        known = distance <= 1
        return Located(self.agent_tiles(states, shape), known.astype(np.float32), distance, ~known)

    def scores(self, decisions: Decisions, inputs: Observed, located: Located) -> Float32s:
        """In the level that can follow each picture."""
        shape, states, _ = self.read(self.spec.batch(inputs))
        found = [self._level(shape, state).decisions.score[0] for state in states]
        return np.array(found, np.float32)

    def unroll(self, observation: Observed) -> Level:
        observations = self.spec.one(observation)
        shape, (state,), _ = self.read(observations)
        return replace(self._level(shape, state), picture=observations[self.reader.picture][0])

    def _level(self, shape: Shape, state: Codes) -> Level:
        check_deadline()
        make = self.planner, self.reader.tiling, shape, state
        return self._levels.get((shape, state.tobytes()), lambda: unroll_level(*make))

    def warm(self) -> None:
        blank = np.ones(math.prod(self.shape), np.uint8)
        unroll(self.rule, self.shape, blank, 2 * self.rule.action_count)
        self.agent_tiles(blank[None], self.shape)
        self.planner.for_reward(self.shape, blank, 2 * self.rule.action_count)

    def snapshot(self) -> Snapshot:
        meta = {"spec": self.learned_spec.to_json(), "discount": self.planner.discount}
        arrays = nest("rule", self.rule.arrays()) | {"merged": self.merged}
        return Snapshot(meta, arrays).with_part("reader", self.reader.snapshot())

    @classmethod
    def from_snapshot(cls, stored: Snapshot, state_count: int) -> Self:
        spec, discount = ObservationSpec.from_json(stored.meta["spec"]), stored.meta["discount"]
        reader = Reader.from_snapshot(stored.part("reader"), spec)
        rule, merged = Rule.from_arrays(unnest("rule", stored.arrays)), stored.arrays["merged"]
        require(merged, np.uint8, (256,), "merged codes", len(rule.is_agent))
        tiles = cls(spec, reader, merged, rule, float(discount))
        if not (0 < discount < 1 and 0 < math.prod(tiles.shape) == state_count <= MAX_TILES):
            raise ValueError("the discount or the grid is malformed")
        return tiles


@dataclass(frozen=True, kw_only=True)
class _AnyGrid(Part):
    """A picture that may have more or fewer rows and columns of the same tiles."""

    tiling: Tiling

    def checked(self, value: Any, whole: str, *, batched: bool) -> NDArray[Any]:
        array = numbers_of(value, self.field(whole), "BAD_OBSERVATION")
        shape, sides = list(self.shape), range(self.channels_first, self.channels_first + 2)
        if array.ndim == len(shape) + batched:
            for side, axis in zip(sides, (self.tiling.down, self.tiling.across), strict=True):
                given = array.shape[batched + side]
                if axis.count(given) and (given - shape[side]) % axis.pitch == 0:
                    shape[side] = given
        if (count := math.prod(self.tiling.shape([shape[side] for side in sides]))) > MAX_TILES:
            message = f"a picture may have at most {MAX_TILES:,} tiles, not {count:,}"
            raise LimitExceeded("OBSERVATION_TOO_LARGE", message)
        return Part.checked(replace(self, shape=tuple(shape)), array, whole, batched=batched)
