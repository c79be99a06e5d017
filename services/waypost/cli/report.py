"""`waypost report`."""

import pkgutil
from pathlib import Path
from typing import Any

import click

from waypost.cli.arguments import OUTPUT_FILE, connect, fetch, is_file, json_option
from waypost.cli.output import note, print_fields, print_json, show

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
@click.option("--state", type=int, help="Show what one learned state stands for, instead.")
@json_option
def report(model: str, state: int | None, as_json: bool, **pictures: Path | None) -> None:
    """Show how a MODEL was made, and whether to trust it."""
    if state is not None:
        from waypost.abstraction.inspection import spelled

        found = fetch(model).describe_state(state)
        fields = found if as_json else {name: spelled(values) for name, values in found.items()}
    elif is_file(model):
        fields = fetch(model).report
    else:
        with connect() as client:
            fields = client.report(model)
    (print_json if as_json else print_report)(fields)
    if wanted := {name: path for name, path in pictures.items() if path}:
        local = fetch(model)
        for name, path in wanted.items():
            pkgutil.resolve_name(_PICTURES[name])(local, path)
            note(f"Drew {path}")


def print_report(fields: dict[str, Any]) -> None:
    """First the few lines that say how the model played, if it has them."""
    if isinstance(summary := fields.get("summary"), list):
        verdict = [f"Fails: {problem}" for problem in fields["problems"]] or ["Passes."]
        click.echo("\n".join(map(show, [*summary, *verdict, ""])))
    print_fields({name: value for name, value in fields.items() if name != "summary"})
