"""Served models under their names' current rules."""

import asyncio
import math
import time
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from waypost.model import Model
from waypost.model.model import MAP
from waypost.server.host import Host
from waypost.server.limits import Pool
from waypost.store.rules import SiteRules


class Ruled(NamedTuple):
    model: Model
    version: int
    revision: int

    @property
    def stamp(self) -> dict[str, Any]:
        """The fields by which a reply says what answered."""
        return {"version": self.version, "rules_revision": self.revision}


@dataclass
class _Latest:
    lock: asyncio.Lock
    model: Model | None = None
    rules: SiteRules | None = None
    expires: float = math.inf


class Sites:
    """Keeps one ruled model beside each loaded version. Use it from the event loop only."""

    def __init__(self, host: Host) -> None:
        self._models = host.models
        self._latest: WeakKeyDictionary[Model, _Latest] = WeakKeyDictionary()
        # Every replan on the site waits for this work, so it waits behind no other.
        self._builders = Pool(2, host.settings.max_calls, "rule changes")

    async def get(self, reference: str) -> Ruled:
        model, version, view = await self._models.resolve(reference)
        rules = view.rules
        if not rules.rules:
            self._latest.pop(model, None)
            return Ruled(model, version, rules.revision)
        latest = self._latest.get(model) or self._latest.setdefault(model, _Latest(asyncio.Lock()))
        # Shielded, so that callers with short deadlines cannot keep it from ever being built.
        ruled = _current(latest, rules) or await asyncio.shield(self._build(model, latest, rules))
        return Ruled(ruled, version, rules.revision)

    async def _build(self, model: Model, latest: _Latest, rules: SiteRules) -> Model:
        async with latest.lock:
            if not (ruled := _current(latest, rules)):
                # From the last one, whose solved goals still hold if only stations changed.
                ruled, latest.expires = await self._builders(_under, latest.model or model, rules)
                latest.model, latest.rules = ruled, rules
            return ruled


def _current(latest: _Latest, rules: SiteRules) -> Model | None:
    same = latest.rules is rules or latest.rules == rules
    if not same or time.time() >= latest.expires:
        return None
    latest.rules = rules  # The next comparison is then by identity.
    return latest.model


def _under(model: Model, rules: SiteRules) -> tuple[Model, float]:
    """The ruled model, and when one of its rules ends."""
    ruled = model.with_rules(rules.rules)
    navigator = ruled.need(ruled.navigator, "site rules", MAP)
    navigator.warm()
    return ruled, navigator.expires
