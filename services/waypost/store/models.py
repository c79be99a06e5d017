"""The catalogue of models: immutable versions, and aliases that move between them."""

import pydantic

from waypost.errors import NotFound, Refused
from waypost.store.blobs import Blob
from waypost.store.database import Database, Transaction
from waypost.store.names import LATEST, Reference, check_alias, check_name

FRESH_SECONDS = 0.1
"""How long a server may go by what it last read here. A change is acknowledged only after this
long, so whoever hears of it finds it on every replica."""

_INDEX = "waypost:models"
_HISTORY = 100


class Version(pydantic.BaseModel):
    blob: Blob
    world: str
    method: str
    passed: bool
    source: str
    """The job or import request that made it, which never makes a second."""
    number: int = 0
    created: float = 0


class Entry(pydantic.BaseModel):
    """One name. It outlives its versions, so that a number is never used twice."""

    name: str
    last_number: int = 0
    versions: dict[int, Version] = {}
    aliases: dict[str, list[int]] = {}
    """Where each alias has pointed, the present last."""

    def history(self, selector: int | str | None) -> list[Version]:
        """The version selected, then those that its alias pointed at before."""
        if isinstance(selector, int):
            if selector not in self.versions:
                raise NotFound("MODEL_NOT_FOUND", f"{self.name!r} has no version {selector}")
            return [self.versions[selector]]
        alias = selector or LATEST
        if alias not in self.aliases:
            newest = self.versions[max(self.versions)]
            note = "" if newest.passed else ", whose report failed"
            raise NotFound(
                "MODEL_NOT_FOUND",
                f"{self.name!r} has no alias {alias!r}; "
                f"its newest version is {self.name}@{newest.number}{note}",
            )
        return [self.versions[number] for number in reversed(self.aliases[alias])]

    def aliases_of(self, number: int) -> list[str]:
        return sorted(alias for alias, history in self.aliases.items() if history[-1] == number)

    def point(self, alias: str, number: int) -> None:
        earlier = [other for other in self.aliases.get(alias, []) if other != number]
        self.aliases[alias] = [*earlier, number][-_HISTORY:]


def _key(name: str) -> str:
    return f"waypost:model:{check_name(name)}"


def _existing(entry: Entry | None, name: str) -> Entry:
    if entry is None or not entry.versions:
        raise NotFound("MODEL_NOT_FOUND", f"there is no model named {name!r}")
    return entry


def _edit(transaction: Transaction, name: str) -> Entry:
    return _existing(transaction.get(Entry, _key(name)), name)


class Models:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str) -> Entry:
        return _existing(next(iter(self._database.read(Entry, [_key(name)])), None), name)

    def page(self, after: str, count: int) -> list[Entry]:
        """The models whose names follow `after`."""
        with self._database.connection() as client:
            names = client.zrangebylex(_INDEX, f"({after}", "+", 0, count)
        return self._database.read(Entry, [_key(name.decode()) for name in names])

    def add(self, name: str, draft: Version) -> Entry:
        return self._database.change(lambda transaction: self.publish(transaction, name, draft))

    def publish(self, transaction: Transaction, name: str, draft: Version) -> Entry:
        """Add a version, setting `draft.number`. It becomes `latest` if it passed."""
        entry = transaction.get(Entry, _key(name)) or Entry(name=name)
        for version in entry.versions.values():
            if version.source == draft.source:
                draft.number = version.number
                return entry
        entry.last_number += 1
        draft.number, draft.created = entry.last_number, transaction.now
        entry.versions[draft.number] = draft
        if draft.passed:
            entry.point(LATEST, draft.number)
        draft.blob.keep(transaction)
        transaction.put(_key(name), entry)
        transaction.do("ZADD", _INDEX, 0, name)
        return entry

    def set_alias(self, reference: Reference, alias: str) -> int:
        def plan(transaction: Transaction) -> int:
            entry = _edit(transaction, reference.name)
            number = entry.history(reference.selector)[0].number
            entry.point(check_alias(alias), number)
            transaction.put(_key(entry.name), entry)
            return number

        return self._database.change(plan)

    def delete_alias(self, name: str, alias: str) -> None:
        def plan(transaction: Transaction) -> None:
            entry = _edit(transaction, name)
            entry.history(check_alias(alias))
            del entry.aliases[alias]
            transaction.put(_key(name), entry)

        self._database.change(plan)

    def roll_back(self, name: str, alias: str) -> int:
        def plan(transaction: Transaction) -> int:
            entry = _edit(transaction, name)
            if len(entry.history(check_alias(alias))) < 2:
                raise Refused("NO_EARLIER_VERSION", f"{name}@{alias} has no earlier version")
            entry.aliases[alias].pop()
            transaction.put(_key(name), entry)
            return entry.aliases[alias][-1]

        return self._database.change(plan)

    def delete(self, reference: Reference) -> None:
        """Delete the version selected, or with no selector all of them."""
        name, selector = reference

        def plan(transaction: Transaction) -> None:
            entry = _edit(transaction, name)
            selected = (
                [*entry.versions.values()] if selector is None else entry.history(selector)[:1]
            )
            for version in selected:
                if aliases := entry.aliases_of(version.number):
                    raise Refused(
                        "VERSION_IN_USE",
                        f"the alias {aliases[0]!r} points at {name}@{version.number}; "
                        "move or remove it first",
                    )
                version.blob.drop(transaction)
                del entry.versions[version.number]
            for history in entry.aliases.values():
                history[:] = [number for number in history if number in entry.versions]
            transaction.put(_key(name), entry)
            if not entry.versions:
                transaction.do("ZREM", _INDEX, name)

        self._database.change(plan)
