import array
import struct

import cv2
import numpy as np
import pytest
from sensor_msgs.msg import CompressedImage, PointCloud2, PointField
from std_msgs.msg import Header

from sae_perception.errors import InputError
from scene import Scene, block, room
from vlm_nav import messages
from vlm_nav.geometry import Pose
from vlm_nav.ros import images
from vlm_nav.ros.obstacles_node import cloud_points

FRAME = Scene([*room(), block(2, 0, colour="red")]).frame(Pose())
HEADER = Header(frame_id="camera_color_optical_frame")


@pytest.mark.parametrize(
    ("encoding", "order"), [("rgb8", [0, 1, 2]), ("bgr8", [2, 1, 0]), ("bgra8", [2, 1, 0, 0])]
)
def test_f17_f21_colour_comes_out_as_rgb(encoding, order):
    message = images.image_msg(FRAME.color[..., order], encoding, HEADER)
    assert np.array_equal(messages.color_from(message), FRAME.color)


def test_f12_depth_in_either_unit_and_byte_order_and_with_padded_rows():
    padded = images.image_msg(np.full((4, 6), 2000, ">u2"), "16UC1", HEADER)
    padded.width, padded.is_bigendian = 5, 1
    metres = images.image_msg(np.full((4, 5), 2.0, np.float32), "32FC1", HEADER)
    assert np.array_equal(messages.depth_from(padded), messages.depth_from(metres))


def test_a_compressed_frame_keeps_depth_to_the_millimetre():
    received = messages.frame_from(*images.compressed(FRAME))
    np.testing.assert_allclose(received.depth, FRAME.depth, atol=0.001)
    assert np.abs(received.color.astype(int) - FRAME.color).mean() < 2
    assert received.intrinsics == FRAME.intrinsics


def test_compressed_float_depth_is_inverse_depth():
    png = cv2.imencode(".png", np.array([[4041, 0]], np.uint16))[1].tobytes()
    data = array.array("B", struct.pack("<iff", 0, 10100, -1009) + png)
    depth = messages.depth_from(CompressedImage(format="32FC1; compressedDepth png", data=data))
    np.testing.assert_allclose(depth, [[2.0, np.nan]])


def test_f13_unaligned_depth_is_refused():
    color = images.image_msg(FRAME.color, "rgb8", HEADER)
    depth = images.image_msg(FRAME.depth, "32FC1", Header(frame_id="camera_depth_optical_frame"))
    with pytest.raises(InputError, match=r"camera_depth_optical_frame.*aligned"):
        messages.frame_from(color, depth, images.info_msg(FRAME.intrinsics, HEADER))


def test_f15_jpeg_depth_is_refused_with_the_fix():
    with pytest.raises(InputError, match=r"raw topic.*compressedDepth"):
        messages.depth_from(CompressedImage(format="16UC1; jpeg compressed"))


def test_a_truncated_image_is_refused():
    message = images.image_msg(FRAME.color, "rgb8", HEADER)
    message.data = message.data[:-1]
    with pytest.raises(InputError, match="size"):
        messages.color_from(message)


def test_a_point_cloud_with_other_fields():
    rows = np.array([[9, 1, 2, 3, 9], [9, 4, 5, 6, 9]], np.float32)
    fields = [
        PointField(name=n, offset=4 + 4 * i, datatype=PointField.FLOAT32)
        for i, n in enumerate("xyz")
    ]
    cloud = PointCloud2(
        height=1, width=2, fields=fields, point_step=20, row_step=40, data=rows.tobytes()
    )
    assert cloud_points(cloud).tolist() == [[1, 2, 3], [4, 5, 6]]
