"""Between ROS messages and the core's geometry."""

import array
import math
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, PoseStamped, Quaternion, Twist, TwistStamped, Vector3
from geometry_msgs.msg import Pose as PoseMsg
from nav_msgs.msg import OccupancyGrid, Odometry
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

from vlm_nav.geometry import Pose, Velocity
from vlm_nav.navigation.costmap import FREE, OCCUPIED, UNKNOWN, Costmap
from vlm_nav.scans import ANGLES, Scan

MAP, ODOM, BASE = "map", "odom", "base_link"


def header(stamp: float, frame: str) -> Header:
    sec, nanosec = divmod(round(stamp * 1e9), 10**9)
    return Header(stamp=Time(sec=sec, nanosec=nanosec), frame_id=frame)


def euler(q: Any) -> tuple[float, float, float]:
    """Roll, pitch and yaw."""
    return (
        math.atan2(2 * (q.w * q.x + q.y * q.z), 1 - 2 * (q.x**2 + q.y**2)),
        math.asin(float(np.clip(2 * (q.w * q.y - q.z * q.x), -1, 1))),
        math.atan2(2 * (q.w * q.z + q.x * q.y), 1 - 2 * (q.y**2 + q.z**2)),
    )


def pose_from(message: Any) -> Pose:
    return Pose(message.position.x, message.position.y, euler(message.orientation)[2])


def pose_msg(pose: Pose) -> PoseMsg:
    return PoseMsg(
        position=Point(x=float(pose.x), y=float(pose.y)),
        orientation=Quaternion(z=math.sin(pose.yaw / 2), w=math.cos(pose.yaw / 2)),
    )


def map_pose_msg(pose: Pose, stamp: float) -> PoseStamped:
    return PoseStamped(header=header(stamp, MAP), pose=pose_msg(pose))


def velocity_from(message: Twist | TwistStamped) -> Velocity:
    twist = getattr(message, "twist", message)
    return Velocity(twist.linear.x, twist.linear.y, twist.angular.z)


def twist_msg(velocity: Velocity) -> Twist:
    x, y, yaw = map(float, velocity)
    return Twist(linear=Vector3(x=x, y=y), angular=Vector3(z=yaw))


def odometry_msg(stamp: float, pose: Pose, velocity: Velocity) -> Odometry:
    message = Odometry(header=header(stamp, ODOM), child_frame_id=BASE)
    message.pose.pose, message.twist.twist = pose_msg(pose), twist_msg(velocity)
    return message


def floats(values: Any) -> "array.array[float]":
    """For a float32[] field: from anything else, rclpy checks the elements one by one."""
    return array.array("f", np.asarray(values, dtype=np.float32).tobytes())


def scan_from(message: LaserScan) -> Scan:
    return Scan(np.array(message.ranges), message.range_max)


def scan_msg(scan: Scan, stamp: Time) -> LaserScan:
    return LaserScan(
        header=Header(stamp=stamp, frame_id=BASE),
        angle_min=float(ANGLES[0]),
        angle_max=float(ANGLES[-1]),
        angle_increment=float(ANGLES[1] - ANGLES[0]),
        range_max=float(scan.max_range),
        ranges=floats(scan.ranges),
    )


def costmap_from(message: OccupancyGrid) -> Costmap:
    """Inflated cells count as free: the core measures its own clearance."""
    info = message.info
    cells = np.frombuffer(message.data, dtype=np.int8).reshape(info.height, info.width)
    plain = np.where(np.isin(cells, (OCCUPIED, UNKNOWN)), cells, FREE).astype(np.int8)
    return Costmap(plain, (info.origin.position.x, info.origin.position.y), info.resolution)


def costmap_msg(costmap: Costmap, stamp: float) -> OccupancyGrid:
    message = OccupancyGrid(
        header=header(stamp, MAP), data=array.array("b", costmap.cells.tobytes())
    )
    message.info.height, message.info.width = costmap.cells.shape
    message.info.resolution, message.info.origin = (
        costmap.resolution,
        pose_msg(Pose(*costmap.origin)),
    )
    return message
