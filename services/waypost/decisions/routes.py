"""`routes`: how much the next move depends on the destination, where the moves are known.

Trips join every pair of states by best routes. A default policy π₀(move | state, last move) does
not know the destination, and

    score(s) = I(destination; next move | s, last move) = H(move | s, m) − H(move | s, m, destination)

Where best routes tie, trips lean to what π₀ expects, and π₀ is learned from the trips, in rounds.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from waypost.decisions import trips
from waypost.decisions.destinations import Destinations
from waypost.decisions.points import decision_points
from waypost.decisions.result import Decisions
from waypost.decisions.trips import UNIFORM, Table, Tally
from waypost.errors import InvalidInput, LimitExceeded
from waypost.mdp import Graph
from waypost.mdp.search import Floats
from waypost.run import Run
from waypost.snapshot import Snapshot

EXACT_STATES = 10_000
MAX_TURNS = 640_000_000
"""States × actions²: the entries of a table of turns."""

_SCORING_WORK = 100_000_000  # States settled, over all searches.
_FEWEST_SEARCHES = 192
_ROUNDS = 12
_ROUND_WORK = 4_000_000
_ROUND_SEARCHES = 8, 256
_FEW_TIES = 0.02  # Of the entropy of all moves. Below it, π₀ hardly changes the result.
_UNEXPECTED = 1e-3  # The share of π₀ that stays uniform, so that no best move is ruled out.
_ROUNDING = 1e-4  # Of a state's entropy. A smaller score is the error of summing in float32.


def routes(
    graph: Graph,
    run: Run | None = None,
    *,
    seed: int = 0,
    destinations: int | None = None,
    places: ArrayLike | None = None,
) -> tuple[Decisions, dict[str, Any]]:
    """Each state's score and traffic, the decision points, and figures for a report.

    `destinations` is how many to sample; by default all, up to `EXACT_STATES` states. States with
    one label in `places`, such as a cell in any heading, are one destination; -1 is never one.
    """
    if graph.state_count * graph.action_count**2 > MAX_TURNS:
        message = f"routes needs states × actions² to be at most {MAX_TURNS:,}"
        raise LimitExceeded("GRAPH_TOO_LARGE", message)
    if destinations is not None and destinations < 1:
        raise InvalidInput("BAD_SETTING", f"destinations must be 1 or more, not {destinations}")
    pool = Destinations(graph, places)
    if destinations is None:
        affordable = max(_SCORING_WORK // graph.state_count, _FEWEST_SEARCHES)
        destinations = pool.most if graph.state_count <= EXACT_STATES else affordable
    searches = min(destinations, pool.most)
    learner = _Learner(
        graph, pool, run or Run(), seed, graph.opposite is not None and not pool.shared
    )
    learner.learn_default(
        min(int(np.clip(_ROUND_WORK // graph.state_count, *_ROUND_SEARCHES)), pool.most)
    )
    visits, entropy, doubt = learner.measure("scoring", searches)

    information = np.where(entropy - doubt > _ROUNDING * entropy, entropy - doubt, 0) / np.log(2)
    score = np.divide(information, visits, out=np.zeros_like(visits), where=visits > 0)
    weights = pool.weights(searches)
    traffic = visits * weights / max(learner.started @ weights, 1)
    points = decision_points(graph.successors, score, traffic)
    figures = {
        "destinations": searches,
        "exact": searches == pool.most,
        "rounds": learner.round,
        "bits_per_trip": float(score @ traffic),
    }
    return Decisions(score.astype(np.float32), traffic.astype(np.float32), points), figures


class _Learner:
    """The rounds of `routes`, which can stop after any search and resume there."""

    def __init__(
        self, graph: Graph, pool: Destinations, run: Run, seed: int, reversible: bool
    ) -> None:
        self._graph, self._pool, self._run, self._seed = graph, pool, run, seed
        self._reversible = reversible
        states, actions = graph.successors.shape
        self._moves = trips.empty_moves(states, actions)
        saved = run.resume() or Snapshot(
            {"round": 0, "done": 0, "learning": True},
            {
                "flows": np.zeros((states, actions, actions), np.float32),
                "doubt": np.zeros(states),
                "started": np.zeros(states),
                "log_default": UNIFORM,
            },
        )
        arrays = {name: np.require(array, requirements="W") for name, array in saved.arrays.items()}
        self.round: int = saved.meta["round"]
        self._done: int = saved.meta["done"]
        self._learning: bool = saved.meta["learning"]
        self._tally = Tally(arrays["flows"], arrays["doubt"])
        self._log_default = arrays["log_default"]
        self.started = arrays["started"]
        """The trips that have set out from each state in this round."""

    def learn_default(self, searches: int) -> None:
        while self._learning:
            _, entropy, doubt = self.measure("settling ties", searches)
            if doubt.sum() > _FEW_TIES * entropy.sum():
                self._log_default = _log_policy(self._tally.flows)
                self._learning = self.round + 1 < _ROUNDS
            else:
                self._learning = False
            self._tally = Tally(np.zeros_like(self._tally.flows), np.zeros_like(doubt))
            self.started[:] = 0
            self.round, self._done = self.round + 1, 0

    def measure(self, stage: str, searches: int) -> tuple[Floats, Floats, Floats]:
        """Finish this round. Gives each state's trips, the entropy of their moves, and their doubt.

        A sample of destinations would leave side branches unseen. So where moves reverse, each trip
        also counts backwards, and then every state is a destination. The two directions share the
        trip's weight so that it fades near the sampled end, where trips crowd by accident.
        """
        mirrored = self._reversible and searches < self._pool.most
        batch = self._pool.draw(searches, np.random.default_rng([self._seed, self.round]))
        before, rounds = (self.round, _ROUNDS) if self._learning else (0, 1)
        while self._done < searches:
            self._run.report(stage, before * searches + self._done, rounds * searches)
            self._run.checkpoint(self._snapshot)
            self._push(batch[self._done], mirrored)
            self._done += 1
        if mirrored:
            trips.add_return_trips(self._tally.flows, self._graph.opposite)
        visits, entropy = trips.visits_and_entropy(self._tally.flows)
        return visits, entropy, self._tally.doubt * (2 if mirrored else 1)

    def _push(self, goals: Any, tapered: bool) -> None:
        graph, moves = self._graph, self._moves
        labels, order = graph.settle(goals)
        count = trips.list_moves(graph.successors, graph.costs, labels, order, moves)
        if count > len(order) - len(goals):
            trips.weigh_moves(moves, count, self._log_default, graph.action_count)
        trips.start_trips(moves, labels, order, tapered)
        trips.push_trips(moves, count, self._log_default, labels, tapered, self._tally)
        self.started += (labels > 0) & (labels < np.inf)

    def _snapshot(self) -> Snapshot:
        meta = {"round": self.round, "done": self._done, "learning": self._learning}
        arrays = {"started": self.started, "log_default": self._log_default}
        return Snapshot(meta, self._tally._asdict() | arrays)


def _log_policy(flows: Table) -> Table:
    """log π₀ from the flows, in their place."""
    actions = flows.shape[2]
    flows += np.float32(1e-20)
    flows /= (flows @ np.ones(actions, np.float32))[..., None] / np.float32(1 - _UNEXPECTED)
    flows += np.float32(_UNEXPECTED / actions)
    return np.log(flows, out=flows)
