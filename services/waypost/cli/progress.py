"""A progress bar on standard error, for training here or on a worker."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from waypost.cli.output import note, show
from waypost.run import PrintedRun, Run
from waypost_client import Job, JobStatus


class ProgressRun(Run):
    """On a terminal, a bar. Elsewhere, lines of text."""

    def __init__(self, bar: progress.Progress) -> None:
        self._bar = bar
        self._task = bar.add_task("starting", total=None, figures="")
        self._lines = PrintedRun(note)

    def report(self, stage: str, done: float, total: float, **figures: float) -> None:
        if self._bar.disable:
            self._lines.report(stage, done, total, **figures)
        if stage != self._bar.tasks[0].description:
            self._bar.reset(self._task, description=stage)
        text = "  ".join(f"{name} {show(float(value))}" for name, value in figures.items())
        self._bar.update(self._task, completed=done, total=total or None, figures=text)


@contextmanager
def progress_run() -> Iterator[ProgressRun]:
    console = Console(stderr=True)
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=20),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[figures]}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        yield ProgressRun(bar)


def follow(job: Job) -> JobStatus:
    """Show a job's progress until it ends. Raises unless it succeeded."""
    try:
        with progress_run() as run:
            for status in job.watch():
                stage = status.stage if status.state == "running" else "waiting for a worker"
                if not status.ended:
                    run.report(stage or "starting", status.done, status.total, **status.figures)
    except KeyboardInterrupt:
        note(f"The job goes on. To stop it: waypost jobs cancel {job.id}")
        raise
    status.raise_unless_succeeded()
    return status
