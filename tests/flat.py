"""A robot on a floor plan, for testing search: it jumps along paths, and recognises by geometry."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from sae_perception.regions import Box
from sae_perception.verdict import Verdict
from vlm_nav.camera import Frame, Intrinsics, Viewpoint
from vlm_nav.failures import Code, MissionError
from vlm_nav.geometry import Pose, wrap
from vlm_nav.language.step import Step
from vlm_nav.memory.memory import Memory
from vlm_nav.mission.mission import Mission
from vlm_nav.mission.robot import Robot
from vlm_nav.navigation.costmap import FREE, OCCUPIED, UNKNOWN, Costmap
from vlm_nav.reporting.record import Record
from vlm_nav.settings import Settings
from vlm_nav.sighting import Look, Sighting

CAMERA = Intrinsics(11.5, 11.5, 8, 4.5, 16, 9)
BLIND = Frame(np.zeros((9, 16, 3), np.uint8), np.full((9, 16), np.nan, np.float32), CAMERA)
CELL = 0.05


class Item(NamedTuple):
    name: str
    points: np.ndarray

    @classmethod
    def at(cls, name, x, y, size=0.3, base=0.05):
        side = np.linspace(-size / 2, size / 2, 7)
        return cls(name, np.reshape(np.meshgrid(x + side, y + side, [base, base + 0.4]), (3, -1)).T)


def plan_of(points):
    """A floor plan with obstacles at the points."""
    blank = Costmap(np.zeros((1, 1), np.int8), (0.0, 0.0), CELL).widened(
        np.vstack([points - 1, points + 1])
    )
    blank.cells[:] = FREE
    blank.cells[blank.index(points)] = OCCUPIED
    return blank


def walls(*lines):
    return np.vstack([np.linspace(line[:2], line[2:], 600) for line in lines])


def two_rooms():
    """Each is 5 m square, from (-2.5, -2.5), with a door at (2.5, 1.5)."""
    outer = [
        (-2.5, -2.5, 7.5, -2.5),
        (7.5, -2.5, 7.5, 2.5),
        (7.5, 2.5, -2.5, 2.5),
        (-2.5, 2.5, -2.5, -2.5),
    ]
    return walls(*outer, (2.5, -2.5, 2.5, 1), (2.5, 2, 2.5, 2.5))


class FlatRobot:
    def __init__(self, folder, obstacles, items, start=(0, 0, 0), settings=None, reach=8.0):
        self.items, self.true, self.reach, self.sight = list(items), Pose(*start), reach, 4.5
        self.truth = plan_of(np.vstack([obstacles, *(item.points[:, :2] for item in items)]))
        self._opaque = plan_of(obstacles)
        self._known = np.full_like(self.truth.cells, UNKNOWN)
        self.settings = Settings().updated(settings or {})
        self.time = self.metres = self.looks = self.turns = 0
        self.track, self.arrivals = [self.true.xy], []
        record = Record(folder, lambda: None)
        self.robot = Robot(self, self, self.settings, record, Memory())
        self._scan()

    def follow(self, *steps):
        self.steps = [Step(step) if isinstance(step, str) else step for step in steps]

        def note(progress):
            self.arrivals += [self.true] * (progress.state == "arrived")

        return Mission(self.robot, note).run("...")

    def distance_to(self, item):
        return np.linalg.norm(item.points[:, :2] - self.true.xy, axis=1).min()

    def now(self):
        return self.time

    def start_step(self):
        self._deadline = self.time + self.settings.mission.step_timeout

    def plan(self, _):
        return self.steps

    def capture(self):
        return self.time, BLIND

    def confidence(self, item, target):
        return 0.9 * (set(target.split()) <= set(item.name.split()))

    def look(self, _frame, targets, _thorough):
        self.time, self.looks = self.time + 1.5, self.looks + 1
        camera, sightings = Viewpoint.on_robot(self.true, self.settings.camera.mount), []
        for item in self.items:
            points = camera.from_map(item.points)
            ahead, left, _ = points.mean(axis=0)
            nearest = item.points[np.linalg.norm(points[:, :2], axis=1).argmin(), :2]
            line = np.linspace(camera.pose.xy, nearest, 400)
            hidden = (self._opaque.cells[self._opaque.index(line)] == OCCUPIED).any()
            if 0.6 < ahead < self.sight and abs(left) < 0.68 * ahead and not hidden:
                verdicts = (
                    Verdict(t, item.name, self.confidence(item, t), agreement=1.0) for t in targets
                )
                sightings += [
                    Sighting(v, Box(0, 0, 4, 4), points) for v in verdicts if v.confidence
                ]
        return Look(sightings)

    def costmap(self):
        return self._costmap

    last_costmap = costmap

    def pose(self, stamp=None):
        return self.true

    def turn(self, heading):
        self.time, self.turns = self.time + 0.7 + abs(wrap(heading - self.true.yaw)), self.turns + 1
        self.true = self.true._replace(yaw=heading)
        if self.time > self._deadline:
            raise MissionError(Code.TIMEOUT, "the step took too long")

    def go(self, goal):
        assert self._costmap.contains(goal.xy), "a goal off the map"
        while self.true.distance_to(goal.xy) > CELL:
            if (path := self._costmap.path(self.true.xy, goal.xy)) is None:
                raise MissionError(Code.UNREACHABLE, "there is no path")
            place = path[min(20, len(path) - 1)]
            self.track += list(path[:21])
            walked, turn = self.true.distance_to(place), self.true.bearing_to(place)
            self.time, self.metres = self.time + walked / 0.42 + abs(turn), self.metres + walked
            self.true = Pose(*place, self.true.yaw + turn)
            self._scan()
        self.turn(goal.yaw)

    def _scan(self):
        angles, ranges = np.arange(720) * math.tau / 720, np.arange(0, self.reach, CELL / 2)
        rays = self.true.xy + np.c_[np.cos(angles), np.sin(angles)][:, None] * ranges[:, None]
        index = self.truth.index(rays)
        solid = cv2.dilate((self.truth.cells == OCCUPIED).view(np.uint8), np.ones((2, 2), "u1"))
        before = solid[index].cumsum(axis=1) <= 1
        seen = index[0][before], index[1][before]
        self._known[seen] = solid[seen] * OCCUPIED
        known = Costmap(self._known.copy(), self.truth.origin, CELL).trimmed()
        self._costmap = known.without(self.settings.search.zones)
