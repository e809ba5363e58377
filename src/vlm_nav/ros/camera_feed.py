"""The latest RGB-D frame from three topics."""

from collections import deque
from typing import Any

from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from vlm_nav.camera import Frame
from vlm_nav.ros.convert import seconds
from vlm_nav.ros.images import frame_from
from vlm_nav.ros.runtime import StackNode

MAX_SKEW = 0.04
"""Seconds between colour and depth that still count as one frame."""


class CameraFeed:
    """Keeps a few messages, and decodes only those that are asked for."""

    def __init__(self, node: StackNode) -> None:
        self._colors: deque[Any] = deque(maxlen=4)
        self._depths: deque[Any] = deque(maxlen=4)
        self._infos: deque[Any] = deque(maxlen=1)
        camera, images = node.settings.camera, (Image, CompressedImage)
        self._listeners = [
            node.listen(camera.color_topic, dict.fromkeys(images, self._colors.append)),
            node.listen(camera.depth_topic, dict.fromkeys(images, self._depths.append)),
            node.listen(camera.info_topic, {CameraInfo: self._infos.append}),
        ]

    def problem(self) -> str:
        problems = (listener.problem for listener in self._listeners if listener.problem)
        return next(problems, "no colour and depth images with recent, matching stamps")

    def frame_after(self, stamp: float) -> tuple[float, Frame] | None:
        """The newest frame, if it is later than the stamp. Raises InputError if it is unusable."""
        for depth in reversed(self._depths.copy()):
            taken = seconds(depth.header.stamp)
            for color in self._colors.copy():
                if (
                    self._infos
                    and taken > stamp
                    and abs(seconds(color.header.stamp) - taken) <= MAX_SKEW
                ):
                    return taken, frame_from(color, depth, self._infos[0])
        return None
