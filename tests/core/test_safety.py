import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlm_nav.geometry import STILL, Pose, Velocity
from vlm_nav.safety import Gate
from vlm_nav.settings import Settings

NOTHING = np.empty((0, 2))


class Bench:
    def __init__(self, **safety):
        self.gate = Gate(Settings().updated({"safety": {"start_stopped": False} | safety}))
        self.now = 0.0

    def run(self, command, steps=30, obstacles=NOTHING, silent=""):
        for _ in range(steps):
            self.now += 0.04
            feeds = {
                "command": lambda: self.gate.command(command, self.now),
                "odometry": lambda: self.gate.odometry(Pose(), self.now),
                "scan": lambda: self.gate.obstacles("scan", np.array(obstacles), None, self.now),
                "depth": lambda: self.gate.obstacles("depth", NOTHING, None, self.now),
                "robot state": lambda: self.gate.heard("robot state", self.now),
                "permit": lambda: self.gate.heard("permit", self.now),
            }
            for name in feeds.keys() - {silent}:
                feeds[name]()
            output = self.gate.step(self.now)
        return output


@given(st.lists(st.builds(Velocity, st.floats(), st.floats(), st.floats()), min_size=1, max_size=8))
def test_no_commands_break_the_limits(commands):
    bench, last = Bench(), STILL
    for command in np.repeat(np.array(commands), 8, axis=0).tolist():
        output = bench.run(Velocity(*command), 1)
        assert output.is_finite()
        assert math.hypot(output.x, output.y) <= 0.5 + 1e-6
        assert abs(output.yaw) <= 1 + 1e-6
        assert (np.abs(output) - np.abs(last) <= np.array([0.04, 0.04, 0.12]) + 1e-6).all()
        last = output


@pytest.mark.parametrize(
    "source", ["command", "permit", "odometry", "scan", "depth", "robot state"]
)
def test_silence_from_any_source_stops_the_robot(source):
    bench = Bench()
    assert bench.run(Velocity(0.4)) == pytest.approx((0.4, 0, 0))
    assert bench.run(Velocity(0.4), 11, silent=source) == STILL


def test_on_hardware_it_starts_stopped():
    assert Settings().safety.start_stopped
    bench = Bench(start_stopped=True)
    assert bench.run(Velocity(0.4)) == STILL
    assert bench.gate.release() == ""
    assert bench.run(Velocity(0.4)).x == pytest.approx(0.4)


def test_a_fall_holds_until_the_robot_is_upright_and_released():
    bench = Bench()
    bench.gate.tilt(1.5)
    assert "fallen" in bench.gate.release()
    bench.gate.tilt(0.0)
    assert bench.run(Velocity(0.4)) == STILL
    assert bench.gate.release() == ""


def test_a_dry_run_never_moves():
    assert Bench(dry_run=True).run(Velocity(0.4)) == STILL


@pytest.mark.parametrize(
    ("obstacle", "command", "moves"),
    [
        ((0.6, 0), Velocity(0.5), False),
        ((0.9, 0), Velocity(0.5), True),
        ((0.6, 0), Velocity(0.2), True),
        ((0.41, 0), Velocity(0.2), False),
        ((0.41, 0), Velocity(-0.2), True),
        ((0.5, 0.3), Velocity(0.5), True),
        ((0.3, 0.28), Velocity(yaw=1), False),
        ((0, -0.3), Velocity(0, -0.3), False),
    ],
)
def test_it_stops_before_an_obstacle_but_may_leave_or_pass_one(obstacle, command, moves):
    assert (Bench().run(command, obstacles=[obstacle]) != STILL) == moves


def test_a_late_scan_widens_the_berth():
    bench = Bench()
    assert bench.run(Velocity(0.5), obstacles=[(0.9, 0)]) != STILL
    bench.gate.obstacles("scan", np.array([(0.9, 0)]), None, bench.now, age=0.8)
    assert bench.run(Velocity(0.5), 1, silent="scan") == STILL
