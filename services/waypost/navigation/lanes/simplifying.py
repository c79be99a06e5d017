"""Remove the nodes that add little, by collapsing lanes."""

import math

from waypost.deadline import check_deadline
from waypost.navigation.lanes.costmap import APART, Point, least
from waypost.navigation.lanes.network import Network

LONGEST = 1.9  # Spacings, for a lane that is not forced by the walls.
_FLAT = 0.95  # A bend is needless if the straight lane is this share of its length.


def simplify(network: Network, fixed: set[Point | None], seeded: set[Point]) -> None:
    """Later nodes give way to earlier ones. One that was `seeded` goes only if it is a bend.

    A dead end from a `fixed` node is one of its exits, and stays.
    """
    spacing = network.costmap.spacing
    for node in reversed([node for node in network.neighbours if node not in fixed]):
        check_deadline()
        around = sorted(network.neighbours[node], key=lambda other: math.dist(node, other))
        close = [other for other in around if math.dist(node, other) < APART * spacing]
        if node in seeded or (len(around) == 1 and around[0] in fixed):
            close = []
        if len(around) == 2 and not close:
            bent = sum(math.dist(node, other) for other in around)
            close = around[:1] if _FLAT * bent < math.dist(*around) < LONGEST * spacing else []
        for other in close:
            if _collapse(network, node, other):
                break


def _collapse(network: Network, node: Point, kept: Point) -> bool:
    """Move the lanes of `node` to its neighbour `kept`, if each is then about as good."""
    before = {other: network.ways(node, other) for other in network.neighbours[node]}
    moved = [other for other in before if other != kept and other not in network.neighbours[kept]]
    network.remove_node(node)
    added = []
    for other in moved:
        if _is_as_good(network, node, kept, other) and network.accepts(kept, other):
            network.add_lane(kept, other)
            added.append(other)
    if len(added) == len(moved) and all(
        network.ways(kept, other) in (ways, (True, True))
        for other, ways in before.items()
        if other != kept
    ):
        return True
    for other in added:
        network.remove_lane(kept, other)
    network.add_node(node)
    for other, ways in before.items():
        network.add_lane(node, other, ways)
    return False


def _is_as_good(network: Network, node: Point, one: Point, other: Point) -> bool:
    """Whether the line between two of a node's neighbours is as roomy and cheap, to a cell."""
    costmap = network.costmap
    room = min(least(costmap.room, *node, *end) for end in (one, other))
    wanted = min(room, costmap.comfort)
    cheap = costmap.cost(one, other) <= costmap.cost(one, node) + costmap.cost(node, other) + 1
    return cheap and least(costmap.room, *one, *other) >= wanted - 0.5
