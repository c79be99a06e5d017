"""Decision points and lanes, as markers for RViz."""

from typing import Any

from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from waypost_client import DecisionPoint

_LINE_METRES = 0.05


def markers_of(points: list[DecisionPoint], graph: dict[str, Any], header: Header) -> MarkerArray:
    """Replaces all earlier markers. `graph` is in nav2_route's format."""
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for index, point in enumerate(points):
        disc = Marker(header=header, ns="decision_points", id=index, type=Marker.CYLINDER)
        disc.pose.position = _point(point.position)
        disc.scale.x = disc.scale.y = max(2 * point.radius, 4 * _LINE_METRES)
        disc.scale.z, disc.color = _LINE_METRES, ColorRGBA(r=0.9, g=0.4, b=0.1, a=0.4)
        markers.append(disc)
    features = [(each["properties"], each["geometry"]) for each in graph["features"]]
    nodes = {about["id"]: at["coordinates"] for about, at in features if at["type"] == "Point"}
    lanes = Marker(header=header, ns="lanes", type=Marker.LINE_LIST)
    lanes.scale.x, lanes.color = _LINE_METRES, ColorRGBA(r=0.1, g=0.4, b=0.8, a=1.0)
    lanes.points = [
        _point(nodes[about[end]])
        for about, _ in features
        if "startid" in about
        for end in ("startid", "endid")
    ]
    return MarkerArray(markers=[*markers, lanes])


def _point(position: Any) -> Point:
    return Point(x=float(position[0]), y=float(position[1]))
