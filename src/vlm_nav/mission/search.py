"""Where to look next: the view that shows most of what the camera has not covered, for its time.

The LiDAR maps a room at once but recognises nothing, so mapped floor and frontiers are weighed
together, by casting the camera's rays over the map.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from vlm_nav.failures import Code, MissionError
from vlm_nav.geometry import Points, Pose, wrap
from vlm_nav.navigation import Navigator
from vlm_nav.navigation.costmap import FREE, OCCUPIED, UNKNOWN, Costmap
from vlm_nav.navigation.standoff import standing_places

GOOD_RANGE = (1.2, 4.1)
"""Metres from the body within which a look can be trusted, for a small thing and a large one."""
USEFUL_FOV = 0.88
"""The share of the field of view in which a thing is not cut off."""
BY_FURNITURE, OPEN_FLOOR, UNMAPPED = 1.0, 0.3, 0.5
"""What a square metre is worth. Most things stand within 0.7 m of a wall or of something else."""
SURFACE = 0.7
"""And a metre of an obstacle's face, which may be the target itself."""
LEAST_WORTH = 0.45
SECONDS_A_LOOK, SECONDS_A_METRE, SECONDS_A_RADIAN = 2.0, 9.0, 1.2
"""Walking is priced at four times what it takes, as it also costs battery and carries risk."""
CELL, SPACING, RAYS, PLACES_AT_ONCE = 0.15, 0.5, 120, 250
MAX_FAILURES = 4
_ANGLES = np.arange(RAYS) * math.tau / RAYS
_STEP = 0.1
_NEIGHBOURS = _STEP * np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])


class Disc(NamedTuple):
    centre: Points
    radius: float


class Search:
    def __init__(self, navigator: Navigator, area: Disc, fov: float) -> None:
        self._navigator, self._area, self._fov = navigator, area, fov * USEFUL_FOV
        side = 2 * math.ceil(area.radius / CELL) + 1
        x, y = area.centre - side * CELL / 2
        self._grid = Costmap(np.zeros((side, side), np.int8), (x, y), CELL)
        self._covered, self._probed, self._faced = np.zeros((3, side, side), dtype=bool)
        self._promise: dict[str, NDArray[np.float32]] = {}
        self._done: list[Pose] = []
        self._barred: list[Points] = []
        self._failures = 0
        self.stuck: MissionError | None = None
        """Set if the last view that it tried for could not be reached."""

    @property
    def area(self) -> float:
        """Square metres that the views have covered."""
        return float(self._covered.sum() * CELL**2)

    def try_again(self) -> None:
        """Forget what could not be reached, as the robot may have got free since."""
        self._barred, self._failures, self.stuck = [], 0, None

    def looked(self, camera: Pose, promise: dict[str, float]) -> None:
        """Note a view from the body's place along the camera's heading, and what it suggested."""
        self._done.append(camera)
        costmap = self._navigator.costmap()
        angles = camera.yaw + np.linspace(-0.5, 0.5, 60) * self._fov
        points, ranges, open_ = _rays(costmap, camera.xy[None], angles, 2 * GOOD_RANGE[1])
        unmapped = _cells(costmap, points) == UNKNOWN
        within = open_ & (ranges <= GOOD_RANGE[1]) & self._grid.contains(points)
        seen = within & ~unmapped.cumsum(axis=-1).astype(bool) & (ranges >= GOOD_RANGE[0])
        self._covered[self._grid.index(points[seen])] = True
        self._probed[self._grid.index(points[within & unmapped])] = True
        faces = points[_ends(open_) & np.roll(seen, 1, axis=-1)]
        self._faced[self._grid.index(faces[:, None] + _NEIGHBOURS)] = True
        # What a view suggests holds for the room that it looks into, not just for its own cone.
        cone = np.zeros(self._covered.shape, np.uint8)
        cone[self._grid.index(points[open_ & (ranges >= 2)])] = 1
        around = cv2.dilate(cone, np.ones((15, 15), np.uint8))
        for label, value in promise.items():
            self._promise[label] = np.maximum(
                self._promise.get(label, 0), around * np.float32(value)
            )

    def next_view(self, label: str, only: Disc | None = None) -> bool:
        """Bring the robot to the best view that it has not had, if any is left."""
        while self._failures < MAX_FAILURES and (view := self._choose(label, only or self._area)):
            pose = self._navigator.pose()
            try:
                if pose.distance_to(view.xy) > 0.05:
                    self._navigator.go(view)
                elif abs(wrap(view.yaw - pose.yaw)) > 0.1:
                    self._navigator.turn(view.yaw)
            except MissionError as error:
                if error.code != Code.UNREACHABLE:
                    raise
                self._barred.append(view.xy)
                self._failures += 1
                self.stuck = MissionError(error.code, f"cannot look around: {error}")
            else:
                self._done.append(view)
                self._failures, self.stuck = 0, None
                return True
        return False

    def _choose(self, label: str, only: Disc) -> Pose | None:
        pose, costmap = self._navigator.pose(), self._navigator.costmap()
        places, costs = standing_places(costmap, pose)
        # The most open place in each square of a lattice, nearest first; and where it stands.
        order = np.argsort(
            -np.minimum(costmap.clearance[costmap.index(places)], 0.7), kind="stable"
        )
        squares = np.floor(places[order] / SPACING).astype(int) @ (1, 1 << 20)
        order = order[np.unique(squares, return_index=True)[1]]
        order = order[np.argsort(costs[order])]
        places, costs = np.vstack([pose.xy, places[order]]), np.r_[0, costs[order] + 0.5]
        usable = np.linalg.norm(places - self._area.centre, axis=1) <= self._area.radius
        usable &= np.linalg.norm(places - only.centre, axis=1) <= only.radius + GOOD_RANGE[1]
        for barred in self._barred:
            usable &= np.linalg.norm(places - barred, axis=1) > SPACING
        places, costs = places[usable], costs[usable]
        for start in range(0, len(places), PLACES_AT_ONCE):
            some = slice(start, start + PLACES_AT_ONCE)
            worth, hope = self._worth(costmap, places[some], label, only)
            if view := self._best(pose, places[some], costs[some], worth, hope):
                return view
        return None

    def _worth(
        self, costmap: Costmap, places: Points, label: str, only: Disc
    ) -> tuple[Points, Points]:
        """(places, rays): the worth of what each ray would show, and that times its promise."""
        points, ranges, open_ = _rays(costmap, places, _ANGLES, GOOD_RANGE[1])
        cells, mine = _cells(costmap, points), self._grid.index(points)
        floor = np.where(costmap.clearance[costmap.index(points)] < 0.7, BY_FURNITURE, OPEN_FLOOR)
        floor *= (cells == FREE) & ~self._covered[mine] & (ranges >= GOOD_RANGE[0] + 0.1)
        worth = (floor + UNMAPPED * ((cells == UNKNOWN) & ~self._probed[mine])) * open_
        faces = _ends(open_) & (ranges >= GOOD_RANGE[0] + 0.2) & ~self._faced[mine]
        worth += SURFACE / _STEP * faces
        for centre, radius in (self._area, only):
            worth *= ((points - centre) ** 2).sum(axis=-1) <= radius**2
        worth *= ranges * _STEP * math.tau / RAYS
        hope = worth * (1 + self._promise[label][mine]) if label in self._promise else worth
        return worth.sum(axis=-1), hope.sum(axis=-1)

    def _best(
        self, pose: Pose, places: Points, costs: Points, worth: Points, hope: Points
    ) -> Pose | None:
        """A place is judged by its few best views together, so the robot stays to finish it."""
        width, rows = max(1, round(self._fov / math.tau * RAYS)), np.arange(len(places))
        arrival = np.where(costs > 0, np.arctan2(*(places - pose.xy).T[::-1]), pose.yaw)
        turns = np.abs((_ANGLES - arrival[:, None] + math.pi) % math.tau - math.pi)
        allowed = np.ones(worth.shape, dtype=bool)
        for done in self._done:
            near = np.linalg.norm(places - done.xy, axis=1) < 0.35
            allowed[near] &= np.cos(_ANGLES - done.yaw) < math.cos(0.2)
        # Views from where it stands tile the circle, as slivers between them would go unseen.
        for done in [done for done in self._done if pose.distance_to(done.xy) < 0.1][:1]:
            count = math.ceil(math.tau / self._fov)
            allowed[0] &= np.cos(count * (_ANGLES - done.yaw)) >= math.cos(count * _ANGLES[1] / 2)
        seconds = costs * SECONDS_A_METRE + SECONDS_A_RADIAN * np.abs(
            (arrival - pose.yaw + math.pi) % math.tau - math.pi
        )
        gained, rate, first = np.zeros(len(places)), np.zeros(len(places)), None
        for _ in range(3):
            shown, hoped = (uniform_filter1d(w, width, mode="wrap") * width for w in (worth, hope))
            hoped *= allowed & (shown >= LEAST_WORTH)
            took = SECONDS_A_LOOK + SECONDS_A_RADIAN * (
                turns if first is None else np.ones_like(turns)
            )
            best = (hoped / (took + seconds[:, None] * (first is None))).argmax(axis=1)
            first = best if first is None else first
            gained, seconds = gained + hoped[rows, best], seconds + took[rows, best]
            rate = np.maximum(rate, gained / seconds)
            unseen = np.cos(_ANGLES - _ANGLES[best, None]) < math.cos(self._fov / 2)
            worth, hope = worth * unseen, hope * unseen
        if first is None or not rate.any():
            return None
        x, y = places[rate.argmax()]
        return Pose(x, y, wrap(_ANGLES[first[rate.argmax()]]))


def _cells(costmap: Costmap, points: Points) -> NDArray[np.int8]:
    return np.where(costmap.contains(points), costmap.cells[costmap.index(points)], UNKNOWN)


def _ends(open_: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The step at which each ray meets an obstacle."""
    return np.asarray(np.diff(open_, axis=-1, prepend=True) & ~open_)


def _rays(
    costmap: Costmap, places: Points, angles: Points, reach: float
) -> tuple[Points, Points, NDArray[np.bool_]]:
    """(places, angles, steps, 2) points, their ranges, and which of them no obstacle hides."""
    ranges = np.arange(0.3, reach, _STEP)
    directions = np.c_[np.cos(angles), np.sin(angles)]
    points = (places[:, None, None] + directions[:, None] * ranges[:, None]).astype(np.float32)
    # Thickened, so that no step passes over a thin wall.
    side = 2 * math.ceil(_STEP / 2 / costmap.resolution) + 1
    solid = cv2.dilate(
        (costmap.cells == OCCUPIED).astype(np.uint8), np.ones((side, side), np.uint8)
    )
    blocked = solid[costmap.index(points)].astype(bool) & costmap.contains(points)
    return points, ranges, ~np.logical_or.accumulate(blocked, axis=-1)
