"""The inference service: scores, abstract states and reports."""

import waypost.navigation.navigator  # noqa: F401 (imports numba now rather than in the first request)
from waypost.inference.servicer import InferenceServicer
from waypost.server.calls import Servicer
from waypost.server.host import Host


def servicers(host: Host) -> list[Servicer]:
    return [InferenceServicer(host)]
