"""Find the model that a request names, loading it if need be."""

import asyncio
import copy
import weakref
from collections import OrderedDict
from collections.abc import Coroutine
from time import monotonic
from typing import Any, NamedTuple, TypeVar

import structlog
from cachetools import LRUCache, TTLCache

from waypost.cache import ByteCache
from waypost.errors import Damaged, LimitExceeded, NotFound, Unavailable, WaypostError
from waypost.model import Model, from_bytes
from waypost.server import metrics
from waypost.server.limits import Pool
from waypost.server.redis_health import RedisHealth
from waypost.server.settings import Settings
from waypost.store import Store
from waypost.store.models import FRESH_SECONDS, Entry, Version
from waypost.store.names import Reference

log = structlog.get_logger()

T = TypeVar("T")

_REMEMBERED = 4096
_RETRY_UNUSABLE_SECONDS = 60


class Served(NamedTuple):
    model: Model
    version: int

    @property
    def nbytes(self) -> int:
        return self.model.nbytes


class ServedModels:
    """The models of one replica. Use it from the event loop only."""

    def __init__(self, settings: Settings, store: Store, health: RedisHealth, io: Pool) -> None:
        self.cache: ByteCache[Served] = ByteCache(settings.model_cache_size)
        self._max_bytes = settings.model_cache_size
        self._store, self._health, self._io = store, health, io
        self._loader = Pool(2, settings.max_calls, "model loads")
        # By reference: fresh until when, and the answer. Only the cache keeps a model alive.
        self._answers: dict[str, tuple[float, weakref.ref[Model], int]] = {}
        self._reads: LRUCache[str, tuple[float, asyncio.Task[Entry]]] = LRUCache(_REMEMBERED)
        self._last_known: LRUCache[str, Entry] = LRUCache(_REMEMBERED)
        self._loads: dict[str, asyncio.Task[Served]] = {}
        self._unusable: TTLCache[str, WaypostError] = TTLCache(_REMEMBERED, _RETRY_UNUSABLE_SECONDS)
        self._labelled: OrderedDict[str, None] = OrderedDict()

    async def get(self, reference: str) -> tuple[Model, int]:
        """The model and version for `name`, `name@3` or `name@alias`.

        If an alias's version is damaged, the one that it pointed at before answers. While
        Redis is away, loaded versions answer, by the aliases as they were last seen.
        """
        if answer := self._answers.get(reference):
            fresh_until, held, version = answer
            if monotonic() < fresh_until and (model := held()):
                self.cache.hits += 1
                return model, version
        name, selector = Reference.parse(reference)
        entry, read_at = await self._entry(name)
        served = await self._first_usable(name, entry.history(selector))
        if len(self._answers) >= _REMEMBERED:
            self._answers.clear()
        self._answers[reference] = (
            read_at + FRESH_SECONDS,
            weakref.ref(served.model),
            served.version,
        )
        self._label(name, served.version)
        return served

    async def _entry(self, name: str) -> tuple[Entry, float]:
        """The catalogue's entry, and when the read that gave it began."""
        known = self._last_known.get(name)
        if known and self._health.read_timeout <= 0:
            return known, 0.0
        started, read = self._reads.get(name, (0.0, None))
        if read is None or monotonic() >= started + FRESH_SECONDS:
            started, read = self._reads[name] = (
                monotonic(),
                _shared(self._io(self._store.models.get, name)),
            )
        try:
            async with asyncio.timeout(self._health.read_timeout if known else None):
                entry = self._last_known[name] = await asyncio.shield(read)
        except NotFound:
            self._last_known.pop(name, None)
            raise
        except (Unavailable, Damaged, TimeoutError):
            if known is None:
                raise
            return known, started
        return entry, started

    async def _first_usable(self, name: str, versions: list[Version]) -> Served:
        failures: list[WaypostError] = []
        for version in versions:
            if served := self.cache.hit(version.blob.id):
                return served
            if not any(isinstance(failure, Unavailable) for failure in failures):
                try:
                    return await self._loaded(name, version)
                except (Damaged, Unavailable) as error:
                    failures.append(error)
        raise failures[0]

    async def _loaded(self, name: str, version: Version) -> Served:
        key = version.blob.id
        if failure := self._unusable.get(key):
            raise copy.copy(failure)  # Raising one object again and again would grow its traceback.
        if key not in self._loads:
            self._loads[key] = _shared(self._load(name, version))
        return await asyncio.shield(self._loads[key])

    async def _load(self, name: str, version: Version) -> Served:
        key = version.blob.id
        try:
            served = await self._loader(self.cache.get, key, lambda: self._read(version))
        except WaypostError as error:
            if not isinstance(error, Unavailable) and error.reason != "OVERLOADED":
                self._unusable[key] = copy.copy(error)
                metrics.DAMAGED_MODELS.inc(isinstance(error, Damaged))
                log.error(
                    "cannot use a model", model=name, version=version.number, cause=str(error)
                )
            raise
        finally:
            del self._loads[key]
        log.info("loaded a model", model=name, version=version.number, bytes=served.nbytes)
        return served

    def _read(self, version: Version) -> Served:
        model = from_bytes(self._store.blobs.read(version.blob))
        if model.nbytes >= self._max_bytes:
            message = f"the model needs {model.nbytes:,} bytes; raise WAYPOST_MODEL_CACHE_SIZE"
            raise LimitExceeded("MODEL_TOO_LARGE", message)
        model.warm()
        return Served(model, version.number)

    def _label(self, name: str, version: int) -> None:
        metrics.SERVED_VERSION.labels(name).set(version)
        self._labelled[name] = None
        self._labelled.move_to_end(name)
        if len(self._labelled) > metrics.MAX_LABELLED_MODELS:
            metrics.SERVED_VERSION.remove(self._labelled.popitem(last=False)[0])


def _shared(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """A task that any number of calls may wait for, including none."""
    task = asyncio.create_task(work)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task
