"""The `waypost` command. Its modules import the library only inside a command, to start fast."""

import io
import sys
from typing import NoReturn

import click

from waypost.cli import (
    demo,
    evaluate,
    graph,
    inspecting,
    jobs,
    models,
    planning,
    plot,
    report,
    rules,
    scores,
    secrets,
    serving,
    train,
)
from waypost.errors import WaypostError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="waypost")
def waypost() -> None:
    """Learn where the decisions are in a world; serve scores, abstract states and plans.

    A MODEL is a model file, or a served model: name, name@3 or name@alias.
    """


for command in (
    demo.demo,
    evaluate.evaluate,
    inspecting.inspect,
    jobs.jobs,
    models.models,
    graph.graph,
    planning.plan,
    plot.plot,
    report.report,
    rules.rules,
    scores.scores,
    secrets.secrets,
    serving.serve,
    serving.up,
    serving.worker,
    train.train,
):
    waypost.add_command(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file's name need not be valid text.
        sys.stdout.reconfigure(errors="surrogateescape")
    try:
        waypost(prog_name="waypost", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except WaypostError as error:
        _fail(f"{error.message} [{error.reason}]", 1)
    except click.Abort:
        _fail("interrupted", 130)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"waypost: {' '.join(message.split())}", err=True)
    sys.exit(status)
