"""The Go1 driver: `cmd_vel` in; odometry, TF, joints, IMU, battery and the remote out."""

from functools import partial

from geometry_msgs.msg import Quaternion, Twist, TwistStamped, Vector3
from nav_msgs.msg import Odometry
from sensor_msgs.msg import BatteryState, Imu, JointState, Joy
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from vlm_nav.geometry import Pose
from vlm_nav.go1.link import Link
from vlm_nav.go1.protocol import JOINTS, Mode, State
from vlm_nav.ros.convert import header, odometry_msg, velocity_from
from vlm_nav.ros.runtime import Pulse, StackNode, run
from vlm_nav.ros.transforms import transform_publisher

PERIOD = 0.02


class DriverNode(StackNode):
    def __init__(self) -> None:
        super().__init__("go1_driver")
        base = self.settings.base
        self._odometry = self.create_publisher(Odometry, base.odom_topic, 10)
        self._imu = self.create_publisher(Imu, "imu", 10)
        self._joints = self.create_publisher(JointState, "joint_states", 10)
        self._battery = self.create_publisher(BatteryState, "battery", 1)
        self._standing = self.create_publisher(Bool, "standing", 1)
        self._remote = self.create_publisher(Joy, "remote", 10)
        self._publish_transform = transform_publisher(self)
        self.listen(base.cmd_vel_topic, {Twist: self._command, TwistStamped: self._command})
        self.create_service(Trigger, "stand_up", partial(self._posture, Mode.STAND_UP))
        self.create_service(Trigger, "lie_down", partial(self._posture, Mode.LIE_DOWN))
        self._stamp, self._reported_drops = 0.0, 0
        self._slow = Pulse()
        self._last_remote: object = None
        self._link = Link(self.settings)
        self.every(PERIOD, self._poll)
        self.every(2.0, self._complain)

    def close(self) -> None:
        self._link.close()

    def _command(self, message: Twist | TwistStamped) -> None:
        self._link.walk(velocity_from(message))

    def _posture(
        self, mode: Mode, _: Trigger.Request, response: Trigger.Response
    ) -> Trigger.Response:
        response.message = self._link.take_posture(mode)
        response.success = not response.message
        return response

    def _complain(self) -> None:
        if problem := self._link.problem():
            self.get_logger().error(problem)
        elif self._link.dropped > self._reported_drops:
            self.get_logger().warning(f"{self._link.dropped} damaged packets dropped so far")
        self._reported_drops = self._link.dropped

    def _poll(self) -> None:
        state, stamp = self._link.poll(), self.now()
        if state is None:
            return
        trunk = header(stamp, "trunk")
        remote = (state.sticks, state.buttons)
        slow_due = self._slow.silence > 0.2
        if slow_due or remote != self._last_remote:
            buttons = [state.buttons >> bit & 1 for bit in range(16)]
            self._remote.publish(Joy(header=trunk, axes=state.sticks, buttons=buttons))
            self._last_remote = remote
        if slow_due:
            self._slow.beat()
            self._standing.publish(Bool(data=state.standing))
            self._battery.publish(_battery_msg(state, trunk))
        if stamp == self._stamp:  # a simulated clock ticks less often than states come
            return
        self._stamp = stamp
        orientation = Quaternion(**dict(zip("wxyz", state.quaternion, strict=True)))
        odometry = odometry_msg(stamp, Pose(*state.position[:2]), state.velocity)
        odometry.pose.pose.orientation = orientation
        self._odometry.publish(odometry)
        self._publish_transform(odometry)
        self._joints.publish(JointState(header=trunk, name=JOINTS, position=state.joints))
        self._imu.publish(
            Imu(
                header=trunk,
                orientation=orientation,
                angular_velocity=_vector(state.gyro),
                linear_acceleration=_vector(state.acceleration),
            )
        )


def _vector(values: tuple[float, ...]) -> Vector3:
    return Vector3(**dict(zip("xyz", values, strict=True)))


def _battery_msg(state: State, stamped: object) -> BatteryState:
    cells = [millivolts / 1000 for millivolts in state.cells_mv if millivolts]
    return BatteryState(
        header=stamped,
        percentage=state.charge / 100,
        current=state.current_ma / 1000,
        voltage=float(sum(cells)),
        cell_voltage=cells,
        present=True,
    )


if __name__ == "__main__":
    run(DriverNode)
