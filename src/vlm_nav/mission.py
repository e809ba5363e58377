"""One instruction, from the plan to the last arrival."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sae_perception.verdict import ACCEPT
from vlm_nav.camera import Frame, Intrinsics, to_body
from vlm_nav.failures import Code, MissionError
from vlm_nav.geometry import Points, Pose
from vlm_nav.memory import Candidate, Memory
from vlm_nav.navigation import Navigator
from vlm_nav.navigation.standoff import aim_point, stand_off
from vlm_nav.record import Record
from vlm_nav.search import Search
from vlm_nav.settings import Settings
from vlm_nav.sighting import Sighting

ARRIVAL_DISTANCE, ARRIVAL_ANGLE = 0.95, math.radians(20)
VIEWING_RANGE = (1.3, 2.4)
FLOOR_HEIGHT = 0.04
TRIES = 2
"""At confirming a candidate, and at reaching it."""


class Senses(Protocol):
    """Methods block, and raise MissionError when the mission must end."""

    def now(self) -> float: ...

    def start_step(self) -> None:
        """Start the time limit of a step."""
        ...

    def plan(self, instruction: str) -> list[str]: ...

    def capture(self) -> tuple[float, Frame]:
        """A frame taken after this call, with its stamp."""
        ...

    def look(self, frame: Frame, targets: Sequence[str]) -> list[Sighting]: ...


@dataclass(frozen=True)
class Progress:
    state: str
    step: int
    target: str
    message: str


@dataclass(frozen=True)
class Result:
    code: Code
    message: str
    targets: list[str]
    step_outcomes: list[str]


class Mission:
    def __init__(
        self,
        senses: Senses,
        navigator: Navigator,
        settings: Settings,
        record: Record,
        report: Callable[[Progress], None],
    ) -> None:
        self._senses, self._navigator, self._settings = senses, navigator, settings
        self._record, self._report = record, report
        self._memory, self._search = Memory(), Search(navigator)
        self._targets: list[str] = []
        self._step = self._looks = 0
        self._camera: Intrinsics

    def run(self, instruction: str) -> Result:
        code, message = Code.NONE, "all targets reached"
        self._record.begin(self._senses.now(), instruction)
        try:
            self._say("planning", f"planning {instruction!r}")
            self._targets = self._senses.plan(instruction)
            self._say("planning", f"plan: {', then '.join(self._targets)}")
            self._camera = self._senses.capture()[1].intrinsics
            for target in self._targets:
                self._senses.start_step()
                self._reach(target)
                self._step += 1
        except MissionError as error:
            code, message = error.code, str(error)
            if code == Code.UNREACHABLE and self._settings.safety.dry_run:
                message = "this is a dry run, so the robot did not move"
        outcomes = ["succeeded"] * self._step + [code.outcome] + ["skipped"] * len(self._targets)
        result = Result(code, message, self._targets, outcomes[: len(self._targets)])
        self._record.end(self._senses.now(), code, message, self._memory.candidates)
        return result

    def _reach(self, target: str) -> None:
        blocked = None
        # A confident candidate is worth a walk at once; a doubtful one only when all else is seen.
        while True:
            candidate = self._memory.best(target)
            if not (candidate and candidate.confidence >= ACCEPT):
                self._say("searching", f"looking for the {target}")
                if self._search.next_view(self._camera.horizontal_fov):
                    self._look(self._targets[self._step :])
                    continue
            if candidate is None:
                seen = f"{self._looks} looks over {self._search.area:.0f} m\u00b2"
                raise (
                    blocked
                    or self._search.stuck
                    or MissionError(Code.NOT_FOUND, f"no {target} confirmed in {seen}")
                )
            try:
                if self._confirm(candidate):
                    return self._approach(candidate)
                self._say("inspecting", f"that was no {target}")
            except MissionError as error:
                if error.code != Code.UNREACHABLE:
                    raise
                if candidate.confidence >= ACCEPT:
                    blocked = MissionError(error.code, f"cannot reach the {target}: {error}")
            candidate.dismissed = True

    def _look(self, targets: list[str]) -> None:
        stamp, frame = self._senses.capture()
        pose = self._navigator.pose(stamp)  # before inference, during which the robot may move
        sightings = self._senses.look(frame, list(dict.fromkeys(targets)))
        self._looks += 1
        self._record.look(stamp, pose, frame, sightings)
        for sighting in sightings:
            surface = pose.apply(to_body(sighting.surface, self._settings.camera.mount))
            raised = surface[surface[:, 2] > FLOOR_HEIGHT]  # a rug has no such points
            self._memory.add(sighting.verdict, raised if len(raised) > 20 else surface, pose)

    def _confirm(self, candidate: Candidate) -> bool:
        """Accept a candidate on two confident views from different places, one of them new."""
        tried = [pose for pose, _ in candidate.views]
        for _ in range(TRIES):
            self._say("inspecting", f"taking a better look at a possible {candidate.target}")
            pose = self._navigator.pose()
            distance = self._viewing_distance(candidate.surface)
            view = stand_off(
                self._navigator.costmap(),
                pose,
                candidate.surface,
                candidate.seen_from,
                distance,
                0.5,
                tried,
            )
            if view:
                self._navigator.go(view)
            else:  # there is no room for another place; a new heading is the best on offer
                self._navigator.turn(pose.yaw + pose.bearing_to(aim_point(pose, candidate.surface)))
            tried.append(self._navigator.pose())
            before = len(candidate.views)
            self._look([candidate.target])
            if len(candidate.views) > before and candidate.is_confirmed(cramped=view is None):
                return True
            if len(candidate.views) == before and candidate.confidence < ACCEPT:
                break
        return False

    def _viewing_distance(self, surface: Points) -> float:
        """From how far the camera takes in the whole object."""
        mount, camera = self._settings.camera.mount, self._camera
        upward = max(math.atan(camera.cy / camera.fy) - mount.pitch, 0.1)
        for_height = (surface[:, 2].max() + 0.1 - mount.z) / math.tan(upward)
        for_width = np.hypot(*np.ptp(surface[:, :2], axis=0)) * camera.fx / camera.width
        return float(np.clip(max(for_height, for_width) + mount.x, *VIEWING_RANGE))

    def _approach(self, candidate: Candidate) -> None:
        self._say("approaching", f"confirmed the {candidate.target}; walking to it")
        surface, wanted = candidate.surface, self._settings.navigation.stand_off
        for _ in range(TRIES):
            pose = self._navigator.pose()
            goal = stand_off(
                self._navigator.costmap(), pose, surface, candidate.seen_from, wanted, 0.88 - wanted
            )
            if goal is None:
                raise MissionError(Code.UNREACHABLE, "there is no free place in front of it")
            self._navigator.go(goal)
            # A navigator's success only means that its path has ended.
            if self._has_arrived(pose := self._navigator.pose(), surface):
                self._record.event(self._senses.now(), "arrival", pose=pose)
                return self._say("arrived", f"arrived at the {candidate.target}")
        raise MissionError(Code.UNREACHABLE, "the navigator stopped short of it")

    @staticmethod
    def _has_arrived(pose: Pose, surface: Points) -> bool:
        near = np.linalg.norm(surface[:, :2] - pose.xy, axis=1).min() <= ARRIVAL_DISTANCE
        return bool(near) and abs(pose.bearing_to(aim_point(pose, surface))) <= ARRIVAL_ANGLE

    def _say(self, state: str, message: str) -> None:
        target = self._targets[self._step] if self._targets else ""
        self._record.event(self._senses.now(), state, step=self._step, message=message)
        self._report(Progress(state, self._step, target, message))
