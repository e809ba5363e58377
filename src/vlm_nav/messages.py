"""Reads ROS camera messages, live or from a bag. Needs neither ROS nor cv_bridge."""

import struct
from collections import deque
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sae_perception.errors import InputError
from vlm_nav.camera import Frame, Intrinsics, depth_in_metres

MAX_SKEW = 0.04
"""Seconds between colour and depth that still count as one frame."""
# Encoding: element type, channels, and the channels that give RGB.
_COLOR = {
    "rgb8": ("u1", 3, [0, 1, 2]),
    "bgr8": ("u1", 3, [2, 1, 0]),
    "rgba8": ("u1", 4, [0, 1, 2]),
    "bgra8": ("u1", 4, [2, 1, 0]),
    "mono8": ("u1", 1, [0, 0, 0]),
}
_DEPTH = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
DEPTH_HEADER = struct.Struct("<iff")


class Pairing:
    """Keeps the last few messages of colour, depth and camera info, and decodes none."""

    def __init__(self) -> None:
        self.queues: list[deque[Any]] = [deque(maxlen=length) for length in (4, 4, 1)]

    def after(self, stamp: float) -> tuple[Any, Any, Any] | None:
        """The newest that belong together, if they are later than the stamp."""
        colors, depths, infos = (queue.copy() for queue in self.queues)
        times = [seconds(color.header.stamp) for color in colors]
        for depth in reversed(depths) if times and infos else ():
            skews = np.subtract(times, taken := seconds(depth.header.stamp))
            # While all colours are older, a better match may be on its way.
            if taken > stamp and np.abs(skews).min() <= MAX_SKEW and skews.max() > -0.01:
                return colors[np.abs(skews).argmin()], depth, infos[0]
        return None


def seconds(stamp: Any) -> float:
    return float(stamp.sec + stamp.nanosec / 1e9)


def color_from(message: Any) -> NDArray[np.uint8]:
    if hasattr(message, "format"):
        return _decoded(message.data, cv2.IMREAD_COLOR_RGB)
    if message.encoding not in _COLOR:
        raise InputError(f"colour is encoded as {message.encoding!r}; use {', '.join(_COLOR)}")
    kind, channels, rgb = _COLOR[message.encoding]
    return np.ascontiguousarray(_pixels(message, kind, channels)[..., rgb])


def depth_from(message: Any) -> NDArray[np.float32]:
    """Metres, with the unit taken from the encoding."""
    if hasattr(message, "encoding"):
        if message.encoding not in _DEPTH:
            raise InputError(f"depth is encoded as {message.encoding!r}; use 16UC1 or 32FC1")
        return depth_in_metres(_pixels(message, _DEPTH[message.encoding], 1)[..., 0])
    if "compressedDepth" not in message.format or "rvl" in message.format:
        raise InputError(
            f"depth comes as {message.format!r}, which does not keep distances; "
            "use the raw topic, or its compressedDepth topic with PNG"
        )
    values = _decoded(message.data[DEPTH_HEADER.size :], cv2.IMREAD_UNCHANGED)
    if message.format.startswith("32FC1"):
        _, scale, offset = DEPTH_HEADER.unpack_from(message.data)
        values = np.where(values > 0, scale / np.maximum(values - offset, 1e-6), 0)
    return depth_in_metres(values)


def intrinsics_from(info: Any) -> Intrinsics:
    fx, _, cx, _, fy, cy = map(float, info.k[:6])
    return Intrinsics(fx, fy, cx, cy, info.width, info.height)


def frame_from(color: Any, depth: Any, info: Any) -> Frame:
    if color.header.frame_id != depth.header.frame_id:
        raise InputError(
            f"colour is in frame {color.header.frame_id!r} but depth in {depth.header.frame_id!r}; "
            "set camera.depth_topic to depth that is aligned to colour"
        )
    return Frame(color_from(color), depth_from(depth), intrinsics_from(info))


def _pixels(message: Any, kind: str, channels: int) -> NDArray[Any]:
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
