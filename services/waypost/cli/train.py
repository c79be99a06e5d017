"""`waypost train`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from waypost.cli.arguments import OUTPUT_FILE, SETTING, connect, json_option
from waypost.cli.output import note, print_json
from waypost.cli.report import print_report
from waypost.errors import InvalidInput

if TYPE_CHECKING:
    from waypost.model import Model

_OPTIONS = {"world", "name", "method", "seed", "request_id", "self"}


@click.command()
@click.argument("world")
@click.option("--out", type=OUTPUT_FILE, help="Train here, and write this model file.")
@click.option("--name", help="Train on a worker, and serve the model under this name.")
@click.option("--method", help="routes, options or abstraction. The default suits the world.")
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--set", "pairs", type=SETTING, multiple=True, help="A setting of the method.")
@click.option("--no-wait", is_flag=True, help="With --name: print the job and return at once.")
@json_option
def train(
    world: str,
    out: Path | None,
    name: str | None,
    method: str | None,
    seed: int,
    pairs: tuple[tuple[str, Any], ...],
    no_wait: bool,
    as_json: bool,
) -> None:
    """Learn a model of a WORLD: a map, a log or a Gymnasium id."""
    settings = dict(pairs)
    for key in _OPTIONS & settings.keys():
        raise InvalidInput("UNKNOWN_SETTING", f"{key!r} is not a setting; see waypost train --help")
    if out is not None and name is None and not no_wait:
        _check_output(out)
        model = train_here(world, method, seed, settings)
        model.save(out)
        result = {"file": str(out), **model.report}
        for warning in result.get("warnings", ()):
            note(f"Warning: {warning}")
        for problem in result["problems"]:
            note(f"The model fails its report: {problem}")
    elif name is not None and out is None:
        from waypost.cli.progress import follow

        with connect() as client:
            job = client.train(world, name, method, seed, **settings)
            status = job.status() if no_wait else follow(job)
        result = {
            key: getattr(status, key) for key in ("id", "name", "state", "version", "problems")
        }
        for warning in status.warnings:
            note(f"Warning: {warning}")
        for problem in status.problems:
            note(f"{name}@{status.version} did not become latest: {problem}")
    else:
        raise click.UsageError("give either --out FILE, or --name NAME [--no-wait]")
    (print_json if as_json else print_report)(result)


def train_here(world: str, method: str | None, seed: int, settings: dict[str, Any]) -> "Model":
    from waypost.cli.progress import progress_run
    from waypost.methods import prepare
    from waypost.methods.opening import open_world

    training = prepare(open_world(world), method, seed, settings)
    with progress_run() as run:
        return training.run(run)


def _check_output(out: Path) -> None:
    """Find out now, not after the training."""
    if not out.parent.is_dir() or not os.access(out.parent, os.W_OK):
        raise InvalidInput("CANNOT_WRITE", f"cannot write {out}: no writable folder {out.parent}")
