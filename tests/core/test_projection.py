import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sae_perception.errors import ModelError
from sae_perception.regions import Box
from scene import MOUNT, Scene, block, box_of, room
from vlm_nav.camera import Frame, Intrinsics, depth_in_metres, to_body
from vlm_nav.geometry import Pose
from vlm_nav.projection import NoDepth, object_surface
from vlm_nav.settings import Mount
from vlm_nav.sim.noise import realsense_depth

CAMERA = Intrinsics(231, 231, 160, 90, 320, 180)
BOX = Box(130, 60, 190, 120)


def centre(depth, box=BOX):
    frame = Frame(np.zeros((180, 320, 3), np.uint8), depth_in_metres(depth), CAMERA)
    return np.median(object_surface(frame, box), axis=0)


def target_before_a_wall():
    depth = np.full((180, 320), 4000, dtype=np.uint16)
    depth[BOX.slices] = 2000
    return depth


def test_f11_a_hole_is_ignored_and_no_depth_is_no_goal():
    depth = target_before_a_wall()
    depth[80:100, 150:170] = 0
    assert centre(depth)[0] == pytest.approx(2.0)
    depth[BOX.slices] = 0
    with pytest.raises(NoDepth, match="no depth"):
        centre(depth)


def test_f12_millimetres_and_metres_agree():
    depth = target_before_a_wall()
    assert centre(depth) == pytest.approx(centre(depth.astype(np.float32) / 1000), abs=0.01)


@pytest.mark.parametrize("share", [0.03, 0.5])
def test_f14_scattered_readings_are_no_surface(share):
    random, depth = np.random.default_rng(0), target_before_a_wall()
    depth[BOX.slices] = random.integers(1000, 10_000, (60, 60)) * (random.random((60, 60)) < share)
    with pytest.raises(NoDepth):
        centre(depth)


def test_f16_ahead_is_x_and_left_is_y():
    frame = Scene([block(3.1, 1, 0.2, 0.2, colour="red")]).frame(Pose(), CAMERA, Mount(z=0.3))
    assert np.median(object_surface(frame, box_of(frame, "red")), axis=0) == pytest.approx(
        (3, 1, 0), abs=0.15
    )


def test_a_wall_seen_through_an_open_frame_is_not_the_object():
    depth = target_before_a_wall()
    depth[62:118, 132:188] = 4000
    assert centre(depth)[0] == pytest.approx(2.0)


def test_a_flat_thing_on_a_wall_is_placed_on_the_wall():
    assert centre(np.full((180, 320), 3000, dtype=np.uint16))[0] == pytest.approx(3.0)


@given(st.floats(1.5, 3.5), st.floats(-0.5, 0.5), st.floats(0.15, 0.8), st.floats(0, 0.4))
def test_a_loose_box_in_noisy_depth_gives_the_object_not_the_floor_or_wall(x, y, size, looseness):
    exact = Scene([*room(x1=4.5), block(x, y, size, size, size, "red")]).frame(Pose(), CAMERA)
    noisy = depth_in_metres(realsense_depth(exact.depth, np.random.default_rng(0)))
    box = box_of(exact, "red").grown(looseness, noisy.shape)
    surface = to_body(object_surface(Frame(exact.color, noisy, CAMERA), box), MOUNT)
    off = np.abs(surface[:, :2] - (x, y)).max(axis=1) - size / 2
    assert np.percentile(off, 98) < 0.15


def test_f24_boxes_are_clipped_or_refused_with_a_reason():
    assert Box.clipped((600, 300, 700, 520), (480, 640)) == (600, 300, 640, 480)
    for corners in ((1, 2, 3), (1, 2, 3, np.nan), (700, 0, 800, 9), (9, 9, 1, 1)):
        with pytest.raises(ModelError, match="box"):
            Box.clipped(corners, (480, 640))
