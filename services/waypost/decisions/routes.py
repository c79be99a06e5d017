"""`routes`: how much the next move depends on the destination, where the moves are known.

Trips join every pair of states by best routes. A default policy π₀(move | state, last move) does
not know the destination, and

    score(s) = I(destination; move | s, last move m) = H(move | s, m) − H(move | s, m, destination)

Where best routes tie, trips lean to what π₀ expects, and π₀ is learned from the trips, in rounds.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from waypost.arrays import Float64s, Int32s
from waypost.decisions import tables, trips
from waypost.decisions.destinations import Destinations
from waypost.decisions.points import decision_points
from waypost.decisions.result import Decisions
from waypost.decisions.tables import UNIFORM
from waypost.decisions.trips import FlowSums
from waypost.errors import InvalidInput, LimitExceeded
from waypost.mdp import Graph
from waypost.run import Run
from waypost.snapshot import Snapshot, nest, unnest

EXACT_STATES = 10_000
MAX_TURNS = 640_000_000
"""States × actions²: the entries of a table of turns."""

_MAX_SAVED_TURNS = 200_000_000  # A checkpoint of more would crowd the models out of the store.
_SCORING_WORK = 48_000_000  # States settled, over all searches.
_FEWEST_SEARCHES = 160
_ROUNDS = 8
_ROUND_WORK = 1_000_000
_ROUND_SEARCHES = 8, 256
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
    learner = _Learner(graph, pool, run or Run(), seed)
    learner.learn_default()
    score, traffic = learner.measure(searches)
    points = decision_points(graph.successors, score, traffic)
    figures = {
        "destinations": searches,
        "exact": searches == pool.most,
        "rounds": learner.rounds,
        "bits_per_trip": float(score @ traffic),
    }
    return Decisions(score.astype(np.float32), traffic.astype(np.float32), points), figures


class _Learner:
    """The rounds of `routes`, which can stop after any search and resume there."""

    def __init__(self, graph: Graph, pool: Destinations, run: Run, seed: int) -> None:
        self._graph, self._pool, self._run, self._seed = graph, pool, run, seed
        self._moves = trips.empty_moves(*graph.successors.shape)
        self._default, self._learning, self.rounds = UNIFORM, True, 0
        self._clear()
        if saved := run.resume():
            self._learning, self.rounds, self._done = saved.meta["progress"]
            self._default = tables.unpacked(unnest("default", saved.arrays))
            flows = tables.unpacked(unnest("flows", saved.arrays))
            self._sums = FlowSums(
                flows, saved.arrays["tie_entropy"].copy(), saved.arrays["started"].copy()
            )

    def learn_default(self) -> None:
        """Set π₀ to the trips' turns, round after round, unless no best routes tie."""
        searches = int(np.clip(_ROUND_WORK // self._graph.state_count, *_ROUND_SEARCHES))
        while self._learning:
            self._finish_round(min(searches, self._pool.most))
            tied = bool(self._sums.tie_entropy.any())
            if tied:
                self._default = self._sums.flows
                tables.make_default_policy(self._default)
                self.rounds += 1
            self._learning = tied and self.rounds < _ROUNDS
            self._clear()

    def measure(self, searches: int) -> tuple[Float64s, Float64s]:
        """Each state's score and traffic."""
        self._finish_round(searches)
        self._default = UNIFORM  # Frees its memory.
        weights = self._pool.weights(searches)
        visits, entropy, least = tables.visits_and_entropy(self._sums.flows, 1 / weights)
        nats = entropy - self._sums.tie_entropy
        nats[nats <= _ROUNDING * entropy] = 0
        if self._mirrored(searches):
            # Sampling noise can hide a small difference. But one trip through each turn ends just
            # past it, and that trip has no tie.
            nats = np.maximum(nats, least)
        score = np.divide(nats / np.log(2), visits, out=np.zeros_like(nats), where=visits > 0)
        return score, visits * weights / max(float(self._sums.started @ weights), 1)

    def _mirrored(self, searches: int) -> bool:
        """Whether each trip also counts backwards.

        A sample of destinations leaves side branches unseen, but with the return trips every state
        is a destination. The two directions share a trip's weight so that it fades towards the
        sampled end, where trips crowd by accident.
        """
        reversible = self._graph.opposite is not None and not self._pool.shared
        return reversible and searches < self._pool.most

    def _finish_round(self, searches: int) -> None:
        batch = self._pool.draw(searches, np.random.default_rng([self._seed, self.rounds]))
        while self._done < searches:
            if self._learning:
                self._run.report("breaking ties", self.rounds + self._done / searches, _ROUNDS)
            else:
                self._run.report("scoring", self._done, searches)
            if self._sums.flows.size <= _MAX_SAVED_TURNS:
                self._run.checkpoint(self._snapshot)
            self._push(batch[self._done], self._mirrored(searches))
            self._done += 1
        if self._graph.opposite is not None and self._mirrored(searches):
            tables.add_return_trips(self._sums.flows, self._graph.opposite)

    def _push(self, goals: Int32s, tapered: bool) -> None:
        graph, moves = self._graph, self._moves
        labels, order = graph.dijkstra(goals)
        count = trips.list_moves(graph.successors, graph.costs, labels, order, moves)
        if count > len(order) - len(goals):
            trips.weigh_moves(moves, len(order), self._default, graph.action_count)
        else:  # Nothing ties.
            moves.trips[:count] = 1
        trips.push_trips(moves, order, self._default, labels, tapered, self._sums)
        self._sums.started[:] += (labels > 0) & (labels < np.inf)

    def _clear(self) -> None:
        states, actions = self._graph.successors.shape
        flows = np.zeros((states, actions, actions), np.float32)
        self._sums, self._done = FlowSums(flows, np.zeros(states), np.zeros(states)), 0

    def _snapshot(self) -> Snapshot:
        meta = {"progress": [self._learning, self.rounds, self._done]}
        flows, tie_entropy, started = self._sums
        arrays = nest("default", tables.packed(self._default)) | nest("flows", tables.packed(flows))
        return Snapshot(meta, arrays | {"tie_entropy": tie_entropy, "started": started})
