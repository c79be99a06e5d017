"""The one way that Waypost compiles an inner loop."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Compile with numba, cached on disk. The code releases the GIL and checks no bounds."""
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
