"""`Model`: all that the services, the command line and the pictures know about a learned world."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waypost.atomic import write_atomically
from waypost.cache import ByteCache, V
from waypost.decisions.result import Decisions
from waypost.errors import InvalidInput, Refused
from waypost.model.answers import DecisionPoint, Located, Observed, Policy
from waypost.navigation.plan import Guidance, Plan
from waypost.snapshot import Arrays, Snapshot, nest

if TYPE_CHECKING:
    from waypost.maps.grid import GridMap
    from waypost.mdp import Mdp

FORMAT_VERSION = 1

SOLVED_GOALS: ByteCache[Any] = ByteCache(512 << 20)
"""The solved goals of every model in this process, so that one bound holds them all."""


@dataclass(frozen=True)
class Origin:
    """How a model was made."""

    world: str
    """A file's name or an environment's id."""
    method: str
    settings: dict[str, Any]
    seed: int


@dataclass(frozen=True)
class Findings:
    """What every kind of model holds."""

    origin: Origin
    decisions: Decisions
    report: dict[str, Any]
    """The method's figures, as JSON. `problems` lists why not to trust the model, if anything."""
    extras: Arrays
    """Arrays that only one method gives, such as each option's trajectory."""


class Model(ABC):
    """A learned world. It never changes, and threads may share it."""

    kind: ClassVar[str]
    """The name under which a file records the subclass."""

    def __init__(self, findings: Findings) -> None:
        self.origin = findings.origin
        self.decisions = findings.decisions
        self.extras = findings.extras
        self._figures = findings.report
        self._cache_key = object()

    @property
    def report(self) -> dict[str, Any]:
        """How the model was made and how good it is. `passed` says whether to trust it."""
        problems = self._figures.get("problems", [])
        return {
            **asdict(self.origin),
            "states": self.state_count,
            "decision_points": len(self.decisions.points),
            **self._figures,
            "problems": problems,
            "passed": not problems,
        }

    @property
    def state_count(self) -> int:
        return len(self.decisions.score)

    @property
    @abstractmethod
    def mdp(self) -> "Mdp":
        """The transitions and rewards between the model's states."""

    @abstractmethod
    def locate(self, inputs: Observed) -> Located:
        """The state of each position or observation in a batch, and how sure that is."""

    def abstract_states(self, inputs: Observed) -> NDArray[np.int64]:
        """The state of each position or observation in a batch."""
        return self.locate(inputs).states

    def scores(self, inputs: Observed) -> NDArray[np.float32]:
        """The decision score, in bits a visit, of each position or observation in a batch."""
        return self.scores_at(inputs, self.locate(inputs))

    def scores_at(self, inputs: Observed, located: Located) -> NDArray[np.float32]:
        """As `scores`, for inputs that are already located."""
        return self.decisions.score[located.states]

    def positions(self, states: ArrayLike) -> NDArray[Any] | None:
        """The (x, y) of each state, or None if this model's states have no position."""
        return None

    def decision_points(self, limit: int | None = None) -> list[DecisionPoint]:
        """The places where the most is decided, strongest first."""
        if limit is not None and limit < 0:
            raise InvalidInput("BAD_REQUEST", f"limit must not be negative, but is {limit}")
        states = self.decisions.points[:limit]
        found = self.positions(states)
        positions = [None] * len(states) if found is None else [tuple(p) for p in found.tolist()]
        score, traffic = self.decisions.score[states], self.decisions.traffic[states]
        rows = zip(states.tolist(), positions, score.tolist(), traffic.tolist(), strict=True)
        return [DecisionPoint(*row) for row in rows]

    def layout(self) -> "GridMap":
        """The floor that `positions` lie on."""
        raise self.unsupported("a floor plan")

    def plan(self, start: ArrayLike, goal: ArrayLike, **options: Any) -> Plan:
        """A best route from `start` to `goal`."""
        raise self.unsupported("plans between positions")

    def guide(
        self, position: ArrayLike, goal: ArrayLike, *, tolerance: float = 0.0, obstacles: Any = ()
    ) -> Guidance:
        """What a robot at `position` should do next on its way to `goal`."""
        raise self.unsupported("guidance")

    def cost_matrix(self, stations: ArrayLike, *, tolerance: float = 0.0) -> NDArray[np.float64]:
        """The cost of a best route from each station (row) to each other (column)."""
        raise self.unsupported("a cost matrix")

    def values(self, goal: ArrayLike) -> NDArray[np.float64]:
        """Each state's value for reaching `goal`: minus the cost to go, or -inf with no route."""
        raise self.unsupported("values for a position")

    def policy(
        self,
        goal: Observed | None = None,
        *,
        goal_states: ArrayLike | None = None,
        rewards: ArrayLike | None = None,
        kind: str = "vi",
        strict: bool = False,
    ) -> Policy:
        """A closed-loop policy.

        Give at most one of `goal` (a batch of observations, any of which will do), `goal_states`
        and `rewards` (one a state). With none, it pursues the world's own reward.
        """
        raise self.unsupported("a policy over observations")

    def route_graph(self) -> dict[str, Any]:
        """A nav2_route graph, as GeoJSON."""
        raise self.unsupported("a route graph")

    def unsupported(self, what: str) -> Refused:
        return Refused("UNSUPPORTED", f"a model of kind {self.kind!r} cannot give {what}")

    def solved(self, goal: Hashable, solve: Callable[[], V]) -> V:
        """The cached solution for `goal`, calling `solve` if there is none."""
        return SOLVED_GOALS.get((self._cache_key, goal), solve)

    def is_solved(self, goal: Hashable) -> bool:
        return SOLVED_GOALS.peek((self._cache_key, goal)) is not None

    def warm(self) -> None:
        """Do now what the first request would otherwise wait for."""
        return

    @cached_property
    def nbytes(self) -> int:
        """The memory that the model holds when warm. Subclasses add what they derive."""
        return sum(array.nbytes for array in self._snapshot().arrays.values())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file. A failure leaves any earlier file there as it was."""
        write_atomically(Path(path), self.to_bytes())

    def to_bytes(self) -> bytes:
        return self._snapshot().pack()

    def _snapshot(self) -> Snapshot:
        body = self.body()
        meta = {
            "format": FORMAT_VERSION,
            "kind": self.kind,
            "origin": asdict(self.origin),
            "report": self._figures,
            "body": body.meta,
        }
        arrays = nest("decisions", vars(self.decisions)) | nest("extras", self.extras)
        return Snapshot(meta, arrays | nest("body", body.arrays))

    @abstractmethod
    def body(self) -> Snapshot:
        """What this kind stores beside its findings."""

    @classmethod
    @abstractmethod
    def from_body(cls, findings: Findings, body: Snapshot) -> Self:
        """Rebuild the model from what `body` gave.

        The file may come from anyone, and compiled code checks no bounds, so check every shape and
        index here. Raise ValueError, TypeError or KeyError for what is wrong.
        """
