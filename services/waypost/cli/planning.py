"""`waypost plan`."""

from pathlib import Path
from typing import Any

import click

from waypost.cli.arguments import (
    OUTPUT_FILE,
    PLACE,
    POSITION,
    connect,
    fetch,
    is_file,
    json_option,
    rules_option,
)
from waypost.cli.output import note, print_fields, print_json, print_table

Place = tuple[float, ...] | str


# Unknown options pass as arguments, so that a position may start with a minus sign.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("model")
@click.argument("start", type=PLACE)
@click.argument("goal", type=PLACE)
@click.option("--via", type=PLACE, multiple=True, help="Pass here on the way; may repeat.")
@click.option(
    "--tolerance",
    type=click.FloatRange(0),
    help="Stop this near a goal or via point that cannot be reached.",
)
@click.option(
    "--obstacle",
    "obstacles",
    type=POSITION,
    multiple=True,
    metavar="X,Y[,RADIUS]",
    help="Keep clear of this disc; may repeat.",
)
@click.option("--spacing", type=float, help="List poses at most this far apart along the route.")
@rules_option
@click.option("--png", type=OUTPUT_FILE, help="Draw the route over the heat map.")
@json_option
def plan(
    model: str,
    start: Place,
    goal: Place,
    rules: Path | None,
    png: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Plan a route on a MODEL from START to GOAL, each X,Y or X,Y,HEADING or a station's name."""
    given = {name: value for name, value in options.items() if value not in (None, ())}
    found: Any
    if local := fetch(model, rules) if rules or is_file(model) else None:
        found = local.plan(start, goal, **given)
    else:
        with connect() as client:
            found = client.plan(model, start, goal, **given)
    if png:
        from waypost.pictures.scores import draw_scores
        from waypost_client.models import pinned

        drawn = local or fetch(pinned(model, found.version))
        draw_scores(drawn, png, found, options["obstacles"])
    if as_json:
        print_json(found)
    else:
        print_plan(found)
    if png:
        note(f"Drew {png}")


def print_plan(found: Any) -> None:
    summary = {"length": found.length, "cost": found.cost, "steps": len(found.actions)}
    summary |= {"seconds": found.duration} if found.waypoints else {}
    print_fields(summary | {"decision points passed": len(found.decisions)})
    click.echo()
    if found.waypoints:
        from waypost.navigation.wording import describe

        units = "cells" if isinstance(found.path[0][0], int) else "metres"
        click.echo("\n".join([*describe(found.turns, found.length, units), ""]))
    if found.way_out:
        note("The robot starts too near something, so the first line is its way out.")
    if found.poses:
        rows = [(n, f"{x:.10g}", f"{y:.10g}", h) for n, (x, y, h) in enumerate(found.poses)]
        print_table(["pose", "x", "y", "heading"], rows)
    elif found.waypoints:
        lines = enumerate(zip(found.waypoints, [*found.speeds, None], strict=True))
        table = [(n, f"{x:.10g}", f"{y:.10g}", h, speed) for n, ((x, y, h), speed) in lines]
        print_table(["waypoint", "x", "y", "heading", "speed"], table)
    else:
        print_table(["position", "action"], zip(found.path, [*found.actions, None], strict=True))
