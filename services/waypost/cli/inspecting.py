"""`waypost inspect`."""

import shutil
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from waypost.cli.arguments import OUTPUT_FILE, SETTING, fetch, json_option
from waypost.cli.output import note, print_fields, print_json, show

_LISTED_REGIONS = 5


@click.command()
@click.argument("world")
@click.option("--png", type=OUTPUT_FILE, help="Draw a map as Waypost reads it.")
@click.option("--set", "pairs", type=SETTING, multiple=True, help="fields, or env_kwargs.")
@json_option
def inspect(
    world: str, png: Path | None, pairs: tuple[tuple[str, Any], ...], as_json: bool
) -> None:
    """Show a WORLD's size and counts, how a log was read, or a preview of a map or a MiniGrid.

    A WORLD is a map, a log or a Gymnasium id. FILE.waypost or NAME@latest shows a model's map.
    """
    from waypost.maps.grid import GridMap
    from waypost.methods.opening import WorldSettings, open_world
    from waypost.pictures.sketch import sketch

    of_model = world.endswith(".waypost") or ("@" in world and not Path(world).suffix)
    opened = fetch(world).layout() if of_model else open_world(world)
    opened = WorldSettings.parse(dict(pairs)).apply(opened, remote=False)
    if png:
        from waypost.pictures.floors import draw_map

        if not isinstance(opened, GridMap):
            raise click.UsageError(f"--png draws a map, and {opened.name} is not one")
        draw_map(opened, png)
    if as_json:
        print_json(opened.describe())
    elif isinstance(opened, GridMap):
        print_fields(_for_people(opened.describe()))
        click.echo(f"\n{sketch(opened, shutil.get_terminal_size().columns)}")
        for warning in opened.describe()["warnings"]:
            note(warning)
    else:
        print_fields(opened.describe())
        if getattr(opened, "is_minigrid", False):
            click.echo(f"\n{_minigrid_preview(opened)}")
    if png:
        note(f"Drew {png}")


def _minigrid_preview(simulator: Any) -> str:
    """The layout of seed 0, in MiniGrid's own letters."""
    with closing(simulator.make()) as env:
        env.reset(seed=0)
        return env.unwrapped.pprint_grid()


def _for_people(facts: dict[str, Any]) -> dict[str, Any]:
    fields = {"name": facts["name"], "size": f"{facts['width']:,} x {facts['height']:,} cells"}
    if facts["origin"]:
        (left, right), (low, high) = facts["extent"]["x"], facts["extent"]["y"]
        fields["resolution"] = f"{facts['resolution']:g} m a cell"
        fields["origin"] = "x {:.10g}, y {:.10g}, yaw {:g}".format(*facts["origin"])
        fields["extent"] = f"x {left:.10g} to {right:.10g} m, y {low:.10g} to {high:.10g} m"
    fields |= {count: f"{facts[count]:,}" for count in ("moves", "free", "occupied", "unknown")}
    for count in ("free_with_cost", "keepout", "spawns"):
        if facts[count]:
            fields[count.replace("_", " ")] = f"{facts[count]:,}"
    fields["regions"] = f"{facts['regions']:,}"
    if facts["regions"] > 1:
        for rank, region in enumerate(facts["largest_regions"][:_LISTED_REGIONS], start=1):
            where = show(tuple(region["position"]))
            fields[f"  region {rank}"] = f"size {region['cells']:,}, with the cell at {where}"
    return fields
