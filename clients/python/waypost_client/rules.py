"""Calls that manage a site's rules."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from waypost_client.connection import Connection
from waypost_client.errors import ClientError
from waypost_client.positions import read_position, write_position
from waypost_v1 import rules_pb2 as pb
from waypost_v1.rules_pb2_grpc import RuleServiceStub


@dataclass(frozen=True)
class Rule:
    """Lengths are in the map's units, and angles in radians from x towards y."""

    name: str
    kind: str
    """`closed`, `one_way`, `speed` or `station`."""
    polygon: tuple[tuple[float, ...], ...] = ()
    heading: float | None = None
    speed: float | None = None
    pose: tuple[float, ...] | None = None
    expires: float | None = None
    """In seconds since 1970 UTC."""


class Rules(list[Rule]):
    """A site's rules, by name."""

    revision = 0


def write_rule(fields: Mapping[str, Any]) -> pb.Rule:
    given = {field: value for field, value in fields.items() if value is not None}
    try:
        given["polygon"] = [write_position(corner) for corner in given.get("polygon", ())]
        if "pose" in given:
            given["pose"] = write_position(given["pose"])
        return pb.Rule(**given)
    except (ClientError, TypeError, ValueError, OverflowError) as error:
        raise ClientError("BAD_RULE", f"rule {given.get('name')!r}: {error}") from None


def read_rule(rule: pb.Rule) -> dict[str, Any]:
    """The fields that are set."""
    fields = {field.name: value for field, value in rule.ListFields()}
    fields["polygon"] = tuple(map(read_position, rule.polygon))
    if "pose" in fields:
        fields["pose"] = read_position(rule.pose)
    return fields


class RuleCalls(Connection):
    """A change returns the rules' new revision, once it binds every replica."""

    @cached_property
    def _rules_stub(self) -> RuleServiceStub:
        return RuleServiceStub(self._planner.channel)

    def set_rule(self, name: str, rule: str, /, **fields: Any) -> int:
        """Add or replace one rule of the model `name`.

        The fields are those of `Rule`, and `seconds` from now may stand for `expires`.
        """
        return self.set_rules(name, [{**fields, "name": rule}])

    def set_rules(self, name: str, rules: Iterable[Any], *, replace: bool = False) -> int:
        """Set several rules at once, each a `Rule` or its fields. `replace` deletes all others."""
        messages = [write_rule(rule if isinstance(rule, Mapping) else vars(rule)) for rule in rules]
        request = pb.SetRulesRequest(name=name, rules=messages, replace=replace)
        return self._planner.call(self._rules_stub.SetRules, request).revision

    def delete_rule(self, name: str, rule: str) -> int:
        request = pb.DeleteRuleRequest(name=name, rule=rule)
        return self._planner.call(self._rules_stub.DeleteRule, request).revision

    def rules(self, name: str) -> Rules:
        """The rules in force, as a list that also has their `revision`."""
        reply = self._planner.call(self._rules_stub.ListRules, pb.ListRulesRequest(name=name))
        rules = Rules(Rule(**read_rule(rule)) for rule in reply.rules)
        rules.revision = reply.revision
        return rules
