"""Nav2's `ComputePathToPose` and `ComputePathThroughPoses`, answered by the planner service."""

import math
import time
from functools import partial
from typing import Any

from geometry_msgs.msg import PoseStamped
from nav2_msgs.action import ComputePathThroughPoses, ComputePathToPose
from nav_msgs.msg import Path
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.duration import Duration
from rclpy.node import Node
from std_msgs.msg import Header

from waypost_client import Client, ClientError
from waypost_ros.frames import TransformError
from waypost_ros.poses import PoseSource

# From a failure's reason to the name of Nav2's code. The two actions number them differently.
_CODES = {
    "INVALID_PLANNER": "INVALID_PLANNER",
    "NO_VIAPOINTS_GIVEN": "NO_VIAPOINTS_GIVEN",
    "START_OUTSIDE_MAP": "START_OUTSIDE_MAP",
    "GOAL_OUTSIDE_MAP": "GOAL_OUTSIDE_MAP",
    "VIA_OUTSIDE_MAP": "GOAL_OUTSIDE_MAP",
    "START_BLOCKED": "START_OCCUPIED",
    "GOAL_BLOCKED": "GOAL_OCCUPIED",
    "VIA_BLOCKED": "GOAL_OCCUPIED",
    "DEADLINE_EXCEEDED": "TIMEOUT",
    "NO_PATH": "NO_VALID_PATH",
}


class PlanningActions:
    def __init__(self, node: Node, client: Client, model: str, poses: PoseSource) -> None:
        self._node, self._client, self._model, self._poses = node, client, model, poses
        self._planner_ids = node.declare_parameter("planner_ids", ["GridBased"]).value
        self._tolerance = node.declare_parameter("tolerance", 0.5).value
        self._spacing = node.declare_parameter("pose_spacing", 0.05).value
        self._published = node.create_publisher(Path, "plan", 1)
        for action, name, stops_of in (
            (ComputePathToPose, "compute_path_to_pose", lambda goal: [goal.goal]),
            (ComputePathThroughPoses, "compute_path_through_poses", lambda goal: goal.goals),
        ):
            ActionServer(
                node,
                action,
                name,
                partial(self._execute, action.Result, stops_of),
                cancel_callback=lambda _: CancelResponse.ACCEPT,
                callback_group=ReentrantCallbackGroup(),
                result_timeout=10,
            )

    def _execute(self, result_type: Any, stops_of: Any, handle: Any) -> Any:
        result, started, end = result_type(), time.monotonic(), handle.succeed
        try:
            result.path = self._path(handle.request, stops_of(handle.request))
            self._published.publish(result.path)
        except (ClientError, TransformError) as error:
            code = _CODES.get(error.reason) if isinstance(error, ClientError) else "TF_ERROR"
            self._node.get_logger().warning(f"no path: {error}")
            # Humble's results have neither field, and some of Jazzy's have only the first.
            if hasattr(result, "error_code"):
                result.error_code = getattr(result_type, code or "UNKNOWN")
            if hasattr(result, "error_msg"):
                result.error_msg = str(error)
            end = handle.abort
        result.planning_time = Duration(seconds=time.monotonic() - started).to_msg()
        (handle.canceled if handle.is_cancel_requested else end)()
        return result

    def _path(self, request: Any, stops: list[PoseStamped]) -> Path:
        if request.planner_id and request.planner_id not in self._planner_ids:
            known = ", ".join(self._planner_ids)
            raise ClientError("INVALID_PLANNER", f"{request.planner_id!r} is not one of {known}")
        if not stops:
            raise ClientError("NO_VIAPOINTS_GIVEN", "the request has no goals")
        start = self._poses.on_map(request.start) if request.use_start else self._poses.robot()
        *via, goal = map(self._poses.on_map, stops)
        plan = self._client.plan(
            self._model, start, goal, via=via, tolerance=self._tolerance, spacing=self._spacing
        )
        header = self._poses.header()
        return Path(header=header, poses=[_stamped(header, *pose) for pose in plan.poses])


def _stamped(header: Header, x: float, y: float, heading: float) -> PoseStamped:
    stamped = PoseStamped(header=header)
    position, orientation = stamped.pose.position, stamped.pose.orientation
    position.x, position.y = float(x), float(y)
    orientation.z, orientation.w = math.sin(heading / 2), math.cos(heading / 2)
    return stamped
