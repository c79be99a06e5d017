"""The newest transform of each tf frame, which is all that a global planner needs of tf."""

import math
from typing import Any, NamedTuple

import numpy as np

Pose = tuple[float, float, float]
"""x, y and yaw."""


class TransformError(Exception):
    """Two frames are not joined, or a transform between them has stopped arriving."""


class _Link(NamedTuple):
    parent: str
    matrix: Any
    stamp: float
    """In seconds; infinite for a static transform."""


def matrix_of(position: Any, orientation: Any) -> Any:
    """The 4 × 4 matrix of a message's point or vector, and its quaternion."""
    axis, w = np.array([orientation.x, orientation.y, orientation.z]), orientation.w
    cross, matrix = np.cross(np.eye(3), axis), np.eye(4)
    # A quaternion that was left as all zeros means no rotation.
    matrix[:3, :3] += 2 * (w * cross + cross @ cross) / (axis @ axis + w * w or 1)
    matrix[:3, 3] = position.x, position.y, position.z
    return matrix


def planar(matrix: Any) -> Pose:
    return float(matrix[0, 3]), float(matrix[1, 3]), math.atan2(matrix[1, 0], matrix[0, 0])


class FrameTree:
    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}

    def add(self, child: str, parent: str, matrix: Any, stamp: float = math.inf) -> None:
        self._links[child.lstrip("/")] = _Link(parent.lstrip("/"), matrix, stamp)

    def transform(self, source: str, target: str, not_before: float) -> Any:
        """The matrix that takes coordinates in `source` to `target`."""
        upward, downward = self._ancestors(source), self._ancestors(target)
        common = next((frame for frame in upward if frame in downward), None)
        if common is None:
            raise TransformError(f"no transform from {source!r} to {target!r} has been published")
        (up, up_stamp), (down, down_stamp) = upward[common], downward[common]
        if min(up_stamp, down_stamp) < not_before:
            raise TransformError(f"the transform from {source!r} to {target!r} is out of date")
        return np.linalg.solve(down, up)

    def _ancestors(self, frame: str) -> dict[str, tuple[Any, float]]:
        """From `frame` up to its root: the matrix into each, and the oldest stamp on the way."""
        frame, matrix, stamp = frame.lstrip("/"), np.eye(4), math.inf
        found = {frame: (matrix, stamp)}
        while (link := self._links.get(frame)) and link.parent not in found:
            frame, matrix, stamp = link.parent, link.matrix @ matrix, min(stamp, link.stamp)
            found[frame] = matrix, stamp
        return found
