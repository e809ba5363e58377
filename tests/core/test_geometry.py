import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlm_nav.camera import Intrinsics, tilted, to_body, to_sensor
from vlm_nav.geometry import Pose, PoseHistory, Velocity, wrap
from vlm_nav.settings import Mount

NUMBERS = st.floats(-3, 3)
POSES = st.builds(Pose, NUMBERS, NUMBERS, NUMBERS)
VELOCITIES = st.builds(Velocity, NUMBERS, NUMBERS, NUMBERS)


@given(POSES, POSES, NUMBERS, NUMBERS)
def test_poses_compose_and_invert(a, b, x, y):
    point = np.array([x, y])
    assert a.compose(b).apply(point) == pytest.approx(a.apply(b.apply(point)), abs=1e-9)
    assert a.inverse().compose(a) == pytest.approx((0, 0, 0), abs=1e-9)


@given(POSES, VELOCITIES)
def test_an_arc_equals_many_small_straight_steps(start, velocity):
    stepped = start
    for _ in range(1000):
        stepped = stepped.compose(Pose(*np.divide(velocity, 2000)))
    assert stepped.inverse().compose(start.advanced(velocity, 0.5)) == pytest.approx(
        (0, 0, 0), abs=0.01
    )


@given(VELOCITIES)
def test_limiting_keeps_the_curve(velocity):
    limited = velocity.limited(0.5, 1.0)
    assert math.hypot(limited.x, limited.y) <= 0.5 + 1e-9
    assert abs(limited.yaw) <= 1 + 1e-9
    assert np.cross(velocity, limited) == pytest.approx((0, 0, 0), abs=1e-9)


def test_history_interpolates_across_pi_and_never_guesses():
    history = PoseHistory()
    for stamp, pose in ((1.0, Pose(0, 0, 3.1)), (1.2, Pose(1, 0, -3.1)), (5.0, Pose())):
        history.add(stamp, pose)
    middle = history.at(1.1)
    assert (middle.x, wrap(middle.yaw - math.pi)) == pytest.approx((0.5, 0))
    assert [history.at(stamp) for stamp in (0.9, 3.0, 5.1)] == [None] * 3


@given(st.integers(0, 63), st.integers(0, 47), st.floats(0.2, 10), NUMBERS, NUMBERS)
def test_pixels_and_points_round_trip(column, row, depth, pitch, yaw):
    camera, mount = Intrinsics(50, 55, 30, 25, 64, 48), Mount(x=0.2, z=0.4, pitch=pitch, yaw=yaw)
    point = camera.unproject(np.full((48, 64), depth, dtype=np.float32))[row, column][None]
    assert camera.project(to_sensor(to_body(point, mount), mount))[0] == pytest.approx(
        (column, row), abs=1e-3
    )


def test_a_body_that_pitches_forward_points_its_camera_down():
    mount = tilted(Mount(x=0.25, z=0.42, pitch=0.1), 0, 0.2)
    assert mount.pitch == pytest.approx(0.3)
    assert to_body(np.array([1.0, 0, 0]), mount)[2] < mount.z < 0.42
