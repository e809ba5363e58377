"""Where to look next: all round from here, then at what is left from the room's open places."""

import math

import numpy as np

from vlm_nav.failures import Code, MissionError
from vlm_nav.geometry import Pose, wrap
from vlm_nav.navigation import Navigator
from vlm_nav.navigation.costmap import OCCUPIED, Costmap
from vlm_nav.navigation.standoff import vantage_point

MAX_PLACES = 3
SPACING, RADIUS = 1.5, 6.0
"""Metres between the places looked round from, and from the first of them."""
OVERLAP = 0.12
GOOD_RANGE = (0.9, 3.0)
"""Metres within which a look can be trusted to find a small thing on the floor."""
CELL, MIN_NEW_AREA = 0.2, 0.5


class Search:
    def __init__(self, navigator: Navigator) -> None:
        self._navigator = navigator
        self._places: list[Pose] = []
        self._views: list[Pose] = []
        self.stuck: MissionError | None = None
        """Set while the robot has been unable to look all round from anywhere."""
        self._seen: set[tuple[int, int]] = set()

    @property
    def area(self) -> float:
        """Square metres that the views have covered."""
        return len(self._seen) * CELL**2

    def next_view(self, fov: float) -> bool:
        """Bring the robot to a view that it has not had, if any is left."""
        while view := self._choose(fov):
            pose = self._navigator.pose()
            try:
                if pose.distance_to(view.xy) > 0.5:
                    self._navigator.go(view)
                elif abs(wrap(view.yaw - pose.yaw)) > 0.1:
                    self._navigator.turn(view.yaw)
            except MissionError as error:
                if error.code != Code.UNREACHABLE:
                    raise
                self._views.clear()  # give this place up
                if len(self._places) == 1:
                    self.stuck = MissionError(error.code, f"cannot look around: {error}")
            else:
                self.stuck = None
                self._seen |= _covered(self._navigator.costmap(), self._navigator.pose(), fov)
                return True
        return False

    def _choose(self, fov: float) -> Pose | None:
        pose, costmap = self._navigator.pose(), self._navigator.costmap()
        while True:
            if len(self._places) > 1:
                fresh = (len(_covered(costmap, view, fov) - self._seen) for view in self._views)
                self._views = [
                    v
                    for v, n in zip(self._views, fresh, strict=True)
                    if n * CELL**2 >= MIN_NEW_AREA
                ]
            if self._views:
                self._views.sort(key=lambda view: abs(wrap(view.yaw - pose.yaw) - 0.1))
                return self._views.pop(0)
            place = (
                vantage_point(costmap, pose, self._places, SPACING, RADIUS)
                if self._places
                else pose
            )
            if place is None or len(self._places) == MAX_PLACES:
                return None
            self._places.append(place)
            count = math.ceil(math.tau / (fov * (1 - OVERLAP)))
            self._views = [place.compose(Pose(yaw=n * math.tau / count)) for n in range(count)]


def _covered(costmap: Costmap, view: Pose, fov: float) -> set[tuple[int, int]]:
    angles = np.linspace(-0.5, 0.5, 30) * fov * (1 - OVERLAP)
    ranges = np.arange(0, GOOD_RANGE[1], costmap.resolution)
    rays = view.apply(np.c_[np.cos(angles), np.sin(angles)][:, None] * ranges[:, None])
    blocked = (costmap.cells[costmap.index(rays)] == OCCUPIED) | ~costmap.contains(rays)
    visible = rays[(blocked.cumsum(axis=1) == 0) & (ranges >= GOOD_RANGE[0])]
    return set(map(tuple, np.floor(visible / CELL).astype(int).tolist()))
