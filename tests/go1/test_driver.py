"""`vlm-nav go1-driver` as a user starts it, against the mock on loopback."""

import math
import os
import sys
import time
import uuid
from types import SimpleNamespace

import pytest
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import BatteryState, JointState
from std_srvs.srv import Trigger

from rig import spinning_node, until
from vlm_nav.geometry import STILL, Pose, Velocity
from vlm_nav.go1.mock import MockGo1
from vlm_nav.go1.protocol import Mode
from vlm_nav.processes import Supervisor
from vlm_nav.ros.convert import pose_from, twist_msg
from vlm_nav.ros.runtime import LATEST


@pytest.fixture
def robot(tmp_path):
    mock, namespace, heard = MockGo1(), f"test_{uuid.uuid4().hex[:8]}", {}
    with spinning_node(namespace) as node, Supervisor(tmp_path, os.environ) as supervisor:
        for kind, topic in (
            (Odometry, "odom"),
            (BatteryState, "battery"),
            (JointState, "joint_states"),
        ):
            node.create_subscription(kind, topic, lambda m: heard.update({type(m): m}), 1)

        def start(kind=Twist, qos=1):
            address = ["--host", "127.0.0.1", "--port", str(mock.port), "--namespace", namespace]
            supervisor.start("driver", [sys.executable, "-m", "vlm_nav", "go1-driver", *address])
            publisher = node.create_publisher(kind, "cmd_vel", qos)
            until(lambda: publisher.get_subscription_count() and mock.commands)

            def drive(velocity, seconds=1.0):
                twist = twist_msg(velocity)
                for _ in range(round(seconds / 0.05)):
                    publisher.publish(twist if kind is Twist else TwistStamped(twist=twist))
                    time.sleep(0.05)

            return drive

        def call(service):
            client = node.create_client(Trigger, service)
            assert client.wait_for_service(20)
            return until(client.call_async(Trigger.Request()).result)

        log = (tmp_path / "driver.log").read_text
        yield SimpleNamespace(mock=mock, start=start, call=call, heard=heard, log=log)
    mock.close()


def modes(mock):
    return {mode for _, mode, _ in mock.commands.copy()}


def test_f01_no_state_or_old_firmware_means_no_odometry_and_no_walking(robot):
    robot.mock.wire = lambda _: None
    drive = robot.start()
    drive(Velocity(0.3))
    until(lambda: "no valid state" in robot.log())
    robot.mock.wire = lambda packet: packet[:319]
    drive(Velocity(0.3))
    until(lambda: "319 bytes" in robot.log())
    assert (robot.heard, modes(robot.mock)) == ({}, {Mode.IDLE})


@pytest.mark.parametrize(("kind", "qos"), [(Twist, 1), (TwistStamped, LATEST)])
def test_f03_f09_walks_within_its_limits_and_stops_when_commands_cease(robot, kind, qos):
    drive = robot.start(kind, qos)
    assert modes(robot.mock) == {Mode.IDLE}
    drive(Velocity(3.0, 0, 1.5))
    assert robot.mock.velocity == pytest.approx((0.5, 0, 0.25))
    drive(Velocity(math.nan), 0.2)
    assert robot.mock.velocity == STILL
    drive(Velocity(0.3))
    assert robot.mock.velocity == pytest.approx((0.3, 0, 0))
    time.sleep(0.5)
    assert [velocity for _, _, velocity in list(robot.mock.commands)[-5:]] == [STILL] * 5


def test_publishes_the_state_and_counts_damaged_packets(robot):
    packets = iter(range(10**9))
    robot.mock.wire = lambda packet: (
        packet if next(packets) % 3 else packet[:99] + b"!" + packet[100:]
    )
    robot.mock.moved(Pose(1.5, -0.5, 2.0), STILL)
    robot.start()
    until(lambda: len(robot.heard) == 3 and "damaged packets dropped" in robot.log())
    assert pose_from(robot.heard[Odometry].pose.pose) == pytest.approx((1.5, -0.5, 2.0))
    assert robot.heard[BatteryState].percentage == pytest.approx(0.8)
    joints = dict(zip(robot.heard[JointState].name, robot.heard[JointState].position, strict=True))
    assert joints["RL_calf_joint"] == pytest.approx(-1.8)


def test_a_lying_robot_is_neither_walked_nor_stood_up_until_asked(robot):
    robot.mock.change(mode=5, body_height=0.1)
    drive = robot.start()
    drive(Velocity(0.3))
    assert modes(robot.mock) == {Mode.IDLE}
    assert robot.call("stand_up").success
    drive(Velocity(0.3), 2.5)
    assert robot.mock.velocity.x == pytest.approx(0.3)
    time.sleep(0.5)
    assert robot.call("lie_down").success
    until(lambda: not robot.mock.state.standing)
