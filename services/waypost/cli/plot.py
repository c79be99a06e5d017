"""`waypost plot`."""

from pathlib import Path

import click

from waypost.cli.arguments import OUTPUT_FILE, fetch
from waypost.cli.output import note


def _numbers(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]


@click.command()
@click.argument("model")
@click.option("--png", type=OUTPUT_FILE, required=True, help="The picture to write.")
@click.option("--axes", type=(int, int), default=(0, 1), help="Two positions in an observation.")
@click.option("--goal", type=_numbers, metavar="X,Y,...", help="A whole observation to head for.")
def plot(model: str, png: Path, axes: tuple[int, int], goal: list[float] | None) -> None:
    """Draw the decision points and values of a MODEL of vectors, on two of their coordinates."""
    from waypost.pictures.coordinates import draw_coordinates

    draw_coordinates(fetch(model), png, axes, None if goal is None else [goal])
    note(f"Drew {png}")
