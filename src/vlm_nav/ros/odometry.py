"""Pairs sensor readings with the odometry pose at their stamps."""

import math
from collections.abc import Callable

from nav_msgs.msg import Odometry

from vlm_nav.geometry import Pose, PoseHistory
from vlm_nav.messages import seconds
from vlm_nav.ros.convert import euler, pose_from
from vlm_nav.ros.runtime import StackNode


class OdometryFeed:
    def __init__(
        self, node: StackNode, on_pose: Callable[[Odometry, Pose], None] | None = None
    ) -> None:
        self.history = PoseHistory(200)
        self.lean = (0.0, 0.0)
        """Roll and pitch."""
        self._on_pose, self._stamp = on_pose, -math.inf
        self._waiting: dict[str, tuple[float, Callable[[Pose], None]]] = {}
        node.listen(node.settings.base.odom_topic, {Odometry: self._add})

    def at(self, source: str, stamp: float, then: Callable[[Pose], None]) -> None:
        """Call `then` with the pose at the stamp, once known, unless the source sends another."""
        if stamp > self._stamp:
            self._waiting[source] = stamp, then
        elif pose := self.history.at(stamp):
            then(pose)

    def _add(self, message: Odometry) -> None:
        pose = pose_from(message.pose.pose)
        if not all(map(math.isfinite, pose)):
            return
        self._stamp, self.lean = (
            seconds(message.header.stamp),
            euler(message.pose.pose.orientation)[:2],
        )
        self.history.add(self._stamp, pose)
        if self._on_pose:
            self._on_pose(message, pose)
        waiting, self._waiting = self._waiting, {}
        for source, (stamp, then) in waiting.items():
            self.at(source, stamp, then)
