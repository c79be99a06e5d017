"""`Site`: a navigator whose rules are set, deleted and expire."""

import threading
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from waypost.errors import NotFound

if TYPE_CHECKING:
    from waypost.navigation.navigator import Navigator
    from waypost.navigation.rules import Rule


class Site:
    """Threads may share it. A request keeps the navigator that it began with."""

    def __init__(self, navigator: "Navigator") -> None:
        self._navigator = navigator
        self._lock = threading.Lock()

    @property
    def navigator(self) -> "Navigator":
        """Under the rules in force now."""
        if time.time() >= self._navigator.expires:
            with self._lock:
                self._change(self._navigator.rules)
        return self._navigator

    def set_rule(self, rule: "Rule") -> None:
        with self._lock:
            self._navigator.check_rule(rule)
            self._change([*self._others(rule.name), rule])

    def delete_rule(self, name: str) -> None:
        if name not in [rule.name for rule in self.navigator.rules]:
            raise NotFound("RULE_NOT_FOUND", f"there is no rule {name!r}")
        with self._lock:
            self._change(self._others(name))

    def _others(self, name: str) -> "list[Rule]":
        now = time.time()
        return [rule for rule in self._navigator.rules if rule.name != name and rule.in_force(now)]

    def _change(self, rules: "Iterable[Rule]") -> None:
        self._navigator = self._navigator.with_rules(rules)
