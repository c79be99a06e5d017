"""The catalogue of models: immutable versions, and aliases that move between them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from waypost.errors import NotFound, Refused
from waypost.store.changes import raise_revision
from waypost.store.database import Database, Transaction, parse
from waypost.store.model_record import Entry, Version
from waypost.store.names import Reference, check_alias, check_name

T = TypeVar("T")

_INDEX = "waypost:models"
_FREED = "waypost:models:freed"  # The bytes of all versions ever deleted.
_READ = "return {redis.call('GET', KEYS[1]) or '', redis.call('HVALS', KEYS[2])}"


def _key(name: str) -> str:
    return f"waypost:model:{check_name(name)}"


def _versions_key(name: str) -> str:
    return f"waypost:versions:{name}"


def _read(client: Any, name: str) -> tuple[bytes, Entry, dict[int, Version]]:
    """The stored head, the whole entry, and the versions that are stored apart from the head.

    Format 1 kept the versions in the head. They move out at the name's next change.
    """
    head, rows = client.eval(_READ, 2, _key(name), _versions_key(name))
    entry = parse(Entry, head) if head else Entry(name=name)
    apart = {version.number: version for version in (parse(Version, row) for row in rows)}
    entry.versions |= apart
    return head, entry, apart


def _existing(entry: Entry) -> Entry:
    if not entry.versions:
        raise NotFound("MODEL_NOT_FOUND", f"there is no model named {entry.name!r}")
    return entry


class Models:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, name: str) -> Entry:
        """The name's entry, even if it has no versions."""
        with self._database.connection() as client:
            return _read(client, name)[1]

    def get(self, name: str) -> Entry:
        return _existing(self.find(name))

    def stamps(self, names: list[str]) -> list[bytes | None]:
        """For each name, a value that differs after any change to it."""
        with self._database.connection() as client:
            return client.mget([_key(name) for name in names]) if names else []

    def page(self, after: str, count: int) -> list[Entry]:
        """The models whose names follow `after`."""
        with self._database.connection() as client:
            names = client.zrangebylex(_INDEX, f"({after}", "+", 0, count)
        return [self.find(name.decode()) for name in names]

    def freed_bytes(self) -> int:
        with self._database.connection() as client:
            return int(client.get(_FREED) or 0)

    @contextmanager
    def edit(self, transaction: Transaction, name: str) -> Iterator[Entry]:
        """Gives the entry to change, and writes what differs. Once a name in a transaction."""
        transaction.seen[_key(name)], entry, apart = _read(transaction.client, name)
        before = dict(entry.versions)
        yield entry
        entry.revision += 1
        transaction.do("SET", _key(name), entry.model_dump_json(exclude={"versions"}))
        for number, version in entry.versions.items():
            if number not in before:
                version.blob.keep(transaction)
            if version is not apart.get(number):
                transaction.do("HSET", _versions_key(name), number, version.model_dump_json())
        for number in before.keys() - entry.versions.keys():
            before[number].blob.drop(transaction)
            transaction.do("HDEL", _versions_key(name), number)
            transaction.do("INCRBY", _FREED, before[number].blob.size)
        transaction.do(*(("ZADD", _INDEX, 0) if entry.versions else ("ZREM", _INDEX)), name)
        raise_revision(transaction)

    def touch(self, transaction: Transaction, name: str) -> None:
        """Make replicas read a name again, because something that is kept beside it changes."""
        with self.edit(transaction, name):
            pass

    def add(self, name: str, draft: Version, keep: int | None = None) -> Entry:
        """Add a version, setting `draft.number`. It becomes `latest` if it passed."""

        def change(entry: Entry, now: float) -> Entry:
            if entry.add(draft, now) and draft.passed:
                entry.promote(draft.number, entry.next_submission(now))
            entry.prune(keep, draft.number)
            return entry

        return self._change(name, change)

    def set_safety(self, name: str, number: int, safety: list[str] | None) -> None:
        """Fill in what format 1 did not record."""

        def change(entry: Entry, _: float) -> None:
            if version := entry.versions.get(number):
                entry.versions[number] = version.model_copy(update={"safety": safety})

        self._change(name, change)

    def set_alias(self, reference: Reference, alias: str) -> int:
        def change(entry: Entry, _: float) -> int:
            number = _existing(entry).select(reference.selector).number
            entry.point(check_alias(alias), number)
            return number

        return self._change(reference.name, change)

    def delete_alias(self, name: str, alias: str) -> None:
        def change(entry: Entry, _: float) -> None:
            _existing(entry).select(check_alias(alias))
            del entry.aliases[alias]

        self._change(name, change)

    def roll_back(self, name: str, alias: str) -> int:
        def change(entry: Entry, _: float) -> int:
            _existing(entry).select(check_alias(alias))
            if len(entry.aliases[alias]) < 2:
                raise Refused("NO_EARLIER_VERSION", f"{name}@{alias} has no earlier version")
            entry.aliases[alias].pop()
            return entry.aliases[alias][-1]

        return self._change(name, change)

    def delete(self, reference: Reference) -> None:
        """Delete the version selected, or with no selector all of them."""
        name, selector = reference

        def change(entry: Entry, _: float) -> None:
            every = [*_existing(entry).versions]
            entry.remove(every if selector is None else [entry.select(selector).number])

        self._change(name, change)

    def _change(self, name: str, change: Callable[[Entry, float], T]) -> T:
        def plan(transaction: Transaction) -> T:
            with self.edit(transaction, name) as entry:
                return change(entry, transaction.now)

        return self._database.change(plan)
