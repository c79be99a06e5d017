"""`waypost report`."""

from pathlib import Path

import click

from waypost.cli.arguments import OUTPUT_FILE, connect, fetch, is_file, json_option
from waypost.cli.output import note, print_fields, print_json


@click.command()
@click.argument("model")
@click.option("--gallery", type=OUTPUT_FILE, help="Draw sample observations of learned states.")
@click.option("--state-graph", type=OUTPUT_FILE, help="Draw the graph of learned states.")
@json_option
def report(model: str, gallery: Path | None, state_graph: Path | None, as_json: bool) -> None:
    """Show how a MODEL was made, and whether to trust it."""
    if is_file(model):
        fields = fetch(model).report
    else:
        with connect() as client:
            fields = client.report(model)
    (print_json if as_json else print_fields)(fields)
    if gallery or state_graph:
        from waypost.pictures.abstraction import draw_gallery, draw_state_graph

        local = fetch(model)
        for draw, path in ((draw_gallery, gallery), (draw_state_graph, state_graph)):
            if path:
                draw(local, path)
                note(f"Drew {path}")
