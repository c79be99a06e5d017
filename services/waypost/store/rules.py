"""Each model name's site rules. They outlive the name's versions."""

from collections.abc import Callable, Iterable

import pydantic

from waypost.errors import NotFound
from waypost.navigation.rules import Rule, checked_rules
from waypost.store.database import Database, Transaction
from waypost.store.models import Models
from waypost.store.names import check_name


class SiteRules(pydantic.BaseModel, frozen=True):
    revision: int = 0
    """How many changes there have been. A rule's expiry is not one."""
    rules: tuple[Rule, ...] = ()

    def in_force(self, now: float) -> dict[str, Rule]:
        return {rule.name: rule for rule in self.rules if rule.in_force(now)}


def _key(name: str) -> str:
    return f"waypost:rules:{check_name(name)}"


class Rules:
    """Each change returns the new revision."""

    def __init__(self, database: Database, models: Models) -> None:
        self._database, self._models = database, models

    def get(self, name: str) -> SiteRules:
        return next(iter(self._database.read(SiteRules, [_key(name)])), SiteRules())

    def set(self, name: str, rules: Iterable[Rule], replace: bool = False) -> int:
        given = {rule.name: rule for rule in checked_rules(rules)}
        return self._change(name, lambda held: given if replace else held | given)

    def delete(self, name: str, rule: str) -> int:
        def without(held: dict[str, Rule]) -> dict[str, Rule]:
            if not held.pop(rule, None):
                raise NotFound("RULE_NOT_FOUND", f"{name} has no rule named {rule[:200]!r}")
            return held

        return self._change(name, without)

    def _change(self, name: str, change: Callable[[dict[str, Rule]], dict[str, Rule]]) -> int:
        def plan(transaction: Transaction) -> int:
            held = transaction.get(SiteRules, _key(name)) or SiteRules()
            rules = checked_rules(change(held.in_force(transaction.now)).values())
            transaction.put(_key(name), SiteRules(revision=held.revision + 1, rules=rules))
            self._models.touch(transaction, name)
            return held.revision + 1

        return self._database.change(plan)
