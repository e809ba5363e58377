"""The built-in navigator: maps, keeps the pose, and serves the `drive` action."""

from functools import partial

import numpy as np
from geometry_msgs.msg import PoseStamped, Twist
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.action import CancelResponse
from rclpy.action.server import ServerGoalHandle
from sensor_msgs.msg import LaserScan
from vlm_nav_msgs.action import Drive

from vlm_nav.failures import MissionError
from vlm_nav.geometry import STILL, Points, Pose
from vlm_nav.messages import seconds
from vlm_nav.navigation.costmap import Costmap
from vlm_nav.navigation.follower import Follower
from vlm_nav.ros import convert
from vlm_nav.ros.odometry import OdometryFeed
from vlm_nav.ros.runtime import LATCHED, LATEST, DeferredServer, StackNode, run


class NavigatorNode(StackNode):
    def __init__(self) -> None:
        from vlm_nav.navigation.mapping import Mapper  # here, a missing Open3D is one line

        super().__init__("navigator")
        self._mapper, self._odometry = Mapper(), OdometryFeed(self, self._moved)
        self._costmap: Costmap | None = None
        self._obstacles: dict[str, Points] = {}
        self._drive: tuple[ServerGoalHandle, Follower] | None = None
        self._pose = self.create_publisher(PoseStamped, "pose", 100)
        self._grid = self.create_publisher(OccupancyGrid, "costmap", LATCHED)
        self._command = self.create_publisher(Twist, "cmd_vel_nav", 1)
        for topic in ("base_scan", "hazard_scan"):
            self.create_subscription(LaserScan, topic, partial(self._scan, topic), LATEST)
        self._server = DeferredServer(
            self,
            Drive,
            "drive",
            self._accept,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            result_timeout=10,
        )
        self.every(0.5, self._publish_costmap)
        self.every(0.08, self._control)

    def _moved(self, message: Odometry, odometry: Pose) -> None:
        if self._costmap is None:  # the mission takes a pose to mean that it can drive
            return
        pose = self._mapper.correction.compose(odometry)
        self._pose.publish(convert.map_pose_msg(pose, seconds(message.header.stamp)))

    def _scan(self, topic: str, message: LaserScan) -> None:
        def add(odometry: Pose) -> None:
            scan = convert.scan_from(message)
            self._obstacles[topic] = odometry.apply(scan.hits())
            (self._mapper.add_scan if topic == "base_scan" else self._mapper.add_hazards)(
                scan, odometry
            )

        self._odometry.at(topic, seconds(message.header.stamp), add)

    def _publish_costmap(self) -> None:
        if mapped := self._mapper.costmap():
            self._costmap = mapped.without(self.settings.search.zones)
            self._grid.publish(convert.costmap_msg(self._costmap, self.now()))

    def _accept(self, goal: ServerGoalHandle) -> None:
        self._finish("pre-empted")
        follower = Follower(
            convert.pose_from(goal.request.pose), goal.request.turn_only, self.settings
        )
        self._drive = goal, follower

    @staticmethod
    def _conclude(problem: str, goal: ServerGoalHandle) -> Drive.Result:
        if goal.is_cancel_requested:
            goal.canceled()
        else:
            goal.abort() if problem else goal.succeed()
        return Drive.Result(error_msg=problem)

    def _control(self) -> None:
        if not self._drive:
            return None
        goal, follower = self._drive
        odometry = self._odometry.history.latest()
        if goal.is_cancel_requested or not (odometry and self._costmap):
            return self._finish("cancelled" if goal.is_cancel_requested else "there is no map yet")
        obstacles = odometry.inverse().apply(np.vstack(list(self._obstacles.values())))
        pose = self._mapper.correction.compose(odometry)
        try:
            velocity = follower.step(pose, self._costmap, obstacles, self.now())
        except MissionError as error:
            return self._finish(str(error))
        if velocity is None:
            return self._finish("")
        self._command.publish(convert.twist_msg(velocity))
        return goal.publish_feedback(Drive.Feedback())  # type: ignore[no-any-return]

    def _finish(self, problem: str) -> None:
        if self._drive:
            self._command.publish(convert.twist_msg(STILL))
            self._server.finish(self._drive[0], partial(self._conclude, problem))
            self._drive = None


if __name__ == "__main__":
    run(NavigatorNode)
