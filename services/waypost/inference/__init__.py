"""The inference service: scores, abstract states and reports."""

from waypost.inference.servicer import InferenceServicer
from waypost.server.calls import Servicer
from waypost.server.host import Host


def servicers(host: Host) -> list[Servicer]:
    # Not at the top: a process that has imported tritonclient's stubs cannot import these.
    from waypost.inference.open_inference import OpenInferenceServicer

    return [InferenceServicer(host), OpenInferenceServicer(host)]
