"""The settings of the services and the worker, read from `WAYPOST_*` variables."""

import difflib
import os
import re
from collections.abc import Mapping
from typing import Annotated, Literal, Self

import pydantic
from pydantic import ByteSize, Field, FilePath, PositiveFloat, PositiveInt, SecretStr

from waypost.errors import InvalidInput
from waypost.store.url import connection_options
from waypost_client.endpoints import DEFAULT_PORTS, VARIABLES, is_loopback

PREFIX = "WAYPOST_"
MIN_TOKEN_LENGTH = 16

ServiceName = Literal["training", "inference", "planner"]
SERVICES: tuple[ServiceName, ...] = ("training", "inference", "planner")

Port = Annotated[int, Field(ge=1, le=65535)]


class Settings(pydantic.BaseModel, frozen=True, allow_inf_nan=False):
    """docs/operations.md describes each field."""

    redis_url: SecretStr = SecretStr("redis://127.0.0.1:6379/0")
    host: str = "127.0.0.1"
    training_port: Port = DEFAULT_PORTS["training"]
    inference_port: Port = DEFAULT_PORTS["inference"]
    planner_port: Port = DEFAULT_PORTS["planner"]
    training_metrics_port: Port = 9101
    inference_metrics_port: Port = 9102
    planner_metrics_port: Port = 9103
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    query_tokens: list[SecretStr] = []
    admin_tokens: list[SecretStr] = []

    max_calls: PositiveInt = 256
    max_streams: PositiveInt = 2048
    max_uploads: PositiveInt = 16
    max_upload_size: ByteSize = ByteSize(2 << 30)
    max_jobs: PositiveInt = 1000
    compute_threads: PositiveInt = min(os.cpu_count() or 1, 8)
    compute_queue: PositiveInt = 64
    model_cache_size: ByteSize = ByteSize(2 << 30)
    goal_cache_size: ByteSize = ByteSize(512 << 20)
    stream_memory: ByteSize = ByteSize(128 << 20)
    connection_seconds: Annotated[float, Field(gt=0, le=86_400)] = 30
    shutdown_seconds: PositiveFloat = 5

    lease_seconds: PositiveFloat = 10
    checkpoint_seconds: PositiveFloat = 3
    job_seconds: PositiveFloat = 6 * 3600
    job_memory: ByteSize = ByteSize(12 << 30)
    keep_versions: PositiveInt | None = None
    env_modules: list[str] = []

    @pydantic.field_validator("env_modules", mode="before")
    @classmethod
    def _split_modules(cls, value: str) -> list[str]:
        names = value.replace(",", " ").split()
        if not all(part.isidentifier() for name in names for part in name.split(".")):
            raise ValueError("must be names of Python modules, separated by commas")
        return names

    @pydantic.field_validator("query_tokens", "admin_tokens", mode="before")
    @classmethod
    def _split_tokens(cls, value: str) -> list[str]:
        tokens = value.replace(",", " ").split()
        if any(len(token) < MIN_TOKEN_LENGTH for token in tokens):
            raise ValueError(f"each token needs at least {MIN_TOKEN_LENGTH} characters")
        return tokens

    @pydantic.field_validator("redis_url")
    @classmethod
    def _check_url(cls, url: SecretStr) -> SecretStr:
        connection_options(url.get_secret_value())
        return url

    @pydantic.model_validator(mode="after")
    def _check_exposure(self) -> Self:
        if (self.tls_cert is None) != (self.tls_key is None):
            raise ValueError(f"set both {PREFIX}TLS_CERT and {PREFIX}TLS_KEY, or neither")
        guarded = self.tls_cert and (self.query_tokens or self.admin_tokens)
        if not guarded and not is_loopback(self.host):
            raise ValueError(
                f"listening on {self.host} needs TLS and tokens: set {PREFIX}TLS_CERT, "
                f"{PREFIX}TLS_KEY, {PREFIX}QUERY_TOKENS and {PREFIX}ADMIN_TOKENS "
                "('waypost secrets' makes a set)"
            )
        return self

    def port(self, service: ServiceName) -> int:
        return getattr(self, f"{service}_port")

    def metrics_port(self, service: ServiceName) -> int:
        return getattr(self, f"{service}_metrics_port")


def _near_misses(name: str, known: list[str]) -> list[str]:
    """Other names pass, because Kubernetes sets some for a Service called `waypost-...`."""
    if re.fullmatch(rf"{PREFIX}REDIS(?!_SERVICE_|_PORT$|_PORT_\d).*", name):
        return [f"{PREFIX}REDIS_URL"]
    longer = [other for other in known if other.startswith(f"{name}_")]
    return longer or difflib.get_close_matches(name, known, n=1, cutoff=0.9)


def read_settings(env: Mapping[str, str] = os.environ) -> Settings:
    """The settings in an environment. A misspelt variable is refused, not ignored."""
    known = [PREFIX + name.upper() for name in Settings.model_fields] + list(VARIABLES)
    given = {name: value for name, value in env.items() if name.startswith(PREFIX) and value}
    for name in given.keys() - known:
        if close := _near_misses(name, known):
            message = f"unknown setting {name}; did you mean {close[0]}?"
            raise InvalidInput("UNKNOWN_SETTING", message)
    try:
        return Settings.model_validate(
            {name.removeprefix(PREFIX).lower(): value for name, value in given.items()}
        )
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        which = f"{PREFIX}{str(first['loc'][0]).upper()}: " if first["loc"] else ""
        problem = first["msg"].removeprefix("Value error, ")
        raise InvalidInput("BAD_SETTING", which + problem) from None
