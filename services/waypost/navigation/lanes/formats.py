"""A lane graph as the plain data that nav2_route, Open-RMF and VDA 5050 fleet managers load."""

import math
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from waypost.errors import InvalidInput
from waypost.navigation.lanes.graph import Edge, LaneGraph, Node

Document = dict[str, Any]

_LEVEL, _FRAME, _VEHICLE_TYPE = "L1", "map", "robot"


def writer(format: str) -> Callable[[LaneGraph], Document]:
    writers = {"nav2": nav2, "rmf": rmf, "lif": lif}
    if not isinstance(format, str) or format not in writers:
        raise InvalidInput("BAD_REQUEST", f"format must be one of {', '.join(writers)}")
    return writers[format]


def nav2(graph: LaneGraph) -> Document:
    """GeoJSON. Nav2's loader fails on a null, and its plugins on a whole number for a float."""
    stations, features = _stations_by_node(graph), []
    for node in graph.nodes:
        metadata = {
            "decision_point": node.decision_point,
            "score": node.score,
            "traffic": node.traffic,
            "piece": node.piece,
            **_given(stations=stations.get(node.id), narrow=node.narrow),
            **_given(waiting_for=list(node.waiting_for) or None),
        }
        features.append(_feature("Point", [node.x, node.y], id=node.id, metadata=metadata))
    for edge in graph.edges:
        percent = edge.speed_limit and min(100 * edge.speed_limit / graph.max_speed, 100.0)
        metadata = {
            "length": round(edge.length, 6),
            "width": round(edge.width, 6),
            "cost": edge.cost,
            "one_way": edge.one_way,
            **_given(narrow=edge.narrow, abs_speed_limit=edge.speed_limit, speed_limit=percent),
        }
        line = [[end.x, end.y] for end in (edge.start, edge.end)]
        ids = {"id": edge.id, "startid": edge.start.id, "endid": edge.end.id}
        # Nav2's scorers replace a cost that they may override, and know nothing of our zones.
        cost = {"cost": edge.cost, "overridable": not edge.in_zone}
        features.append(_feature("LineString", line, **ids, **cost, metadata=metadata))
    return {
        "type": "FeatureCollection",
        "name": graph.name,
        "metadata": _summary(graph),
        "features": features,
    }


def rmf(graph: LaneGraph) -> Document:
    """A navigation graph. Lanes refer to vertices by index, so it is the names that last."""
    stations, index = _stations_by_node(graph), {node.id: n for n, node in enumerate(graph.nodes)}
    taken = {station.name for station in graph.stations}

    def vertex(node: Node) -> list[Any]:
        name = f"n{node.id}"
        while name in taken:
            name += "_"
        options: Document = {"name": stations.get(node.id, [name])[0]}
        if node.waiting_for or node.id in stations:
            options["is_holding_point"] = True
        elif node.narrow:
            options["is_passthrough_point"] = True
        return [node.x, node.y, options | _given(mutex=node.narrow)]

    def lane(edge: Edge) -> list[Any]:
        options = _given(speed_limit=edge.speed_limit, mutex=edge.narrow)
        figures = {"width": round(edge.width, 6), "cost": edge.cost}
        return [index[edge.start.id], index[edge.end.id], options | figures]

    level = {"vertices": list(map(vertex, graph.nodes)), "lanes": list(map(lane, graph.edges))}
    return {
        "building_name": graph.name,
        "metadata": _summary(graph),
        "levels": {_LEVEL: level},
        "lifts": {},
        "doors": {},
    }


def lif(graph: LaneGraph) -> Document:
    """The Layout Interchange Format 1.0. It has no field for our figures, so they are described."""
    headings = {
        station.node.id: math.remainder(station.heading, math.tau)
        for station in graph.stations
        if station.heading is not None
    }
    vehicle = {"vehicleTypeId": _VEHICLE_TYPE}
    nodes = [
        {
            "nodeId": str(node.id),
            **_given(nodeDescription=_node_description(node)),
            "mapId": _FRAME,
            "nodePosition": {"x": node.x, "y": node.y},
            "vehicleTypeNodeProperties": [vehicle | _given(theta=headings.get(node.id))],
        }
        for node in graph.nodes
    ]
    driving = {"vehicleOrientation": 0.0, "orientationType": "TANGENTIAL", "rotationAllowed": False}
    edges = [
        {
            "edgeId": str(edge.id),
            "edgeDescription": f"width {edge.width:.2f}, cost {edge.cost:.2f}"
            + (f", in {edge.narrow}" if edge.narrow else ""),
            "startNodeId": str(edge.start.id),
            "endNodeId": str(edge.end.id),
            "vehicleTypeEdgeProperties": [vehicle | driving | _given(maxSpeed=edge.speed_limit)],
        }
        for edge in graph.edges
    ]
    stations = [
        {
            "stationId": station.name,
            "stationName": station.name,
            "interactionNodeIds": [str(station.node.id)],
            "stationPosition": {"x": station.node.x, "y": station.node.y}
            | _given(theta=headings.get(station.node.id)),
        }
        for station in graph.stations
    ]
    layout = {
        "layoutId": graph.name,
        "layoutVersion": "1",
        "layoutDescription": "; ".join([f"robot radius {graph.robot_radius:g}", *graph.warnings]),
        "nodes": nodes,
        "edges": edges,
        "stations": stations,
    }
    about = {
        "projectIdentification": graph.name,
        "creator": "Waypost",
        "exportTimestamp": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.00Z"),
        "lifVersion": "1.0.0",
    }
    return {"metaInformation": about, "layouts": [layout]}


def _node_description(node: Node) -> str | None:
    parts = ["decision point"] * node.decision_point + [f"in {node.narrow}"] * bool(node.narrow)
    return ", ".join(parts + [f"wait here for {name}" for name in node.waiting_for]) or None


def _summary(graph: LaneGraph) -> Document:
    return {
        "robot_radius": graph.robot_radius,
        "spacing": graph.spacing,
        "pieces": graph.pieces,
        "warnings": graph.warnings,
    }


def _stations_by_node(graph: LaneGraph) -> dict[int, list[str]]:
    names: dict[int, list[str]] = {}
    for station in graph.stations:
        names.setdefault(station.node.id, []).append(station.name)
    return names


def _given(**fields: Any) -> Document:
    return {name: value for name, value in fields.items() if value is not None}


def _feature(kind: str, coordinates: list[Any], **properties: Any) -> Document:
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "properties": properties, "geometry": geometry}
