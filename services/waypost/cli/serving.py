"""`waypost up`, `waypost serve` and `waypost worker`."""

import os
import pkgutil
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from waypost.cli.output import note

if TYPE_CHECKING:
    from waypost.server.settings import ServiceName

_SERVICERS = {
    "training": "waypost.training.service:servicers",
    "inference": "waypost.inference:servicers",
    "planner": "waypost.planner:servicers",
}


@click.command()
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default="waypost-data",
    show_default=True,
    help="Where its own Redis keeps models and jobs.",
)
@click.option("--redis-url", help="Use this Redis instead. WAYPOST_REDIS_URL does the same.")
@click.option("--workers", type=click.IntRange(0), default=1, show_default=True)
def up(data: Path, redis_url: str | None, workers: int) -> None:
    """Run Redis, a worker and the three services until Ctrl-C. Prints "ready" once all serve."""
    from waypost.server.logs import configure_logs
    from waypost.server.settings import read_settings
    from waypost.stack.running import running

    env = os.environ | ({"WAYPOST_REDIS_URL": redis_url} if redis_url else {})
    configure_logs("up", read_settings(env).log_level)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), running(data, env, workers) as stack:
        note(", ".join(f"{name} on {where}" for name, where in stack.addresses().items()))
        click.echo("ready")
        while True:
            time.sleep(0.25)
            stack.raise_failure()


@click.command()
@click.argument("service", type=click.Choice(list(_SERVICERS)))
def serve(service: "ServiceName") -> None:
    """Run one service, set up by WAYPOST_* variables."""
    _use_one_thread_a_computation()
    from waypost.server import lifecycle
    from waypost.server.settings import read_settings

    lifecycle.serve(service, read_settings(), pkgutil.resolve_name(_SERVICERS[service]))


@click.command()
def worker() -> None:
    """Run one training worker, set up by WAYPOST_* variables."""
    _use_one_thread_a_computation()
    from waypost.server.settings import read_settings
    from waypost.training.worker import run_worker

    run_worker(read_settings())


def _use_one_thread_a_computation() -> None:
    """Requests and jobs already run side by side. This must come before numpy is imported."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")
