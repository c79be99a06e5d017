"""`waypost plan`."""

from pathlib import Path
from typing import Any

import click

from waypost.cli.arguments import OUTPUT_FILE, POSITION, connect, fetch, is_file, json_option
from waypost.cli.output import note, print_fields, print_json, print_table

Numbers = tuple[float, ...]


# Unknown options pass as arguments, so that a position may start with a minus sign.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("model")
@click.argument("start", type=POSITION)
@click.argument("goal", type=POSITION)
@click.option("--via", type=POSITION, multiple=True, help="Pass here on the way; may repeat.")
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
@click.option("--png", type=OUTPUT_FILE, help="Draw the route over the heat map.")
@json_option
def plan(
    model: str, start: Numbers, goal: Numbers, png: Path | None, as_json: bool, **options: Any
) -> None:
    """Plan a route on a MODEL from START to GOAL, each written X,Y."""
    given = {name: value for name, value in options.items() if value}
    found: Any
    if is_file(model):
        local = fetch(model)
        found = local.plan(start, goal, **given)
    else:
        with connect() as client:
            found = client.plan(model, start, goal, **given)
    if png:
        from waypost.pictures.scores import draw_scores
        from waypost_client.models import pinned

        drawn = local if is_file(model) else fetch(pinned(model, found.version))
        draw_scores(drawn, png, found, options["obstacles"])
    if as_json:
        print_json(found)
    else:
        print_plan(found)
    if png:
        note(f"Drew {png}")


def print_plan(found: Any) -> None:
    summary = {"length": found.length, "cost": found.cost, "steps": len(found.actions)}
    print_fields(summary | {"decision points passed": len(found.decisions)})
    click.echo()
    if found.waypoints:
        rows = [(n, f"{x:.10g}", f"{y:.10g}", h) for n, (x, y, h) in enumerate(found.waypoints)]
        print_table(["waypoint", "x", "y", "heading"], rows)
    else:
        print_table(["position", "action"], zip(found.path, [*found.actions, None], strict=True))
