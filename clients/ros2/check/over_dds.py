"""The installed node, as Nav2 sees it. `run` starts these tests in a network of their own."""

import math
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
import rclpy
from action_msgs.msg import GoalStatus
from ament_index_python import get_package_prefix
from geometry_msgs.msg import PoseStamped, TransformStamped
from nav2_msgs.action import ComputePathThroughPoses, ComputePathToPose
from nav2_msgs.srv import ClearEntireCostmap
from nav_msgs.msg import OccupancyGrid
from rclpy.action import ActionClient
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from waypost_client import Client, ClientError
from waypost_ros.poses import latched

WEST, EAST, NORTH, CLOSET, WALL = (-4.0, 0.0), (4.0, 0.1), (0.0, 4.0), (-3.5, -3.5), (3.0, 3.0)
SHELF = (-3.0, 1.2)
NODE = Path(get_package_prefix("waypost_ros"), "lib", "waypost_ros", "planner")


def crossroads():
    """10 m square around the origin: a west-east corridor, a branch north, and a shut closet."""
    cells = np.full((200, 200), 100, np.int8)
    cells[80:120, 2:-2] = cells[80:-2, 80:120] = cells[10:50, 10:50] = 0
    grid = OccupancyGrid(data=cells.ravel().tolist())
    grid.info.width = grid.info.height = 200
    grid.info.resolution = 0.05
    grid.info.origin.position.x = grid.info.origin.position.y = -5.0
    return grid


def pose(x, y, yaw=0.0, frame="map"):
    stamped = PoseStamped()
    stamped.header.frame_id, stamped.pose.position.x, stamped.pose.position.y = frame, x, y
    stamped.pose.orientation.z, stamped.pose.orientation.w = math.sin(yaw / 2), math.cos(yaw / 2)
    return stamped


def transform(parent, child, stamp, *place):
    link, at = TransformStamped(child_frame_id=child), pose(*place).pose
    link.header.frame_id, link.header.stamp, link.transform.rotation = parent, stamp, at.orientation
    link.transform.translation.x, link.transform.translation.y = at.position.x, at.position.y
    return TFMessage(transforms=[link])


def rows(result):
    poses = [stamped.pose for stamped in result.path.poses]
    return np.array(
        [
            (p.position.x, p.position.y, 2 * math.atan2(p.orientation.z, p.orientation.w))
            for p in poses
        ]
    )


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


class Nav2:
    """Stands where Nav2's navigator, map server and localiser would."""

    def __init__(self, client):
        self.client, self.node = client, rclpy.create_node("navigator")
        self.actions = {
            ComputePathToPose: ActionClient(self.node, ComputePathToPose, "compute_path_to_pose"),
            ComputePathThroughPoses: ActionClient(
                self.node, ComputePathThroughPoses, "compute_path_through_poses"
            ),
        }
        self.tf = self.node.create_publisher(TFMessage, "/tf", 10)
        self.tf_static = self.node.create_publisher(TFMessage, "/tf_static", latched())
        self.node.create_publisher(OccupancyGrid, "map", latched()).publish(crossroads())

    def until(self, condition, seconds=300):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with suppress(ClientError):
                if value := condition():
                    return value
            rclpy.spin_once(self.node, timeout_sec=0.05)
        raise TimeoutError

    def finished(self, future):
        self.until(future.done)
        return future.result()

    def ask(self, action=ComputePathToPose, server=None, **fields):
        server = server or self.actions[action]
        assert server.wait_for_server(60)
        goal = action.Goal(use_start="start" in fields, **fields)
        handle = self.finished(server.send_goal_async(goal))
        answer = self.finished(handle.get_result_async())
        failed = answer.result.error_code != 0
        assert answer.status == (
            GoalStatus.STATUS_ABORTED if failed else GoalStatus.STATUS_SUCCEEDED
        )
        assert bool(answer.result.error_msg) == failed == (not answer.result.path.poses)
        return answer.result


@pytest.fixture(scope="module")
def nav2(tmp_path_factory):
    parameters = "--ros-args", "-p", "model:=site", "-p", "train_from_map:=true"
    rclpy.init()
    with (
        running("waypost", "up", cwd=tmp_path_factory.mktemp("stack")),
        running(NODE, *parameters),
        Client() as client,
    ):
        nav2 = Nav2(client)
        nav2.until(lambda: client.plan("site", WEST, EAST))
        yield nav2


def test_a_path_on_the_map_from_the_topic_is_evenly_spaced_and_ends_on_the_goal(nav2):
    result = nav2.ask(start=pose(*WEST), goal=pose(*NORTH, 1.0), planner_id="GridBased")
    path = rows(result)
    assert result.path.header.frame_id == "map"
    assert path[0, :2] == pytest.approx(WEST) and path[-1] == pytest.approx((*NORTH, 1.0))
    assert np.hypot(*np.diff(path[:, :2], axis=0).T).max() <= 0.05 + 1e-6
    assert (abs(path[:, :2]).min(1) < 1).all()  # In one corridor or the other.


def test_a_path_through_poses_visits_each(nav2):
    path = rows(
        nav2.ask(ComputePathThroughPoses, start=pose(*WEST), goals=[pose(*NORTH), pose(*EAST)])
    )
    assert np.hypot(*(path[:, :2] - NORTH).T).min() < 0.06
    assert path[-1, :2] == pytest.approx(EAST)


def test_the_start_comes_from_tf_while_that_is_fresh(nav2):
    assert nav2.ask(goal=pose(*EAST)).error_code == ComputePathToPose.Result.TF_ERROR
    now = nav2.node.get_clock().now
    nav2.tf_static.publish(transform("map", "odom", now().to_msg(), -2.0, -0.5, math.pi / 2))

    def localised():
        nav2.tf.publish(transform("odom", "base_link", now().to_msg(), 0.5, 1.0, 0.0))
        result = nav2.ask(goal=pose(0.5, -5.0, frame="odom"))
        return None if result.error_code else result

    path = rows(nav2.until(localised))
    assert path[0, :2] == pytest.approx((-3, 0), abs=1e-9)
    assert path[-1] == pytest.approx((3, 0, math.pi / 2), abs=1e-9)
    stale = nav2.until(lambda: nav2.ask(goal=pose(*EAST)).error_msg)
    assert "out of date" in stale


@pytest.mark.parametrize("action", [ComputePathToPose, ComputePathThroughPoses])
@pytest.mark.parametrize(
    ("start", "goal", "fields", "code"),
    [
        ((9.0, 0.0), pose(*EAST), {}, "START_OUTSIDE_MAP"),
        (WEST, pose(0.0, -9.0), {}, "GOAL_OUTSIDE_MAP"),
        (WALL, pose(*EAST), {}, "START_OCCUPIED"),
        (WEST, pose(*WALL), {}, "GOAL_OCCUPIED"),
        (WEST, pose(*CLOSET), {}, "NO_VALID_PATH"),
        (WEST, pose(*EAST, frame="moon"), {}, "TF_ERROR"),
        (WEST, pose(*EAST), {"planner_id": "Other"}, "INVALID_PLANNER"),
    ],
)
def test_failures_have_nav2s_codes(nav2, action, start, goal, fields, code):
    goals = {"goal": goal} if action is ComputePathToPose else {"goals": [goal]}
    result = nav2.ask(action, start=pose(*start), **goals, **fields)
    assert result.error_code == getattr(action.Result, code)


def test_no_goals(nav2):
    result = nav2.ask(ComputePathThroughPoses, start=pose(*WEST))
    assert result.error_code == ComputePathThroughPoses.Result.NO_VIAPOINTS_GIVEN


def test_a_goal_in_a_shelf_gives_way_to_the_floor_beside_it(nav2):
    path = rows(nav2.ask(start=pose(*EAST), goal=pose(*SHELF)))
    assert 0.4 < math.dist(path[-1, :2], SHELF) <= 0.5


def test_a_rule_binds_the_next_path_and_redraws_the_markers(nav2):
    seen = []
    nav2.node.create_subscription(MarkerArray, "/waypost_planner/markers", seen.append, latched())

    def northmost_lane():
        return max(point.y for point in seen[-1].markers[-1].points)

    *discs, _ = nav2.until(lambda: seen)[0].markers[1:]
    assert [round(math.hypot(d.pose.position.x, d.pose.position.y)) for d in discs] == [0]
    assert northmost_lane() > 2
    nav2.client.set_rule("site", "wet", kind="closed", polygon=[(-2, 2), (2, 2), (2, 5), (-2, 5)])
    result = nav2.ask(start=pose(*WEST), goal=pose(*NORTH))
    assert result.error_code == ComputePathToPose.Result.GOAL_OCCUPIED
    nav2.until(lambda: northmost_lane() < 2)
    nav2.client.delete_rule("site", "wet")


def test_the_service_that_the_default_behaviour_trees_wait_for_answers(nav2):
    name = "global_costmap/clear_entirely_global_costmap"
    service = nav2.node.create_client(ClearEntireCostmap, name)
    assert service.wait_for_service(30)
    assert nav2.finished(service.call_async(ClearEntireCostmap.Request())) is not None


@pytest.mark.parametrize(
    ("parameters", "code"),
    [(["model:=site", "timeout:=1e-6"], "TIMEOUT"), (["model:=missing"], "UNKNOWN")],
)
def test_a_planner_that_cannot_answer(nav2, parameters, code):
    namespace = code.lower()
    arguments = [word for parameter in parameters for word in ("-p", parameter)]
    other = ActionClient(nav2.node, ComputePathToPose, f"/{namespace}/compute_path_to_pose")
    with running(NODE, "--ros-args", "-r", f"__ns:=/{namespace}", *arguments):
        result = nav2.ask(start=pose(*WEST), goal=pose(*EAST), server=other)
    assert result.error_code == getattr(ComputePathToPose.Result, code)
