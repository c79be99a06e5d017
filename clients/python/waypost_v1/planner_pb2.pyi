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
    __slots__ = ("start", "goal", "via", "tolerance", "obstacles", "spacing")
    START_FIELD_NUMBER: _ClassVar[int]
    GOAL_FIELD_NUMBER: _ClassVar[int]
    VIA_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    OBSTACLES_FIELD_NUMBER: _ClassVar[int]
    SPACING_FIELD_NUMBER: _ClassVar[int]
    start: _common_pb2.Position
    goal: _common_pb2.Position
    via: _containers.RepeatedCompositeFieldContainer[_common_pb2.Position]
    tolerance: float
    obstacles: _containers.RepeatedCompositeFieldContainer[Obstacle]
    spacing: float
    def __init__(self, start: _Optional[_Union[_common_pb2.Position, _Mapping]] = ..., goal: _Optional[_Union[_common_pb2.Position, _Mapping]] = ..., via: _Optional[_Iterable[_Union[_common_pb2.Position, _Mapping]]] = ..., tolerance: _Optional[float] = ..., obstacles: _Optional[_Iterable[_Union[Obstacle, _Mapping]]] = ..., spacing: _Optional[float] = ...) -> None: ...

class Waypoint(_message.Message):
    __slots__ = ("x", "y", "heading")
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    HEADING_FIELD_NUMBER: _ClassVar[int]
    x: float
    y: float
    heading: float
    def __init__(self, x: _Optional[float] = ..., y: _Optional[float] = ..., heading: _Optional[float] = ...) -> None: ...

class Turn(_message.Message):
    __slots__ = ("place", "exit", "direction", "angle", "distance", "instruction")
    PLACE_FIELD_NUMBER: _ClassVar[int]
    EXIT_FIELD_NUMBER: _ClassVar[int]
    DIRECTION_FIELD_NUMBER: _ClassVar[int]
    ANGLE_FIELD_NUMBER: _ClassVar[int]
    DISTANCE_FIELD_NUMBER: _ClassVar[int]
    INSTRUCTION_FIELD_NUMBER: _ClassVar[int]
    place: _common_pb2.Position
    exit: _common_pb2.Position
    direction: str
    angle: float
    distance: float
    instruction: str
    def __init__(self, place: _Optional[_Union[_common_pb2.Position, _Mapping]] = ..., exit: _Optional[_Union[_common_pb2.Position, _Mapping]] = ..., direction: _Optional[str] = ..., angle: _Optional[float] = ..., distance: _Optional[float] = ..., instruction: _Optional[str] = ...) -> None: ...

class Route(_message.Message):
    __slots__ = ("path", "actions", "length", "cost", "decisions", "waypoints", "in_cells", "speeds", "duration", "way_out", "poses", "turns")
    PATH_FIELD_NUMBER: _ClassVar[int]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    COST_FIELD_NUMBER: _ClassVar[int]
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    WAYPOINTS_FIELD_NUMBER: _ClassVar[int]
    IN_CELLS_FIELD_NUMBER: _ClassVar[int]
    SPEEDS_FIELD_NUMBER: _ClassVar[int]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    WAY_OUT_FIELD_NUMBER: _ClassVar[int]
    POSES_FIELD_NUMBER: _ClassVar[int]
    TURNS_FIELD_NUMBER: _ClassVar[int]
    path: _containers.RepeatedScalarFieldContainer[float]
    actions: _containers.RepeatedScalarFieldContainer[int]
    length: float
    cost: float
    decisions: _containers.RepeatedCompositeFieldContainer[_common_pb2.Position]
    waypoints: _containers.RepeatedCompositeFieldContainer[Waypoint]
    in_cells: bool
    speeds: _containers.RepeatedScalarFieldContainer[float]
    duration: float
    way_out: _containers.RepeatedCompositeFieldContainer[_common_pb2.Position]
    poses: _containers.RepeatedScalarFieldContainer[float]
    turns: _containers.RepeatedCompositeFieldContainer[Turn]
    def __init__(self, path: _Optional[_Iterable[float]] = ..., actions: _Optional[_Iterable[int]] = ..., length: _Optional[float] = ..., cost: _Optional[float] = ..., decisions: _Optional[_Iterable[_Union[_common_pb2.Position, _Mapping]]] = ..., waypoints: _Optional[_Iterable[_Union[Waypoint, _Mapping]]] = ..., in_cells: _Optional[bool] = ..., speeds: _Optional[_Iterable[float]] = ..., duration: _Optional[float] = ..., way_out: _Optional[_Iterable[_Union[_common_pb2.Position, _Mapping]]] = ..., poses: _Optional[_Iterable[float]] = ..., turns: _Optional[_Iterable[_Union[Turn, _Mapping]]] = ...) -> None: ...

class PlanRequest(_message.Message):
    __slots__ = ("model", "trip")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TRIP_FIELD_NUMBER: _ClassVar[int]
    model: str
    trip: Trip
    def __init__(self, model: _Optional[str] = ..., trip: _Optional[_Union[Trip, _Mapping]] = ...) -> None: ...

class PlanResponse(_message.Message):
    __slots__ = ("version", "route", "rules_revision")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ROUTE_FIELD_NUMBER: _ClassVar[int]
    RULES_REVISION_FIELD_NUMBER: _ClassVar[int]
    version: int
    route: Route
    rules_revision: int
    def __init__(self, version: _Optional[int] = ..., route: _Optional[_Union[Route, _Mapping]] = ..., rules_revision: _Optional[int] = ...) -> None: ...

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
    __slots__ = ("version", "route", "failure", "rules_revision")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ROUTE_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    RULES_REVISION_FIELD_NUMBER: _ClassVar[int]
    version: int
    route: Route
    failure: TripFailure
    rules_revision: int
    def __init__(self, version: _Optional[int] = ..., route: _Optional[_Union[Route, _Mapping]] = ..., failure: _Optional[_Union[TripFailure, _Mapping]] = ..., rules_revision: _Optional[int] = ...) -> None: ...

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
    __slots__ = ("version", "waypoint", "decision", "cost_to_go", "arrived", "rules_revision", "speed", "way_out", "goal_occupied", "turn")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    WAYPOINT_FIELD_NUMBER: _ClassVar[int]
    DECISION_FIELD_NUMBER: _ClassVar[int]
    COST_TO_GO_FIELD_NUMBER: _ClassVar[int]
    ARRIVED_FIELD_NUMBER: _ClassVar[int]
    RULES_REVISION_FIELD_NUMBER: _ClassVar[int]
    SPEED_FIELD_NUMBER: _ClassVar[int]
    WAY_OUT_FIELD_NUMBER: _ClassVar[int]
    GOAL_OCCUPIED_FIELD_NUMBER: _ClassVar[int]
    TURN_FIELD_NUMBER: _ClassVar[int]
    version: int
    waypoint: Waypoint
    decision: _common_pb2.Position
    cost_to_go: float
    arrived: bool
    rules_revision: int
    speed: float
    way_out: bool
    goal_occupied: bool
    turn: Turn
    def __init__(self, version: _Optional[int] = ..., waypoint: _Optional[_Union[Waypoint, _Mapping]] = ..., decision: _Optional[_Union[_common_pb2.Position, _Mapping]] = ..., cost_to_go: _Optional[float] = ..., arrived: _Optional[bool] = ..., rules_revision: _Optional[int] = ..., speed: _Optional[float] = ..., way_out: _Optional[bool] = ..., goal_occupied: _Optional[bool] = ..., turn: _Optional[_Union[Turn, _Mapping]] = ...) -> None: ...

class StreamValuesRequest(_message.Message):
    __slots__ = ("model", "goal")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    GOAL_FIELD_NUMBER: _ClassVar[int]
    model: str
    goal: _common_pb2.Position
    def __init__(self, model: _Optional[str] = ..., goal: _Optional[_Union[_common_pb2.Position, _Mapping]] = ...) -> None: ...

class StreamValuesResponse(_message.Message):
    __slots__ = ("version", "first_state", "values", "rules_revision")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    FIRST_STATE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    RULES_REVISION_FIELD_NUMBER: _ClassVar[int]
    version: int
    first_state: int
    values: _containers.RepeatedScalarFieldContainer[float]
    rules_revision: int
    def __init__(self, version: _Optional[int] = ..., first_state: _Optional[int] = ..., values: _Optional[_Iterable[float]] = ..., rules_revision: _Optional[int] = ...) -> None: ...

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
    __slots__ = ("version", "costs", "rules_revision")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    COSTS_FIELD_NUMBER: _ClassVar[int]
    RULES_REVISION_FIELD_NUMBER: _ClassVar[int]
    version: int
    costs: _containers.RepeatedScalarFieldContainer[float]
    rules_revision: int
    def __init__(self, version: _Optional[int] = ..., costs: _Optional[_Iterable[float]] = ..., rules_revision: _Optional[int] = ...) -> None: ...

class StreamRouteGraphRequest(_message.Message):
    __slots__ = ("model", "format", "spacing")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    SPACING_FIELD_NUMBER: _ClassVar[int]
    model: str
    format: str
    spacing: float
    def __init__(self, model: _Optional[str] = ..., format: _Optional[str] = ..., spacing: _Optional[float] = ...) -> None: ...

class StreamRouteGraphResponse(_message.Message):
    __slots__ = ("version", "geojson", "rules_revision")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    GEOJSON_FIELD_NUMBER: _ClassVar[int]
    RULES_REVISION_FIELD_NUMBER: _ClassVar[int]
    version: int
    geojson: str
    rules_revision: int
    def __init__(self, version: _Optional[int] = ..., geojson: _Optional[str] = ..., rules_revision: _Optional[int] = ...) -> None: ...
