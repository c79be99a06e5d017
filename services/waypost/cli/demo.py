"""`waypost demo`."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from waypost.cli.arguments import connect
from waypost.cli.output import note
from waypost.cli.scores import print_points
from waypost.cli.train import train_here
from waypost.errors import InvalidInput, NotFound

if TYPE_CHECKING:
    from waypost.model import Model

FLOOR_PLAN = Path(__file__).with_name("floor_plan.txt")
START, GOAL = (1, 20), (74, 6)
_TOP = 5


@click.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="waypost-demo",
    show_default=True,
    help="The folder for the model and its pictures.",
)
def demo(out: Path) -> None:
    """Start a private stack, train on a floor plan, query it, draw it, and stop."""
    from waypost.navigation.wording import describe
    from waypost.pictures.scores import draw_scores
    from waypost.stack.redis_server import find_redis_server

    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidInput("CANNOT_WRITE", f"cannot make {out}: {error.strerror}") from None
    points: Sequence[Any]
    try:
        find_redis_server()
    except NotFound as error:
        note(f"Running in one process, because {error}.")
        model = train_here(str(FLOOR_PLAN), None, 0, {})
        points, plan = model.decision_points(_TOP), model.plan(START, GOAL)
    else:
        model, points, plan = _through_the_services()

    click.echo("\nThe strongest decision points:")
    print_points(points)
    click.echo(f"\nA plan from {START} to {GOAL}:")
    for line in describe(plan.turns, plan.length, "cells"):
        click.echo(f"  {line}")
    model.save(out / "office.waypost")
    draw_scores(model, out / "scores.png")
    draw_scores(model, out / "route.png", plan)
    click.echo(f"\nWrote office.waypost, scores.png and route.png in {out}")


def _through_the_services() -> tuple["Model", Sequence[Any], Any]:
    from waypost.cli.progress import follow
    from waypost.model import from_bytes
    from waypost.stack.running import private_env, running

    note("Starting Redis, a worker and the three services...")
    env = private_env() | {"WAYPOST_LOG_LEVEL": "error"}
    with (
        tempfile.TemporaryDirectory(prefix="waypost-demo-") as data,
        running(Path(data), env) as stack,
        connect(**stack.addresses(), token="", ca_file="") as client,
    ):
        note("Training (a first run also compiles the inner loops)...")
        follow(client.train(FLOOR_PLAN, name="office"))
        points, plan = client.decision_points("office", _TOP), client.plan("office", START, GOAL)
        return from_bytes(client.export_model("office")), points, plan
