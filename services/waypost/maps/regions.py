"""The pieces that a floor falls into, and the warning that a site is cut apart."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components

_LISTED, _NAMED = 10, 3
# Every saved map has specks of floor behind walls and inside shelves. A room is larger than this
# share of the floor, or than this many square metres.
_LEAST_SHARE, _LEAST_AREA = 0.02, 10.0


class Regions:
    """The connected pieces of `floor`. Cells are joined at their sides, and by `links`."""

    def __init__(
        self,
        floor: NDArray[np.bool_],
        links: ArrayLike,
        to_positions: Callable[[Any], Any],
        cell_area: float,
    ) -> None:
        """A link starts with two (column, row). `cell_area` is in m², or 0 on a map in cells."""
        self._to_positions, self._cell_area = to_positions, cell_area
        self.labels, self.count = ndimage.label(floor)
        if np.size(links):
            x, y, to_x, to_y, *_ = np.transpose(links)
            pairs = np.ones(len(x)), (self.labels[y, x], self.labels[to_y, to_x])
            count, merged = connected_components(sparse.coo_array(pairs, (self.count + 1,) * 2))
            self.labels, self.count = merged[self.labels], count - 1

    @cached_property
    def _sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.labels[self.labels > 0], minlength=1)[1:]

    @cached_property
    def largest(self) -> list[dict[str, Any]]:
        """The size of each of the largest pieces, and a position in it."""
        largest = []
        for region in np.argsort(-self._sizes, kind="stable")[:_LISTED]:
            members = np.flatnonzero(self.labels == region + 1)
            row, column = divmod(int(members[len(members) // 2]), self.labels.shape[1])
            inside = self._to_positions([(column, row)])[0].tolist()
            largest.append({"cells": len(members), "position": inside})
        return largest

    @property
    def rooms(self) -> int:
        """How many pieces are too large to be specks."""
        least = _LEAST_SHARE * self._sizes.sum()
        if self._cell_area:
            least = min(least, _LEAST_AREA / self._cell_area)
        return int(np.count_nonzero(self._sizes >= least))

    def warning(self, cause: str) -> str | None:
        if self.rooms < 2:
            return None
        named = ", ".join(
            f"{piece['cells'] / self._sizes.sum():.0%} of it at {tuple(piece['position'])}"
            for piece in self.largest[: min(self.rooms, _NAMED)]
        )
        return f"{cause} cuts the floor into {self.rooms} parts that no route joins: {named}"
