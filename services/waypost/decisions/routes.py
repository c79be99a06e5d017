"""`routes`: how much the way out of a place depends on the destination, where moves are known.

A place is a ball in walking distance with three or more exits. Trips join every pair of states by
best routes, and every state of a place has its score:

    I(destination; exit | entrance) = H(exit | entrance) − H(exit | entrance, destination)

Where most places are single states and best routes tie, trips lean to what a default policy
π₀(exit | place, entrance) expects, and π₀ is learned from the trips, in rounds.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from waypost.arrays import Float64s, Int32s
from waypost.decisions import trips
from waypost.decisions.destinations import Destinations
from waypost.decisions.gates import Gates, add_return_trips, make_default_policy, visits_and_entropy
from waypost.decisions.places.graphs import graph_junctions
from waypost.decisions.places.ranking import ranked
from waypost.decisions.places.rings import Junction
from waypost.decisions.points import decision_points
from waypost.decisions.result import Decisions, Places
from waypost.decisions.trips import BestMoves, DefaultPolicy, TripSums
from waypost.errors import InvalidInput, LimitExceeded
from waypost.mdp import Graph
from waypost.run import Run
from waypost.snapshot import Snapshot

EXACT_STATES = 10_000
MAX_TURNS = 640_000_000
"""States × actions²: the entries of the tables if every state is a place."""

_MAX_SAVED_TURNS = 32_000_000  # A checkpoint of more would crowd the models out of the store.
_SCORING_WORK = 48_000_000  # States settled, over all searches.
_WIDE_SCORING_WORK = 8_000_000  # Where places are few and wide, many trips pass each.
_FEWEST_SEARCHES = 16
_ROUNDS = 8
_ROUND_WORK = 1_000_000
_ROUND_SEARCHES = 2, 256
_ROUNDING = 1e-4  # Of a place's entropy. A smaller score is the error of summing in float32.


def routes(
    graph: Graph,
    run: Run | None = None,
    *,
    seed: int = 0,
    destinations: int | None = None,
    places: ArrayLike | None = None,
    junctions: Sequence[Junction] | None = None,
) -> tuple[Decisions, dict[str, Any]]:
    """Each state's score and traffic, the decision points, and figures for a report.

    `destinations` is how many to sample; by default all, up to `EXACT_STATES` states. States with
    one label in `places`, such as a cell in any heading, are one destination; -1 is never one.
    Without `junctions`, they are found by counting moves.
    """
    if graph.state_count * graph.action_count**2 > MAX_TURNS:
        message = f"routes needs states × actions² to be at most {MAX_TURNS:,}"
        raise LimitExceeded("GRAPH_TOO_LARGE", message)
    if destinations is not None and destinations < 1:
        raise InvalidInput("BAD_SETTING", f"destinations must be 1 or more, not {destinations}")
    pool = Destinations(graph, places)

    if junctions is None:
        junctions = graph_junctions(graph.successors)
    if junctions is None:
        gates, centres = Gates.of_states(graph), np.arange(graph.state_count)
    else:
        gates = Gates.of_junctions(graph.successors, junctions)
        centres = np.array([junction.states[0] for junction in junctions], np.intp)
    if destinations is None:
        work = _SCORING_WORK if gates.mostly_single else _WIDE_SCORING_WORK
        affordable = max(work // graph.state_count, _FEWEST_SEARCHES)
        destinations = pool.most if graph.state_count <= EXACT_STATES else affordable
    searches = min(destinations, pool.most)
    learner = _Learner(graph, gates, pool, run or Run(), seed)
    learner.learn_default()
    score, passing, traffic = (a.astype(np.float32) for a in learner.measure(searches, centres))
    if junctions is None:
        points = decision_points(graph.successors, score, traffic)
        decisions = Decisions(score, traffic, Places.at_states(points, traffic, graph.successors))
    else:
        found, chosen = ranked(junctions, score * passing, passing, graph.state_count)
        decisions = Decisions(np.append(score[chosen], np.float32(0))[found.labels], traffic, found)
    figures = {
        "destinations": searches,
        "exact": searches == pool.most,
        "rounds": learner.rounds,
        "bits_per_trip": float(score @ passing),
    }
    return decisions, figures


class _Learner:
    """The rounds of `routes`, which can stop after any search and resume there."""

    def __init__(self, graph: Graph, gates: Gates, pool: Destinations, run: Run, seed: int) -> None:
        self._graph, self._gates, self._pool, self._run, self._seed = graph, gates, pool, run, seed
        self._moves = BestMoves.empty(*graph.successors.shape)
        self._default, self.rounds = DefaultPolicy.uniform(), 0
        self._learning = gates.mostly_single
        self._clear()
        if saved := run.resume():
            self._learning, self.rounds, self._done = saved.meta["progress"]
            if self.rounds:
                table = saved.arrays["default"].copy()
                self._default = DefaultPolicy.of(gates, table, graph.successors.size)
            self._sums = TripSums(*(saved.arrays[name].copy() for name in TripSums._fields))

    def learn_default(self) -> None:
        """Set π₀ to the trips' turns, round after round, unless no best routes tie."""
        gates = self._gates
        searches = int(np.clip(_ROUND_WORK // self._graph.state_count, *_ROUND_SEARCHES))
        while self._learning:
            self._finish_round(min(searches, self._pool.most))
            tied = bool(self._sums.tie_entropy[gates.single].any())
            if tied:
                make_default_policy(gates, self._sums.flows)
                moves = self._graph.successors.size
                self._default = DefaultPolicy.of(gates, self._sums.flows, moves)
                self.rounds += 1
            self._learning = tied and self.rounds < _ROUNDS
            self._clear()

    def measure(self, searches: int, centres: ArrayLike) -> tuple[Float64s, Float64s, Float64s]:
        """Each place's score and traffic, and each state's traffic."""
        self._finish_round(searches)
        sums, weights = self._sums, self._pool.weights(searches)
        at_places = weights.take(np.asarray(centres))
        visits, entropy, least = visits_and_entropy(self._gates, sums.flows, 1 / at_places)
        nats = entropy - sums.tie_entropy
        nats[nats <= _ROUNDING * entropy] = 0
        if mirrored := self._mirrored(searches):
            # Sampling noise can hide a small difference. But one trip through each exit ends just
            # past it, and that trip has no tie.
            nats = np.maximum(nats, least)
        score = np.divide(nats / np.log(2), visits, out=np.zeros_like(nats), where=visits > 0)
        started = max(float(sums.started @ weights), 1)
        return score, visits * at_places / started, (1 + mirrored) * sums.visits * weights / started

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
        if self._mirrored(searches):
            add_return_trips(self._gates, self._sums.flows)

    def _push(self, goals: Int32s, tapered: bool) -> None:
        graph, moves, default, sums = self._graph, self._moves, self._default, self._sums
        labels, order = graph.dijkstra(goals)
        count = trips.list_moves(graph.successors, graph.costs, labels, order, moves)
        if count > len(order) - len(goals):
            trips.weigh_moves(moves, len(order), default, graph.action_count)
        else:  # Nothing ties.
            moves.trips[:count] = 1
        to_go = labels[order] if tapered else np.ones(len(order))
        trips.push_trips(moves, order, default, to_go, sums)
        trips.count_passages(moves, graph.successors, labels, default, to_go, self._gates, sums)
        sums.started[:] += (labels > 0) & (labels < np.inf)

    def _clear(self) -> None:
        flows = np.zeros(self._gates.offsets[-1], np.float32)
        by_state = np.zeros((2, self._graph.state_count))
        self._sums, self._done = TripSums(flows, np.zeros(len(self._gates.sizes)), *by_state), 0

    def _snapshot(self) -> Snapshot:
        meta = {"progress": [self._learning, self.rounds, self._done]}
        return Snapshot(meta, self._sums._asdict() | {"default": self._default.table})
