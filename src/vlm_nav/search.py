"""Where to look next: all round from here, then from the room's other open places."""

import math

from vlm_nav.failures import Code, MissionError
from vlm_nav.geometry import Pose, wrap
from vlm_nav.navigation import Navigator
from vlm_nav.navigation.standoff import vantage_point

MAX_PLACES = 3
SPACING = 1.5
"""Metres between the places looked round from."""
RADIUS = 6.0
OVERLAP = 0.12


class Search:
    def __init__(self, navigator: Navigator) -> None:
        self._navigator = navigator
        self.places: list[Pose] = []
        self._headings: list[float] = []

    def next_view(self, fov: float) -> bool:
        """Bring the robot to a view that it has not had, if any is left."""
        while True:
            try:
                return self._move(fov)
            except MissionError as error:
                if error.code != Code.UNREACHABLE or not self.places[1:]:
                    raise
                self._headings.clear()  # give this place up

    def _move(self, fov: float) -> bool:
        pose = self._navigator.pose()
        if not self._headings:
            place: Pose | None = pose
            if self.places:
                place = vantage_point(self._navigator.costmap(), pose, self.places, SPACING, RADIUS)
            if place is None or len(self.places) == MAX_PLACES:
                return False
            self.places.append(place)
            count = math.ceil(math.tau / (fov * (1 - OVERLAP)))
            self._headings = [wrap(place.yaw + n * math.tau / count) for n in range(count)]
        heading = min(self._headings, key=lambda heading: abs(wrap(heading - pose.yaw) - 0.1))
        self._headings.remove(heading)
        if pose.distance_to(self.places[-1].xy) > 0.5:
            self._navigator.go(self.places[-1]._replace(yaw=heading))
        elif abs(wrap(heading - pose.yaw)) > 0.1:
            self._navigator.turn(heading)
        return True
