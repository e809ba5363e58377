"""Bridges Gazebo to the topics that the real robot has, and logs the truth for the scorer.

Gazebo's bindings must be on the path: start this module with `server.client_command`.
"""

import json
import math
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, LaserScan

from vlm_nav.camera import Intrinsics
from vlm_nav.geometry import STILL, Velocity
from vlm_nav.go1 import gait
from vlm_nav.go1.link import COMMAND_TIMEOUT
from vlm_nav.go1.mock import MockGo1
from vlm_nav.ros import convert
from vlm_nav.ros.images import image_msg, info_msg
from vlm_nav.ros.runtime import StackNode, run
from vlm_nav.ros.transforms import transform_publisher
from vlm_nav.sim import noise

OPTICAL_FRAME = "camera_color_optical_frame"


class BridgeNode(StackNode):
    """With `base.driver` go1, the body obeys a mock Go1 on loopback; otherwise `cmd_vel`."""

    def __init__(self, truth_file: Path, seed: int) -> None:
        from gz.msgs11 import camera_info_pb2, image_pb2, laserscan_pb2, odometry_pb2, twist_pb2
        from gz.transport14 import Node as GazeboNode

        super().__init__("bridge")
        base, camera = self.settings.base, self.settings.camera
        self._random = np.random.default_rng(seed)
        self._drift = noise.DriftingOdometry(self._random)
        self._truth = truth_file.open("a", buffering=1)
        self._velocity = self._wanted = STILL
        self._stamp, self._wanted_at = 0.0, -math.inf
        self._clock_out = self.create_publisher(Clock, "/clock", 1)
        self._color = self.create_publisher(Image, camera.color_topic, 2)
        self._depth = self.create_publisher(Image, camera.depth_topic, 2)
        self._info = self.create_publisher(CameraInfo, camera.info_topic, 2)
        self._scan = self.create_publisher(LaserScan, self.settings.lidar.topic, 2)
        self._mock = MockGo1(base.port) if base.driver == "go1" else None
        if not self._mock:
            self._odometry = self.create_publisher(Odometry, base.odom_topic, 10)
            self._publish_transform = transform_publisher(self)
            self.listen(base.cmd_vel_topic, {Twist: self._command, TwistStamped: self._command})

        self._gazebo, self._twist = GazeboNode(), twist_pb2.Twist()
        self._body = self._gazebo.advertise("/body_velocity", twist_pb2.Twist)
        self._gazebo.subscribe(odometry_pb2.Odometry, "/true_pose", self._step)
        self._gazebo.subscribe(image_pb2.Image, "/camera/image", self._on_color)
        self._gazebo.subscribe(image_pb2.Image, "/camera/depth_image", self._on_depth)
        self._gazebo.subscribe(camera_info_pb2.CameraInfo, "/camera/camera_info", self._on_info)
        self._gazebo.subscribe(laserscan_pb2.LaserScan, "/scan", self._on_scan)

    def close(self) -> None:
        for topic in self._gazebo.subscribed_topics():
            self._gazebo.unsubscribe(topic)

    def _command(self, message: Twist | TwistStamped) -> None:
        self._wanted, self._wanted_at = convert.velocity_from(message), time.monotonic()

    def _asked_velocity(self) -> Velocity:
        if self._mock:
            return self._mock.velocity
        return self._wanted if time.monotonic() - self._wanted_at < COMMAND_TIMEOUT else STILL

    def _step(self, message: Any) -> None:
        stamp, true = _seconds(message), convert.pose_from(message.pose)
        print(json.dumps([round(stamp, 3), *(round(v, 4) for v in true)]), file=self._truth)
        odometry = self._drift.follow(true)
        self._velocity = gait.respond(self._velocity, self._asked_velocity(), stamp - self._stamp)
        self._stamp = stamp
        self._twist.linear.x, self._twist.linear.y, self._twist.angular.z = self._velocity
        self._body.publish(self._twist)
        if self._mock:
            self._mock.moved(odometry, self._velocity)
        self._clock_out.publish(Clock(clock=convert.header(stamp, "").stamp))
        if not self._mock:
            self._odometry.publish(
                measured := convert.odometry_msg(stamp, odometry, self._velocity)
            )
            self._publish_transform(measured)

    def _on_color(self, image: Any) -> None:
        pixels = np.frombuffer(image.data, np.uint8).reshape(image.height, image.width, 3)
        self._color.publish(image_msg(pixels, "rgb8", _optical(image)))

    def _on_depth(self, image: Any) -> None:
        true = np.frombuffer(image.data, np.float32).reshape(image.height, image.width)
        self._depth.publish(
            image_msg(noise.realsense_depth(true, self._random), "16UC1", _optical(image))
        )

    def _on_info(self, info: Any) -> None:
        fx, _, cx, _, fy, cy = info.intrinsics.k[:6]
        self._info.publish(
            info_msg(Intrinsics(fx, fy, cx, cy, info.width, info.height), _optical(info))
        )

    def _on_scan(self, scan: Any) -> None:
        ranges = np.array(scan.ranges) + self._random.normal(0, noise.RANGE_SIGMA, scan.count)
        self._scan.publish(
            LaserScan(
                header=convert.header(_seconds(scan), self.settings.lidar.frame),
                angle_min=scan.angle_min,
                angle_max=scan.angle_max,
                angle_increment=scan.angle_step,
                range_min=scan.range_min,
                range_max=scan.range_max,
                ranges=convert.floats(ranges),
            )
        )


def _seconds(message: Any) -> float:
    return float(message.header.stamp.sec + message.header.stamp.nsec / 1e9)


def _optical(message: Any) -> Any:
    return convert.header(_seconds(message), OPTICAL_FRAME)


if __name__ == "__main__":
    bindings, truth, seed = sys.argv[1:4]
    sys.path.append(bindings)  # last, so that only what we lack comes from Gazebo's prefix
    run(lambda: BridgeNode(Path(truth), int(seed)))
