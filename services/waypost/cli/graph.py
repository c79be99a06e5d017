"""`waypost graph`."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click

from waypost.cli.arguments import OUTPUT_FILE, connect, fetch, is_file, json_option, rules_option
from waypost.cli.output import note, print_fields, print_json

Document = dict[str, Any]


@click.command()
@click.argument("model")
@click.option(
    "--format",
    "format_",
    type=click.Choice(["nav2", "rmf", "lif"]),
    default="nav2",
    help="GeoJSON for nav2_route (the default), YAML for Open-RMF, or VDA 5050's LIF.",
)
@click.option("--spacing", type=float, help="Between lanes on open floor. Less gives more nodes.")
@rules_option
@click.option("--out", type=OUTPUT_FILE, help="Write the graph to this file.")
@click.option("--png", type=OUTPUT_FILE, help="Draw the graph over the map.")
@json_option
def graph(
    model: str,
    format_: str,
    spacing: float | None,
    rules: Path | None,
    out: Path | None,
    png: Path | None,
    as_json: bool,
) -> None:
    """Build a MODEL's lane graph, for a fleet to drive on."""
    from waypost.atomic import write_atomically

    with _graphs(model, rules) as route_graph:
        geojson = route_graph(spacing=spacing)
        document = geojson if format_ == "nav2" else route_graph(format_, spacing=spacing)
    if out:
        write_atomically(out, _text(document, format_).encode())
        note(f"Wrote {out}")
    if png:
        from waypost.pictures.route_graph import draw_route_graph

        local = fetch(model, rules)
        draw_route_graph(local.layout(), geojson, png, local.rules())
        note(f"Drew {png}")
    for warning in geojson["metadata"]["warnings"]:
        note(f"Warning: {warning}")
    if as_json:
        print_json(document)
    else:
        print_fields(_counts(geojson))
        if not out and not png:
            note("Add --out FILE to write the graph, or --png FILE to draw it.")


@contextmanager
def _graphs(model: str, rules: Path | None) -> Iterator[Callable[..., Document]]:
    """A served model's graph comes from the service, which knows the site's rules."""
    if rules or is_file(model):
        yield fetch(model, rules).route_graph
    else:
        with connect() as client:
            yield partial(client.route_graph, model)


def _text(document: Document, format_: str) -> str:
    if format_ == "rmf":
        import yaml

        return yaml.safe_dump(document, default_flow_style=None, sort_keys=False)
    return json.dumps(document) + "\n"


def _counts(geojson: Document) -> dict[str, Any]:
    features = [feature["properties"] for feature in geojson["features"]]
    nodes = [feature["metadata"] for feature in features if "startid" not in feature]
    edges = [feature for feature in features if "startid" in feature]
    return {
        "nodes": len(nodes),
        "decision points": sum(node["decision_point"] for node in nodes),
        "lanes": len({frozenset((edge["startid"], edge["endid"])) for edge in edges}),
        "directed edges": len(edges),
        "narrow stretches": len({edge["metadata"].get("narrow") for edge in edges} - {None}),
        "pieces": geojson["metadata"]["pieces"],
        "spacing": geojson["metadata"]["spacing"],
    }
