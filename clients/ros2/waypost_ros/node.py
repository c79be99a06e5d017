"""The node: planning actions, training from the map topic, and markers."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import rclpy
from nav2_msgs.srv import ClearEntireCostmap
from nav_msgs.msg import OccupancyGrid
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.executors import ExternalShutdownException, MultiThreadedExecutor
from rclpy.node import Node
from visualization_msgs.msg import MarkerArray

from waypost_client import Client, ClientError, Job
from waypost_ros.actions import PlanningActions
from waypost_ros.map_files import write_map
from waypost_ros.markers import markers_of
from waypost_ros.poses import PoseSource, latched

_POLL_SECONDS = 1.0


class Planner(Node):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("waypost_planner")
        self._model = self.declare_parameter("model", "").value
        if not self._model:
            raise SystemExit("waypost_planner: set the parameter 'model' to a served model's name")
        self._name = self._model.partition("@")[0]
        self._radius = self.declare_parameter("robot_radius", 0.22).value
        self._client = Client(timeout=self.declare_parameter("timeout", 5.0).value)
        self._poses = PoseSource(self)
        PlanningActions(self, self._client, self._model, self._poses)
        # Nav2's default behaviour trees do not load without this service. Nothing needs clearing.
        clear = "global_costmap/clear_entirely_global_costmap"
        self.create_service(ClearEntireCostmap, clear, lambda _, response: response)

        self._markers = self.create_publisher(MarkerArray, "~/markers", latched())
        self._drawn: Any = None
        self._map: OccupancyGrid | None = None
        self._submitted: Any = None
        self._job: Job | None = None
        if self.declare_parameter("train_from_map", False).value:
            self.create_subscription(OccupancyGrid, "map", self._keep_map, latched())
        self.create_timer(_POLL_SECONDS, self._poll, MutuallyExclusiveCallbackGroup())

    def _keep_map(self, grid: OccupancyGrid) -> None:
        self._map = grid

    def _poll(self) -> None:
        try:
            self._train()
            self._draw()
        except ClientError as error:
            self.get_logger().warning(str(error), throttle_duration_sec=30)

    def _train(self) -> None:
        """One job at a time, on the newest map, so that a mapping run cannot flood the queue."""
        if self._job:
            if not (status := self._job.status()).ended:
                return
            self._job = None
            status.raise_unless_succeeded()
            self.get_logger().info(f"trained {self._name}@{status.version}")
        if (grid := self._map) is None:
            return
        content = grid.info.width, grid.info.resolution, grid.info.origin, grid.data
        if content != self._submitted:
            with tempfile.TemporaryDirectory() as folder:
                path = write_map(grid, Path(folder))
                self._job = self._client.train(path, self._name, robot_radius=self._radius)
            self._submitted = content

    def _draw(self) -> None:
        if not self._markers.get_subscription_count():
            return
        shown = self._client.versions(self._name), self._client.rules(self._name)
        if shown != self._drawn:
            points = self._client.decision_points(self._model)
            graph = self._client.route_graph(self._model)
            self._markers.publish(markers_of(points, graph, self._poses.header()))
            self._drawn = shown


def main() -> None:
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Planner(), MultiThreadedExecutor(num_threads=4))
