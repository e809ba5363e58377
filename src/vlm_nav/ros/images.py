"""Between ROS images, raw or compressed, and arrays. Needs no cv_bridge, so any NumPy will do."""

import array
import struct
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from sae_perception.errors import InputError
from vlm_nav.camera import Frame, Intrinsics, depth_in_metres

# Encoding: element type, channels, and the channels that give RGB.
_COLOR = {
    "rgb8": ("u1", 3, [0, 1, 2]),
    "bgr8": ("u1", 3, [2, 1, 0]),
    "rgba8": ("u1", 4, [0, 1, 2]),
    "bgra8": ("u1", 4, [2, 1, 0]),
    "mono8": ("u1", 1, [0, 0, 0]),
}
_DEPTH = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
_DEPTH_HEADER = struct.Struct("<iff")


def color_from(message: Image | CompressedImage) -> NDArray[np.uint8]:
    if isinstance(message, CompressedImage):
        return _decoded(message.data, cv2.IMREAD_COLOR_RGB)
    if message.encoding not in _COLOR:
        raise InputError(f"colour is encoded as {message.encoding!r}; use {', '.join(_COLOR)}")
    kind, channels, rgb = _COLOR[message.encoding]
    return np.ascontiguousarray(_pixels(message, kind, channels)[..., rgb])


def depth_from(message: Image | CompressedImage) -> NDArray[np.float32]:
    """Metres, with the unit taken from the encoding."""
    if isinstance(message, Image):
        if message.encoding not in _DEPTH:
            raise InputError(f"depth is encoded as {message.encoding!r}; use 16UC1 or 32FC1")
        return depth_in_metres(_pixels(message, _DEPTH[message.encoding], 1)[..., 0])
    if "compressedDepth" not in message.format or "rvl" in message.format:
        raise InputError(
            f"depth comes as {message.format!r}, which does not keep distances; "
            "use the raw topic, or its compressedDepth topic with PNG"
        )
    values = _decoded(message.data[_DEPTH_HEADER.size :], cv2.IMREAD_UNCHANGED)
    if message.format.startswith("32FC1"):
        _, scale, offset = _DEPTH_HEADER.unpack_from(message.data)
        values = np.where(values > 0, scale / np.maximum(values - offset, 1e-6), 0)
    return depth_in_metres(values)


def intrinsics_from(info: CameraInfo) -> Intrinsics:
    fx, _, cx, _, fy, cy = map(float, info.k[:6])
    return Intrinsics(fx, fy, cx, cy, info.width, info.height)


def frame_from(color: Any, depth: Any, info: CameraInfo) -> Frame:
    if color.header.frame_id != depth.header.frame_id:
        raise InputError(
            f"colour is in frame {color.header.frame_id!r} but depth in {depth.header.frame_id!r}; "
            "set camera.depth_topic to depth that is aligned to colour"
        )
    return Frame(color_from(color), depth_from(depth), intrinsics_from(info))


def compressed(frame: Frame) -> tuple[CompressedImage, CompressedImage, CameraInfo]:
    """The frame in the form that crosses a network: JPEG colour and lossless depth."""
    jpeg = cv2.imencode(".jpg", frame.color[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 95])[1]
    millimetres = np.rint(np.nan_to_num(frame.depth) * 1000).astype(np.uint16)
    png = bytes(_DEPTH_HEADER.size) + cv2.imencode(".png", millimetres)[1].tobytes()
    return (
        CompressedImage(format="rgb8; jpeg compressed bgr8", data=array.array("B", jpeg.tobytes())),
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


def _pixels(message: Image, kind: str, channels: int) -> NDArray[Any]:
    element = np.dtype((">" if message.is_bigendian else "<") + kind)
    row = message.width * channels * element.itemsize
    if not 0 < row <= message.step or len(message.data) != message.step * message.height:
        raise InputError(f"a {message.encoding} image's data does not match its size")
    rows = np.frombuffer(message.data, dtype=np.uint8).reshape(message.height, message.step)
    return rows[:, :row].view(element).reshape(message.height, message.width, channels)


def _decoded(data: Any, mode: int) -> NDArray[Any]:
    pixels = cv2.imdecode(np.frombuffer(data, dtype=np.uint8), mode) if len(data) else None
    if pixels is None:
        raise InputError("a compressed image cannot be decoded")
    return np.asarray(pixels)
