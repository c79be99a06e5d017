"""How Waypost compiles an inner loop."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy"}


def compiled(function: F) -> F:
    """Compile with numba, cached on disk. The code releases the GIL and checks no bounds."""
    return numba.njit(**_OPTIONS)(function)


def vectorised(function: F) -> F:
    """As `compiled`, but sums may be reordered, so that they use vector instructions."""
    return numba.njit(**_OPTIONS, fastmath={"reassoc"})(function)
