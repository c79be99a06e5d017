"""`Model`: all that the services, the command line and the pictures know about a learned world."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waypost.abstraction.estimators import Located, Observed
from waypost.arrays import Float32s, Float64s, Int64s
from waypost.atomic import write_atomically
from waypost.decisions.result import DecisionPoint as DecisionPoint
from waypost.errors import Damaged, InvalidInput, Refused
from waypost.files import WorldFile
from waypost.maps.grid import GridMap
from waypost.model.parts import Parts
from waypost.model.storage import MAX_MODEL_BYTES, read_parts, snapshot_of
from waypost.navigation.plan import Guidance, Place, Plan
from waypost.navigation.site import Site

if TYPE_CHECKING:  # A model imports only the parts that it has, so that a command starts quickly.
    from waypost.abstraction.policy import Actor
    from waypost.abstraction.tiles.level import Level
    from waypost.experience.state_table import StateTable
    from waypost.mdp import Graph, Mdp
    from waypost.navigation.navigator import Navigator
    from waypost.navigation.rules import Rule
    from waypost.navigation.table_navigator import TableNavigator

T = TypeVar("T")

MAP, MINIGRID = "a map", "a MiniGrid world whose states can be listed"
MAP_OR_MINIGRID = f"{MAP}, or on {MINIGRID}"
TILES = "a simulator whose pictures are made of tiles, with estimator 'tiles'"
ABSTRACTION = "a simulator or a log, with method 'abstraction'"


class Model(Parts):
    """A learned world. Only its rules change, and threads may share it. Each verb needs a part."""

    def need(self, part: T | None, what: str, source: str) -> T:
        """`part`, without which the model cannot give `what`. Training on `source` provides it."""
        if part is None:
            made = f"{self.origin.world} by method {self.origin.method!r}"
            message = f"a model of {made} cannot give {what}; train on {source}"
            raise Refused("UNSUPPORTED", message)
        return part

    @property
    def navigator(self) -> "Navigator | None":
        """Plans on a map, under the rules in force now."""
        return self._site.navigator if self._site else None

    @cached_property
    def _site(self) -> Site | None:
        if self.estimator.floor is None:
            return None
        from waypost.navigation.navigator import Navigator

        return Site(Navigator(self.estimator.floor, self.decisions.places))

    @cached_property
    def table_navigator(self) -> "TableNavigator | None":
        """Plans in a MiniGrid world."""
        if self.estimator.index is None:
            return None
        from waypost.navigation.table_navigator import TableNavigator

        return TableNavigator(self.estimator.index, self.decisions.places)

    def _planner(self, what: str) -> "Navigator | TableNavigator":
        return self.need(self.navigator or self.table_navigator, what, MAP_OR_MINIGRID)

    @property
    def report(self) -> dict[str, Any]:
        """How the model was made and how good it is. `passed` says whether to trust it."""
        problems = self.figures.get("problems", [])
        return {
            **asdict(self.origin),
            "states": self.state_count,
            "decision_points": len(self.decisions.points),
            **self.figures,
            "problems": problems,
            "passed": not problems,
        }

    @property
    def state_count(self) -> int:
        return len(self.decisions.score)

    @property
    def graph(self) -> "Graph":
        """The moves between the states, where they are certain. Rules do not change it."""
        if self.navigator:
            return self.navigator.unruled_graph
        return self._planner("a graph of certain moves").graph

    @property
    def table(self) -> "StateTable":
        return self.need(self.estimator.index, "a table of states", MINIGRID).table

    @cached_property
    def mdp(self) -> "Mdp":
        """The transitions between the states, with the first task's rewards.

        If episodes terminate, they do so in one more state.
        """
        from waypost.mdp import Mdp

        return Mdp.from_graph(self.graph) if self.dynamics is None else self.dynamics.mdp()

    def locate(self, inputs: Observed, actions: ArrayLike | None = None) -> Located:
        """The state of each position or observation in a batch, and how sure that is.

        With the `actions` between them, the observations are one episode, for a model with memory.
        """
        if actions is None:
            return self.estimator.locate(inputs)
        spec = self.need(self.controller, "the states of an episode", ABSTRACTION).actions
        return self.estimator.locate_episode(inputs, spec.from_env(actions))

    def abstract_states(self, inputs: Observed) -> Int64s:
        """The state of each position or observation in a batch."""
        return self.locate(inputs).states

    def scores(self, inputs: Observed) -> Float32s:
        """The decision score, in bits a visit, of each position or observation in a batch."""
        return self.scores_at(inputs, self.locate(inputs))

    def scores_at(self, inputs: Observed, located: Located) -> Float32s:
        """As `scores`, for inputs that are already located."""
        return self.estimator.scores(self.decisions, inputs, located)

    def positions(self, states: ArrayLike) -> NDArray[Any] | None:
        """The (x, y) of each state, or None if this model's states have no position."""
        return self.estimator.positions(np.asarray(states, np.intp))

    def decision_points(self, limit: int | None = None) -> list[DecisionPoint]:
        """The places where the most is decided, strongest first."""
        return self.decisions.listed(self.positions, limit)

    def unroll(self, observation: Observed) -> "Level":
        """The states and the decisions of the level that one picture of a tile world shows."""
        from waypost.abstraction.tiles.estimator import Tiles

        tiles = self.estimator if isinstance(self.estimator, Tiles) else None
        return self.need(tiles, "a level from a picture", TILES).unroll(observation)

    def layout(self) -> GridMap:
        """The floor that `positions` lie on."""
        return self.need(self.estimator.grid, "a floor plan", MAP_OR_MINIGRID)

    def plan(self, start: Place, goal: Place, **options: Any) -> Plan:
        """A best route from `start` to `goal`. On a map, `Navigator.plan` has the options."""
        return self._planner("plans between positions").plan(start, goal, **options)

    def plan_mission(self, start: ArrayLike | None = None) -> Plan:
        """The fewest actions that win a MiniGrid episode, by default from the world's own start."""
        return self.need(self.table_navigator, "a mission's plan", MINIGRID).plan_mission(start)

    def guide(self, position: Place, goal: Place, **options: Any) -> Guidance:
        """What a robot at `position` should do next on its way to `goal`."""
        return self.need(self.navigator, "guidance", MAP).guide(position, goal, **options)

    def cost_matrix(self, stations: Any, *, tolerance: float = 0.0) -> Float64s:
        """The cost of a best route from each station (row) to each other (column)."""
        columns = list(self.cost_columns(stations, tolerance))
        return np.array(columns).reshape(len(columns), len(columns)).T

    def cost_columns(self, stations: Any, tolerance: float = 0.0) -> Iterator[Float64s]:
        """The columns of `cost_matrix`, each solved only when it is asked for."""
        return self.need(self.navigator, "a cost matrix", MAP).cost_columns(stations, tolerance)

    def values(self, goal: Place) -> Float64s:
        """Each state's value for reaching `goal`: minus the cost to go, or -inf with no route."""
        return 0.0 - self._planner("values for a position").cost_to_go(goal)

    def set_rule(self, name: str, **fields: Any) -> "Rule":
        """Add a site rule, or replace the one of this name. `Rule` has the fields."""
        from waypost.navigation.rules import Rule

        site, rule = self.need(self._site, "site rules", MAP), Rule.parse(name, **fields)
        site.set_rule(rule)
        return rule

    def delete_rule(self, name: str) -> None:
        self.need(self._site, "site rules", MAP).delete_rule(name)

    def rules(self) -> "list[Rule]":
        """The rules in force, by name. A model's file does not hold them."""
        return list(self.navigator.rules) if self.navigator else []

    def with_rules(self, rules: "Iterable[Rule]") -> "Model":
        """The same model under `rules` in place of its own. This one is left as it is."""
        ruled, rules = replace(self), list(rules)
        if rules or self.navigator:
            navigator = self.need(self.navigator, "site rules", MAP)
            vars(ruled)["_site"] = Site(navigator.with_rules(rules))
        return ruled

    def route_graph(self, format: str = "nav2", *, spacing: float | None = None) -> dict[str, Any]:
        """The lane graph under the site's rules, for `nav2`, `rmf` or `lif`.

        `spacing` is the distance between lanes on open floor: less gives more nodes.
        """
        from waypost.navigation.lanes.build import lane_graph
        from waypost.navigation.lanes.formats import writer

        navigator, write = self.need(self.navigator, "a route graph", MAP), writer(format)
        return write(lane_graph(navigator.floor, self.decisions, navigator.rules, spacing))

    def describe_state(self, state: int) -> dict[str, Any]:
        """Each sensor's values in an exact state (a list), or its (low, high) if quantised."""
        from waypost.abstraction.estimators.quantiser import Quantiser
        from waypost.abstraction.inspection import describe_state

        if not (isinstance(state, Integral) and 0 <= state < self.state_count):
            raise InvalidInput("BAD_STATE", f"a state is from 0 to {self.state_count - 1}")
        quantiser = self.estimator if isinstance(self.estimator, Quantiser) else None
        found = describe_state(quantiser, state) if quantiser else None
        return self.need(found or None, "a state's ranges", "categories or a few numbers")

    def policy(self, goal: Observed | None = None, **objective: Any) -> "Actor":
        """A closed-loop policy. `Controller.policy` has the objectives."""
        controller = self.need(self.controller, "a policy over observations", ABSTRACTION)
        return controller.policy(goal, **objective)

    def warm(self) -> None:
        """Do now what the first request would otherwise wait for."""
        if self.navigator:
            from waypost.navigation.warming import load_compiled_code

            load_compiled_code()
        for part in (self.estimator, self.navigator, self.table_navigator, self.controller):
            if part:
                part.warm()

    @cached_property
    def nbytes(self) -> int:
        """The memory that the model holds when warm."""
        stored = sum(array.nbytes for array in snapshot_of(self).arrays.values())
        planner = self.navigator or self.table_navigator
        return stored + self.estimator.derived_bytes + (planner.nbytes if planner else 0)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file. A failure leaves any earlier file there as it was."""
        write_atomically(Path(path), self.to_bytes())

    def to_bytes(self) -> bytes:
        return snapshot_of(self).pack()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process, as in `multiprocessing`, gets what a file would hold, and the rules."""
        return _unpickled, (self.to_bytes(), self.rules())


def _unpickled(data: bytes, rules: "list[Rule]") -> Model:
    return from_bytes(data).with_rules(rules) if rules else from_bytes(data)


def from_bytes(data: bytes) -> Model:
    """Open what `Model.to_bytes` gave."""
    return Model(**vars(read_parts(data)))


def load(path: str | os.PathLike[str]) -> Model:
    """Open a file that `Model.save` wrote."""
    file = WorldFile(Path(path))
    try:
        return from_bytes(file.read(MAX_MODEL_BYTES))
    except Damaged as error:
        raise Damaged(error.reason, f"{file.name}: {error}") from error
