"""`waypost scores`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from waypost.cli.arguments import OUTPUT_FILE, POSITION, connect, fetch, is_file, json_option
from waypost.cli.output import note, print_json, print_table

_TOP_FOR_PEOPLE = 20


@click.command()
@click.argument("model")
@click.option("--at", "positions", type=POSITION, multiple=True, help="Score this position.")
@click.option("--all", "whole", is_flag=True, help="Give every state's score and traffic.")
@click.option(
    "--top",
    type=click.IntRange(0),
    help=f"How many decision points to list. [default: {_TOP_FOR_PEOPLE}; all with --json]",
)
@click.option("--png", type=OUTPUT_FILE, help="Draw the heat map with its decision points.")
@json_option
def scores(
    model: str,
    positions: tuple[tuple[float, ...], ...],
    whole: bool,
    top: int | None,
    png: Path | None,
    as_json: bool,
) -> None:
    """List a MODEL's decision points, or score positions, in bits a visit."""
    if bool(positions) + whole + (top is not None) > 1:
        raise click.UsageError("give only one of --at, --all and --top")
    if positions or whole:
        columns = _at(model, positions) if positions else _whole(model)
        if as_json:
            print_json(columns)
        else:
            print_table(list(columns), zip(*columns.values(), strict=True))
    elif as_json:
        print_json({"decision_points": _points(model, top)})
    else:
        print_points(_points(model, _TOP_FOR_PEOPLE if top is None else top))
    if png:
        from waypost.pictures.scores import draw_scores

        draw_scores(fetch(model), png)
        note(f"Drew {png}")


def print_points(points: Sequence[Any]) -> None:
    rows = [
        (rank, p.position, p.state, p.radius, len(p.exits), p.score, p.traffic)
        for rank, p in enumerate(points, start=1)
    ]
    print_table(
        ["rank", "position", "state", "radius", "exits", "bits a visit", "visits a trip"], rows
    )


def _points(model: str, limit: int | None) -> Sequence[Any]:
    if is_file(model):
        return fetch(model).decision_points(limit)
    with connect() as client:
        return client.decision_points(model, limit)


def _at(model: str, positions: Sequence[tuple[float, ...]]) -> dict[str, Sequence[Any]]:
    if is_file(model):
        local = fetch(model)
        states, found = local.abstract_states(positions), local.scores(positions)
    else:
        with connect() as client:
            located = client.locate(model, positions)
        states, found = located.states, located.scores
    return {"positions": positions, "states": states.tolist(), "scores": found.tolist()}


def _whole(model: str) -> dict[str, Sequence[Any]]:
    if is_file(model):
        local = fetch(model)
        found, traffic = local.decisions.score, local.decisions.traffic
        positions = local.positions(range(local.state_count))
    else:
        with connect() as client:
            whole = client.score_map(model)
        found, traffic, positions = whole.scores, whole.traffic, whole.positions
    places = [None] * len(found) if positions is None else list(map(tuple, positions.tolist()))
    return {"positions": places, "scores": found.tolist(), "traffic": traffic.tolist()}
