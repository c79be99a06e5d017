"""The planner service: plans and values on maps, and actions from observations."""

import waypost.navigation.navigator  # noqa: F401 (imports numba now rather than in the first request)
from waypost.planner.policies import PolicyServicer
from waypost.planner.routes import PlannerServicer
from waypost.server.calls import Servicer
from waypost.server.host import Host


def servicers(host: Host) -> list[Servicer]:
    return [PlannerServicer(host), PolicyServicer(host)]
