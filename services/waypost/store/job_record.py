"""The truth about a job. Celery carries only its id."""

from enum import StrEnum
from typing import Any

import pydantic

from waypost.store.blobs import Blob


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def ended(self) -> bool:
        return self not in (State.QUEUED, State.RUNNING)


class Spec(pydantic.BaseModel):
    """What was asked for."""

    name: str
    file: str | None
    """The world's path among `files`, or None if it is an environment."""
    environment: str | None
    method: str
    seed: int
    settings: dict[str, Any]


class Progress(pydantic.BaseModel, ser_json_inf_nan="constants"):
    stage: str = ""
    done: float = 0
    total: float = 0
    figures: dict[str, float] = {}


class Job(pydantic.BaseModel, ser_json_inf_nan="constants"):
    id: str
    spec: Spec
    fingerprint: str
    """Of the spec and the files, to tell a retry from a request id that is used again."""
    files: dict[str, Blob]
    safety: list[str] = []
    """The safety settings that it sets."""
    keep_versions: int | None = None
    """How many versions its name keeps once it has published. None keeps all."""
    state: State = State.QUEUED
    created: float = 0
    changed: float = 0
    """When the state last changed."""
    progress: Progress = Progress()

    attempt: int = 0
    token: str = ""
    """The running attempt's fencing token. No write without it is accepted."""
    lease_end: float = 0
    checkpoint: Blob | None = None
    resumed: bool = False
    saved_attempt: int = 0
    """The last attempt that saved a checkpoint."""
    lost_attempts: int = pydantic.Field(
        default=0, validation_alias=pydantic.AliasChoices("lost_attempts", "strikes")
    )
    """The attempts in a row that were lost with no new checkpoint. Format 1 says `strikes`."""
    spent_seconds: float = 0
    """By the attempts before this one."""

    version: int = 0
    problems: list[str] = []
    """Why its version did not become `latest`."""
    warnings: list[str] = []
    error_reason: str = ""
    error_message: str = ""
