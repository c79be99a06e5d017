"""Several learners in one run, each with its own checkpoints."""

from collections.abc import Callable
from dataclasses import dataclass

from waypost.run import Run
from waypost.snapshot import Snapshot


@dataclass
class Stage(Run):
    """Stage number `index` of `run`, whose last checkpoint was `saved`.

    The stages before the one that saved it are run again, and leave that checkpoint alone.
    """

    run: Run
    saved: Snapshot | None
    index: int

    def report(self, stage: str, done: float, total: float, **figures: float) -> None:
        self.run.report(stage, done, total, **figures)

    def checkpoint(self, snapshot: Callable[[], Snapshot]) -> None:
        def labelled() -> Snapshot:
            own = snapshot()
            return Snapshot(own.meta | {"stage": self.index}, own.arrays)

        if self.index >= self._reached:
            self.run.checkpoint(labelled)

    def resume(self) -> Snapshot | None:
        return self.saved if self.index == self._reached else None

    @property
    def _reached(self) -> int:
        return self.saved.meta.get("stage", -1) if self.saved else -1


@dataclass
class Round(Run):
    """Shows a round's parts as one stage, with the latest return."""

    run: Run
    stage: str
    done: int
    total: int
    figures: dict[str, float]

    def report(self, stage: str, done: float, total: float, **figures: float) -> None:
        self.run.report(self.stage, self.done, self.total, **self.figures)
