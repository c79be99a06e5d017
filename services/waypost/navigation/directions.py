"""The places that a route passes, the exit that it takes at each, and how a person would say so."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from waypost.arrays import Float32s, Int32s
from waypost.compiled import compiled
from waypost.decisions.result import Places
from waypost.maps.grid import GridMap
from waypost.navigation.plan import Position, Turn
from waypost.navigation.wording import DIRECTIONS, ordinal, spelled

_NAMES = tuple(DIRECTIONS)
_BOUNDS = tuple(map(math.radians, (-135, -60, -30, 30, 60, 135)))
_STRAIGHT = _NAMES.index("straight")


class _Layout(NamedTuple):
    """`Places` for the compiled code, in cells."""

    cells: Int32s
    labels: Int32s
    centres: Int32s
    radii: Float32s
    first_exit: Int32s
    exits: Int32s
    owners: Int32s
    """Each exit's place."""
    on_rim: NDArray[np.bool_]
    rim: Int32s
    """In order, with a state repeated if it is on several rims."""
    rim_exits: Int32s


class Directions:
    """`cells` has each state's (column, row) in `grid`."""

    def __init__(self, grid: GridMap, cells: NDArray[Any], places: Places) -> None:
        order, on_rim = np.argsort(places.rim, kind="stable"), np.zeros(len(cells), bool)
        on_rim[places.rim] = True
        owners = np.repeat(np.arange(len(places.centres), dtype=np.int32), places.exit_counts)
        arrays: list[NDArray[Any]] = [
            cells.astype(np.int32, copy=False),
            places.labels,
            places.centres,
        ]
        arrays += [places.radii / grid.resolution, places.first_exit, places.exits, owners]
        arrays += [on_rim, places.rim[order], places.rim_exits[order]]
        # Arrays from a file are read-only, for which the loops would be compiled again.
        self._layout = _Layout(*(np.require(array, requirements=["C", "W"]) for array in arrays))
        self._unit = grid.resolution
        self._places, self._exits = (
            list(zip(*grid.to_positions(cells[states]).T.tolist(), strict=True))
            for states in (places.centres[owners], places.exits)
        )

    def along(
        self, states: Int32s, ahead: float = 0.0, most: int = 1 << 30
    ) -> tuple[list[Position], list[Turn]]:
        """The first `most` places passed, and the turns. Distances count from `ahead`."""
        turns, lefts, rights = [], 0, 0
        passages = sorted(_passages(self._layout, states, most))[:most]
        for distance, way_out, kind, angle, rank, has_left, has_right in passages:
            direction, place, towards = _NAMES[kind], self._places[way_out], self._exits[way_out]
            if math.isnan(angle):
                direction, angle = "straight", 0.0
                instruction = f"set out towards {spelled(towards)}"
            elif rank:
                instruction = f"take the {ordinal(rank)} exit from the left"
            elif direction in ("left", "right") and (passed := lefts if angle > 0 else rights):
                instruction = f"take the {ordinal(passed + 1)} {direction}"
            else:
                instruction = DIRECTIONS[direction]
            onward = instruction == DIRECTIONS["straight"]
            lefts, rights = (lefts + has_left, rights + has_right) if onward else (0, 0)
            along = ahead + distance * self._unit
            turns.append(Turn(place, towards, direction, angle, along, instruction))
        return [turn.place for turn in turns], turns


@compiled
def _passages(layout: _Layout, states: Int32s, most: int) -> list[tuple[Any, ...]]:
    """A row for each place that a route goes through, from the rim of one exit to that of another.

    It has the distance to where the route is nearest the centre, the exit, its kind, and `_turn`.
    A route that starts inside a place goes through it unless the centre is already behind.
    If only the next place is asked for, one whose centre has been reached is behind too.
    """
    # The first entries only give the list and the dictionary their types.
    driven, rows = np.zeros(len(states)), [(0.0, np.int32(0), 0, 0.0, 0, False, False)]
    last_seen = {np.int32(-1): (np.int32(-1), 0)}  # By place: the exit, and the step.
    for step, state in enumerate(states):
        if len(rows) > most:
            break
        if step:
            driven[step] = driven[step - 1] + _apart(layout, states[step - 1], state)
        if not layout.on_rim[state]:
            continue
        for entry in range(np.searchsorted(layout.rim, state), len(layout.rim)):
            if layout.rim[entry] != state:
                break
            way_out = layout.rim_exits[entry]
            place = layout.owners[way_out]
            entrance, entered = last_seen.get(place, (np.int32(-1), 0))
            last_seen[place] = way_out, step
            if entrance == way_out or (entrance < 0 and layout.labels[states[0]] != place):
                continue
            centre, nearest, inside = layout.centres[place], entered, True
            for index in range(entered, step + 1):
                away = _apart(layout, states[index], centre)
                inside &= away <= 2 * layout.radii[place] + 1.5
                if away < _apart(layout, states[nearest], centre):
                    nearest = index
            sets_out = most > 1 and not _apart(layout, states[0], centre)
            if inside and (entrance >= 0 or 0 < nearest < step or sets_out):
                if entrance < 0 and nearest:
                    entrance = _nearest_other_exit(layout, states[0], way_out)
                angle, rank, left, right = _turn(layout, int(entrance), way_out)
                rows.append((driven[nearest], way_out, _kind(angle), angle, rank, left, right))
    return rows[1:]


@compiled
def _nearest_other_exit(layout: _Layout, state: int, way_out: int) -> np.int32:
    """The way by which one who stands in a place has most likely come."""
    place, nearest, least = layout.owners[way_out], -1, np.inf
    for way in range(layout.first_exit[place], layout.first_exit[place + 1]):
        away = _apart(layout, state, layout.exits[way])
        if way != way_out and away < least:
            nearest, least = way, away
    return np.int32(nearest)


@compiled
def _turn(layout: _Layout, entrance: int, way_out: int) -> tuple[float, int, bool, bool]:
    """The angle from an entrance to an exit, or NaN for one who sets out from the centre.

    Then the exit's rank from the left, or 0 if its direction names it alone; and whether the
    place has an exit to the left, and one to the right.
    """
    place = layout.owners[way_out]
    centre, ways = (
        layout.centres[place],
        range(layout.first_exit[place], layout.first_exit[place + 1]),
    )
    if entrance < 0:
        return math.nan, 0, False, False
    behind = layout.exits[entrance]
    angle, rank, alike = _angle(layout, behind, centre, layout.exits[way_out]), 0, 0
    left = right = False
    for way in ways:
        other = _angle(layout, behind, centre, layout.exits[way])
        if way != entrance:
            rank, alike = rank + (other >= angle), alike + (_kind(other) == _kind(angle))
            left, right = left or _kind(other) > _STRAIGHT, right or _kind(other) < _STRAIGHT
    return angle, rank if alike > 1 else 0, left, right


@compiled
def _angle(layout: _Layout, behind: int, centre: int, ahead: int) -> float:
    cells = layout.cells
    x, y = cells[centre, 0] - cells[behind, 0], cells[centre, 1] - cells[behind, 1]
    across, down = cells[ahead, 0] - cells[centre, 0], cells[ahead, 1] - cells[centre, 1]
    return math.atan2(y * across - x * down, x * across + y * down)  # Rows count downwards.


@compiled
def _kind(angle: float) -> int:
    """An index into `_NAMES`."""
    kind = 0
    for bound in _BOUNDS:
        kind += angle >= bound
    return kind


@compiled
def _apart(layout: _Layout, one: int, other: int) -> float:
    cells = layout.cells
    return math.hypot(cells[one, 0] - cells[other, 0], cells[one, 1] - cells[other, 1])
