"""Find the model that a request names, loading it if need be."""

import asyncio
import copy
import weakref
from collections import OrderedDict
from collections.abc import Callable, Coroutine
from time import monotonic
from typing import Any, NamedTuple, ParamSpec, TypeVar

import structlog
from cachetools import TTLCache

from waypost.cache import ByteCache
from waypost.errors import Damaged, LimitExceeded, NotFound, Unavailable, WaypostError
from waypost.model import Model, from_bytes
from waypost.server import metrics
from waypost.server.catalogue import Catalogue, View, await_replicas
from waypost.server.limits import Pool
from waypost.server.redis_health import RedisHealth
from waypost.server.settings import Settings
from waypost.store import Store
from waypost.store.model_record import Version
from waypost.store.names import Reference

log = structlog.get_logger()

P = ParamSpec("P")
T = TypeVar("T")

_REMEMBERED = 4096
_RETRY_UNUSABLE_SECONDS = 60
_ANSWER_SECONDS = 0.1  # How often a model in use is marked so in the cache.


class Served(NamedTuple):
    model: Model
    version: int

    @property
    def nbytes(self) -> int:
        return self.model.nbytes


class ServedModels:
    """The models of one replica. Use it from the event loop only."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        health: RedisHealth,
        io: Pool,
        warm: Callable[[Model], None],
    ) -> None:
        """`warm` readies those parts of a newly loaded model that this service uses."""
        self.cache: ByteCache[Served] = ByteCache(settings.model_cache_size)
        self._max_bytes = settings.model_cache_size
        self._store, self._io, self._warm = store, io, warm
        self._catalogue = Catalogue(store, health, io)
        self._loader = Pool(2, settings.max_calls, "model loads")
        # By reference. Only the cache keeps a model alive.
        self._answers: dict[str, tuple[float, weakref.ref[Model], int, View]] = {}
        self._loads: dict[str, asyncio.Task[Served]] = {}
        self._unusable: TTLCache[str, WaypostError] = TTLCache(_REMEMBERED, _RETRY_UNUSABLE_SECONDS)
        self._labelled: OrderedDict[str, None] = OrderedDict()

    async def get(self, reference: str) -> tuple[Model, int]:
        """The model and version for `name`, `name@3` or `name@alias`."""
        return (await self.resolve(reference))[:2]

    async def resolve(self, reference: str) -> tuple[Model, int, View]:
        """As `get`, with the view that chose the version. No other version ever stands in."""
        if answer := self._answers.get(reference):
            until, held, number, view = answer
            current = monotonic() < until and self._catalogue.current(view.entry.name) is view
            if current and (model := held()):
                self.cache.hits += 1
                return model, number, view
        name, selector = Reference.parse(reference)
        view = await self._catalogue.get(name)
        version = view.entry.select(selector)
        try:
            model, number = self.cache.hit(version.blob.id) or await self._loaded(name, version)
        except NotFound:  # It was deleted while it was being read.
            await await_replicas(self._store, self._io)
            return await self.resolve(reference)
        if len(self._answers) >= _REMEMBERED:
            self._answers.clear()
        self._answers[reference] = monotonic() + _ANSWER_SECONDS, weakref.ref(model), number, view
        self._label(name, number)
        return model, number, view

    async def change(self, change: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Make a change in the store, and return once every replica has it."""
        result = await self._io(change, *args, **kwargs)
        await await_replicas(self._store, self._io)
        return result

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
            served = await self._loader(self.cache.get, key, lambda: self._read(name, version))
        except WaypostError as error:
            if not isinstance(error, Unavailable | NotFound) and error.reason != "OVERLOADED":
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

    def _read(self, name: str, version: Version) -> Served:
        try:
            model = from_bytes(self._store.blobs.read(version.blob))
        except Damaged as error:
            self._store.models.get(name).select(version.number)  # Raises if it is merely gone.
            raise Damaged(error.reason, f"{name}@{version.number}: {error}") from error
        if model.nbytes >= self._max_bytes:
            message = f"the model needs {model.nbytes:,} bytes; raise WAYPOST_MODEL_CACHE_SIZE"
            raise LimitExceeded("MODEL_TOO_LARGE", message)
        self._warm(model)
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
