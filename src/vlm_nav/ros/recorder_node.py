"""Records the run to `bag` in its folder. A disk that fails ends only the recording."""

import contextlib
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from rclpy.serialization import serialize_message

from sae_perception.errors import InputError
from vlm_nav.reporting.bag import BagWriter
from vlm_nav.reporting.record import default_run_dir
from vlm_nav.ros.camera_feed import CameraFeed
from vlm_nav.ros.convert import header
from vlm_nav.ros.images import compressed
from vlm_nav.ros.runtime import StackNode, run, type_name

FRAME_PERIOD = 0.4
TOPICS = "base_scan hazard_scan pose tf tf_static diagnostics view/objects view/path".split()


class RecorderNode(StackNode):
    """Names are kept without the namespace, so a bag plays back under any."""

    def __init__(self) -> None:
        super().__init__("recorder")
        settings, self._camera, self._stamp = self.settings, CameraFeed(self), 0.0
        folder = Path(settings.mission.run_dir or default_run_dir(settings)) / "bag"
        self._bag: BagWriter | None = None
        self._guarded(
            lambda: setattr(self, "_bag", BagWriter(folder, settings.record.max_megabytes * 1e6))
        )
        self._waiting = {*TOPICS, settings.base.odom_topic, settings.base.cmd_vel_topic}
        self.every(0.5, self._subscribe)
        self.every(FRAME_PERIOD, self._add_frame)

    def close(self) -> None:
        bag, self._bag = self._bag, None
        if bag:
            with contextlib.suppress(OSError, InputError):
                bag.close()

    def _subscribe(self) -> None:
        for topic in list(self._waiting):
            for publisher in self.get_publishers_info_by_topic(self.resolve_topic_name(topic))[:1]:
                kind, qos = publisher.topic_type, publisher.qos_profile
                package, _, name = kind.split("/")
                wanted = type(qos)(depth=50, reliability=qos.reliability, durability=qos.durability)
                self.create_subscription(
                    getattr(import_module(f"{package}.msg"), name),
                    topic,
                    partial(self._add, topic, kind),
                    wanted,
                    raw=True,
                )
                self._waiting.remove(topic)

    def _add_frame(self) -> None:
        with contextlib.suppress(InputError):  # the mission reports a camera that is of no use
            if self._bag and (taken := self._camera.frame_after(self._stamp)):
                self._stamp, camera = taken[0], self.settings.camera
                topics = (
                    f"{camera.color_topic.removesuffix('/compressed')}/compressed",
                    f"{camera.depth_topic.removesuffix('/compressedDepth')}/compressedDepth",
                    camera.info_topic,
                )
                for topic, message in zip(topics, compressed(taken[1]), strict=True):
                    message.header = header(self._stamp, self._camera.frame_id)
                    self._add(topic, type_name(type(message)), serialize_message(message))

    def _add(self, topic: str, kind: str, message: bytes) -> None:
        if (bag := self._bag) and (now := self.get_clock().now().nanoseconds):
            self._guarded(lambda: bag.write(f"/{topic.lstrip('/')}", kind, now, message))

    def _guarded(self, writing: Callable[[], Any]) -> None:
        try:
            writing()
        except (OSError, InputError) as error:
            self.get_logger().warning(
                f"the recording has ended: {getattr(error, 'strerror', error)}"
            )
            self.close()


if __name__ == "__main__":
    run(RecorderNode)
