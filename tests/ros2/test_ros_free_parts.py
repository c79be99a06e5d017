"""What the ROS 2 node computes without ROS. `clients/ros2/check/run` tests the rest."""

from types import SimpleNamespace as Message

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from waypost_ros.frames import FrameTree, TransformError, matrix_of
from waypost_ros.map_files import write_map

from waypost.maps.grid import UNKNOWN
from waypost.methods.opening import open_world


def random_matrix(rng):
    (x, y, z), quaternion = rng.normal(size=3), rng.normal(size=4)
    matrix = matrix_of(
        Message(x=x, y=y, z=z), Message(**dict(zip("xyzw", quaternion, strict=True)))
    )
    assert matrix[:3, :3] == pytest.approx(Rotation.from_quat(quaternion).as_matrix())
    return matrix


@pytest.mark.parametrize("seed", range(5))
def test_any_two_frames_of_a_random_tree_are_joined_rightly(seed):
    rng, tree, to_root = np.random.default_rng(seed), FrameTree(), [np.eye(4)]
    for child in range(1, 8):
        parent, matrix = rng.integers(child), random_matrix(rng)
        tree.add(f"/f{child}", f"f{parent}", matrix)
        to_root.append(to_root[parent] @ matrix)
    for a, b in rng.integers(8, size=(20, 2)):
        assert to_root[b] @ tree.transform(f"f{a}", f"f{b}", 0) == pytest.approx(to_root[a])


def test_only_the_transforms_between_two_frames_must_be_fresh():
    tree = FrameTree()
    tree.add("map", "earth", np.eye(4), stamp=1)
    tree.add("robot", "map", np.eye(4), stamp=10)
    assert (tree.transform("robot", "map", not_before=5) == np.eye(4)).all()
    with pytest.raises(TransformError, match="out of date"):
        tree.transform("robot", "map", not_before=11)
    tree.add("earth", "robot", np.eye(4))  # A loop, as a wrongly set up robot can publish.
    with pytest.raises(TransformError, match="no transform"):
        tree.transform("robot", "moon", not_before=0)


def test_a_grid_message_keeps_its_cells_and_its_place(tmp_path):
    origin = Message(position=Message(x=-1.0, y=2.0))
    info = Message(width=3, height=2, resolution=float(np.float32(0.05)), origin=origin)
    grid = open_world(write_map(Message(info=info, data=[0, 100, -1, 40, 0, 0]), tmp_path))
    columns, rows = grid.to_cells(
        [(-0.975 + 0.05 * n, 2.025) for n in range(3)] + [(-0.975, 2.075)]
    ).T
    assert grid.cells[rows, columns].tolist() == [0, 100, UNKNOWN, 40]
    assert grid.resolution == 0.05
