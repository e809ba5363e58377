"""From arrays to ROS images, raw or compressed. `vlm_nav.messages` is the way back."""

import array
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from vlm_nav.camera import Frame, Intrinsics
from vlm_nav.messages import DEPTH_HEADER


def compressed(frame: Frame) -> tuple[CompressedImage, CompressedImage, CameraInfo]:
    """The frame in the form that crosses a network: JPEG colour and lossless depth."""
    jpeg, png = frame.packed.color, bytes(DEPTH_HEADER.size) + frame.packed.depth
    return (
        CompressedImage(format="rgb8; jpeg compressed bgr8", data=array.array("B", jpeg)),
        CompressedImage(format="16UC1; compressedDepth png", data=array.array("B", png)),
        info_msg(frame.intrinsics, Header()),
    )


def image_msg(pixels: NDArray[Any], encoding: str, header: Header) -> Image:
    height, width = pixels.shape[:2]
    data = array.array("B", pixels.tobytes())
    return Image(
        header=header,
        height=height,
        width=width,
        encoding=encoding,
        step=len(data) // height,
        data=data,
    )


def info_msg(camera: Intrinsics, header: Header) -> CameraInfo:
    k = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]], dtype=float)
    return CameraInfo(
        header=header,
        width=camera.width,
        height=camera.height,
        distortion_model="plumb_bob",
        d=[0.0] * 5,
        k=k.ravel(),
        r=np.eye(3).ravel(),
        p=np.c_[k, np.zeros(3)].ravel(),
    )
