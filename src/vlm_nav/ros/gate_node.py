"""The safety gate: `cmd_vel_nav` in, the base's `cmd_vel` out."""

import math
import time
from functools import partial

from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import BatteryState, Imu, Joy, LaserScan
from std_msgs.msg import Bool
from std_srvs.srv import Trigger
from vlm_nav_msgs.msg import GateStatus

from vlm_nav.dds import claim_namespace
from vlm_nav.geometry import Pose, Velocity
from vlm_nav.messages import seconds
from vlm_nav.ros.convert import BASE, euler, header, scan_from, twist_msg, velocity_from
from vlm_nav.ros.odometry import OdometryFeed
from vlm_nav.ros.runtime import LATEST, Freshness, StackNode, run
from vlm_nav.safety import Gate, Status

PERIOD = 0.04


class GateNode(StackNode):
    def __init__(self) -> None:
        super().__init__("gate")
        self._claim = claim_namespace(self.get_namespace())
        self._gate, self._fresh = Gate(self.settings), Freshness(self)
        self._odometry = OdometryFeed(self, self._pose)
        self._status, self._ticks = Status(), 0
        base = self.settings.base
        kind = TwistStamped if base.stamped_cmd_vel else Twist
        self._output = self.create_publisher(kind, base.cmd_vel_topic, 1)
        self._report = self.create_publisher(GateStatus, "gate/status", 1)
        self.listen("cmd_vel_nav", {Twist: self._command, TwistStamped: self._command})
        self.listen("imu", {Imu: self._imu})
        self.listen("battery", {BatteryState: lambda state: self._gate.battery(state.percentage)})
        self.listen("standing", {Bool: lambda standing: self._gate.standing(standing.data)})
        self.listen("remote", {Joy: lambda joy: self._gate.remote(joy.axes, joy.buttons)})
        self.create_subscription(Bool, "gate/permit", self._permit, LATEST)
        for source, topic in (("scan", "base_scan"), ("depth", "hazard_scan")):
            self.create_subscription(LaserScan, topic, partial(self._scan, source), LATEST)
        self.create_service(Trigger, "stop", self._stop)
        self.create_service(Trigger, "release", self._release)
        self.every(PERIOD, self._tick)

    def _command(self, message: Twist | TwistStamped) -> None:
        self._gate.command(velocity_from(message), time.monotonic())

    def _permit(self, message: Bool) -> None:
        self._gate.heard("permit", time.monotonic() if message.data else -math.inf)

    def _pose(self, message: Odometry, pose: Pose) -> None:
        if self._fresh.is_new("odometry", message):
            self._gate.odometry(pose, time.monotonic())

    def _imu(self, message: Imu) -> None:
        if self._fresh.is_new("imu", message):
            self._gate.heard("robot state", time.monotonic())
        roll, pitch, _ = euler(message.orientation)
        self._gate.tilt(math.acos(math.cos(roll) * math.cos(pitch)))

    def _scan(self, source: str, message: LaserScan) -> None:
        if self._fresh.is_new(source, message):
            stamp = seconds(message.header.stamp)
            pose, age = self._odometry.history.at(stamp), self.now() - stamp
            self._gate.obstacles(source, scan_from(message).hits(), pose, time.monotonic(), age)

    def _stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._gate.stop("the stop service was called")
        self._tick()
        response.success, response.message = True, "stopped until release"
        return response

    def _release(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        cause = self._gate.release()
        self._tick()
        response.success, response.message = (
            not cause,
            f"still stopped: {cause}" if cause else "released",
        )
        return response

    def _tick(self) -> None:
        now = time.monotonic()
        self._send(self._gate.step(now))
        status, self._ticks = self._gate.status(now), self._ticks + 1
        if status.latched != self._status.latched:
            self.get_logger().warning(
                f"stopped: {status.latched}" if status.latched else "released"
            )
        if status != self._status or self._ticks % 3 == 0:
            self._report.publish(GateStatus(**status._asdict()))
        self._status = status

    def _send(self, velocity: Velocity) -> None:
        message = twist_msg(velocity)
        if self.settings.base.stamped_cmd_vel:
            message = TwistStamped(header=header(self.now(), BASE), twist=message)
        self._output.publish(message)


if __name__ == "__main__":
    run(GateNode)
