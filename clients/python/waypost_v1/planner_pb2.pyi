from waypost_v1 import common_pb2 as _common_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Obstacle(_message.Message):
    __slots__ = ("x", "y", "radius")
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    RADIUS_FIELD_NUMBER: _ClassVar[int]
    x: float
    y: float
    radius: float
    def __init__(self, x: _Optional[float] = ..., y: _Optional[float] = ..., radius: _Optional[float] = ...) -> None: ...

class Trip(_message.Message):
    __slots__ = ("start", "goal", "via", "tolerance", "obstacles")
    START_FIELD_NUMBER: _ClassVar[int]
    GOAL_FIELD_NUMBER: _ClassVar[int]
    VIA_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    OBSTACLES_FIELD_NUMBER: _ClassVar[int]
    start: _common_pb2.Position
    goal: _common_pb2.Position
    via: _containers.RepeatedCompositeFieldContainer[_common_pb2.Position]
    tolerance: float
    obstacles: _containers.RepeatedCompositeFieldContainer[Obstacle]
    def __init__(self, start: _Optional[_Union[_common_pb2.Position, _Mapping]] = ..., goal: _Optional[_Union[_common_pb2.Position, _Mapping]] = ..., via: _Optional[_Iterable[_Union[_common_pb2.Position, _Mapping]]] = ..., tolerance: _Optional[float] = ..., obstacles: _Optional[_Iterable[_Union[Obstacle, _Mapping]]] = ...) -> None: ...

class Waypoint(_message.Message):
    __slots__ = ("x", "y", "heading")
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    HEADING_FIELD_NUMBER: _ClassVar[int]
    x: float
    y: float
    heading: float
    def __init__(self, x: _Optional[float] = ..., y: _Optional[float] = ..., heading: _Optional[float] = ...) -> None: ...

class Route(_message.Message):
    __slots__ = ("path", "actions", "length", "cost", "decisions", "waypoints", "in_cells")
    PATH_FIELD_NUMBER: _ClassVar[int]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    COST_FIELD_NUMBER: _ClassVar[int]
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    WAYPOINTS_FIELD_NUMBER: _ClassVar[int]
    IN_CELLS_FIELD_NUMBER: _ClassVar[int]
    path: _containers.RepeatedScalarFieldContainer[float]
    actions: _containers.RepeatedScalarFieldContainer[int]
    length: float
    cost: float
    decisions: _containers.RepeatedCompositeFieldContainer[_common_pb2.Position]
    waypoints: _containers.RepeatedCompositeFieldContainer[Waypoint]
    in_cells: bool
    def __init__(self, path: _Optional[_Iterable[float]] = ..., actions: _Optional[_Iterable[int]] = ..., length: _Optional[float] = ..., cost: _Optional[float] = ..., decisions: _Optional[_Iterable[_Union[_common_pb2.Position, _Mapping]]] = ..., waypoints: _Optional[_Iterable[_Union[Waypoint, _Mapping]]] = ..., in_cells: _Optional[bool] = ...) -> None: ...

class PlanRequest(_message.Message):
    __slots__ = ("model", "trip")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TRIP_FIELD_NUMBER: _ClassVar[int]
    model: str
    trip: Trip
    def __init__(self, model: _Optional[str] = ..., trip: _Optional[_Union[Trip, _Mapping]] = ...) -> None: ...

class PlanResponse(_message.Message):
    __slots__ = ("version", "route")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ROUTE_FIELD_NUMBER: _ClassVar[int]
    version: int
    route: Route
    def __init__(self, version: _Optional[int] = ..., route: _Optional[_Union[Route, _Mapping]] = ...) -> None: ...

class PlanMissionRequest(_message.Message):
    __slots__ = ("model", "start")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    model: str
    start: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, model: _Optional[str] = ..., start: _Optional[_Iterable[float]] = ...) -> None: ...

class PlanMissionResponse(_message.Message):
    __slots__ = ("version", "route")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ROUTE_FIELD_NUMBER: _ClassVar[int]
    version: int
    route: Route
    def __init__(self, version: _Optional[int] = ..., route: _Optional[_Union[Route, _Mapping]] = ...) -> None: ...

class BatchPlanRequest(_message.Message):
    __slots__ = ("model", "trips")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TRIPS_FIELD_NUMBER: _ClassVar[int]
    model: str
    trips: _containers.RepeatedCompositeFieldContainer[Trip]
    def __init__(self, model: _Optional[str] = ..., trips: _Optional[_Iterable[_Union[Trip, _Mapping]]] = ...) -> None: ...

class TripFailure(_message.Message):
    __slots__ = ("reason", "message")
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    reason: str
    message: str
    def __init__(self, reason: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class BatchPlanResponse(_message.Message):
    __slots__ = ("version", "route", "failure")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ROUTE_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    version: int
    route: Route
    failure: TripFailure
    def __init__(self, version: _Optional[int] = ..., route: _Optional[_Union[Route, _Mapping]] = ..., failure: _Optional[_Union[TripFailure, _Mapping]] = ...) -> None: ...

class ReplanRequest(_message.Message):
    __slots__ = ("model", "position", "goal", "tolerance", "obstacles")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    GOAL_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    OBSTACLES_FIELD_NUMBER: _ClassVar[int]
    model: str
    position: _common_pb2.Position
    goal: _common_pb2.Position
    tolerance: float
    obstacles: _containers.RepeatedCompositeFieldContainer[Obstacle]
    def __init__(self, model: _Optional[str] = ..., position: _Optional[_Union[_common_pb2.Position, _Mapping]] = ..., goal: _Optional[_Union[_common_pb2.Position, _Mapping]] = ..., tolerance: _Optional[float] = ..., obstacles: _Optional[_Iterable[_Union[Obstacle, _Mapping]]] = ...) -> None: ...

class ReplanResponse(_message.Message):
    __slots__ = ("version", "waypoint", "decision", "cost_to_go", "arrived")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    WAYPOINT_FIELD_NUMBER: _ClassVar[int]
    DECISION_FIELD_NUMBER: _ClassVar[int]
    COST_TO_GO_FIELD_NUMBER: _ClassVar[int]
    ARRIVED_FIELD_NUMBER: _ClassVar[int]
    version: int
    waypoint: Waypoint
    decision: _common_pb2.Position
    cost_to_go: float
    arrived: bool
    def __init__(self, version: _Optional[int] = ..., waypoint: _Optional[_Union[Waypoint, _Mapping]] = ..., decision: _Optional[_Union[_common_pb2.Position, _Mapping]] = ..., cost_to_go: _Optional[float] = ..., arrived: _Optional[bool] = ...) -> None: ...

class StreamValuesRequest(_message.Message):
    __slots__ = ("model", "goal")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    GOAL_FIELD_NUMBER: _ClassVar[int]
    model: str
    goal: _common_pb2.Position
    def __init__(self, model: _Optional[str] = ..., goal: _Optional[_Union[_common_pb2.Position, _Mapping]] = ...) -> None: ...

class StreamValuesResponse(_message.Message):
    __slots__ = ("version", "first_state", "values")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    FIRST_STATE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    version: int
    first_state: int
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, version: _Optional[int] = ..., first_state: _Optional[int] = ..., values: _Optional[_Iterable[float]] = ...) -> None: ...

class GetCostMatrixRequest(_message.Message):
    __slots__ = ("model", "stations", "tolerance")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    STATIONS_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    model: str
    stations: _containers.RepeatedCompositeFieldContainer[_common_pb2.Position]
    tolerance: float
    def __init__(self, model: _Optional[str] = ..., stations: _Optional[_Iterable[_Union[_common_pb2.Position, _Mapping]]] = ..., tolerance: _Optional[float] = ...) -> None: ...

class GetCostMatrixResponse(_message.Message):
    __slots__ = ("version", "costs")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    COSTS_FIELD_NUMBER: _ClassVar[int]
    version: int
    costs: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, version: _Optional[int] = ..., costs: _Optional[_Iterable[float]] = ...) -> None: ...

class StreamRouteGraphRequest(_message.Message):
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: str
    def __init__(self, model: _Optional[str] = ...) -> None: ...

class StreamRouteGraphResponse(_message.Message):
    __slots__ = ("version", "geojson")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    GEOJSON_FIELD_NUMBER: _ClassVar[int]
    version: int
    geojson: str
    def __init__(self, version: _Optional[int] = ..., geojson: _Optional[str] = ...) -> None: ...
