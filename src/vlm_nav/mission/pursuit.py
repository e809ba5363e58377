"""One step: search until something may be its target, confirm that, and arrive."""

from collections import Counter
from collections.abc import Callable

from sae_perception.verdict import ACCEPT, DOUBT, SURE
from vlm_nav.failures import Code, MissionError
from vlm_nav.geometry import Pose
from vlm_nav.memory.objects import MapObject
from vlm_nav.mission.approach import Approach
from vlm_nav.mission.choice import NEXT_TO, Choice, choose
from vlm_nav.mission.lookout import Lookout
from vlm_nav.mission.robot import Robot, Say

VIEWS_TO_CONFIRM, MAX_ATTEMPTS, MAX_ADVANCES = 3, 3, 20
LIKELY = 0.45
"""The belief below which a lead waits until all else is seen, unless it is at hand."""


class Pursuit:
    def __init__(
        self, robot: Robot, lookout: Lookout, approach: Approach, start: Pose, say: Say
    ) -> None:
        self._robot, self._lookout, self._approach = robot, lookout, approach
        self._step, self._memory, self._start, self._say = (
            lookout.steps[0],
            robot.memory,
            start,
            say,
        )
        self._attempts: Counter[MapObject] = Counter()
        self._set_aside: dict[MapObject, Callable[[], bool]] = {}
        """Each with what would make it worth another attempt."""
        self._blocked: MissionError | None = None

    def run(self) -> None:
        """Returns once the robot has arrived. Raises MissionError otherwise."""
        lookout, exhausted = self._lookout, False
        lookout.search.try_again()
        while True:
            lookout.recall()
            self._settle_anchors()
            thing, survey = self._choice()
            if not exhausted and any(map(lookout.explore, survey)):
                continue
            if thing and (exhausted or thing.belief >= LIKELY or self._approach.is_in_range(thing)):
                if self._attempt(thing):
                    return
            elif not exhausted:
                exhausted = not lookout.explore()
            else:
                missing = f"no {self._step} confirmed in {lookout.searched}"
                raise self._blocked or lookout.search.stuck or MissionError(Code.NOT_FOUND, missing)

    def _choice(self) -> Choice:
        things = [
            thing
            for thing in self._memory.labelled(self._step.target)
            if self._attempts[thing] < MAX_ATTEMPTS and self._set_aside.get(thing, lambda: True)()
        ]
        return self._choose(things)

    def _choose(self, things: list[MapObject]) -> Choice:
        cost = self._approach.cost_of if things[1:] else lambda _: 0
        costmap = self._robot.navigator.costmap()
        return choose(self._step, things, self._memory, self._start, cost, costmap)

    def _settle_anchors(self) -> None:
        """A doubtful anchor beside a likely target decides which one is meant."""
        things = self._memory.labelled(self._step.target, ACCEPT)
        for anchor in self._memory.labelled(self._step.anchor):
            beside = any(t.gap(anchor.extent) < NEXT_TO and not t.coincides(anchor) for t in things)
            if beside and anchor.belief < ACCEPT and not self._attempts[anchor]:
                self._attempts[anchor] += 1
                try:
                    self._confirm(anchor)
                except MissionError as error:
                    if error.code != Code.UNREACHABLE:
                        raise

    def _attempt(self, thing: MapObject) -> bool:
        """Stay with one thing until the robot stands before it, or has reason to give it up."""
        robot, approach, label = self._robot, self._approach, thing.label
        self._attempts[thing] += 1
        try:
            if not robot.is_trusting and not self._confirm(thing):
                self._say("inspecting", f"that was no {label}", object=thing.number)
                last = thing.glimpses[-1]
                self._set_aside[thing] = lambda: (
                    thing.glimpses[-1] is not last and thing.glimpses[-1].confidence >= SURE
                )
                return False
            if self._is_ruled_out(thing):
                self._say("inspecting", f"that is not the {self._step}", object=thing.number)
                return False
            for _ in range(MAX_ADVANCES):
                if approach.is_in_range(thing) or not approach.advance(thing):
                    break
            self._say("approaching", f"confirmed the {label}; walking to it", object=thing.number)
            pose = approach.arrive(thing)
        except MissionError as error:
            if error.code != Code.UNREACHABLE:
                raise
            self._say("inspecting", f"cannot reach that {label}: {error}", object=thing.number)
            if thing.belief >= ACCEPT:
                self._blocked = MissionError(error.code, f"cannot reach the {label}: {error}")
            later = self._lookout.looks + 3 * self._attempts[thing]  # the map may show more by then
            self._set_aside[thing] = lambda: (
                self._lookout.looks >= later and bool(approach.place_at(thing))
            )
            return False
        robot.record.event(robot.senses.now(), "arrival", pose=pose, object=thing.number)
        self._say("arrived", f"arrived at the {label}", object=thing.number)
        return True

    def _is_ruled_out(self, thing: MapObject) -> bool:
        """Whether the closer views have shown that it is not the one that was meant."""
        if thing not in self._memory.labelled(self._step.target):
            return True
        return thing not in (self._choose([thing]).thing, self._choice().thing)

    def _confirm(self, thing: MapObject) -> bool:
        approach, message = self._approach, f"taking a better look at a possible {thing.label}"
        if thing.is_confirmed() and approach.is_before(thing):
            return True
        behind_the_camera = Pose(-self._robot.settings.camera.mount.x)
        used = (seen for seen in thing.glimpses if seen.fresh or seen.confidence < SURE)
        tried, views, advances = [seen.place.compose(behind_the_camera) for seen in used], 0, 0
        while views < VIEWS_TO_CONFIRM and thing in self._memory.objects:
            self._say("inspecting", message, object=thing.number)
            if moved := approach.take_a_view(thing, tried):
                views += 1
            elif approach.is_before(thing):
                approach.face(thing)  # there is no room; a new heading is the best on offer
                views += 1
            elif (advances := advances + 1) > MAX_ADVANCES or not approach.advance(thing):
                raise MissionError(Code.UNREACHABLE, "the map has no way to it")
            tried.append(self._robot.navigator.pose())
            last = thing.glimpses[-1]
            self._lookout.look()
            if views and thing.glimpses[-1] is not last and thing.is_confirmed(cramped=not moved):
                return True
            if views and thing.belief < (DOUBT + ACCEPT) / 2 + 0.05 * (views - 1):
                break
        return False
