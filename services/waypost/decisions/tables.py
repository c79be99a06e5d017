"""Tables of turns: states × last action × next action. They hold flows, or the default policy."""

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Float64s, Int32s
from waypost.compiled import compiled
from waypost.snapshot import Arrays

TurnTable = NDArray[np.float32]

UNIFORM: TurnTable = np.empty((0, 0, 0), np.float32)
"""Stands for the default policy that finds all actions equally likely."""

_SMOOTHING = 1e-3  # The share of π₀ that stays uniform, so that no best move is ruled out.


@compiled
def make_default_policy(flows: TurnTable) -> None:
    """Turn flows into π₀, in place."""
    actions = flows.shape[2]
    for state in range(len(flows)):
        for last in range(actions):
            total = 0.0
            for action in range(actions):
                total += flows[state, last, action]
            scale = (1 - _SMOOTHING) / total if total else 0.0
            even = (_SMOOTHING if total else 1.0) / actions
            for action in range(actions):
                flows[state, last, action] = flows[state, last, action] * scale + even


@compiled
def add_return_trips(flows: TurnTable, opposite: Int32s) -> None:
    """Count each turn again as the trip's reverse makes it."""
    for turns in flows:
        for last in range(len(opposite)):
            for back in range(last + 1):
                there, home = (last, opposite[back]), (back, opposite[last])
                turns[there] = turns[home] = turns[there] + turns[home]


@compiled
def visits_and_entropy(flows: TurnTable, caps: Float64s) -> tuple[Float64s, Float64s, Float64s]:
    """For each state: its trips, their nats of H(next action | state, last action), and the part of
    that which falls on at most `caps[state]` of each turn's trips."""
    visits, entropy, capped = np.zeros(len(flows)), np.zeros(len(flows)), np.zeros(len(flows))
    for state in range(len(flows)):
        for last in range(flows.shape[1]):
            total = 0.0
            for action in range(flows.shape[2]):
                total += flows[state, last, action]
            for action in range(flows.shape[2]):
                flow = np.float64(flows[state, last, action])
                if flow > 0:
                    surprisal = np.log(total / flow)
                    entropy[state] += flow * surprisal
                    capped[state] += min(flow, caps[state]) * surprisal
            visits[state] += total
    return visits, entropy, capped


def packed(table: TurnTable) -> Arrays:
    """For a checkpoint. Most turns are never made, and each of those takes a bit or so here."""
    rest, actions = table.reshape(-1), max(table.shape[2], 1)
    fillers = np.array([0, _SMOOTHING / actions, 1 / actions], np.float32)
    arrays: Arrays = {"shape": np.array(table.shape), "fillers": fillers}
    for index, filler in enumerate(fillers):
        differs = rest != filler
        arrays[f"differs{index}"] = np.packbits(differs)
        rest = rest if differs.all() else rest[differs]
    return arrays | {"rest": rest}


def unpacked(arrays: Arrays) -> TurnTable:
    table = np.empty(arrays["shape"], np.float32)
    unset = np.ones(table.shape, bool)
    for index, filler in enumerate(arrays["fillers"]):
        table[unset] = filler
        unset[unset] = np.unpackbits(arrays[f"differs{index}"], count=np.count_nonzero(unset))
    table[unset] = arrays["rest"]
    return table
