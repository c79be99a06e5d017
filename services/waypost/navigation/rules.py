"""`Rule`: something that a site asks of its robots, and that can change without retraining."""

import math
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import shapely

from waypost.errors import InvalidInput, LimitExceeded
from waypost.maps.grid import MAX_COORDINATE

MAX_RULES = 1_000
MAX_VERTICES = 256
MAX_NAME_LENGTH = 128
MIN_SPEED = 0.001
MAX_SECONDS = 1e9
LATEST_EXPIRY = 1e11  # The year 5138. A greater number is a time in milliseconds.

FIELDS_OF_KIND = {
    "closed": ("polygon",),
    "one_way": ("polygon", "heading"),
    "speed": ("polygon", "speed"),
    "station": ("pose",),
}
FIELDS = ("kind", "polygon", "heading", "speed", "pose", "expires")

_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


@dataclass(frozen=True)
class Rule:
    """Lengths are in the map's units and frame, and angles in radians from x towards y."""

    name: str
    kind: str
    """`closed`, `one_way`, `speed` or `station`."""
    polygon: tuple[tuple[float, float], ...] = ()
    """A zone's corners, in order around it."""
    heading: float | None = None
    """The direction of travel in a one-way zone."""
    speed: float | None = None
    """The limit in a speed zone, in units a second."""
    pose: tuple[float, ...] | None = None
    """A station's (x, y) or (x, y, heading)."""
    expires: float | None = None
    """When the rule ends, in seconds since 1970 UTC."""

    def __post_init__(self) -> None:
        _check_name(self.name)
        try:
            for field, value in self._checked_fields().items():
                object.__setattr__(self, field, value)
        except ValueError as error:
            raise bad_rule(self.name, str(error)) from None

    def _checked_fields(self) -> dict[str, Any]:
        if not isinstance(self.kind, str) or self.kind not in FIELDS_OF_KIND:
            raise ValueError(f"kind must be one of {', '.join(FIELDS_OF_KIND)}")
        checked = {}
        for field, check in _CHECKS.items():
            value, needed = getattr(self, field), field in FIELDS_OF_KIND[self.kind]
            given = value is not None and not (isinstance(value, tuple | list) and not value)
            if given != needed and field != "expires":
                raise ValueError(f"a {self.kind} rule {'needs a' if needed else 'has no'} {field}")
            checked[field] = check(value) if given else (() if field == "polygon" else None)
        return checked

    @classmethod
    def parse(cls, name: str, /, **fields: Any) -> Self:
        """A rule from a user's fields, where `seconds` from now may stand for `expires`."""
        _check_name(name)
        seconds = fields.pop("seconds", None)
        for field in fields.keys() - FIELDS:
            known = ", ".join((*FIELDS, "seconds"))
            raise bad_rule(name, f"there is no field {field[:40]!r}; the fields are {known}")
        if seconds is not None:
            if fields.get("expires") is not None:
                raise bad_rule(name, "give seconds or expires, not both")
            if not _is_number(seconds) or not 0 < seconds <= MAX_SECONDS:
                raise bad_rule(name, f"seconds must be above 0, and at most {MAX_SECONDS:g}")
            fields["expires"] = time.time() + float(seconds)
        return cls(name, fields.pop("kind", ""), **fields)

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        others = {field: value for field, value in fields.items() if field != "name"}
        return cls.parse(fields.get("name", ""), **others)

    def to_json(self) -> dict[str, Any]:
        """The fields that are set."""
        fields = {field: getattr(self, field) for field in ("name", *FIELDS)}
        fields["polygon"] = [list(corner) for corner in self.polygon] or None
        fields["pose"] = self.pose and list(self.pose)
        return {field: value for field, value in fields.items() if value is not None}

    def in_force(self, now: float) -> bool:
        return self.expires is None or now < self.expires


def checked_rules(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """The rules of one site, by name."""
    by_name: dict[str, Rule] = {}
    for rule in rules:
        if not isinstance(rule, Rule):
            raise InvalidInput("BAD_RULE", f"each rule must be a Rule, not {type(rule).__name__}")
        if rule.name in by_name:
            raise bad_rule(rule.name, "two rules have this name")
        by_name[rule.name] = rule
        if len(by_name) > MAX_RULES:
            raise LimitExceeded("TOO_MANY_RULES", f"a site may have {MAX_RULES:,} rules")
    return tuple(by_name[name] for name in sorted(by_name))


def bad_rule(name: str, problem: str) -> InvalidInput:
    return InvalidInput("BAD_RULE", f"rule {name!r}: {problem}")


def _check_name(name: object) -> None:
    if (
        not isinstance(name, str)
        or not 0 < len(name) <= MAX_NAME_LENGTH
        or name != name.strip()
        or _CONTROL_CHARACTERS.search(name)
    ):
        form = f"1 to {MAX_NAME_LENGTH} characters, on one line and with no space at either end"
        raise InvalidInput("BAD_RULE", f"a rule needs a name of {form}")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _number(value: Any, what: str, low: float, high: float = MAX_COORDINATE) -> float:
    if not _is_number(value) or not low <= value <= high:
        raise ValueError(f"{what} must be a number from {low:g} to {high:g}")
    return float(value)


def _sequence(value: Any, lengths: range, problem: str) -> list[Any]:
    try:
        if len(value) in lengths and not isinstance(value, str | bytes | Mapping | set):
            return list(value)
    except TypeError:
        pass
    raise ValueError(problem)


def _coordinates(value: Any, lengths: range, problem: str) -> tuple[float, ...]:
    parts = _sequence(value, lengths, problem)
    return tuple(_number(part, "a coordinate", -MAX_COORDINATE) for part in parts)


def _heading(value: Any) -> float:
    if not _is_number(value) or not abs(value) <= math.tau + 0.01:
        raise ValueError("a heading must be in radians, from -2π to 2π")
    return float(value)


def _pose(value: Any) -> tuple[float, ...]:
    x, y, *heading = _coordinates(value, range(2, 4), "pose must be (x, y) or (x, y, heading)")
    return (x, y, *map(_heading, heading))


def _polygon(value: Any) -> tuple[tuple[float, ...], ...]:
    problem = f"polygon must be 3 to {MAX_VERTICES} corners, each (x, y)"
    given = _sequence(value, range(3, MAX_VERTICES + 2), problem)
    corners = [_coordinates(corner, range(2, 3), problem) for corner in given]
    while corners[1:] and corners[0] == corners[-1]:  # GeoJSON repeats the first corner.
        corners.pop()
    if not 3 <= len(corners) <= MAX_VERTICES:
        raise ValueError(problem)
    if not shapely.Polygon(corners).is_valid:
        raise ValueError("the polygon crosses itself or has no area; list its corners in order")
    return tuple(corners)


_CHECKS = {
    "polygon": _polygon,
    "heading": _heading,
    "speed": lambda value: _number(value, "speed", MIN_SPEED),
    "pose": _pose,
    "expires": lambda value: _number(value, "expires, in seconds since 1970,", 0, LATEST_EXPIRY),
}
