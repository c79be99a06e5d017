"""What runs in the training service."""

import prometheus_client

from waypost.server.calls import Servicer
from waypost.server.host import Host
from waypost.training.collector import JobCollector
from waypost.training.dispatcher import Dispatcher
from waypost.training.job_servicer import JobServicer
from waypost.training.model_servicer import ModelServicer
from waypost.training.scratch import remove_abandoned


def servicers(host: Host) -> list[Servicer]:
    remove_abandoned()
    prometheus_client.REGISTRY.register(JobCollector(host.store))
    return [JobServicer(host, Dispatcher(host.settings, host.store)), ModelServicer(host)]
