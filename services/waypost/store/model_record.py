"""One name's versions and aliases, and the rules for changing them."""

import math
from collections.abc import Collection
from typing import Self

import pydantic

from waypost.errors import NotFound, Refused
from waypost.store.blobs import Blob
from waypost.store.names import LATEST

_HISTORY = 100


class Summary(pydantic.BaseModel):
    """What the catalogue knows of a model without opening it."""

    world: str
    method: str
    passed: bool
    safety: list[str] | None = None
    """The safety settings that it was trained with. Format 1 did not record them."""


class Version(Summary):
    blob: Blob
    source: str
    """`job:ID:TIME_OF_SUBMISSION` or `import:DIGEST`. One source never makes a second version."""
    number: int = 0
    created: float = 0


class Entry(pydantic.BaseModel):
    """One name. It outlives its versions, so that a number is never used twice."""

    name: str
    revision: int = 0
    last_number: int = 0
    versions: dict[int, Version] = {}
    aliases: dict[str, list[int]] = {}
    """Where each alias has pointed, the present last."""
    last_submitted: float = 0
    latest_submitted: float = 0
    """The time of the last submission that became `latest`."""

    @pydantic.model_validator(mode="after")
    def _order_format_1(self) -> Self:
        for version in self.versions.values():
            if version.passed:
                kind, *_, time = version.source.split(":")
                submitted = float(time) if kind == "job" else version.created
                self.latest_submitted = max(self.latest_submitted, submitted)
        return self

    @property
    def latest(self) -> Version | None:
        return self.select(LATEST) if LATEST in self.aliases else None

    def select(self, selector: int | str | None) -> Version:
        if isinstance(selector, int):
            if selector not in self.versions:
                raise NotFound("MODEL_NOT_FOUND", f"{self.name!r} has no version {selector}")
            return self.versions[selector]
        alias = selector or LATEST
        if alias not in self.aliases:
            newest = self.versions[max(self.versions)]
            note = "" if newest.passed else ", whose report failed"
            raise NotFound(
                "MODEL_NOT_FOUND",
                f"{self.name!r} has no alias {alias!r}; "
                f"its newest version is {self.name}@{newest.number}{note}",
            )
        return self.versions[self.aliases[alias][-1]]

    def aliases_of(self, number: int) -> list[str]:
        return sorted(alias for alias, history in self.aliases.items() if history[-1] == number)

    def next_submission(self, now: float) -> float:
        """The time of a new submission: after all earlier ones, even if the clock was set back."""
        earlier = max(self.last_submitted, self.latest_submitted)
        self.last_submitted = max(now, math.nextafter(earlier, math.inf))
        return self.last_submitted

    def add(self, draft: Version, now: float) -> bool:
        """Set `draft.number`, and say whether the version is new."""
        for version in self.versions.values():
            if version.source == draft.source:
                draft.number = version.number
                return False
        self.last_number += 1
        draft.number, draft.created = self.last_number, now
        self.versions[draft.number] = draft
        return True

    def promote(self, number: int, submitted: float) -> None:
        self.point(LATEST, number)
        self.latest_submitted = max(self.latest_submitted, submitted)

    def point(self, alias: str, number: int) -> None:
        earlier = [other for other in self.aliases.get(alias, []) if other != number]
        self.aliases[alias] = [*earlier, number][-_HISTORY:]

    def remove(self, numbers: Collection[int]) -> None:
        for number in numbers:
            if aliases := self.aliases_of(number):
                raise Refused(
                    "VERSION_IN_USE",
                    f"the alias {aliases[0]!r} points at {self.name}@{number}; "
                    "move or remove it first",
                )
            del self.versions[number]
        for history in self.aliases.values():
            history[:] = [number for number in history if number in self.versions]

    def prune(self, keep: int | None, added: int) -> None:
        """Remove all but the newest `keep` versions, those with an alias, and the one `added`."""
        if keep:
            older = sorted(self.versions)[:-keep]
            self.remove([n for n in older if n != added and not self.aliases_of(n)])
