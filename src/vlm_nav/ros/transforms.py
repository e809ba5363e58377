"""Publishes odometry as a transform, where ROS 2 has tf2. The PyPI builds of ROS 2 do not."""

from collections.abc import Callable
from importlib.util import find_spec

from geometry_msgs.msg import TransformStamped, Vector3
from nav_msgs.msg import Odometry
from rclpy.node import Node


def transform_publisher(node: Node) -> Callable[[Odometry], None]:
    if find_spec("tf2_msgs") is None:
        node.get_logger().info("tf2_msgs is not installed, so /tf is not published")
        return lambda _: None
    from tf2_msgs.msg import TFMessage

    publisher = node.create_publisher(TFMessage, "/tf", 100)

    def publish(odometry: Odometry) -> None:
        pose = odometry.pose.pose
        stamped = TransformStamped(header=odometry.header, child_frame_id=odometry.child_frame_id)
        stamped.transform.translation = Vector3(x=pose.position.x, y=pose.position.y)
        stamped.transform.rotation = pose.orientation
        publisher.publish(TFMessage(transforms=[stamped]))

    return publish
