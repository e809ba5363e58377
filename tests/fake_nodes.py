"""Stand-ins for the camera, the LiDAR, the clock and the models, each a process of its own."""

import json
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from rclpy.executors import SingleThreadedExecutor
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, LaserScan

from scene import Scene, look_by_colour, plan_by_word
from vlm_nav.geometry import Pose
from vlm_nav.ros import convert
from vlm_nav.ros.images import image_msg, info_msg
from vlm_nav.ros.perception_node import PerceptionNode
from vlm_nav.ros.runtime import LATEST, StackNode, run


class Sensor(StackNode):
    """Reads the scene and the true pose from the file that the rig keeps up to date."""

    def __init__(self, name, period):
        super().__init__(f"fake_{name}")
        camera = self.settings.camera
        if name == "camera":
            self.color = self.create_publisher(Image, camera.color_topic, LATEST)
            self.depth = self.create_publisher(Image, camera.depth_topic, 1)
            self.info = self.create_publisher(CameraInfo, camera.info_topic, 1)
        elif name == "lidar":
            self.scan = self.create_publisher(LaserScan, "scan", LATEST)
        else:
            self.time = self.create_publisher(Clock, "/clock", 1)
        self.every(period, lambda: getattr(self, name)(json.loads(Path(sys.argv[2]).read_text())))

    def clock(self, truth):
        now = time.monotonic() + truth["clock_offset"]
        self.time.publish(Clock(clock=convert.header(now, "").stamp))

    def camera(self, truth):
        frame = Scene(truth["blocks"], truth["pits"]).frame(Pose(*truth["pose"]))
        header = convert.header(truth["stamp"], "camera_color_optical_frame")
        self.info.publish(info_msg(frame.intrinsics, header))
        self.color.publish(image_msg(frame.color[..., ::-1], "bgr8", header))
        self.depth.publish(image_msg(frame.depth, "32FC1", header))

    def lidar(self, truth):
        self.scan.publish(
            LaserScan(
                header=convert.header(truth["stamp"], "laser"),
                angle_min=-np.pi,
                angle_increment=np.pi / 180,
                range_min=0.1,
                range_max=12.0,
                ranges=convert.floats(Scene(truth["blocks"]).ranges(Pose(*truth["pose"]))),
            )
        )


def fake_models(_settings):
    def look(frame, targets, _thorough):
        if "broken" in targets:
            raise RuntimeError("the model broke")
        if "slow" in targets:
            time.sleep(2)
        return look_by_colour(frame, targets)

    return SimpleNamespace(plan=plan_by_word, look=look)


if __name__ == "__main__":
    if sys.argv[1] == "perception":
        run(lambda: PerceptionNode(fake_models), SingleThreadedExecutor)
    run(lambda: Sensor(sys.argv[1], 0.04 if sys.argv[1] == "clock" else 0.1))
