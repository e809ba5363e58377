"""Getting to an object: to where it can be seen well, and then to stand in front of it."""

import math
from collections.abc import Sequence

import numpy as np

from sae_perception.verdict import SURE
from vlm_nav.camera import Intrinsics
from vlm_nav.failures import Code, MissionError
from vlm_nav.geometry import Points, Pose
from vlm_nav.memory.memory import Memory
from vlm_nav.memory.objects import MapObject
from vlm_nav.navigation import Navigator
from vlm_nav.navigation.standoff import aim_point, stand_off, toward
from vlm_nav.settings import Settings

ARRIVAL_DISTANCE, ARRIVAL_ANGLE = 0.95, math.radians(20)
FARTHEST_GOAL = 0.88, 0.92
"""Metres from the object: with room to turn, and squeezed in."""
VIEWING_RANGE, VIEWING_SLACK = (1.3, 2.4), 0.5
NEAREST_VIEW = 1.15
"""Metres from the body. Any nearer, and a low thing is under the camera's view."""
ONWARD = 0.7
"""Metres by which the view after a sure one, or of a thing well remembered, is nearer,
so that it lies on the way."""
TRIES = 3


class Approach:
    def __init__(
        self, navigator: Navigator, memory: Memory, settings: Settings, camera: Intrinsics
    ) -> None:
        self._navigator, self._memory = navigator, memory
        self._settings, self._camera = settings, camera

    def is_in_range(self, thing: MapObject) -> bool:
        """Whether it is near enough for a view to settle what it is."""
        return thing.gap(self._navigator.pose().xy) <= VIEWING_RANGE[1] + VIEWING_SLACK

    def is_before(self, thing: MapObject) -> bool:
        """Whether it is in range, and was last seen from here."""
        return (
            self.is_in_range(thing) and self._navigator.pose().distance_to(thing.seen_from.xy) < 0.6
        )

    def cost_of(self, thing: MapObject) -> float:
        """Roughly the metres to walk to it."""
        pose, costmap = self._navigator.pose(), self._navigator.costmap()
        near = self._facing(thing, 1.0, (0.5, 1.5))
        return float(costmap.walking_costs(pose.xy)[costmap.index(near.xy)]) if near else math.inf

    def take_a_view(self, thing: MapObject, tried: Sequence[Pose]) -> bool:
        """Go to a good place to see it from, that is not one of `tried`, if there is any."""
        distance = self._viewing_distance(thing.extent)
        last = thing.glimpses[-1]
        if last.confidence >= SURE and (self.is_before(thing) or not last.fresh):
            distance = min(distance, thing.gap(self._navigator.pose().xy))
            distance = max(distance - ONWARD, NEAREST_VIEW)
        near = distance - VIEWING_SLACK, distance + VIEWING_SLACK
        for limits in (near, near, (0.7, VIEWING_RANGE[1] + VIEWING_SLACK)):
            if view := self._facing(thing, distance, limits, tried):
                try:
                    self._navigator.go(view)
                    return True
                except MissionError as error:  # what lies low is mapped only on the way there
                    if error.code != Code.UNREACHABLE or limits is not near:
                        raise
                    tried = [*tried, view]
        return False

    def advance(self, thing: MapObject) -> bool:
        """Go as far toward it as the map allows, if that is any gain. It may lie off the map."""
        pose, costmap = self._navigator.pose(), self._navigator.costmap()
        goal = toward(costmap, self._memory.map, pose, thing.surface, thing.seen_from)
        if goal:
            self._navigator.go(goal)
        return bool(goal)

    def face(self, thing: MapObject) -> None:
        pose = self._navigator.pose()
        self._navigator.turn(pose.yaw + pose.bearing_to(aim_point(pose, thing.surface)))

    def arrive(self, thing: MapObject) -> Pose:
        """Raises MissionError if it ends up anywhere but in front of it."""
        tried: list[Pose] = []
        error = MissionError(Code.UNREACHABLE, "there is no free place in front of it")
        while len(tried) < TRIES and (goal := self.place_at(thing, tried[1:])):
            tried.append(goal)
            error = MissionError(Code.UNREACHABLE, "the navigator stopped short of it")
            try:
                self._navigator.go(goal)
            except MissionError as failure:
                if (error := failure).code != Code.UNREACHABLE:
                    raise
            # A navigator's success only means that its path has ended.
            if _has_arrived(pose := self._navigator.pose(), thing.surface):
                return pose
        raise error

    def place_at(self, thing: MapObject, avoid: Sequence[Pose] = ()) -> Pose | None:
        """Where to stand in order to have arrived."""
        wanted, (roomy, tight) = self._settings.navigation.stand_off, FARTHEST_GOAL
        nearest = min(wanted - 0.15, 0.6)
        return self._facing(thing, wanted, (nearest, roomy), avoid) or self._facing(
            thing, tight, (nearest, tight), avoid, tight=True
        )

    def _facing(
        self,
        thing: MapObject,
        distance: float,
        limits: tuple[float, float],
        avoid: Sequence[Pose] = (),
        tight: bool = False,
    ) -> Pose | None:
        place = self._navigator.costmap(), self._navigator.pose(), thing.surface, thing.seen_from
        return stand_off(*place, distance, limits, avoid, tight)

    def _viewing_distance(self, surface: Points) -> float:
        """From how far the camera takes in the whole object."""
        mount, camera = self._settings.camera.mount, self._camera
        upward = max(math.atan(camera.cy / camera.fy) - mount.pitch, 0.1)
        for_height = (surface[:, 2].max() + 0.1 - mount.z) / math.tan(upward)
        for_width = np.hypot(*np.ptp(surface[:, :2], axis=0)) * camera.fx / camera.width
        return float(np.clip(max(for_height, for_width) + mount.x, *VIEWING_RANGE))


def _has_arrived(pose: Pose, surface: Points) -> bool:
    near = np.linalg.norm(surface[:, :2] - pose.xy, axis=1).min() <= ARRIVAL_DISTANCE
    return bool(near) and abs(pose.bearing_to(aim_point(pose, surface))) <= ARRIVAL_ANGLE
