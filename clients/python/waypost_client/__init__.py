"""The client of the Waypost services. It needs neither torch nor numba."""

from waypost_client.client import Client
from waypost_client.errors import ClientError
from waypost_client.inference import DecisionPoint, Located, ScoreMap
from waypost_client.jobs import Job, JobStatus
from waypost_client.models import ModelInfo, VersionInfo
from waypost_client.planning import Guidance, Plan, Replanner, Waypoint
from waypost_client.policy import Policy, Step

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
    "ScoreMap",
    "Step",
    "VersionInfo",
    "Waypoint",
]
