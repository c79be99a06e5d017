from waypost_v1 import common_pb2 as _common_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ScoreRequest(_message.Message):
    __slots__ = ("model", "inputs")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    model: str
    inputs: _common_pb2.Inputs
    def __init__(self, model: _Optional[str] = ..., inputs: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ...) -> None: ...

class ScoreResponse(_message.Message):
    __slots__ = ("version", "scores")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    version: int
    scores: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, version: _Optional[int] = ..., scores: _Optional[_Iterable[float]] = ...) -> None: ...

class StreamScoresRequest(_message.Message):
    __slots__ = ("model", "inputs")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    model: str
    inputs: _common_pb2.Inputs
    def __init__(self, model: _Optional[str] = ..., inputs: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ...) -> None: ...

class StreamScoresResponse(_message.Message):
    __slots__ = ("version", "scores")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    version: int
    scores: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, version: _Optional[int] = ..., scores: _Optional[_Iterable[float]] = ...) -> None: ...

class LocateRequest(_message.Message):
    __slots__ = ("model", "inputs", "actions")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    model: str
    inputs: _common_pb2.Inputs
    actions: _common_pb2.Tensor
    def __init__(self, model: _Optional[str] = ..., inputs: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ..., actions: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ...) -> None: ...

class LocateResponse(_message.Message):
    __slots__ = ("version", "states", "scores", "confidence", "distance", "unknown")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    DISTANCE_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_FIELD_NUMBER: _ClassVar[int]
    version: int
    states: _containers.RepeatedScalarFieldContainer[int]
    scores: _containers.RepeatedScalarFieldContainer[float]
    confidence: _containers.RepeatedScalarFieldContainer[float]
    distance: _containers.RepeatedScalarFieldContainer[float]
    unknown: _containers.RepeatedScalarFieldContainer[bool]
    def __init__(self, version: _Optional[int] = ..., states: _Optional[_Iterable[int]] = ..., scores: _Optional[_Iterable[float]] = ..., confidence: _Optional[_Iterable[float]] = ..., distance: _Optional[_Iterable[float]] = ..., unknown: _Optional[_Iterable[bool]] = ...) -> None: ...

class ListDecisionPointsRequest(_message.Message):
    __slots__ = ("model", "page_size", "page_token")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    model: str
    page_size: int
    page_token: str
    def __init__(self, model: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class DecisionPoint(_message.Message):
    __slots__ = ("state", "position", "score", "traffic", "radius", "exits")
    STATE_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    TRAFFIC_FIELD_NUMBER: _ClassVar[int]
    RADIUS_FIELD_NUMBER: _ClassVar[int]
    EXITS_FIELD_NUMBER: _ClassVar[int]
    state: int
    position: _common_pb2.Position
    score: float
    traffic: float
    radius: float
    exits: _containers.RepeatedCompositeFieldContainer[Exit]
    def __init__(self, state: _Optional[int] = ..., position: _Optional[_Union[_common_pb2.Position, _Mapping]] = ..., score: _Optional[float] = ..., traffic: _Optional[float] = ..., radius: _Optional[float] = ..., exits: _Optional[_Iterable[_Union[Exit, _Mapping]]] = ...) -> None: ...

class Exit(_message.Message):
    __slots__ = ("position", "state")
    POSITION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    position: _common_pb2.Position
    state: int
    def __init__(self, position: _Optional[_Union[_common_pb2.Position, _Mapping]] = ..., state: _Optional[int] = ...) -> None: ...

class ListDecisionPointsResponse(_message.Message):
    __slots__ = ("version", "points", "next_page_token")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    version: int
    points: _containers.RepeatedCompositeFieldContainer[DecisionPoint]
    next_page_token: str
    def __init__(self, version: _Optional[int] = ..., points: _Optional[_Iterable[_Union[DecisionPoint, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class StreamScoreMapRequest(_message.Message):
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: str
    def __init__(self, model: _Optional[str] = ...) -> None: ...

class StreamScoreMapResponse(_message.Message):
    __slots__ = ("version", "first_state", "scores", "traffic", "positions")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    FIRST_STATE_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    TRAFFIC_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    version: int
    first_state: int
    scores: _containers.RepeatedScalarFieldContainer[float]
    traffic: _containers.RepeatedScalarFieldContainer[float]
    positions: _common_pb2.Tensor
    def __init__(self, version: _Optional[int] = ..., first_state: _Optional[int] = ..., scores: _Optional[_Iterable[float]] = ..., traffic: _Optional[_Iterable[float]] = ..., positions: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ...) -> None: ...

class GetReportRequest(_message.Message):
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: str
    def __init__(self, model: _Optional[str] = ...) -> None: ...

class GetReportResponse(_message.Message):
    __slots__ = ("version", "report_json")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    REPORT_JSON_FIELD_NUMBER: _ClassVar[int]
    version: int
    report_json: str
    def __init__(self, version: _Optional[int] = ..., report_json: _Optional[str] = ...) -> None: ...
