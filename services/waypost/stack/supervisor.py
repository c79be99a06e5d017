"""Keep a set of processes running."""

import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import IO, Any

import structlog

from waypost.errors import WaypostError

log = structlog.get_logger()

_POLL_SECONDS = 0.1
_RESTART_SECONDS = 1.0  # The least time between two starts of one child.


@dataclass
class Child:
    name: str
    command: Sequence[str]
    pass_fds: Sequence[int] = ()
    process: subprocess.Popen[bytes] | None = None
    started: float = float("-inf")
    deaths: int = 0
    failure: WaypostError | None = None
    """Why it must not run again. That ends the stack."""


class Supervisor:
    """Starts the children, restarts any that dies, and stops them, the first one last."""

    def __init__(
        self, children: list[Child], env: Mapping[str, str], output: IO[Any], grace: float
    ) -> None:
        self.children = {child.name: child for child in children}
        self._env, self._output, self._grace = env, output, grace
        self._stopping = threading.Event()
        # The parent-death signal follows the thread that starts a child, so one thread does it all.
        self._thread = threading.Thread(target=self._supervise, name="supervisor", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _supervise(self) -> None:
        while not self._stopping.is_set():
            for child in self.children.values():
                self._restart_if_dead(child)
            self._stopping.wait(_POLL_SECONDS)
        first, *others = self.children.values()
        self._end(others)
        self._end([first])

    def _restart_if_dead(self, child: Child) -> None:
        if child.process and (status := child.process.poll()) is not None:
            log.warning("a child died", child=child.name, status=status)
            child.process = None
            child.deaths += 1
        if child.process is None and monotonic() > child.started + _RESTART_SECONDS:
            child.started = monotonic()
            child.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "waypost.stack.parent_death_signal", *child.command],
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,  # Logs go to standard error.
                stderr=self._output,
                pass_fds=child.pass_fds,
                process_group=0,  # Ctrl-C reaches only us, and we stop them in order.
            )

    def _end(self, children: list[Child]) -> None:
        processes = [child.process for child in children if child.process]
        for process in processes:
            process.terminate()
        deadline = monotonic() + self._grace
        for process in processes:
            try:
                process.wait(deadline - monotonic())
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
