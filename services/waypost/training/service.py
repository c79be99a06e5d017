"""What runs in the training service."""

import prometheus_client

from waypost.server.calls import Servicer
from waypost.server.host import Host
from waypost.training.checker import Checker
from waypost.training.collector import JobCollector
from waypost.training.dispatcher import Dispatcher
from waypost.training.env_modules import check_env_modules
from waypost.training.job_servicer import JobServicer
from waypost.training.model_servicer import ModelServicer
from waypost.training.scratch import remove_abandoned
from waypost.training.stalls import StallWatch


def servicers(host: Host) -> list[Servicer]:
    check_env_modules(host.settings)
    remove_abandoned()
    prometheus_client.REGISTRY.register(JobCollector(host.store))
    checker, stalls = Checker(host.settings), StallWatch(host.uploads)
    dispatcher = Dispatcher(host.settings, host.store)
    return [JobServicer(host, dispatcher, checker, stalls), ModelServicer(host, checker, stalls)]
