"""Turns any LiDAR and the depth camera into two scans around the body.

`base_scan` is the LiDAR's; `hazard_scan` has what only depth shows. The gate and both navigators
read these, so sensor types and mounts matter to this node alone.
"""

import math
from typing import Any

import numpy as np
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, LaserScan, PointCloud2, PointField

from sae_perception.errors import InputError
from vlm_nav import scans
from vlm_nav.camera import tilted
from vlm_nav.geometry import Points, Pose
from vlm_nav.hazards import Hazards
from vlm_nav.messages import depth_from, intrinsics_from, seconds
from vlm_nav.ros.convert import scan_msg
from vlm_nav.ros.odometry import OdometryFeed
from vlm_nav.ros.runtime import StackNode, run

MIN_PERIOD = 0.06
"""Seconds between depth images that are used."""
MIN_DEPTH_SHARE = 0.05
"""With fewer readings the camera is covered or broken, and must not pass for a clear view."""


class ObstaclesNode(StackNode):
    def __init__(self) -> None:
        super().__init__("obstacles")
        self._hazards, self._odometry = (
            Hazards(self.settings.safety.trust_unseen_floor),
            OdometryFeed(self),
        )
        self._info: CameraInfo | None = None
        self._depth_stamp = -math.inf
        self._base_scan = self.create_publisher(LaserScan, "base_scan", 1)
        self._hazard_scan = self.create_publisher(LaserScan, "hazard_scan", 1)
        camera = self.settings.camera
        self.listen(self.settings.lidar.topic, {LaserScan: self._lidar, PointCloud2: self._lidar})
        self.listen(camera.info_topic, {CameraInfo: lambda info: setattr(self, "_info", info)})
        self.listen(camera.depth_topic, {Image: self._depth, CompressedImage: self._depth})

    def _lidar(self, message: LaserScan | PointCloud2) -> None:
        mount = tilted(self.settings.lidar.mount, *self._odometry.lean)
        if isinstance(message, PointCloud2):
            scan = scans.from_cloud(cloud_points(message), mount)
        else:
            angles = message.angle_min + message.angle_increment * np.arange(len(message.ranges))
            limits = max(message.range_min, 0.01), message.range_max
            scan = scans.from_lidar(np.array(message.ranges), angles, limits, mount)
        if np.isnan(scan.ranges).all():
            self.get_logger().error("the LiDAR gives no readings", throttle_duration_sec=10)
        else:
            self._base_scan.publish(scan_msg(scan, message.header.stamp))

    def _depth(self, message: Image | CompressedImage) -> None:
        stamp = seconds(message.header.stamp)
        if self._info and not 0 <= stamp - self._depth_stamp < MIN_PERIOD:
            self._depth_stamp = stamp
            self._odometry.at("depth", stamp, lambda pose: self._find_hazards(message, pose))

    def _find_hazards(self, message: Any, pose: Pose) -> None:
        try:
            depth, intrinsics = depth_from(message), intrinsics_from(self._info)
            if depth.shape != (intrinsics.height, intrinsics.width):
                raise InputError("the depth image and camera_info differ in size")
            if np.isfinite(depth[::4, ::4]).mean() < MIN_DEPTH_SHARE:
                raise InputError("the depth image has almost no readings; is the camera covered?")
        except InputError as error:
            self.get_logger().error(str(error), throttle_duration_sec=10)
            return
        mount = tilted(self.settings.camera.mount, *self._odometry.lean)
        scan = self._hazards.update(depth, intrinsics, mount, pose)
        self._hazard_scan.publish(scan_msg(scan, message.header.stamp))


def cloud_points(cloud: PointCloud2) -> Points:
    order = ">" if cloud.is_bigendian else "<"
    fields = {field.name: field for field in cloud.fields}
    shape, strides = (cloud.height, cloud.width), (cloud.row_step, cloud.point_step)
    if not cloud.data or not fields.keys() >= set("xyz"):
        return np.empty((0, 3))
    axes = []
    for field in map(fields.__getitem__, "xyz"):
        kind = order + ("f8" if field.datatype == PointField.FLOAT64 else "f4")
        axes.append(np.ndarray(shape, kind, cloud.data, field.offset, strides).ravel())
    return np.stack(axes, axis=1)


if __name__ == "__main__":
    run(ObstaclesNode)
