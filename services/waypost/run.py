"""What a learner and its caller say to each other while it runs."""

from collections.abc import Callable

from waypost.snapshot import Snapshot


class Run:
    """A learner's link to whoever started it. This base ignores progress and keeps nothing.

    `report` and `checkpoint` may raise to stop the learner, which lets the exception pass.
    """

    def report(self, stage: str, done: float, total: float, **figures: float) -> None:
        """Say how far `stage` has come. Cheap; call it at least once a second."""

    def checkpoint(self, snapshot: Callable[[], Snapshot]) -> None:
        """Offer the state to resume from. Cheap: `snapshot` is called only when a save is due."""

    def resume(self) -> Snapshot | None:
        """The last checkpoint that an earlier attempt saved, if there is one."""
        return None


class PrintedRun(Run):
    """Writes a line for each stage, and for each new return that a learner reports."""

    def __init__(self, write: Callable[[str], object]) -> None:
        self._write, self._shown = write, set[str]()

    def report(self, stage: str, done: float, total: float, **figures: float) -> None:
        line = f"{stage}..."
        if "return" in figures:
            line = f"{stage}: return {figures['return']:.4g} after {done:,.0f} steps"
        if line not in self._shown:
            self._shown.add(line)
            self._write(line)
