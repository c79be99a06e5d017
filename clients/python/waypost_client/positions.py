"""Positions, poses and station names, to and from their message. The planner shares this."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from waypost_client.errors import ClientError
from waypost_v1 import common_pb2

Point: TypeAlias = Iterable[float] | str
"""(x, y), (x, y, heading) or a station's name."""


def write_position(point: Point) -> common_pb2.Position:
    try:
        if isinstance(point, str):
            return common_pb2.Position(station=point)
        x, y, *rest = map(float, point)
        (heading,) = rest or (None,)
        return common_pb2.Position(x=x, y=y, heading=heading)
    except (TypeError, ValueError, OverflowError):
        message = "a position must be (x, y), (x, y, heading) or a station's name"
        raise ClientError("BAD_POSITION", message) from None


def read_position(position: common_pb2.Position) -> Any:
    if position.HasField("station"):
        return position.station
    if position.HasField("heading"):
        return position.x, position.y, position.heading
    return position.x, position.y
