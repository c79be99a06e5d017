"""Calls that manage stored models."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from waypost_client.connection import Connection
from waypost_client.uploads import CHUNK_BYTES
from waypost_v1 import models_pb2 as pb
from waypost_v1.models_pb2_grpc import ModelServiceStub


def pinned(model: str, version: int) -> str:
    """The reference to one version of the model that `model` names."""
    return f"{model.partition('@')[0]}@{version}"


@dataclass(frozen=True)
class ModelInfo:
    name: str
    aliases: dict[str, int]
    version_count: int
    size_bytes: int


@dataclass(frozen=True)
class VersionInfo:
    version: int
    world: str
    method: str
    created: float
    """Seconds since the Unix epoch."""
    size_bytes: int
    sha256: str
    passed: bool
    aliases: list[str]


def _version(v: Any) -> VersionInfo:
    return VersionInfo(
        v.version, v.world, v.method, v.created, v.size_bytes, v.sha256, v.passed, v.aliases[:]
    )


class ModelCalls(Connection):
    @cached_property
    def _models_stub(self) -> ModelServiceStub:
        return ModelServiceStub(self._training.channel)

    def models(self) -> list[ModelInfo]:
        """Every model, by name."""
        pages = self._training.pages(self._models_stub.ListModels, pb.ListModelsRequest())
        return [
            ModelInfo(m.name, dict(sorted(m.aliases.items())), m.version_count, m.size_bytes)
            for page in pages
            for m in page.models
        ]

    def versions(self, name: str) -> list[VersionInfo]:
        """A model's versions, newest first."""
        request = pb.ListVersionsRequest(name=name)
        pages = self._training.pages(self._models_stub.ListVersions, request)
        return [_version(version) for page in pages for version in page.versions]

    def set_alias(self, model: str, alias: str) -> int:
        """Point `alias` at the version that `model` names, and return that version."""
        request = pb.SetAliasRequest(model=model, alias=alias)
        return self._training.call(self._models_stub.SetAlias, request).version

    def delete_alias(self, name: str, alias: str) -> None:
        request = pb.DeleteAliasRequest(name=name, alias=alias)
        self._training.call(self._models_stub.DeleteAlias, request)

    def roll_back(self, name: str, alias: str = "latest") -> int:
        """Move an alias back to where it pointed before, and return that version.

        It is never retried, because a repeat would go back twice.
        """
        request = pb.RollBackRequest(name=name, alias=alias)
        return self._training.call(self._models_stub.RollBack, request, retry=False).version

    def delete_model(self, model: str) -> None:
        """Delete `name@3`, or every version of `name`. Refused while an alias points there."""
        self._training.call(self._models_stub.DeleteModel, pb.DeleteModelRequest(model=model))

    def export_model(self, model: str) -> bytes:
        """The content of a model file, which `waypost.load` opens once it is written out."""
        request = pb.ExportModelRequest(model=model)
        chunks = self._training.download(self._models_stub.ExportModel, request)
        return b"".join(chunk.data for chunk in chunks)

    def import_model(self, name: str, data: bytes) -> VersionInfo:
        """Store a model file's content as a new version of `name`."""
        request_id = uuid.uuid4().hex

        def requests() -> Iterator[pb.ImportModelRequest]:
            yield pb.ImportModelRequest(name=name, request_id=request_id)
            for start in range(0, len(data), CHUNK_BYTES):
                yield pb.ImportModelRequest(data=data[start : start + CHUNK_BYTES])

        return _version(self._training.upload(self._models_stub.ImportModel, requests).version)
