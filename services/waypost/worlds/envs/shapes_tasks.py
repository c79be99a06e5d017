"""The eight goals of Shapes World, as its authors' code defines them."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

SIDE = 4

Cells = Sequence[int]
"""The cell (row × 4 + column) of each object on the table, in the order of placing."""


def _lines(length: int) -> list[range]:
    """Every run of `length` cells along a row or a column."""
    starts = [(line, start) for line in range(SIDE) for start in range(SIDE - length + 1)]
    across = [range(row * SIDE + col, row * SIDE + col + length) for row, col in starts]
    down = [range(row * SIDE + col, (row + length) * SIDE + col, SIDE) for col, row in starts]
    return across + down


_PAIRS, _TRIPLES = _lines(2), _lines(3)


def _stacks(cells: Cells, height: int) -> int:
    return sum(count >= height for count in Counter(cells).values())


def _two_in_a_row(cells: Cells) -> bool:
    return any(a in cells and b in cells for a, b in _PAIRS)


def _three_in_a_row(cells: Cells) -> bool:
    return any(a in cells and c in cells and cells.count(b) == 1 for a, b, c in _TRIPLES)


def _stairs(cells: Cells) -> bool:
    heights = sorted(Counter(cells).values())
    return len(heights) == 2 and heights[0] == 1 and heights[1] >= 2 and _two_in_a_row(cells)


def _diagonal(cells: Cells, length: int) -> bool:
    """The authors' rule: it misses some diagonals, and depends on the order of placing."""
    objects = [
        (cell // SIDE, cells[:i].count(cell), i, cell % SIDE) for i, cell in enumerate(cells)
    ]
    runs = {1: 1, -1: 1}
    for (row, _, _, column), (next_row, _, _, next_column) in pairwise(sorted(objects)):
        if next_row == row + 1:
            runs = {s: run + 1 if next_column - column == s else 1 for s, run in runs.items()}
            if max(runs.values()) == length:
                return True
    return False


GOALS: dict[str, Callable[[Cells], bool]] = {
    "2S": lambda cells: _stacks(cells, 2) > 0,
    "3S": lambda cells: _stacks(cells, 3) > 0,
    "2R": _two_in_a_row,
    "3R": _three_in_a_row,
    "2&2S": lambda cells: _stacks(cells, 2) > 1,
    "3ST": _stairs,
    "2D": lambda cells: _diagonal(cells, 2),
    "3D": lambda cells: _diagonal(cells, 3),
}
