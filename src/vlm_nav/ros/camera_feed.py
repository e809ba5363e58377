"""The latest RGB-D frame from three topics."""

from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from vlm_nav.camera import Frame
from vlm_nav.messages import Pairing, frame_from, seconds
from vlm_nav.ros.runtime import StackNode


class CameraFeed:
    """Keeps a few messages, and decodes only those that are asked for."""

    def __init__(self, node: StackNode) -> None:
        self._pairing, self.frame_id = Pairing(), ""
        colors, depths, infos = self._pairing.queues
        camera, images = node.settings.camera, (Image, CompressedImage)
        self._listeners = [
            node.listen(camera.color_topic, dict.fromkeys(images, colors.append)),
            node.listen(camera.depth_topic, dict.fromkeys(images, depths.append)),
            node.listen(camera.info_topic, {CameraInfo: infos.append}),
        ]

    def problem(self) -> str:
        problems = (listener.problem for listener in self._listeners if listener.problem)
        return next(problems, "no colour and depth images with recent, matching stamps")

    def frame_after(self, stamp: float) -> tuple[float, Frame] | None:
        """The newest frame, if it is later than the stamp. Raises InputError if it is unusable."""
        if not (paired := self._pairing.after(stamp)):
            return None
        self.frame_id = paired[0].header.frame_id
        return seconds(paired[1].header.stamp), frame_from(*paired)
