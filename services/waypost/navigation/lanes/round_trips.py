"""Restore the way back where one-way zones have taken it from a network."""

from scipy.sparse.csgraph import connected_components

from waypost.deadline import check_deadline
from waypost.mdp import Graph
from waypost.navigation.lanes.costmap import Line, at, cell_of
from waypost.navigation.lanes.fitting import lay_along
from waypost.navigation.lanes.network import Network

_MOST_REPAIRS = 50  # Each searches the whole floor.


def restore_round_trips(network: Network) -> None:
    """For each one-way lane with no way back, lay one along the floor's best route, if it fits."""
    costmap, floor = network.costmap, network.costmap.floor
    if floor.against is None:
        return
    graph = Graph(
        floor.successors(), floor.move_lengths, at(costmap.costs, floor.cells).clip(1, 1e3)
    )
    tried: set[Line] = set()
    while len(tried) < _MOST_REPAIRS and (lanes := _without_way_back(network) - tried):
        check_deadline()
        tried.add(lane := min(lanes))
        start, end = (int(floor.state_of[cell_of(node)]) for node in lane)
        if min(start, end) >= 0 and (route := graph.search(end, start)):
            lay_along(network, floor.cells[route.states].astype(float))


def _without_way_back(network: Network) -> set[Line]:
    _, labels = connected_components(network.matrix(), connection="strong")
    piece = dict(zip(network.neighbours, labels, strict=True))
    between = [(one, other) for one, other in network.lanes if piece[one] != piece[other]]
    return {lane if network.ways(*lane)[0] else (lane[1], lane[0]) for lane in between}
