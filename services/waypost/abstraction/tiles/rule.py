"""The rule of a tile world: what each tile becomes, what a step pays, and whether it ends."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.tiles.features import (
    AROUND,
    LOCAL,
    OFFSET,
    Codes,
    Shape,
    count_codes,
    describe,
    local_feature,
    write_facts,
)
from waypost.abstraction.tiles.trees import LEAF, check_trees, leaves_of
from waypost.arrays import Float64s, Int32s, Int64s, require
from waypost.compiled import compiled
from waypost.snapshot import Arrays


class Forest(NamedTuple):
    """The tiles' trees, as compiled code reads them."""

    is_agent: NDArray[np.bool_]
    roots: Int32s
    nodes: Int32s
    first_trigger: Int64s
    """By action × codes + code."""
    triggers: Int64s
    """Rows (down, across): with that action, the tile so far from one of that code may change."""


@dataclass(frozen=True, eq=False)
class Rule:
    is_agent: NDArray[np.bool_]
    """By code. A state has one such tile, if the world has an agent."""
    frequency: Float64s
    """How often each code occurs in a state."""
    roots: Int32s
    """actions × codes: the tree in `nodes` that gives such a tile's next code, or -1 to keep it."""
    nodes: Int32s
    outcome: Int32s
    """A tree over steps."""
    rewards: Float64s
    """The mean in each of its leaves."""
    ends: Float64s
    """The probability that the episode ends, in each of its leaves."""
    visits: Int64s
    """The steps that fell in each of its leaves."""

    @property
    def action_count(self) -> int:
        return len(self.roots)

    @cached_property
    def forest(self) -> Forest:
        """Most tiles never need their tree: each change needs some rare code at some offset."""
        found, codes = set[tuple[int, int, int]](), len(self.is_agent)
        nodes, local, frequency = self.nodes.tolist(), LOCAL.tolist(), self.frequency.tolist()
        for action, code in np.argwhere(self.roots >= 0).tolist():
            needed, paths = set(), [(int(self.roots[action, code]), (frequency[code], code, 0, 0))]
            while paths:
                node, rarest = paths.pop()
                feature, value, yes, no = nodes[node]
                if feature != LEAF:
                    paths.append((no, rarest))
                    if feature < len(local) and local[feature][0] == OFFSET and 0 < value < codes:
                        rarest = min(rarest, (frequency[value], value, *local[feature][1:]))
                    paths.append((yes, rarest))
                elif value != code:
                    needed.add(rarest)
            if sum(rarest[0] for rarest in needed) > frequency[code]:  # Then ask every such tile.
                needed = {(frequency[code], code, 0, 0)}
            found |= {(action * codes + other, -down, -across) for _, other, down, across in needed}
        rows = np.array(sorted(found), np.int64).reshape(-1, 3)
        first = np.searchsorted(rows[:, 0], np.arange(self.roots.size + 1))
        return Forest(self.is_agent, self.roots, self.nodes, first, rows[:, 1:].copy())

    def predict(self, states: Codes, shape: Shape, actions: Int64s) -> Codes:
        """The state that follows each."""
        return _predict(self.forest, states, shape, actions)

    def leaves(self, before: Codes, shape: Shape, actions: Int64s, after: Codes) -> Int64s:
        """Where each step falls in the tree of outcomes."""
        return leaves_of(self.outcome, step_features(self.is_agent, before, shape, actions, after))

    def arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        rule = cls(**{name: array.copy() for name, array in arrays.items()})
        codes, leaves = len(rule.is_agent), (len(rule.outcome),)
        require(rule.is_agent, np.bool_, (codes,), "agent's codes")
        require(rule.frequency, np.float64, (codes,), "codes' frequencies")
        require(
            rule.roots + 1,
            np.int32,
            (rule.action_count, codes),
            "rule's roots",
            len(rule.nodes) + 1,
        )
        check_trees(
            rule.nodes, rule.roots[rule.roots >= 0], len(LOCAL) + len(AROUND) + codes, codes
        )
        check_trees(rule.outcome, np.zeros(1, np.int32), 1 + 3 * codes + 2 * len(AROUND), 256)
        require(rule.rewards, np.float64, leaves, "rule's rewards")
        require(rule.ends, np.float64, leaves, "rule's ends")
        require(rule.visits, np.int64, leaves, "rule's counts")
        if not (2 < codes <= 256 and rule.visits.any() and (np.abs(rule.ends - 0.5) <= 0.5).all()):
            raise ValueError("the rule is malformed")
        return rule


@compiled
def apply_rule(
    forest: Forest,
    state: Codes,
    shape: Shape,
    agent: int,
    facts: Codes,
    action: int,
    following: Codes,
    changed: Int64s,
) -> int:
    """Alters `following`, `state`'s copy. Lists those tiles in `changed`; gives their count."""
    is_agent, roots, nodes, first_trigger, triggers = forest
    count, base = 0, action * len(is_agent)
    for source in range(len(state)):
        key = base + state[source]
        for trigger in range(first_trigger[key], first_trigger[key + 1]):
            tile, down, across = source, triggers[trigger, 0], triggers[trigger, 1]
            if down or across:
                y, x = source // shape.columns + down, source % shape.columns + across
                if not (0 <= y < shape.rows and 0 <= x < shape.columns):
                    continue
                tile = y * shape.columns + x
            node = roots[action, state[tile]]
            if node < 0 or following[tile] != state[tile]:
                continue
            while nodes[node, 0] != LEAF:
                feature = nodes[node, 0]
                if feature < len(LOCAL):
                    value = local_feature(state, shape, agent, tile, feature)
                else:
                    value = facts[feature - len(LOCAL)]
                node = nodes[node, 2] if value == nodes[node, 1] else nodes[node, 3]
            if nodes[node, 1] != state[tile]:
                following[tile], changed[count] = nodes[node, 1], tile
                count += 1
    return count


@compiled
def _predict(forest: Forest, states: Codes, shape: Shape, actions: Int64s) -> Codes:
    following, changed = states.copy(), np.zeros(states.shape[1], np.int64)
    counts = np.zeros(len(forest.is_agent), np.int64)
    facts = np.zeros(len(AROUND) + len(counts), np.uint8)
    for i in range(len(states)):
        agent = count_codes(states[i], forest.is_agent, counts)
        write_facts(states[i], shape, agent, counts, facts)
        apply_rule(forest, states[i], shape, agent, facts, actions[i], following[i], changed)
    return following


def step_features(
    is_agent: NDArray[np.bool_], before: Codes, shape: Shape, actions: Int64s, after: Codes
) -> Codes:
    """What the outcome's tree is fitted on. `outcome_leaf` reads the same, one step at a time."""
    _, counts, facts = describe(before, shape, is_agent)
    _, next_counts, next_facts = describe(after, shape, is_agent)
    columns = actions[:, None], (next_counts - counts).clip(-2, 2) + 2, next_facts, facts
    return np.hstack(columns, dtype=np.uint8, casting="unsafe")


@compiled
def outcome_leaf(nodes: Int32s, action: int, change: Int64s, after: Codes, before: Codes) -> int:
    node = 0
    while nodes[node, 0] != LEAF:
        feature = nodes[node, 0] - 1
        if feature < 0:
            value = action
        elif feature < len(change):
            value = min(max(change[feature], -2), 2) + 2
        elif feature < len(change) + len(after):
            value = after[feature - len(change)]
        else:
            value = before[feature - len(change) - len(after)]
        node = nodes[node, 2] if value == nodes[node, 1] else nodes[node, 3]
    return node
