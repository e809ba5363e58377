import numpy as np
import pytest

from scene import CAMERA, MOUNT, Scene, block, room
from vlm_nav import scans
from vlm_nav.camera import depth_in_metres
from vlm_nav.geometry import Pose
from vlm_nav.hazards import Hazards
from vlm_nav.settings import Mount
from vlm_nav.sim.noise import realsense_depth


def hazards_from(hazards, scene, pose, seed=0):
    depth = depth_in_metres(realsense_depth(scene.frame(pose).depth, np.random.default_rng(seed)))
    return pose.apply(hazards.update(depth, CAMERA, MOUNT, pose).hits())


def test_a_bare_floor_and_a_high_table_top_are_no_hazards():
    scene = Scene([block(2, 0, 1, 1, height=0.8, base=0.7)])
    assert len(hazards_from(Hazards(), scene, Pose())) == 0


@pytest.mark.parametrize(
    "scene", [Scene([block(1.9, 0, 0.2, height=0.12)]), Scene([], [[1.8, -1, 3, 1]])]
)
def test_a_low_box_or_a_drop_is_remembered_after_it_leaves_the_view(scene):
    hazards = Hazards()
    for x in np.arange(0, 1.35, 0.1):
        found = hazards_from(hazards, scene, Pose(x))
    assert found[:, 0].min() == pytest.approx(1.8, abs=0.1)


def test_a_hazard_that_is_seen_to_have_gone_is_forgotten():
    hazards = Hazards()
    assert len(hazards_from(hazards, Scene([*room(), block(1.6, 0)]), Pose()))
    left = [len(hazards_from(hazards, Scene(room()), Pose(), seed)) for seed in (1, 2, 3)]
    assert left[-1] == 0


def test_a_lidar_mounted_backwards_and_upside_down():
    ranges, angles = np.array([2.0, np.inf, 0.0, np.nan, 0.15]), np.radians([90, 0, 10, 20, -90])
    scan = scans.from_lidar(ranges, angles, (0.1, 8), Mount(x=0.1, z=0.5, roll=np.pi, yaw=np.pi))
    assert scan.hits() == pytest.approx(np.array([[0.1, 2.0]]), abs=0.02)
    assert np.isinf(scan.ranges).sum() == 1


def test_a_3d_lidar_keeps_only_what_the_robot_could_hit():
    cloud = np.array([[1, 0, -0.5], [2, 0, 1.5], [3, 0, -0.2], [4, 0, 0], [np.nan, 0, 0]])
    assert scans.from_cloud(cloud, Mount(z=0.5)).hits() == pytest.approx(np.array([[3, 0]]))


def test_floor_that_gives_no_reading_may_be_a_drop():
    depth = Scene([]).frame(Pose()).depth
    depth[depth > 1.5] = np.nan
    assert Hazards().update(depth, CAMERA, MOUNT, Pose()).hits()[:, 0].min() == pytest.approx(
        1.7, abs=0.1
    )
    assert len(Hazards(trust_unseen_floor=True).update(depth, CAMERA, MOUNT, Pose()).hits()) == 0
