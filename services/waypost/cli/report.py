"""`waypost report`."""

import pkgutil
from pathlib import Path

import click

from waypost.cli.arguments import OUTPUT_FILE, connect, fetch, is_file, json_option
from waypost.cli.output import note, print_fields, print_json

_PICTURES = {
    "gallery": "waypost.pictures.abstraction:draw_gallery",
    "state_graph": "waypost.pictures.abstraction:draw_state_graph",
    "options": "waypost.pictures.options:draw_options",
}


@click.command()
@click.argument("model")
@click.option("--gallery", type=OUTPUT_FILE, help="Draw sample observations of learned states.")
@click.option("--state-graph", type=OUTPUT_FILE, help="Draw the graph of learned states.")
@click.option("--options", type=OUTPUT_FILE, help="Draw learned options' trajectories and ends.")
@json_option
def report(model: str, as_json: bool, **pictures: Path | None) -> None:
    """Show how a MODEL was made, and whether to trust it."""
    if is_file(model):
        fields = fetch(model).report
    else:
        with connect() as client:
            fields = client.report(model)
    (print_json if as_json else print_fields)(fields)
    if wanted := {name: path for name, path in pictures.items() if path}:
        local = fetch(model)
        for name, path in wanted.items():
            pkgutil.resolve_name(_PICTURES[name])(local, path)
            note(f"Drew {path}")
