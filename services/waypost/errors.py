"""Waypost's errors. The class says what kind of failure it is; `reason` says which one."""


class WaypostError(Exception):
    """A failure with a one-line message for people and a stable `reason` for programs."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return self.message


class InvalidInput(WaypostError, ValueError):
    """The input is wrong in itself: a bad map, an unknown setting, a position off the map."""


class NotFound(WaypostError):
    """What was named does not exist: a file, a model, a job."""


class Refused(WaypostError):
    """The request is well formed but cannot be met, such as for a goal with no route."""


class LimitExceeded(WaypostError):
    """The input or the load is past a stated limit."""


class Damaged(WaypostError):
    """Stored data fails its checks."""


class Unavailable(WaypostError):
    """Something that Waypost needs is away. The same request may work later."""
