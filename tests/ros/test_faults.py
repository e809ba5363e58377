"""Each part is broken in mid-walk. The deadlines here are safety requirements, not benchmarks."""

import signal
import time

import psutil
import pytest
from std_msgs.msg import String

from rig import Codes, Rig, until
from scene import block, room
from vlm_nav.geometry import STILL

STOP_WITHIN = 0.5


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("faults"), {"mission.fault_timeout": 1.5}) as rig:
        # A long hall, so that walk after walk can go the same way.
        rig.scene.blocks = [*room(-1.5, -1.5, 12, 1.5), block(11, 0, 0.6, 1, colour="red")]
        rig.walk_on = lambda: walk_on(rig)
        yield rig


def walk_on(rig):
    if rig.pose.x > 7:
        rig.scene.blocks[-1] = block(-1, 0, 0.6, 1, colour="red")
    elif rig.pose.x < 3:
        rig.scene.blocks[-1] = block(11, 0, 0.6, 1, colour="red")
    goal = rig.send("red")
    until(lambda: rig.mock.velocity.x > 0.25 or goal[1].done(), 90)
    assert not goal[1].done(), goal[1].result()
    return goal[1]


def assert_stops(rig, fault):
    seconds, zeros = rig.stops_after(fault)
    assert seconds < STOP_WITHIN
    assert zeros > 1


@pytest.mark.parametrize("blow", [signal.SIGSTOP, signal.SIGKILL], ids=["frozen", "killed"])
@pytest.mark.parametrize(
    ("part", "code", "cause"),
    [
        ("perception", Codes.PERCEPTION_FAILED, "perception"),
        ("navigator", Codes.NAVIGATOR_FAILED, "navigator"),
        ("gate", Codes.GATE_LOST, "gate"),
        ("camera", Codes.SENSOR_LOST, "depth"),
        ("lidar", Codes.SENSOR_LOST, "scan"),
        ("obstacles", Codes.SENSOR_LOST, "scan, depth"),
        ("driver", Codes.SENSOR_LOST, "robot state"),
    ],
)
def test_losing_a_part_stops_the_robot_and_names_the_part(rig, part, code, cause, blow):
    outcome = rig.walk_on()
    try:
        assert_stops(rig, lambda: rig.signal(part, blow))
        result = until(outcome.result, 8).result
    finally:
        rig.signal(part, signal.SIGCONT) if blow == signal.SIGSTOP else rig.restart(part)
    assert (result.outcome, result.error_code) == ("failed", code)
    assert cause in result.error_msg


def test_a_frozen_mission_stops_the_robot_and_does_not_go_on_when_it_thaws(rig):
    outcome = rig.walk_on()
    assert_stops(rig, lambda: rig.signal("mission", signal.SIGSTOP))
    time.sleep(1)
    assert rig.stops_after(lambda: rig.signal("mission", signal.SIGCONT))[0] < 0.1
    assert until(outcome.result, 8).result.outcome == "failed"


def test_a_killed_mission_stops_the_robot_and_nothing_resumes_after_its_restart(rig):
    rig.walk_on()
    starts = rig.log("mission").count("recording to")
    assert_stops(rig, lambda: rig.restart("mission"))
    until(lambda: rig.log("mission").count("recording to") > starts)
    assert rig.stops_after(lambda: None)[0] < 0.1


def test_a_mission_node_that_is_told_to_end_still_gives_its_result(rig):
    outcome = rig.walk_on()
    assert_stops(rig, lambda: rig.signal("mission", signal.SIGTERM))
    assert "shutting down" in until(outcome.result, 8).result.error_msg
    rig.restart("mission")


def test_f03_sigterm_to_the_driver(rig):
    outcome = rig.walk_on()
    assert_stops(rig, lambda: rig.signal("driver", signal.SIGTERM))
    assert until(outcome.result, 8).result.error_code == Codes.SENSOR_LOST
    rig.restart("driver")


def test_the_driver_covers_for_its_killed_sender(rig):
    outcome = rig.walk_on()
    [sender] = psutil.Process(rig.supervisor.children["driver"].pid).children()
    assert_stops(rig, sender.kill)
    assert until(outcome.result, 8).result.error_code == Codes.SENSOR_LOST
    rig.restart("driver")


def test_a_cut_link(rig):
    outcome, wire = rig.walk_on(), rig.mock.wire
    assert_stops(rig, lambda: setattr(rig.mock, "wire", lambda _: None))
    result = until(outcome.result, 8).result
    rig.mock.wire = wire
    assert (result.error_code, "robot state" in result.error_msg) == (Codes.SENSOR_LOST, True)


@pytest.mark.parametrize("jump", [60, -30])
def test_a_jump_of_the_clock(rig, jump):
    outcome = rig.walk_on()
    assert_stops(rig, lambda: setattr(rig, "clock_offset", rig.clock_offset + jump))
    assert until(outcome.result, 8).result.error_code == Codes.CLOCK_FAULT


def test_f03_a_paused_clock(rig):
    outcome = rig.walk_on()
    assert_stops(rig, lambda: rig.signal("clock", signal.SIGSTOP))
    result = until(outcome.result, 8).result
    rig.signal("clock", signal.SIGCONT)
    assert result.error_code == Codes.SENSOR_LOST


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sticks": (0.0, 0.0, 0.0, 0.6)}, "remote"),
        ({"charge": 9}, "battery"),
        ({"body_height": 0.1}, "not standing"),
        (None, "stop service"),
    ],
)
def test_a_stop_lasts_until_release(rig, change, cause):
    outcome, before = rig.walk_on(), rig.mock.state
    assert_stops(rig, lambda: rig.mock.change(**change) if change else rig.call("stop"))
    result = until(outcome.result, 8).result
    assert (result.error_code, cause in result.error_msg) == (Codes.STOPPED, True)
    if change:
        assert not rig.call("release").success
        rig.mock.change(**{name: getattr(before, name) for name in change})
        time.sleep(0.5)
    assert rig.follow("red").error_code == Codes.STOPPED
    assert rig.call("release").success
    assert rig.mock.velocity == STILL


def test_a_broken_model_and_an_empty_instruction_are_named(rig):
    result = rig.follow("broken")
    assert (result.error_code, result.error_msg) == (Codes.PERCEPTION_FAILED, "the model broke")
    assert rig.follow("  ").error_code == Codes.BAD_INSTRUCTION


def test_200_instructions_each_get_one_result(rig):
    ended = rig.log("mission").count("outcome=")
    outcomes = []
    for n in range(200):
        handle, outcome = rig.send(["broken", "red", "", "red"][n % 4])
        outcomes.append(outcome)
        time.sleep(0.01 * (n % 13))
        if n % 4 == 3:
            handle.cancel_goal_async()
            until(outcome.result)
    codes = [until(outcome.result).result.error_code for outcome in outcomes]
    assert set(codes[1::4]) == {Codes.PREEMPTED}
    assert set(codes[2::4]) == {Codes.BAD_INSTRUCTION}
    assert set(codes[3::4]) == {Codes.CANCELLED}
    assert rig.log("mission").count("outcome=") == ended + 200


def test_after_all_that_an_instruction_on_the_topic_succeeds(rig):
    rig.scene.blocks[-1] = block(rig.pose.x + 2, 0, colour="red")
    publisher = rig.node.create_publisher(String, "instruction", 1)
    until(publisher.get_subscription_count)
    time.sleep(0.5)
    publisher.publish(String(data="red"))
    until(lambda: "outcome=succeeded" in rig.log("mission"), 90)
    assert rig.least_gap > 0
