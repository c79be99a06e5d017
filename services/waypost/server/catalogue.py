"""A replica's copy of the records of the names that it serves. See store/changes.py."""

import asyncio
import atexit
import os
import secrets
import socket
import threading
from dataclasses import dataclass
from time import monotonic, sleep

import structlog

from waypost.errors import Damaged, NotFound, Unavailable
from waypost.server.limits import Pool
from waypost.server.redis_health import RedisHealth
from waypost.store import Store
from waypost.store.changes import LEASE_SECONDS, Follower
from waypost.store.model_record import Entry
from waypost.store.rules import SiteRules

log = structlog.get_logger()

MAX_NAMES = 4096
_RETRY_SECONDS = 0.1
# A process that stood still for this long may have been unregistered, and so missed a change.
_PAUSE_SECONDS = LEASE_SECONDS * 2 / 3


@dataclass(frozen=True)
class View:
    """All that is stored about one name. Any change gives a new one."""

    stamp: bytes | None
    entry: Entry
    rules: SiteRules


class Catalogue:
    """Gives views that have every change acknowledged so far.

    While Redis is unavailable nothing can be acknowledged, so the copy stays good, unless this
    process was paused since it last caught up.
    """

    def __init__(self, store: Store, health: RedisHealth, io: Pool) -> None:
        self._store, self._health, self._io = store, health, io
        self._views: dict[str, View] = {}
        self._revision = -1
        self._lock = threading.Lock()
        name = f"{os.getpid()}@{socket.gethostname()}:{secrets.token_hex(4)}"
        self._follower = Follower(store.database, self._update, name)
        self._awake_since = self._awake_at = monotonic()
        atexit.register(self._follower.leave)
        for loop in (self._follow, self._notice_pauses):
            threading.Thread(target=loop, name="catalogue", daemon=True).start()

    def current(self, name: str) -> View | None:
        """The view, if it is at hand and known to be current."""
        leased = monotonic() < self._follower.synced_at + LEASE_SECONDS
        return self._views.get(name) if leased else None

    async def get(self, name: str) -> View:
        if view := self.current(name):
            return view
        view = self._last_current(name)
        if view and not self._health.up:
            return view
        try:
            async with asyncio.timeout(self._health.read_timeout if view else None):
                return await self._io(self._track, name)
        except (Unavailable, TimeoutError) as error:
            if view := self._last_current(name):
                return view
            if isinstance(error, Unavailable):
                raise
            raise Unavailable("STORE_AWAY", "Redis is not answering") from None

    def _last_current(self, name: str) -> View | None:
        """The view, if it was current when Redis became unavailable."""
        awake = monotonic() - self._awake_at < _PAUSE_SECONDS
        unbroken = awake and self._awake_since < self._follower.synced_at
        return self._views.get(name) if unbroken else None

    def _read(self, name: str) -> View:
        (stamp,) = self._store.models.stamps([name])  # First, so it is never newer than the rest.
        return View(stamp, self._store.models.get(name), self._store.rules.get(name))

    def _track(self, name: str) -> View:
        revision = self._revision
        self._store.database.ping()
        view = self._read(name)
        with self._lock:
            if revision == self._revision:  # Otherwise a change may be confirmed that it lacks.
                self._views[name] = view
                if len(self._views) > MAX_NAMES:
                    del self._views[next(iter(self._views))]
        return view

    def _update(self, revision: int) -> None:
        with self._lock:
            self._revision, views = revision, dict(self._views)
        for name, stamp in zip(views, self._store.models.stamps([*views]), strict=True):
            if stamp != views[name].stamp:
                with self._lock:
                    self._views.pop(name, None)  # It must not answer, even if Redis goes now.
                try:
                    view = self._read(name)
                except (NotFound, Damaged):
                    continue
                with self._lock:
                    self._views[name] = view

    def _follow(self) -> None:
        while True:
            try:
                self._follower.sync()
            except Unavailable:
                sleep(_RETRY_SECONDS)
            except Exception:
                log.exception("cannot follow changes")
                sleep(LEASE_SECONDS)

    def _notice_pauses(self) -> None:
        while True:
            sleep(_PAUSE_SECONDS / 8)
            now = monotonic()
            if now - self._awake_at >= _PAUSE_SECONDS:
                self._awake_since = now
            self._awake_at = now


async def await_replicas(store: Store, io: Pool) -> None:
    """Return once every replica has every change made so far, or no longer relies on its copy."""
    waited, pause = 0.0, 0.001
    try:
        revision = await io(store.changes.revision)
        while behind := await io(store.changes.behind, revision):
            # Time spent waiting for Redis does not count: the replicas could not reach it either.
            if waited >= LEASE_SECONDS:
                log.warning("unregistering replicas that do not confirm", replicas=behind)
                return await io(store.changes.unregister_behind, revision)
            await asyncio.sleep(pause)
            waited, pause = waited + pause, min(2 * pause, 0.05)
    except Unavailable as error:
        message = f"the change is stored, but replicas have not confirmed it: {error}"
        raise Unavailable(error.reason, message) from error
    return None
