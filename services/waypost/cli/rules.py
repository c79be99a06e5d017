"""`waypost rules`."""

from pathlib import Path
from typing import Any

import click

from waypost.cli.arguments import POSITION, connect, json_option
from waypost.cli.output import print_json, print_table, show_time


@click.group()
def rules() -> None:
    """Close zones, make them one-way or slow, and name stations, without retraining."""


@rules.command("list")
@click.argument("name")
@click.option("--json", "as_json", is_flag=True, help="Print GeoJSON, which `load` reads.")
def list_(name: str, as_json: bool) -> None:
    """List the rules in force for the model NAME."""
    with connect() as client:
        found = client.rules(name)
    if as_json:
        from waypost.navigation.rules import Rule
        from waypost.navigation.rules_geojson import to_geojson

        print_json(to_geojson(Rule(**vars(rule)) for rule in found) | {"revision": found.revision})
        return
    rows = [(r.name, r.kind, _where(r), r.heading, r.speed, _until(r.expires)) for r in found]
    print_table(["rule", "kind", "where", "heading", "speed", "until"], rows)
    click.echo(f"Revision {found.revision}")


@rules.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("name")
@click.argument("rule")
@click.argument("kind", type=click.Choice(["closed", "one_way", "speed", "station"]))
@click.argument("points", type=POSITION, nargs=-1, required=True)
@click.option("--heading", type=float, help="A one-way zone's direction, in radians.")
@click.option("--speed", type=float, help="A speed zone's limit, in the map's units a second.")
@click.option("--seconds", type=float, help="End the rule after this long.")
@json_option
def set_(name: str, rule: str, points: tuple[Any, ...], as_json: bool, **fields: Any) -> None:
    """Add or replace a RULE of the model NAME.

    POINTS are a zone's corners, each X,Y, or a station's X,Y or X,Y,HEADING.
    """
    fields |= {"pose": points[0]} if len(points) == 1 else {"polygon": points}
    with connect() as client:
        _done(client.set_rule(name, rule, **fields), as_json)


@rules.command()
@click.argument("name")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--replace", is_flag=True, help="Also delete every rule that is not in the file.")
@json_option
def load(name: str, file: Path, replace: bool, as_json: bool) -> None:
    """Set all the rules in a GeoJSON FILE for the model NAME, in one change."""
    from waypost.navigation.rules_geojson import read_rules

    with connect() as client:
        _done(client.set_rules(name, read_rules(file), replace=replace), as_json)


@rules.command()
@click.argument("name")
@click.argument("rule")
@json_option
def delete(name: str, rule: str, as_json: bool) -> None:
    """Delete a RULE of the model NAME."""
    with connect() as client:
        _done(client.delete_rule(name, rule), as_json)


def _where(rule: Any) -> str:
    if rule.pose:
        return ",".join(f"{number:g}" for number in rule.pose)
    x, y = zip(*rule.polygon, strict=True)
    return f"{len(x)} corners in {min(x):g},{min(y):g} to {max(x):g},{max(y):g}"


def _until(expires: float | None) -> str | None:
    return None if expires is None else show_time(expires)


def _done(revision: int, as_json: bool) -> None:
    print_json({"revision": revision}) if as_json else click.echo(
        f"Revision {revision} is in force"
    )
