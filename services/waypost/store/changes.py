"""How a change reaches every replica before it is acknowledged.

Each change raises one revision number. A follower, which keeps a copy of some records, registers
here and confirms each revision once its copy has it. A change is acknowledged when all followers
have confirmed it. One that has not after `LEASE_SECONDS` is unregistered, so a follower may rely on
its copy for that long after it last found itself registered.
"""

from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any

import structlog

from waypost.errors import Unavailable
from waypost.store.database import EVEN_IF_FULL, Database, Transaction

log = structlog.get_logger()

LEASE_SECONDS = 3.0

_REVISION = "waypost:revision"  # A stream of one entry, 0-REVISION, so that readers can block.
_FOLLOWERS = "waypost:followers"
_BLOCK_MILLISECONDS = 250

_CONFIRM = EVEN_IF_FULL + "return redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])"
_UNREGISTER_BEHIND = (
    EVEN_IF_FULL
    + """
for _, name in ipairs(redis.call('HKEYS', KEYS[1])) do
  if tonumber(redis.call('HGET', KEYS[1], name)) < tonumber(ARGV[1]) then
    redis.call('HDEL', KEYS[1], name)
  end
end
"""
)


def raise_revision(transaction: Transaction) -> None:
    transaction.do("XADD", _REVISION, "MAXLEN", 1, "0-*", "", "")


def _revision(client: Any) -> int:
    entries = client.xrevrange(_REVISION, count=1)
    return int(entries[0][0].removeprefix(b"0-")) if entries else 0


class Changes:
    """The writer's side."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def revision(self) -> int:
        with self._database.connection() as client:
            return _revision(client)

    def behind(self, revision: int) -> list[str]:
        """The followers that have not confirmed `revision`."""
        with self._database.connection() as client:
            confirmed = client.hgetall(_FOLLOWERS)
        return [name.decode() for name, number in confirmed.items() if int(number) < revision]

    def unregister_behind(self, revision: int) -> None:
        """Call it only after waiting `LEASE_SECONDS` for them."""
        with self._database.connection() as client:
            client.eval(_UNREGISTER_BEHIND, 1, _FOLLOWERS, revision)


class Follower:
    """Call `sync` again and again, from one thread. `update` brings the copy up to date."""

    def __init__(self, database: Database, update: Callable[[int], None], name: str) -> None:
        self.synced_at = float("-inf")
        """The copy has every change that is acknowledged before this time plus the lease."""
        self._database, self._update, self._name = database, update, name
        self._revision = 0
        self._idle = self._left = False

    def sync(self) -> None:
        """Wait a moment for a change, then update the copy and confirm it."""
        idle, self._idle = self._idle, False
        with self._database.connection() as client:
            if idle:
                client.xread({_REVISION: f"0-{self._revision}"}, block=_BLOCK_MILLISECONDS)
        started = monotonic()
        self._database.ping()
        with self._database.connection() as client:
            revision, confirmed = _revision(client), client.hget(_FOLLOWERS, self._name)
            if revision < self._revision:
                log.error("Redis has lost changes", revision=revision, before=self._revision)
            self._revision = revision
            self._update(revision)
            if confirmed != b"%d" % revision and not self._left:
                added = client.eval(_CONFIRM, 1, _FOLLOWERS, self._name, revision)
                if added:  # Until now no writer waited for us, so look again.
                    return
        self.synced_at, self._idle = started, True

    def leave(self) -> None:
        """Spare the next change its wait for this follower, whose copy is no longer used."""
        self._left = True
        with suppress(Unavailable):
            self._database.change(lambda change: change.do("HDEL", _FOLLOWERS, self._name))
