"""A route's turns as a person would say them."""

from collections.abc import Sequence

from waypost.navigation.plan import Position, Turn

DIRECTIONS = {
    "sharp right": "turn sharp right",
    "right": "turn right",
    "slight right": "bear right",
    "straight": "go straight on",
    "slight left": "bear left",
    "left": "turn left",
    "sharp left": "turn sharp left",
}
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")


def describe(turns: Sequence[Turn], length: float, units: str) -> list[str]:
    """A plan as sentences. Junctions where it goes straight on are only counted."""
    lines, driven, passed = [], 0.0, 0

    def onward(distance: float) -> str:
        whole = distance >= 10 or units == "cells"
        way = f"Go {distance:,.{0 if whole else 1}f} {'m' if units == 'metres' else units}"
        past = f", straight through {passed} junction{'s' * (passed > 1)}," if passed else ""
        return way.replace("Go 1 cells", "Go 1 cell") + past

    for turn in turns:
        if turn.instruction == DIRECTIONS["straight"]:
            passed += 1
            continue
        if turn.distance > driven:
            words = f"{onward(turn.distance - driven)} and {turn.instruction}"
            lines.append(f"{words} at {spelled(turn.place)}.")
        else:
            lines.append(f"At {spelled(turn.place)}, {turn.instruction}.")
        driven, passed = turn.distance, 0
    return [*lines, f"{onward(max(length - driven, 0))} to the goal."]


def spelled(position: Position) -> str:
    return "({:g}, {:g})".format(*(round(value, 1) + 0.0 for value in position))


def ordinal(number: int) -> str:
    if number <= len(_ORDINALS):
        return _ORDINALS[number - 1]
    endings = {} if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}
    return f"{number}{endings.get(number % 10, 'th')}"
