"""The navigator on Nav2."""

import threading
from collections import deque
from typing import Any

import numpy as np
from lifecycle_msgs.msg import State
from lifecycle_msgs.srv import GetState
from nav2_msgs.action import BackUp, NavigateToPose, Spin
from nav2_msgs.msg import CostmapFilterInfo
from nav2_simple_commander.robot_navigator import BasicNavigator
from nav_msgs.msg import OccupancyGrid
from rclpy.executors import SingleThreadedExecutor
from rclpy.time import Time
from tf2_ros import Buffer, TransformException, TransformListener

from vlm_nav import body
from vlm_nav.failures import Code, MissionError
from vlm_nav.geometry import Pose, wrap
from vlm_nav.messages import seconds
from vlm_nav.navigation.costmap import UNKNOWN, Costmap
from vlm_nav.navigation.escape import way_out
from vlm_nav.ros.convert import BASE, MAP, costmap_msg, euler, map_pose_msg
from vlm_nav.ros.navigator_client import ActionNavigator
from vlm_nav.ros.runtime import LATCHED, Pulse, StackNode
from vlm_nav.ros.watch import Watch

# Nav2's codes for a way that is blocked; any other failure is Nav2's own.
BLOCKED = {
    103: "the path is invalid",
    104: "the controller found no way on",
    105: "the robot made no progress",
    106: "the controller found no way on",
    203: "the robot is off the map",
    204: "the goal is off the map",
    205: "the robot stands in an obstacle",
    206: "the goal is in an obstacle",
    208: "there is no path",
    701: "the turn took too long",
    703: "there is no room to turn",
    711: "stepping back took too long",
    714: "there is no room to step back",
}
TURN_ALLOWANCE, BACK_ALLOWANCE = 20, 3
TRACK_LENGTH = 50
"""Poses, at least 2 cm apart."""
MAX_POSE_AGE = 1.0


class Nav2Navigator(ActionNavigator):
    """Uses the action clients of nav2_simple_commander's node, spun in a thread of its own.

    The commander's blocking methods are never called: they wait without a deadline, spin the
    global executor, and keep one goal handle for all tasks.
    """

    def __init__(self, node: StackNode, watch: Watch) -> None:
        actions = ["navigate_to_pose", "spin", "backup"]
        super().__init__(node, watch, "global_costmap/costmap", actions)
        self._track: deque[Pose] = deque(maxlen=TRACK_LENGTH)
        self._commander = BasicNavigator("nav2_commander")
        self._transforms = Buffer()
        self._listener = TransformListener(self._transforms, self._commander)
        self._state = self._commander.create_client(GetState, "bt_navigator/get_state")
        self._query: Any = None
        self._asked = Pulse()
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self._commander)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()
        self._publish_keep_out()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def problem(self) -> str:
        return super().problem() or (
            "" if self._is_active() else "Nav2's bt_navigator is not active"
        )

    def go(self, goal: Pose) -> None:
        self._make_room()
        self._navigate(goal)

    def turn(self, heading: float) -> None:
        goal = Spin.Goal(target_yaw=wrap(heading - self.pose().yaw))
        goal.time_allowance.sec = TURN_ALLOWANCE
        self._run(self._commander.spin_client, goal)

    def _make_room(self) -> None:
        """Nav2's controller begins by turning on the spot, which a doorway does not allow."""
        pose = self.pose()
        metres = way_out(self.costmap(), pose, self._track)
        try:
            if metres > 0:
                self._navigate(pose.compose(Pose(metres)))
            elif metres < 0:
                goal = BackUp.Goal(speed=max(0.2, self._node.settings.base.min_speed))
                goal.target.x, goal.time_allowance.sec = -metres, BACK_ALLOWANCE
                self._run(self._commander.backup_client, goal)
        except MissionError as error:
            if error.code != Code.UNREACHABLE:
                raise

    def _navigate(self, goal: Pose) -> None:
        def room() -> float:
            costmap = self.costmap()
            return float(costmap.clearance[costmap.index(goal.xy)])

        def check() -> None:  # NavFn plans for a disc, and would lead between a table's legs
            if room() < least:
                raise MissionError(Code.UNREACHABLE, "there is no room to turn at the goal")
            pose = self._pose_at(None)
            if pose and not (self._track and pose.distance_to(self._track[-1].xy) < 0.02):
                self._track.append(pose)

        least = min(body.TURNING_RADIUS, room() - 0.08)
        message = NavigateToPose.Goal(pose=map_pose_msg(goal, 0))
        self._run(self._commander.nav_to_pose_client, message, check)

    def _publish_keep_out(self) -> None:
        """For Nav2's keep-out filter, which leaves the costmap alone where its mask is unknown."""
        node, zones = self._node, self._node.settings.search.zones
        corners = np.array([corner for zone in zones for corner in zone] or [(0.0, 0.0)])
        blank = Costmap(np.full((1, 1), UNKNOWN, np.int8), tuple(corners[0]), 0.05).widened(corners)
        node.create_publisher(OccupancyGrid, "keep_out/mask", LATCHED).publish(
            costmap_msg(blank.without(zones), 0)
        )
        info = CostmapFilterInfo(
            filter_mask_topic=node.resolve_topic_name("keep_out/mask"), multiplier=1.0
        )
        node.create_publisher(CostmapFilterInfo, "keep_out/info", LATCHED).publish(info)

    def _spin(self) -> None:
        while not self._closing.is_set():
            self._executor.spin_once(timeout_sec=0.1)

    def _is_active(self) -> bool:
        """Asks anew for each mission, and again if a reply is lost."""
        query = self._query
        if query and query.done():
            self._query = None
            return bool(query.result().current_state.id == State.PRIMARY_STATE_ACTIVE)
        if query is None or self._asked.silence > 1:
            if query:
                self._state.remove_pending_request(query)
            self._query = self._state.call_async(GetState.Request())
            self._asked.beat()
        return False

    def _pose_at(self, stamp: float | None) -> Pose | None:
        try:
            found = self._transforms.lookup_transform(
                MAP, BASE, Time(nanoseconds=round((stamp or 0) * 1e9))
            )
        except TransformException:
            return None
        if stamp is None and abs(self._node.now() - seconds(found.header.stamp)) > MAX_POSE_AGE:
            return None
        place = found.transform.translation
        return Pose(place.x, place.y, euler(found.transform.rotation)[2])

    def _explain(self, result: Any) -> MissionError:
        if result.error_code in BLOCKED:
            return MissionError(Code.UNREACHABLE, BLOCKED[result.error_code])
        return MissionError(Code.NAVIGATOR_FAILED, f"Nav2 gave up with code {result.error_code}")
