"""Poses in the map's frame, from tf."""

import math
from functools import partial
from typing import Any

from geometry_msgs.msg import PoseStamped
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from waypost_ros.frames import FrameTree, Pose, matrix_of, planar


def latched(depth: int = 1) -> QoSProfile:
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class PoseSource:
    def __init__(self, node: Node) -> None:
        self._clock, self._tree = node.get_clock(), FrameTree()
        self._map_frame = node.declare_parameter("global_frame", "map").value
        self._robot_frame = node.declare_parameter("robot_base_frame", "base_link").value
        self._max_age = node.declare_parameter("transform_tolerance", 1.0).value
        group = MutuallyExclusiveCallbackGroup()
        for topic, static, qos in (("/tf", False, 100), ("/tf_static", True, latched(100))):
            keep = partial(self._keep, static)
            node.create_subscription(TFMessage, topic, keep, qos, callback_group=group)

    def header(self) -> Header:
        return Header(frame_id=self._map_frame, stamp=self._clock.now().to_msg())

    def robot(self) -> Pose:
        return planar(self._to_map(self._robot_frame))

    def on_map(self, stamped: PoseStamped) -> Pose:
        """A pose that names no frame is taken to be in the map's."""
        into_map = self._to_map(stamped.header.frame_id or self._map_frame)
        return planar(into_map @ matrix_of(stamped.pose.position, stamped.pose.orientation))

    def _to_map(self, frame: str) -> Any:
        now = self._clock.now().nanoseconds / 1e9
        return self._tree.transform(frame, self._map_frame, now - self._max_age)

    def _keep(self, static: bool, message: TFMessage) -> None:
        for each in message.transforms:
            stamp = math.inf if static else each.header.stamp.sec + each.header.stamp.nanosec / 1e9
            matrix = matrix_of(each.transform.translation, each.transform.rotation)
            self._tree.add(each.child_frame_id, each.header.frame_id, matrix, stamp)
