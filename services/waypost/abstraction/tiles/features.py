"""What a rule may ask about a state.

A state is a row of codes: the tiles in reading order, and then one for each number beside the
picture. Its *facts* are the codes around the agent, and whether each code occurs at all.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Float64s, Int64s
from waypost.compiled import compiled

Codes = NDArray[np.uint8]

OUTSIDE, UNSEEN = 0, 1
"""The codes of what lies off the grid, and of a tile that is newer than the rule."""
REACH = 8
"""How far along its row and column a tile sees each code. All round, it sees two tiles far."""

OFFSET, RAY, SIDE = range(3)
DIRECTIONS = (0, 1), (1, 0), (0, -1), (-1, 0)
_NEAR = [(y, x) for y in range(-2, 3) for x in range(-2, 3) if y and x]
_CROSS = [(y * far, x * far) for far in range(1, REACH + 1) for y, x in DIRECTIONS]
LOCAL = np.array(
    [(OFFSET, y, x) for y, x in _CROSS + _NEAR]
    + [(RAY, y, x) for y, x in DIRECTIONS]
    + [(SIDE, 1, 0), (SIDE, 0, 1)]
)
"""A tile's own features: the code at an offset, the first other code in a direction, and the side
on which the agent is."""
AROUND = np.array([(0, 0), *_CROSS[:8]])
"""Offsets from the agent."""


class Shape(NamedTuple):
    rows: int
    columns: int


def tile_costs(codes: int) -> Float64s:
    """The nats that naming each of a tile's features takes. Nearer ones are likelier to matter."""
    local = np.where(LOCAL[:, 0] == OFFSET, 2 * np.log(1 + np.abs(LOCAL[:, 1:]).sum(1)), 3)
    return 1 + np.concatenate([local, 2 + _fact_costs(codes)])


def step_costs(codes: int) -> Float64s:
    """Likewise for a step: its action, each code's change in number, the facts after and before."""
    facts = _fact_costs(codes)
    return 3 + np.concatenate([[0], np.full(codes, 1.0), facts + 0.5, facts + 0.6])


def _fact_costs(codes: int) -> Float64s:
    return np.concatenate([np.log(2 + np.abs(AROUND).sum(1)), np.full(codes, 1.5)])


@compiled
def code_at(state: Codes, shape: Shape, y: int, x: int) -> int:
    return state[y * shape.columns + x] if 0 <= y < shape.rows and 0 <= x < shape.columns else 0


@compiled
def count_codes(state: Codes, is_agent: NDArray[np.bool_], counts: Int64s) -> int:
    """Fills `counts`. Gives the agent's tile, or -1."""
    counts[:] = 0
    agent = -1
    for tile in range(len(state)):
        counts[state[tile]] += 1
        if is_agent[state[tile]]:
            agent = tile
    return agent


@compiled
def write_facts(state: Codes, shape: Shape, agent: int, counts: Int64s, facts: Codes) -> None:
    y, x = divmod(agent, shape.columns)
    for i in range(len(AROUND)):
        facts[i] = code_at(state, shape, y + AROUND[i, 0], x + AROUND[i, 1]) if agent >= 0 else 0
    for code in range(len(counts)):
        facts[len(AROUND) + code] = counts[code] > 0


@compiled
def local_feature(state: Codes, shape: Shape, agent: int, tile: int, feature: int) -> int:
    if tile >= shape.rows * shape.columns:
        return OUTSIDE
    kind, down, across = LOCAL[feature, 0], LOCAL[feature, 1], LOCAL[feature, 2]
    y, x = divmod(tile, shape.columns)
    if kind == SIDE:
        gap = agent // shape.columns - y if down else agent % shape.columns - x
        return 0 if agent < 0 else 1 + (gap >= 0) + (gap > 0)
    code = code_at(state, shape, y + down, x + across)
    while kind == RAY and code == state[tile] and code != OUTSIDE:
        y, x = y + down, x + across
        code = code_at(state, shape, y + down, x + across)
    return code


@compiled
def describe(
    states: Codes, shape: Shape, is_agent: NDArray[np.bool_]
) -> tuple[Int64s, Int64s, Codes]:
    """Each state's agent, counts of codes and facts."""
    agents = np.zeros(len(states), np.int64)
    counts = np.zeros((len(states), len(is_agent)), np.int64)
    facts = np.zeros((len(states), len(AROUND) + len(is_agent)), np.uint8)
    for i in range(len(states)):
        agents[i] = count_codes(states[i], is_agent, counts[i])
        write_facts(states[i], shape, agents[i], counts[i], facts[i])
    return agents, counts, facts


@compiled
def local_features(
    states: Codes, shape: Shape, agents: Int64s, rows: Int64s, tiles: Int64s
) -> Codes:
    """A row for each of `tiles`, in the state that `rows` names."""
    found = np.zeros((len(rows), len(LOCAL)), np.uint8)
    for i in range(len(rows)):
        state = states[rows[i]]
        for feature in range(len(LOCAL)):
            found[i, feature] = local_feature(state, shape, agents[rows[i]], tiles[i], feature)
    return found
