"""Unroll a rule from one state into the states that can follow it."""

import heapq
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.tiles.features import AROUND, Codes, Shape, count_codes, write_facts
from waypost.abstraction.tiles.rule import Forest, Rule, apply_rule, outcome_leaf
from waypost.arrays import Float64s, Int32s, Int64s
from waypost.compiled import compiled

UNKNOWN = -1
"""The next state and the leaf of a step that was not unrolled, or in which the rule would double
the agent or lose it."""
FINAL = 0.5
"""The search goes no further than a step that is this likely to end the episode."""

_NOVELTY_BITS = 24
_STATE_BITS = 24


@dataclass(frozen=True, eq=False)
class Unrolled:
    """State 0 is the start."""

    states: Codes
    successors: Int32s
    """states × actions."""
    leaves: Int32s
    """states × actions: where each step falls in the rule's tree of outcomes."""
    arrivals: Int32s
    """The step, as state × actions + action, that first led to each state."""
    found: bool
    """Whether the search stopped at what it sought. If that is a goal, it is the last state."""
    complete: bool

    def ending(self, rule: Rule) -> Float64s:
        """For each state, the chance that the episode ended on the step that first led there."""
        return np.append(0, rule.ends[self.leaves.ravel()[self.arrivals[1:]]])

    def path_to(self, state: int) -> tuple[list[int], list[int]]:
        """The states from the start to `state`, and the actions between them."""
        states, actions = [state], []
        while state:
            state, action = divmod(int(self.arrivals[state]), self.successors.shape[1])
            states.append(state)
            actions.append(action)
        return states[::-1], actions[::-1]


def unroll(
    rule: Rule,
    shape: Shape,
    start: Codes,
    limit: int,
    goals: Codes | None = None,
    wins: NDArray[np.bool_] | None = None,
    progress: Int64s | None = None,
) -> Unrolled:
    """At most `limit` states, until one has the tiles of a goal, or a step's leaf is in `wins`.

    The order is breadth first. Given each leaf's `progress`, it is best-first width search
    (Lipovetzky and Geffner, 2017): first come states in which a tile, or else a pair of tiles, is
    new for their progress; then those with the most progress or the fewest tiles unlike a goal's.
    """
    leaves = len(rule.outcome)
    return Unrolled(
        *_unroll(
            rule.forest,
            rule.outcome,
            rule.ends,
            np.zeros(leaves, bool) if wins is None else wins,
            np.zeros(leaves, np.int64) if progress is None else progress,
            progress is not None,
            shape,
            start.copy(),
            np.zeros((0, len(start)), np.uint8) if goals is None else goals.copy(),
            limit,
        )
    )


@compiled
def mixed(key: int) -> int:
    """A hash of 64 bits."""
    key = (key + 1) * 0x2545F4914F6CDD1D
    key = (key ^ (key >> 29)) * 0x1B03738712FAD5C9
    return key ^ (key >> 32)


@compiled
def _unlike(state: Codes, goals: Codes, tiles: int, is_agent: NDArray[np.bool_]) -> int:
    """0 at a goal. Otherwise 1 + the fewest tiles that differ from one, the agent's aside."""
    least = tiles + 1 if len(goals) else 1
    for goal in range(len(goals)):
        count, differs = 0, 0
        for tile in range(tiles):
            if state[tile] != goals[goal, tile]:
                differs = 1
                count += not (is_agent[state[tile]] or is_agent[goals[goal, tile]])
        least = min(least, count + differs)
    return least


@compiled
def _novelty(state: Codes, start: Codes, context: int, seen: Codes, atoms: Int64s) -> int:
    """0 if a tile that differs from the start is new in this context, 1 if a pair is, else 2."""
    count, novelty, mask = 0, 2, len(seen) * 8 - 1
    for tile in range(len(state)):
        if state[tile] != start[tile] and count < len(atoms):
            atoms[count] = mixed(context + tile * 256 + state[tile])
            count += 1
    for i in range(count):
        for j in range(i + 1):
            bit = (atoms[i] + 3 * atoms[j] >> 2) & mask
            if not seen[bit >> 3] >> (bit & 7) & 1:
                seen[bit >> 3] |= 1 << (bit & 7)
                novelty = min(novelty, 0 if i == j else 1)
    return novelty


@compiled
def _unroll(
    forest: Forest,
    outcome: Int32s,
    ends: Float64s,
    wins: NDArray[np.bool_],
    progress: Int64s,
    best_first: bool,
    shape: Shape,
    start: Codes,
    goals: Codes,
    limit: int,
) -> tuple[Any, ...]:
    is_agent, actions, size = forest.is_agent, len(forest.roots), len(start)
    codes, tiles = len(is_agent), shape.rows * shape.columns
    states, keys = np.empty((limit, size), np.uint8), np.empty(limit, np.int64)
    successors, leaves = np.empty((limit, actions), np.int32), np.empty((limit, actions), np.int32)
    arrivals, made = np.empty(limit, np.int32), np.empty(limit, np.int64)
    slots = 4
    while slots < 2 * limit:
        slots *= 2
    table = np.zeros(slots, np.int32)  # 1 + a state, by its key: a Zobrist hash of its tiles.
    seen = np.zeros(1 << _NOVELTY_BITS - 3 if best_first else 1, np.uint8)
    counts, after, change = (
        np.zeros(codes, np.int64),
        np.zeros(codes, np.int64),
        np.zeros(codes, np.int64),
    )
    facts, next_facts = (
        np.zeros(len(AROUND) + codes, np.uint8),
        np.zeros(len(AROUND) + codes, np.uint8),
    )
    state, following = start.copy(), start.copy()
    changed, atoms = np.zeros(size, np.int64), np.zeros(24, np.int64)
    for tile in range(size):
        states[0, tile] = start[tile]
    keys[0], arrivals[0], made[0], table[0] = 0, 0, 0, 1
    successors[0], leaves[0] = UNKNOWN, UNKNOWN
    count, queue = 1, [0]
    found = _unlike(start, goals, tiles, is_agent) == 0
    while len(queue) and not found and count + actions <= limit:
        at = heapq.heappop(queue) & (1 << _STATE_BITS) - 1
        for tile in range(size):
            state[tile] = following[tile] = states[at, tile]
        agent = count_codes(state, is_agent, counts)
        write_facts(state, shape, agent, counts, facts)
        for action in range(actions):
            changes = apply_rule(forest, state, shape, agent, facts, action, following, changed)
            key, moved, agents = keys[at], agent, 0
            change[:] = 0
            for i in range(changes):
                tile = changed[i]
                old, new = state[tile], following[tile]
                key ^= mixed(tile * 256 + old) ^ mixed(tile * 256 + new)
                change[old] -= 1
                change[new] += 1
                agents += int(is_agent[new]) - int(is_agent[old])
                if is_agent[new]:
                    moved = tile
            for code in range(codes):
                after[code] = counts[code] + change[code]
            write_facts(following, shape, moved if agents >= 0 else -1, after, next_facts)
            leaf = outcome_leaf(outcome, action, change, next_facts, facts)
            final = ends[leaf] >= FINAL
            if agent < 0 or agents == 0 or (agents < 0 and final):
                key ^= (
                    mixed(-2) * final
                )  # The same tiles are another state once the episode is over.
                leaves[at, action] = leaf
                slot = key & slots - 1
                while table[slot] and keys[table[slot] - 1] != key:
                    slot = slot + 1 & slots - 1
                unlike = 1 if table[slot] else _unlike(following, goals, tiles, is_agent)
                found = wins[leaf] or unlike == 0
                if not table[slot]:
                    for tile in range(size):
                        states[count, tile] = following[tile]
                    keys[count], arrivals[count] = key, at * actions + action
                    successors[count], leaves[count] = UNKNOWN, UNKNOWN
                    made[count], rank = made[at] + progress[leaf], 0
                    if best_first:
                        rank = context = unlike - made[count]
                        for code in range(codes):
                            context = mixed(context + (after[code] > 0 and not is_agent[code]))
                        rank += _novelty(following, start, context, seen, atoms) << 32
                    if not final:
                        heapq.heappush(queue, (rank << _STATE_BITS) + count)
                    count += 1
                    table[slot] = count
                successors[at, action] = table[slot] - 1
            for i in range(changes):
                following[changed[i]] = state[changed[i]]
            if found:
                break
    complete = not (found or len(queue))
    return states[:count], successors[:count], leaves[:count], arrivals[:count], found, complete
