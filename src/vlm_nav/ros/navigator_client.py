"""The mission's side of a navigator that is driven through ROS actions."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from action_msgs.msg import GoalStatus
from action_msgs.srv import CancelGoal
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import OccupancyGrid
from rclpy.action import ActionClient
from vlm_nav_msgs.action import Drive

from vlm_nav.failures import Code, MissionError
from vlm_nav.geometry import Pose, PoseHistory
from vlm_nav.messages import seconds
from vlm_nav.navigation.costmap import Costmap
from vlm_nav.ros.convert import costmap_from, pose_from, pose_msg
from vlm_nav.ros.runtime import LATCHED, Pulse, StackNode
from vlm_nav.ros.watch import Watch

REST = 0.25
"""Seconds for the legs to stop after the last command."""


class ActionNavigator(ABC):
    """Every wait has a deadline, and goes through the watch."""

    def __init__(
        self, node: StackNode, watch: Watch, costmap_topic: str, actions: list[str]
    ) -> None:
        self._node, self._watch = node, watch
        self._timeout = node.settings.mission.fault_timeout
        self._grid: OccupancyGrid | None = None
        self._converted: tuple[OccupancyGrid | None, Costmap | None] = None, None
        self.on_moved: Callable[[Pose], None] = lambda _: None
        self._cancels = {
            name: node.create_client(CancelGoal, f"{name}/_action/cancel_goal") for name in actions
        }
        node.create_subscription(
            OccupancyGrid, costmap_topic, lambda grid: setattr(self, "_grid", grid), LATCHED
        )

    @abstractmethod
    def go(self, goal: Pose) -> None: ...

    @abstractmethod
    def turn(self, heading: float) -> None: ...

    @abstractmethod
    def _pose_at(self, stamp: float | None) -> Pose | None:
        """None while it is not known."""

    @abstractmethod
    def _explain(self, result: Any) -> MissionError:
        """Why a goal did not succeed."""

    def close(self) -> None:  # noqa: B027
        """Called once when the node ends."""

    def problem(self) -> str:
        """Why it cannot drive yet, or an empty string."""
        for name, client in self._cancels.items():
            if not client.service_is_ready():
                return f"the action server {name} is not running"
        if self._grid is None:
            return "the navigator has no costmap"
        return "" if self._pose_at(None) else "the robot's pose on the map is unknown"

    def last_costmap(self) -> Costmap | None:
        if (grid := self._grid) and grid is not self._converted[0]:
            self._converted = grid, costmap_from(grid).without(self._node.settings.search.zones)
        return self._converted[1]

    def costmap(self) -> Costmap:
        return self._watch.wait(self.last_costmap, self._timeout, _failure("there is no costmap"))

    def pose(self, stamp: float | None = None) -> Pose:
        unknown = _failure("the robot's pose on the map is unknown")
        return self._watch.wait(lambda: self._pose_at(stamp), self._timeout + 1, unknown)

    def cancel(self, ending: Any = None) -> None:
        """Also waits for `ending`, a goal's result: Nav2 aborts a goal sent before that comes."""
        # An empty request cancels all goals, also those that an earlier process left behind.
        calls = [(c, c.call_async(CancelGoal.Request())) for c in self._cancels.values()]
        give_up = time.monotonic() + 1.0
        for future in filter(None, [*(future for _, future in calls), ending]):
            while not future.done() and time.monotonic() < give_up:
                time.sleep(0.005)
        for client, future in calls:
            client.remove_pending_request(future)

    def _run(
        self, client: ActionClient, goal: Any, check: Callable[[], None] = lambda: None
    ) -> None:
        """`check` may raise on the way, which cancels the goal."""
        alive, finished, outcome = Pulse(), False, None
        try:
            sent = client.send_goal_async(goal, feedback_callback=alive.beat)
            handle = self._watch.wait(sent.result, self._timeout, _failure("it does not answer"))
            if not handle.accepted:
                raise _failure("it refused the goal")()
            outcome = result = handle.get_result_async()
            alive.beat()

            def ended() -> Any:
                if pose := self._pose_at(None):
                    self.on_moved(pose)
                check()
                return result.result()

            with self._watch.driving(alive):  # the step's time limit bounds this wait
                answer = self._watch.wait(ended, math.inf, _failure("it never finished"))
            finished = True
        finally:
            if not finished:
                self.cancel(outcome)
        if answer.status != GoalStatus.STATUS_SUCCEEDED:
            raise self._watch.sensor_fault() or self._explain(answer.result)
        rested = self._node.now() + REST
        stalled = MissionError(Code.CLOCK_FAULT, "the clock has stopped")
        self._watch.wait(lambda: self._node.now() >= rested or None, self._timeout, lambda: stalled)


class BuiltinNavigator(ActionNavigator):
    def __init__(self, node: StackNode, watch: Watch) -> None:
        super().__init__(node, watch, "costmap", ["drive"])
        self._drive = ActionClient(node, Drive, "drive")
        self._poses, self._heard = PoseHistory(), Pulse()
        node.create_subscription(PoseStamped, "pose", self._add_pose, 100)

    def go(self, goal: Pose) -> None:
        self._run(self._drive, Drive.Goal(pose=pose_msg(goal)))

    def turn(self, heading: float) -> None:
        self._run(self._drive, Drive.Goal(pose=pose_msg(Pose(yaw=heading)), turn_only=True))

    def _add_pose(self, message: PoseStamped) -> None:
        self._heard.beat()
        self._poses.add(seconds(message.header.stamp), pose_from(message.pose))

    def _pose_at(self, stamp: float | None) -> Pose | None:
        if stamp is None:
            return self._poses.latest() if self._heard.silence < 0.5 else None
        return self._poses.at(stamp)

    def _explain(self, result: Any) -> MissionError:
        return MissionError(Code.UNREACHABLE, result.error_msg)


def _failure(cause: str) -> Callable[[], MissionError]:
    return lambda: MissionError(Code.NAVIGATOR_FAILED, f"the navigator failed: {cause}")
