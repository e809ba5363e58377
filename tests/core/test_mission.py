"""The mission, mapper and follower together, in a scene of boxes and with no ROS."""

import json
import math

import numpy as np
import pytest

from scene import (
    CAMERA,
    LIDAR_ANGLES,
    MOUNT,
    Scene,
    block,
    distance_to,
    look_by_colour,
    plan_by_word,
    room,
)
from vlm_nav import scans
from vlm_nav.failures import Code, MissionError
from vlm_nav.geometry import STILL, Pose
from vlm_nav.go1 import gait
from vlm_nav.hazards import Hazards
from vlm_nav.memory.memory import Memory
from vlm_nav.mission import robot as parts
from vlm_nav.mission.mission import Mission
from vlm_nav.navigation.costmap import OCCUPIED, Costmap
from vlm_nav.navigation.follower import Follower
from vlm_nav.navigation.mapping import Mapper
from vlm_nav.navigation.standoff import stand_off
from vlm_nav.reporting.record import Record
from vlm_nav.settings import Settings
from vlm_nav.sim.noise import DriftingOdometry

SETTINGS = Settings()


class Robot:
    """Senses and navigator in one, in simulated time, with a dead band and drifting odometry."""

    look = staticmethod(look_by_colour)
    plan = staticmethod(plan_by_word)

    def __init__(self, *blocks, walls=None):
        self.scene, self.true, self.time = Scene([*(walls or room()), *blocks]), Pose(), 0.0
        self.mapper, self.hazards = Mapper(), Hazards()
        self.odometry = DriftingOdometry(np.random.default_rng(0))
        self.poses, self.memory = {}, Memory()
        self._sense()

    def follow(self, instruction, folder, record=None):
        robot = parts.Robot(
            self, self, SETTINGS, record or Record(folder, self.costmap), self.memory
        )
        return Mission(robot, lambda _: None).run(instruction)

    def now(self):
        return self.time

    def start_step(self):
        pass

    def capture(self):
        return self.time, self.scene.frame(self.true)

    def costmap(self):
        return self.mapper.costmap()

    def pose(self, stamp=None):
        return self.poses[self.time if stamp is None else stamp]

    def turn(self, heading):
        self.go(Pose(yaw=heading), turn_only=True)

    def go(self, goal, turn_only=False):
        follower, velocity = Follower(goal, turn_only, SETTINGS), STILL
        while command := follower.step(self.pose(), self.costmap(), self.obstacles, self.time):
            velocity = gait.respond(velocity, command, 0.15)
            self.true, self.time = self.true.advanced(velocity, 0.15), self.time + 0.15
            assert self.scene.gap(self.true) > 0
            assert self.time < 400
            self._sense()

    def _sense(self):
        odometry = self.odometry.follow(self.true)
        lidar = scans.from_lidar(
            self.scene.ranges(self.true), LIDAR_ANGLES, (0.1, 12), SETTINGS.lidar.mount
        )
        hazards = self.hazards.update(self.scene.frame(self.true).depth, CAMERA, MOUNT, odometry)
        self.mapper.add_scan(lidar, odometry)
        self.mapper.add_hazards(hazards, odometry)
        self.obstacles = np.vstack([lidar.hits(), hazards.hits()])
        self.poses[self.time] = self.mapper.correction.compose(odometry)


def test_f07_stands_off_a_wide_box_and_faces_it(tmp_path):
    robot = Robot(wide := block(3, 0.5, 1, 1, colour="red"))
    assert robot.follow("red", tmp_path).code == Code.NONE
    assert 0.5 < distance_to(robot.true, wide) < 0.9
    assert abs(robot.true.bearing_to((3, 0.5))) < math.radians(30)


def test_f07_a_navigator_that_claims_success_early_is_not_believed(tmp_path):
    robot = Robot(block(3.5, 0, colour="red"))
    go = robot.go
    robot.go = lambda goal, **options: go(goal._replace(x=min(goal.x, 2.0)), **options)
    assert robot.follow("red", tmp_path).code == Code.UNREACHABLE
    assert '"arrival"' not in (tmp_path / "events.jsonl").read_text()


def test_steps_go_in_order_and_the_run_is_recorded(tmp_path):
    robot = Robot(block(3, 1, colour="red"), blue := block(-1.5, -1, colour="blue"))
    result = robot.follow("red blue green red", tmp_path)
    assert result.step_outcomes == ["succeeded", "succeeded", "not_found", "skipped"]
    events = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    arrivals = [Pose(*event["pose"]) for event in events if event["event"] == "arrival"]
    assert distance_to(arrivals[1], blue) < 1
    assert (events[0]["version"], events[-1]["outcome"]) == (1, "not_found")
    assert (tmp_path / "mission-1.png").stat().st_size > 10_000


def test_f10_a_target_is_placed_with_the_pose_at_the_images_stamp(tmp_path):
    robot = Robot(red := block(3, 0, colour="red"))

    def slow_look(frame, targets, _):
        robot.turn(robot.pose().yaw + math.pi / 2)
        return look_by_colour(frame, targets)

    robot.look = slow_look
    assert robot.follow("red", tmp_path).code == Code.NONE
    assert distance_to(robot.true, red) < 1


def test_f23_one_confident_claim_that_a_second_view_does_not_bear_out_is_no_arrival(tmp_path):
    robot, claims = Robot(block(3, 0, colour="red")), []

    def only_once(frame, targets, _):
        claims.extend((look := look_by_colour(frame, [] if claims else targets)).sightings)
        return look

    robot.look = only_once
    assert robot.follow("red", tmp_path).code == Code.NOT_FOUND
    assert claims
    assert '"arrival"' not in (tmp_path / "events.jsonl").read_text()


def test_what_was_only_in_view_during_an_earlier_instruction_is_recalled(tmp_path):
    robot = Robot(blue := block(3, 1, colour="blue"), block(3, 0, colour="red"))
    assert robot.follow("red", tmp_path).code == Code.NONE
    robot.go(Pose(-1, 0, math.pi))
    captures, capture = [], robot.capture
    robot.capture = lambda: captures.append(robot.true) or capture()
    assert robot.follow("blue", tmp_path).code == Code.NONE
    assert distance_to(robot.true, blue) < 1
    assert len(captures) == 2  # one for the camera's intrinsics, and one to confirm


def test_f02_a_short_step_from_rest_gets_through_the_dead_band():
    robot = Robot()
    robot.go(Pose(0.4, 0, 0.2))
    assert robot.true == pytest.approx((0.4, 0, 0.2), abs=0.1)


def test_walks_through_a_narrow_door():
    robot = Robot(block(2, 1.45, 0.1, 1.1, 2), block(2, -0.95, 0.1, 2.1, 2))
    robot.go(Pose(1.2, 0.5))
    robot.go(Pose(3.0, 0.5))
    robot.go(Pose(3.2, -0.5))
    assert robot.true.xy == pytest.approx((3.2, -0.5), abs=0.2)


def test_scan_matching_holds_the_heading_that_odometry_loses():
    robot = Robot(block(2, 1))
    for n in range(1, 13):
        robot.turn(n * math.pi / 2)
    assert abs(robot.odometry.pose.inverse().compose(robot.true).yaw) > 0.3
    assert robot.pose().inverse().compose(robot.true) == pytest.approx((0, 0, 0), abs=0.05)


def test_a_disk_that_fails_does_not_end_the_mission(tmp_path):
    robot = Robot(block(2, 0, colour="red"))
    record = Record(tmp_path, robot.costmap)
    tmp_path.rmdir()
    assert robot.follow("red", tmp_path, record).code == Code.NONE


def test_never_stands_off_on_the_far_side_of_a_thin_wall():
    cells = np.zeros((80, 80), dtype=np.int8)
    cells[15:, 40] = OCCUPIED  # a wall at x = 2, with a door at its foot
    surface, seen_from = np.array([[2.1, 2.5, 0.3]]), Pose(3.5, 2.5)
    goal = stand_off(
        Costmap(cells, (0, 0), 0.05), Pose(1, 2.5), surface, seen_from, 0.7, (0.52, 0.88)
    )
    assert goal.x > 2.5


def test_a_robot_that_cannot_move_does_not_say_not_found(tmp_path):
    def blocked(*_, **__):
        raise MissionError(Code.UNREACHABLE, "the way is blocked")

    robot = Robot()
    robot.go = blocked
    assert robot.follow("red", tmp_path).code == Code.UNREACHABLE
