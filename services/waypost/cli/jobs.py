"""`waypost jobs`."""

from typing import TYPE_CHECKING

import click

from waypost.cli.arguments import connect, json_option
from waypost.cli.output import print_fields, print_json, print_table, show_time

if TYPE_CHECKING:
    from waypost_client import JobStatus


@click.group(invoke_without_command=True)
@click.option("--limit", type=click.IntRange(0), default=50, show_default=True)
@json_option
@click.pass_context
def jobs(context: click.Context, limit: int, as_json: bool) -> None:
    """List training jobs, newest first; or show, watch or cancel one."""
    if context.invoked_subcommand:
        return
    with connect() as client:
        found = client.jobs(limit)
    if as_json:
        print_json(found)
    else:
        rows = [(j.id, j.name, j.method, show_time(j.created), j.state, _detail(j)) for j in found]
        print_table(["job", "model", "method", "created", "state", "detail"], rows)


@jobs.command()
@click.argument("job")
@json_option
def show(job: str, as_json: bool) -> None:
    """Show a JOB as it is now."""
    with connect() as client:
        _print(client.job(job).status(), as_json)


@jobs.command()
@click.argument("job")
@json_option
def watch(job: str, as_json: bool) -> None:
    """Follow a JOB until it ends."""
    from waypost.cli.progress import follow

    with connect() as client:
        handle = client.job(job)
        handle.status()  # Following would wait for ever for a service that is not there.
        _print(follow(handle), as_json)


@jobs.command()
@click.argument("job")
@json_option
def cancel(job: str, as_json: bool) -> None:
    """Stop a JOB."""
    with connect() as client:
        _print(client.job(job).cancel(), as_json)


def _print(status: "JobStatus", as_json: bool) -> None:
    if as_json:
        print_json(status)
    else:
        print_fields(vars(status) | {"created": show_time(status.created)})


def _detail(job: "JobStatus") -> str:
    if job.state == "running" and job.total:
        return f"{job.stage} {job.done / job.total:.0%}"
    if job.version:
        return f"version {job.version}" + (", not latest" if job.problems else "")
    return job.error_message or ""
