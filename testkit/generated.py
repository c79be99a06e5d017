"""Seeded floors and MDPs, for the solvers' benchmarks and tests."""

import numpy as np
from scipy import ndimage, sparse

from waypost.maps.floor import Floor
from waypost.maps.grid import GridMap
from waypost.navigation.navigator import graph_of


def floor_and_graph(free, moves=4):
    floor = Floor(GridMap.from_floor("generated", free, moves))
    return floor, graph_of(floor)


def maze(size, seed=0, loops=0.0):
    """`size` × `size` junctions, one cell wide. `loops` is the share of inner walls taken out."""
    random = np.random.default_rng(seed)
    free = np.zeros((2 * size + 1, 2 * size + 1), bool)
    trail, free[1, 1] = [(1, 1)], True
    while trail:
        row, column = trail[-1]
        around = [(row - 2, column), (row + 2, column), (row, column - 2), (row, column + 2)]
        ahead = [at for at in around if min(at) > 0 and max(at) < 2 * size and not free[at]]
        if not ahead:
            trail.pop()
            continue
        trail.append(step := ahead[random.integers(len(ahead))])
        free[step] = free[(row + step[0]) // 2, (column + step[1]) // 2] = True
    for walls in free[1:-1:2, 2:-1:2], free[2:-1:2, 1:-1:2]:
        walls |= random.random(walls.shape) < loops
    return free


def rooms(across, width=15, seed=0):
    """`across` × `across` square rooms, with a door somewhere in every wall between two."""
    random = np.random.default_rng(seed)
    pitch = width + 1
    free = np.ones((across * pitch - 1,) * 2, bool)
    free[width::pitch] = free[:, width::pitch] = False
    for view in free, free.T:
        for wall in range(width, len(free), pitch):
            view[wall, np.arange(across) * pitch + random.integers(width, size=across)] = True
    return free


def rubble(size, share=0.2, seed=0):
    """A square with `share` of its cells blocked at random, and only its largest region left."""
    labels, _ = ndimage.label(np.random.default_rng(seed).random((size, size)) >= share)
    return labels == 1 + np.bincount(labels.ravel())[1:].argmax()


def _matrix(successors, chances):
    """Transitions from arrays of states × actions × outcomes."""
    states, actions, outcomes = successors.shape
    first = np.arange(states * actions + 1, dtype=np.int32) * outcomes
    arrays = np.ravel(chances).copy(), successors.ravel().astype(np.int32), first
    matrix = sparse.csr_matrix(arrays, (states * actions, states))
    matrix.sum_duplicates()
    return matrix


def slippery(free, slip=0.2, seed=0):
    """A step costs 1 and veers to a side with probability `slip`. One cell absorbs, at no cost."""
    moves = floor_and_graph(free)[1].successors
    moves = np.where(moves < 0, np.arange(len(moves))[:, None], moves)
    goal = np.random.default_rng(seed).integers(len(moves))
    rewards = np.full(moves.shape, -1.0)
    moves[goal], rewards[goal] = goal, 0
    successors = np.stack([np.roll(moves, turn, axis=1) for turn in (0, 1, -1)], axis=2)
    chances = np.broadcast_to([1 - slip, slip / 2, slip / 2], successors.shape)
    return _matrix(successors, chances), rewards


def random_mdp(states, actions=4, outcomes=3, *, goals=0, within=None, seed=0):
    """Random successors, `within` that many states if given.

    With `goals`, that many states absorb and every other step costs 1. Otherwise every action has
    a random reward.
    """
    random = np.random.default_rng(seed)
    shape = states, actions, outcomes
    successors = random.integers(states, size=shape)
    if within:
        nearby = np.arange(states)[:, None, None] + random.integers(-within, within + 1, shape)
        successors = nearby % states
    rewards = np.full(shape[:2], -1.0) if goals else random.random(shape[:2])
    ends = random.choice(states, goals, replace=False)
    successors[ends], rewards[ends] = ends[:, None, None], 0
    return _matrix(successors, random.dirichlet(np.ones(outcomes), shape[:2])), rewards
