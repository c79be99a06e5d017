"""Rules as a GeoJSON FeatureCollection in the map's frame: zones are Polygons, stations Points."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from waypost.errors import InvalidInput
from waypost.files import WorldFile
from waypost.navigation.rules import Rule, bad_rule, checked_rules

MAX_FILE_BYTES = 16 << 20

_PROPERTIES = ("kind", "heading", "speed", "expires", "seconds")


def to_geojson(rules: Iterable[Rule]) -> dict[str, Any]:
    return {"type": "FeatureCollection", "features": [_feature(rule) for rule in rules]}


def from_geojson(content: Any) -> tuple[Rule, ...]:
    """The rules in a FeatureCollection or a Feature. Properties that no rule has are ignored."""
    features = _member(content, "features")
    if _member(content, "type") == "Feature":
        features = [content]
    elif _member(content, "type") != "FeatureCollection" or not isinstance(features, list):
        raise InvalidInput("BAD_RULE", "rules must be a GeoJSON FeatureCollection with features")
    return checked_rules(_rule(feature, number) for number, feature in enumerate(features, 1))


def read_rules(path: str | os.PathLike[str]) -> tuple[Rule, ...]:
    """The rules in a GeoJSON file."""
    file = WorldFile(Path(path))
    data = file.read(MAX_FILE_BYTES)
    try:
        content = json.loads(data, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InvalidInput("BAD_RULE", f"{file.name} is not valid JSON: {error}") from None
    try:
        return from_geojson(content)
    except InvalidInput as error:
        raise InvalidInput("BAD_RULE", f"{file.name}: {error.message}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"key {key[:40]!r} is given twice")
        members[key] = value
    return members


def _feature(rule: Rule) -> dict[str, Any]:
    properties = rule.to_json()
    if rule.pose:
        x, y, *heading = properties.pop("pose")
        properties |= {"heading": heading[0]} if heading else {}
        geometry = {"type": "Point", "coordinates": [x, y]}
    else:
        ring = properties.pop("polygon")
        geometry = {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def _rule(feature: Any, number: int) -> Rule:
    properties, geometry = _member(feature, "properties"), _member(feature, "geometry")
    name = _member(properties, "name")
    if not isinstance(name, str):
        raise InvalidInput("BAD_RULE", f"feature {number} needs a 'name' property that is text")
    # GIS tools write null for a column that only other features use.
    fields = {key: properties[key] for key in _PROPERTIES if properties.get(key) is not None}
    shape, coordinates = _member(geometry, "type"), _member(geometry, "coordinates")
    if shape == "MultiPolygon" and _has_one_part(coordinates):
        shape, coordinates = "Polygon", coordinates[0]
    if shape == "Point" and isinstance(coordinates, list) and len(coordinates) in (2, 3):
        fields["pose"] = coordinates[:2] + ([fields.pop("heading")] if "heading" in fields else [])
    elif shape == "Polygon" and _has_one_part(coordinates):
        fields["polygon"] = [_without_altitude(corner) for corner in coordinates[0]]
    else:
        raise bad_rule(name[:200], "its geometry must be a Point, or one Polygon without holes")
    return Rule.parse(name, **fields)


def _member(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None


def _has_one_part(coordinates: Any) -> bool:
    return isinstance(coordinates, list) and [type(part) for part in coordinates] == [list]


def _without_altitude(corner: Any) -> Any:
    return corner[:2] if isinstance(corner, list) and len(corner) == 3 else corner
