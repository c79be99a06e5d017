"""waypost.v1.RuleService."""

import time
from collections.abc import Sequence

from waypost.errors import LimitExceeded
from waypost.model import Model
from waypost.model.model import MAP
from waypost.navigation.rules import MAX_RULES, Rule
from waypost.server.host import Host
from waypost.store.names import check_name
from waypost_client.rules import read_rule, write_rule
from waypost_v1 import rules_pb2 as pb


class RuleServicer:
    SERVICE = pb.DESCRIPTOR.services_by_name["RuleService"]

    def __init__(self, host: Host) -> None:
        self._host, self._rules = host, host.store.rules

    async def set_rules(self, request: pb.SetRulesRequest) -> pb.SetRulesResponse:
        if len(request.rules) > MAX_RULES:
            raise LimitExceeded("TOO_MANY_RULES", f"a site may have {MAX_RULES:,} rules")
        # A rule under a misspelt name, or off the map, would silently bind nothing.
        model, _ = await self._host.models.get(check_name(request.name))
        rules = await self._host.compute(_checked, model, request.rules)
        change = self._host.models.change(self._rules.set, request.name, rules, request.replace)
        return pb.SetRulesResponse(revision=await change)

    async def delete_rule(self, request: pb.DeleteRuleRequest) -> pb.DeleteRuleResponse:
        revision = await self._host.models.change(self._rules.delete, request.name, request.rule)
        return pb.DeleteRuleResponse(revision=revision)

    async def list_rules(self, request: pb.ListRulesRequest) -> pb.ListRulesResponse:
        return await self._host.io(self._listed, request.name)

    def _listed(self, name: str) -> pb.ListRulesResponse:
        held = self._rules.get(name)
        if not held.revision:
            self._host.store.models.get(name)  # Raises for a name that is not known.
        rules = [write_rule(vars(rule)) for rule in held.in_force(time.time()).values()]
        return pb.ListRulesResponse(revision=held.revision, rules=rules)


def _checked(model: Model, messages: Sequence[pb.Rule]) -> list[Rule]:
    navigator = model.need(model.navigator, "site rules", MAP)
    rules = [Rule.from_json(read_rule(message)) for message in messages]
    for rule in rules:
        navigator.check_rule(rule)
    return rules
