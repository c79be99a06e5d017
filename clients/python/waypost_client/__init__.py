"""The client of the Waypost services. It needs neither torch nor numba."""

from waypost_client.client import Client
from waypost_client.errors import ClientError
from waypost_client.inference import DecisionPoint, Located, ScoreMap
from waypost_client.jobs import Job, JobStatus
from waypost_client.models import ModelInfo, VersionInfo
from waypost_client.planning import Replanner
from waypost_client.plans import Guidance, Plan, Turn, Waypoint
from waypost_client.policy import Policy, Step
from waypost_client.rules import Rule

__all__ = [
    "Client",
    "ClientError",
    "DecisionPoint",
    "Guidance",
    "Job",
    "JobStatus",
    "Located",
    "ModelInfo",
    "Plan",
    "Policy",
    "Replanner",
    "Rule",
    "ScoreMap",
    "Step",
    "Turn",
    "VersionInfo",
    "Waypoint",
]
