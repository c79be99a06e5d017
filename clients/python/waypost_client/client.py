"""`Client`: every call, on one set of connections."""

from waypost_client.inference import InferenceCalls
from waypost_client.jobs import JobCalls
from waypost_client.models import ModelCalls
from waypost_client.planning import PlanningCalls
from waypost_client.policy import PolicyCalls
from waypost_client.rules import RuleCalls


class Client(JobCalls, ModelCalls, InferenceCalls, PlanningCalls, PolicyCalls, RuleCalls):
    """The training, inference and planner services. Threads may share one client.

    A model is named `name`, `name@3` or `name@alias`. Every failure raises `ClientError`.
    """
