"""What decision points are good for, beside as many random points, on each map given.

    python -m benchmarks.navigation.lane_decisions [MAP...]

`testkit/follower.py` defines the follower. The random points have the decision points' radii.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from benchmarks.navigation.sites import maps, trained
from testkit.follower import Follower
from testkit.lane_check import Lanes, Trips
from waypost.decisions.result import Decisions, Places
from waypost.navigation.lanes.build import lane_graph
from waypost.navigation.lanes.formats import nav2

CONTROLS = 3


def real_and_random(model):
    """The indices of the places in the largest region, then sets of as many of its states."""
    regions, points = model.navigator.floor.regions, model.decisions.points
    largest = np.flatnonzero(regions == np.bincount(regions).argmax())
    inside = np.flatnonzero(np.isin(points, largest))
    return inside, np.random.default_rng(0).choice(largest, (CONTROLS, len(inside)))


def following(model):
    floor, places = model.navigator.floor, model.decisions.places
    follower = Follower(Lanes(model.route_graph()), floor.grid)
    inside, controls = real_and_random(model)

    def outcome(sets):
        told = [follower.nodes_in(model.positions(states), places.radii[inside]) for states in sets]
        detours = np.concatenate([follower.detours(nodes) for nodes in told])
        arrived = np.isfinite(detours)
        return f"{arrived.mean():.1%}, {detours[arrived].mean() - 1:+.1%}, {np.mean(told):.0%}"

    return len(inside), outcome([places.centres[inside]]), outcome(controls)


def at_equal_nodes(model):
    """A control's spacing is bisected until it has about as many nodes."""
    floor, decisions = model.navigator.floor, model.decisions
    trips, real = Trips(floor, starts=20), lane_graph(floor, decisions)

    def control(states):
        places = Places.at_states(states.astype(np.int32), decisions.traffic)
        low, high, tried = real.spacing / 1.4, real.spacing * 1.4, []
        for _ in range(4):
            spacing = (low * high) ** 0.5
            tried.append(
                lane_graph(
                    floor, Decisions(decisions.score, decisions.traffic, places), (), spacing
                )
            )
            low, high = (
                (spacing, high) if len(tried[-1].nodes) > len(real.nodes) else (low, spacing)
            )
        return min(tried, key=lambda graph: abs(len(graph.nodes) - len(real.nodes)))

    def detour(graph):
        return trips.detours(Lanes(nav2(graph))).mean()

    controls = list(map(control, real_and_random(model)[1]))
    nodes, detours = np.mean([len(graph.nodes) for graph in controls]), list(map(detour, controls))
    return (
        f"{len(real.nodes)}, {detour(real):.3f}",
        f"{nodes:.0f}, {np.mean(detours):.3f} ± {np.std(detours, ddof=1):.3f}",
    )


if __name__ == "__main__":
    models = {Path(grid.name).stem: trained(grid) for grid in maps(sys.argv[1:])}
    print("Follower: trips that arrive, their mean detour, and the nodes at which it is told.\n")
    header = ["Map", "Points", "Decision points", "Random points"]
    print_table(header, ((name, *following(model)) for name, model in models.items()))
    print("\nLane graph: nodes and detour.\n")
    header.remove("Points")
    print_table(header, ((name, *at_equal_nodes(model)) for name, model in models.items()))
