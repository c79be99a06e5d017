from waypost_v1 import common_pb2 as _common_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ActRequest(_message.Message):
    __slots__ = ("model", "observation", "goal", "goal_states", "rewards", "kind", "strict", "route", "memory", "episode_starts")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_FIELD_NUMBER: _ClassVar[int]
    GOAL_FIELD_NUMBER: _ClassVar[int]
    GOAL_STATES_FIELD_NUMBER: _ClassVar[int]
    REWARDS_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    STRICT_FIELD_NUMBER: _ClassVar[int]
    ROUTE_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    EPISODE_STARTS_FIELD_NUMBER: _ClassVar[int]
    model: str
    observation: _common_pb2.Inputs
    goal: _common_pb2.Inputs
    goal_states: _common_pb2.Tensor
    rewards: _common_pb2.Tensor
    kind: str
    strict: bool
    route: bool
    memory: bytes
    episode_starts: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, model: _Optional[str] = ..., observation: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ..., goal: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ..., goal_states: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., rewards: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., kind: _Optional[str] = ..., strict: _Optional[bool] = ..., route: _Optional[bool] = ..., memory: _Optional[bytes] = ..., episode_starts: _Optional[_Iterable[int]] = ...) -> None: ...

class ActResponse(_message.Message):
    __slots__ = ("version", "action", "state", "route", "unknown", "distance", "goal_states", "action_array", "memory")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    ROUTE_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_FIELD_NUMBER: _ClassVar[int]
    DISTANCE_FIELD_NUMBER: _ClassVar[int]
    GOAL_STATES_FIELD_NUMBER: _ClassVar[int]
    ACTION_ARRAY_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    version: int
    action: int
    state: int
    route: _containers.RepeatedScalarFieldContainer[int]
    unknown: bool
    distance: float
    goal_states: _containers.RepeatedScalarFieldContainer[int]
    action_array: _common_pb2.Tensor
    memory: bytes
    def __init__(self, version: _Optional[int] = ..., action: _Optional[int] = ..., state: _Optional[int] = ..., route: _Optional[_Iterable[int]] = ..., unknown: _Optional[bool] = ..., distance: _Optional[float] = ..., goal_states: _Optional[_Iterable[int]] = ..., action_array: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., memory: _Optional[bytes] = ...) -> None: ...
