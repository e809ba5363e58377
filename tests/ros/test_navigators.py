"""What the mission may expect of either navigator. The tests share one walk through one room."""

import signal
import time
from importlib.util import find_spec

import pytest

from rig import BLUE, RED, Codes, Rig, until
from scene import block, distance_to
from vlm_nav.geometry import STILL

NEEDS_NAV2 = pytest.mark.skipif(not find_spec("nav2_simple_commander"), reason="needs Nav2")


@pytest.fixture(scope="module", params=["builtin", pytest.param("nav2", marks=NEEDS_NAV2)])
def rig(request, tmp_path_factory):
    # F09: with Nav2, the one setting makes every velocity topic stamped.
    settings = {
        "navigation.navigator": request.param,
        "base.stamped_cmd_vel": request.param == "nav2",
    }
    with Rig(tmp_path_factory.mktemp(request.param), settings) as rig:
        yield rig


@pytest.fixture(autouse=True)
def nothing_is_touched(rig):
    blocks, rig.least_gap = list(rig.scene.blocks), 9
    yield
    rig.scene.blocks, rig.scene.pits = blocks, []
    assert rig.least_gap > 0


def assert_at(rig, item, result):
    assert (result.outcome, result.error_msg) == ("succeeded", "")
    assert 0.45 < distance_to(rig.pose, item) < 1.0
    assert abs(rig.pose.bearing_to([(item[0] + item[3]) / 2, (item[1] + item[4]) / 2])) < 0.5


def test_f02_f04_f09_walks_round_a_box_below_the_lidar_with_feedback(rig):
    rig.scene.blocks.append(block(1.7, 0, height=0.15))
    states = []
    _, outcome = rig.send("red", lambda update: states.append(update.feedback.state))
    assert_at(rig, RED, until(outcome.result, 120).result)
    assert {"planning", "searching", "inspecting", "approaching"} <= set(states)
    assert "outcome=succeeded" in rig.log("mission")


def test_f05_cancel_stops_the_drive_itself(rig):
    handle, outcome = rig.walk()
    assert rig.stops_after(handle.cancel_goal_async)[0] < 0.5
    result = until(outcome.result).result
    assert (result.outcome, result.error_code) == ("cancelled", Codes.CANCELLED)
    assert rig.mock.velocity == STILL


def test_f06_a_new_instruction_preempts_the_running_one(rig):
    _, first = rig.walk()
    second = rig.follow("blue")
    assert until(first.result).result.error_code == Codes.PREEMPTED
    assert_at(rig, BLUE, second)


def test_a_frozen_navigator_stops_the_robot_and_is_named(rig):
    part = "nav2" if "nav2" in rig.commands else "navigator"
    _, outcome = rig.walk()
    try:
        assert rig.stops_after(lambda: rig.signal(part, signal.SIGSTOP))[0] < 0.5
        result = until(outcome.result, 10).result
    finally:
        rig.signal(part, signal.SIGCONT)
    assert result.error_code == Codes.NAVIGATOR_FAILED


def test_stops_for_a_person_who_steps_in_and_goes_on_when_they_leave(rig):
    _, outcome = rig.walk()
    until(lambda: rig.mock.velocity.x > 0.4 and abs(rig.pose.yaw) < 0.7)
    rig.scene.blocks.append(block(*rig.pose.apply([0.95, 0]), 0.3, 0.5, 1.7))
    time.sleep(3)
    rig.scene.blocks.pop()
    assert_at(rig, RED, until(outcome.result, 120).result)


def test_a_target_across_a_stairwell_is_unreachable(rig):
    rig.scene.pits.append([-0.7, -2, 0.4, 2])
    result = rig.follow("blue", 240)
    assert (result.outcome, result.error_code) == ("unreachable", Codes.UNREACHABLE), (
        result.error_msg
    )
