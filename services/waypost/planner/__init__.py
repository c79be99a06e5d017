"""The planner service: plans, values and site rules on maps, and actions from observations."""

from waypost.planner.policies import PolicyServicer
from waypost.planner.routes import PlannerServicer
from waypost.planner.rules import RuleServicer
from waypost.server.calls import Servicer
from waypost.server.host import Host


def servicers(host: Host) -> list[Servicer]:
    return [PlannerServicer(host), PolicyServicer(host), RuleServicer(host)]
