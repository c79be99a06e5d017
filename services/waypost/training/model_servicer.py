"""waypost.v1.ModelService."""

import hashlib
import secrets
from collections.abc import AsyncIterator
from pathlib import Path

from waypost.errors import Damaged, InvalidInput
from waypost.server import wire
from waypost.server.host import Host
from waypost.store.model_record import Entry, Summary, Version
from waypost.store.names import LATEST, Reference, check_name
from waypost.training.checker import Checker
from waypost.training.scratch import scratch
from waypost.training.stalls import StallWatch
from waypost.training.upload import Upload, check_size
from waypost_v1 import models_pb2 as pb

_PAGE = 200


class ModelServicer:
    SERVICE = pb.DESCRIPTOR.services_by_name["ModelService"]

    def __init__(self, host: Host, checker: Checker, stalls: StallWatch) -> None:
        self._host = host
        self._models, self._change = host.store.models, host.models.change
        self._checker, self._stalls = checker, stalls

    async def list_models(self, request: pb.ListModelsRequest) -> pb.ListModelsResponse:
        count = wire.page_size(request.page_size, _PAGE)
        entries = await self._host.io(self._models.page, request.page_token, count)
        return pb.ListModelsResponse(
            models=map(_model_message, entries),
            next_page_token=entries[-1].name if len(entries) == count else "",
        )

    async def list_versions(self, request: pb.ListVersionsRequest) -> pb.ListVersionsResponse:
        entry = await self._host.io(self._models.get, request.name)
        numbers = sorted(entry.versions, reverse=True)
        if request.page_token:
            (before,) = wire.page_numbers(request.page_token, 1)
            numbers = [number for number in numbers if number < before]
        page = numbers[: wire.page_size(request.page_size, _PAGE)]
        return pb.ListVersionsResponse(
            versions=[_version_message(entry, entry.versions[number]) for number in page],
            next_page_token=str(page[-1]) if page != numbers else "",
        )

    async def set_alias(self, request: pb.SetAliasRequest) -> pb.SetAliasResponse:
        reference = Reference.parse(request.model)
        version = await self._change(self._models.set_alias, reference, request.alias)
        return pb.SetAliasResponse(version=version)

    async def delete_alias(self, request: pb.DeleteAliasRequest) -> pb.DeleteAliasResponse:
        await self._change(self._models.delete_alias, request.name, request.alias)
        return pb.DeleteAliasResponse()

    async def roll_back(self, request: pb.RollBackRequest) -> pb.RollBackResponse:
        version = await self._change(self._models.roll_back, request.name, request.alias or LATEST)
        return pb.RollBackResponse(version=version)

    async def delete_model(self, request: pb.DeleteModelRequest) -> pb.DeleteModelResponse:
        await self._change(self._models.delete, Reference.parse(request.model))
        return pb.DeleteModelResponse()

    async def export_model(
        self, request: pb.ExportModelRequest
    ) -> AsyncIterator[pb.ExportModelResponse]:
        name, selector = Reference.parse(request.model)
        version = (await self._host.io(self._models.get, name)).select(selector)
        chunks = self._host.store.blobs.chunks(version.blob)
        while (data := await self._host.io(lambda: next(chunks, None))) is not None:
            yield pb.ExportModelResponse(version=version.number, data=data)

    async def import_model(
        self, parts: AsyncIterator[pb.ImportModelRequest]
    ) -> pb.ImportModelResponse:
        with self._stalls.watching(parts) as parts, scratch() as folder:
            first = await anext(parts, pb.ImportModelRequest())
            name, upload = check_name(first.name), Upload(folder)
            part: pb.ImportModelRequest | None = first
            while part is not None:
                check_size(upload.size + len(part.data), self._host.settings.max_upload_size)
                await self._host.io(upload.append, "model", part.data)
                part = await anext(parts, None)
            path = upload.files["model"].path
            try:
                summary = await self._checker.check_model(path)
            except Damaged as error:
                raise InvalidInput(error.reason, error.message) from error
            version = await self._change(self._add, name, path, summary, first.request_id)
        return pb.ImportModelResponse(version=version)

    def _add(self, name: str, path: Path, summary: Summary, request_id: str) -> pb.Version:
        blobs = self._host.store.blobs
        with path.open("rb") as file:
            blob = blobs.write(file)
        # Only a retry of this import has the same source.
        digest = hashlib.sha256((blob.sha256 + (request_id or secrets.token_hex())).encode())
        draft = Version(**vars(summary), blob=blob, source=f"import:{digest.hexdigest()}")
        entry = self._models.add(name, draft, self._host.settings.keep_versions)
        blobs.discard(blob)  # A repeated import does not keep it.
        return _version_message(entry, entry.versions[draft.number])


def _model_message(entry: Entry) -> pb.Model:
    return pb.Model(
        name=entry.name,
        aliases={alias: history[-1] for alias, history in entry.aliases.items()},
        version_count=len(entry.versions),
        size_bytes=sum(version.blob.size for version in entry.versions.values()),
    )


def _version_message(entry: Entry, version: Version) -> pb.Version:
    return pb.Version(
        version=version.number,
        world=version.world,
        method=version.method,
        created=version.created,
        size_bytes=version.blob.size,
        sha256=version.blob.sha256,
        passed=version.passed,
        aliases=entry.aliases_of(version.number),
    )
