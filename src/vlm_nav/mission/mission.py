"""One instruction, from the plan to the last arrival."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sae_perception.errors import InputError
from sae_perception.verdict import ACCEPT, DOUBT, SURE
from vlm_nav.camera import Viewpoint
from vlm_nav.failures import Code, MissionError
from vlm_nav.geometry import Pose
from vlm_nav.language.step import START, Step
from vlm_nav.memory.memory import Memory
from vlm_nav.memory.objects import MapObject
from vlm_nav.memory.storage import MemoryFile
from vlm_nav.mission.approach import Approach
from vlm_nav.mission.choice import NEXT_TO, Choice, choose
from vlm_nav.mission.search import Disc, Search
from vlm_nav.mission.senses import Senses
from vlm_nav.navigation import Navigator
from vlm_nav.navigation.costmap import UNKNOWN, Costmap
from vlm_nav.reporting.record import Record
from vlm_nav.settings import Settings

VIEWS_TO_CONFIRM, MAX_ATTEMPTS, MAX_ADVANCES = 3, 3, 20
LIKELY = 0.45
HOME = 0.5
"""Metres from the start that count as having come back."""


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


@dataclass
class Robot:
    """What lasts from one mission to the next."""

    senses: Senses
    navigator: Navigator
    settings: Settings
    record: Record
    memory: Memory
    memory_file: MemoryFile | None = None
    set_out_from: Pose | None = None
    """Where it was last given somewhere to go."""


class Mission:
    def __init__(self, robot: Robot, report: Callable[[Progress], None]) -> None:
        self._senses, self._navigator, self._settings = (
            robot.senses,
            robot.navigator,
            robot.settings,
        )
        self._record, self._memory, self._file = robot.record, robot.memory, robot.memory_file
        self._report, self._trusting = report, self._settings.perception.pipeline != "full"
        self._robot = robot
        self._steps: list[Step] = []
        self._done = self._looks = 0
        self._start = Pose()
        self._search: Search
        self._approach: Approach
        self._attempts: Counter[MapObject] = Counter()
        self._set_aside: dict[MapObject, Callable[[], bool]] = {}
        """Each with what would make it worth another attempt."""
        self._blocked: MissionError | None = None

    def run(self, instruction: str) -> Result:
        code, message = Code.NONE, "all targets reached"
        self._record.begin(self._senses.now(), instruction)
        try:
            self._prepare(instruction)
            for step in self._steps:
                self._senses.start_step()
                self._attempts, self._set_aside, self._blocked = Counter(), {}, None
                self._search.try_again()
                self._come_back() if step.target == START else self._reach(step)
                self._done += 1
        except MissionError as error:
            code, message = error.code, str(error)
            if code == Code.UNREACHABLE and self._settings.safety.dry_run:
                message = "this is a dry run, so the robot did not move"
            if code == Code.TIMEOUT and self._looks:
                message += f", with {self._searched()}"
        targets = [step.target for step in self._steps]
        outcomes = ["succeeded"] * self._done + [code.outcome] + ["skipped"] * len(targets)
        self._save_memory()
        self._record.end(self._senses.now(), code, message, self._memory.objects)
        return Result(code, message, targets, outcomes[: len(targets)])

    def _prepare(self, instruction: str) -> None:
        self._say("planning", f"planning {instruction!r}")
        with self._thinking():
            self._steps = self._senses.plan(instruction)
        self._say(
            "planning", f"plan: {', then '.join(map(str, self._steps))}", labels=self._labels()
        )
        camera, self._start = self._senses.capture()[1].intrinsics, self._navigator.pose()
        if self._steps[0].target != START:
            self._robot.set_out_from = self._start
        elif self._robot.set_out_from:  # "come back", said on its own
            self._start = self._robot.set_out_from
        else:
            raise MissionError(Code.BAD_INSTRUCTION, "it has been nowhere to come back from")
        area = Disc(self._start.xy, self._settings.search.radius)
        self._search = Search(self._navigator, area, camera.horizontal_fov)
        self._approach = Approach(self._navigator, self._memory, self._settings, camera)
        self._memory.age()
        self._restore_memory()

    def _reach(self, step: Step) -> None:
        exhausted = False
        while True:
            self._recall(step)
            self._settle_anchors(step)
            thing, survey = self._choice(step)
            if not exhausted and any(self._explore(step, disc) for disc in survey):
                continue
            if thing and (exhausted or self._is_worth_a_look(thing)):
                if self._pursue(step, thing):
                    return
            elif not exhausted:
                exhausted = not self._explore(step)
            else:
                missing = MissionError(Code.NOT_FOUND, f"no {step} confirmed in {self._searched()}")
                raise self._blocked or self._search.stuck or missing

    def _settle_anchors(self, step: Step) -> None:
        """A doubtful anchor beside a likely target decides which one is meant."""
        things = self._memory.labelled(step.target, ACCEPT)
        for anchor in self._memory.labelled(step.anchor):
            beside = any(t.gap(anchor.extent) < NEXT_TO and not t.coincides(anchor) for t in things)
            if beside and anchor.belief < ACCEPT and not self._attempts[anchor]:
                self._attempts[anchor] += 1
                try:
                    self._confirm(anchor)
                except MissionError as error:
                    if error.code != Code.UNREACHABLE:
                        raise

    def _is_worth_a_look(self, thing: MapObject) -> bool:
        """A faint lead waits until all else is seen, unless it is at hand."""
        return thing.belief >= LIKELY or self._approach.is_in_range(thing)

    def _choice(self, step: Step) -> Choice:
        things = [
            thing
            for thing in self._memory.labelled(step.target)
            if self._attempts[thing] < MAX_ATTEMPTS and self._set_aside.get(thing, lambda: True)()
        ]
        cost = self._approach.cost_of if things[1:] else lambda _: 0
        return choose(step, things, self._memory, self._start, cost)

    def _explore(self, step: Step, only: Disc | None = None) -> bool:
        self._say(
            "searching", f"looking for the {step}; {self._search.area:.0f} m\u00b2 seen so far"
        )
        if found := self._search.next_view(step.target, only):
            self._look()
        if found and self._looks % 4 == 0:
            self._restore_memory()
        return found

    def _pursue(self, step: Step, thing: MapObject) -> bool:
        """Stay with one thing until the robot stands before it, or has reason to give it up."""
        self._attempts[thing] += 1
        try:
            if not self._trusting and not self._confirm(thing):
                self._say("inspecting", f"that was no {thing.label}", object=thing.number)
                last = thing.glimpses[-1]
                self._set_aside[thing] = lambda: (
                    thing.glimpses[-1] is not last and thing.glimpses[-1].confidence >= SURE
                )
                return False
            if self._is_ruled_out(step, thing):
                self._say("inspecting", f"that is not the {step}", object=thing.number)
                return False
            for _ in range(MAX_ADVANCES):
                if self._approach.is_in_range(thing) or not self._approach.advance(thing):
                    break
            self._say(
                "approaching", f"confirmed the {thing.label}; walking to it", object=thing.number
            )
            pose = self._approach.arrive(thing)
        except MissionError as error:
            if error.code != Code.UNREACHABLE:
                raise
            self._say(
                "inspecting", f"cannot reach that {thing.label}: {error}", object=thing.number
            )
            if thing.belief >= ACCEPT:
                self._blocked = MissionError(error.code, f"cannot reach the {thing.label}: {error}")
            later = self._looks + 3 * self._attempts[thing]  # by when there may be another way
            self._set_aside[thing] = lambda: (
                self._looks >= later and bool(self._approach.place_at(thing))
            )
            return False
        self._record.event(self._senses.now(), "arrival", pose=pose, object=thing.number)
        self._say("arrived", f"arrived at the {thing.label}", object=thing.number)
        return True

    def _is_ruled_out(self, step: Step, thing: MapObject) -> bool:
        """Whether the closer views have shown that it is not the one that was meant."""
        if thing not in self._memory.labelled(step.target):
            return True
        alone = choose(step, [thing], self._memory, self._start, lambda _: 0).thing
        return thing not in (alone, self._choice(step).thing)

    def _confirm(self, thing: MapObject) -> bool:
        if thing.is_confirmed() and self._approach.is_before(thing):
            return True
        behind_the_camera = Pose(-self._settings.camera.mount.x)
        tried = [
            seen.place.compose(behind_the_camera)
            for seen in thing.glimpses
            if seen.fresh or seen.confidence < SURE
        ]
        views = advances = 0
        while views < VIEWS_TO_CONFIRM and thing in self._memory.objects:
            self._say(
                "inspecting",
                f"taking a better look at a possible {thing.label}",
                object=thing.number,
            )
            if moved := self._approach.take_a_view(thing, tried):
                views += 1
            elif self._approach.is_before(thing):
                self._approach.face(thing)  # there is no room; a new heading is the best on offer
                views += 1
            elif (advances := advances + 1) > MAX_ADVANCES or not self._approach.advance(thing):
                raise MissionError(Code.UNREACHABLE, "the map has no way to it")
            tried.append(self._navigator.pose())
            last = thing.glimpses[-1]
            self._look()
            if views and thing.glimpses[-1] is not last and thing.is_confirmed(cramped=not moved):
                return True
            if views and thing.belief < (DOUBT + ACCEPT) / 2 + 0.05 * (views - 1):
                break
        return False

    def _come_back(self) -> None:
        self._say("approaching", "coming back")
        self._navigator.go(self._start)
        if self._navigator.pose().distance_to(self._start.xy) > HOME:
            raise MissionError(Code.UNREACHABLE, "the navigator stopped short of the start")
        self._say("arrived", "back at the start")

    def _look(self) -> None:
        """Each look serves all the steps that are left."""
        steps, mount = self._steps[self._done :], self._settings.camera.mount
        labels, (stamp, frame) = self._labels(), self._senses.capture()
        pose = self._navigator.pose(stamp)  # before inference, during which the robot may move
        with self._thinking():
            look = self._senses.look(frame, labels, any(s.relation or s.unlike for s in steps))
        viewpoint = Viewpoint.on_robot(pose, mount)
        self._looks += 1
        self._memory.observe(viewpoint, frame, [] if self._trusting else labels, look)
        self._search.looked(pose._replace(yaw=viewpoint.pose.yaw), look.promise)
        self._record.look(stamp, pose, viewpoint, frame, look.sightings, self._memory.objects)

    def _recall(self, step: Step) -> None:
        """Look again at views from earlier instructions, if they may show what is now wanted."""
        for label in [] if self._trusting else step.labels:
            for view in self._memory.worth_recalling(label):
                if self._memory.labelled(label, SURE) and not (step.relation or step.unlike):
                    break
                self._say("searching", f"recalling where a {label} may have been")
                with self._thinking():
                    look = self._senses.look(view.frame.unpacked(), step.labels, True)
                self._memory.recall(view, step.labels, look)
            else:  # the rest are not worth the wait
                self._memory.pass_over(label)

    def _restore_memory(self) -> None:
        if self._file and self._file.restore(
            self._memory, self._as_seen(self._navigator.costmap())
        ):
            self._say("planning", f"recognised the map in {self._file.path}")

    def _save_memory(self) -> None:
        if self._file and self._looks and (costmap := self._navigator.last_costmap()):
            try:
                self._file.save(self._memory, self._as_seen(costmap))
            except InputError as error:
                self._say("warning", f"the memory was not saved: {error}")

    def _as_seen(self, costmap: Costmap) -> Costmap:
        """Keep-out zones are obstacles to the navigator, but no part of the place."""
        return costmap.without(self._settings.search.zones, UNKNOWN)

    def _labels(self) -> list[str]:
        left = self._steps[self._done :]
        return list(dict.fromkeys(label for step in left for label in step.labels))

    def _searched(self) -> str:
        return f"{self._looks} looks over {self._search.area:.0f} m\u00b2"

    @contextmanager
    def _thinking(self) -> Iterator[None]:
        """Records both clocks, as a simulator's may run at any rate meanwhile."""
        real, start = time.monotonic(), self._senses.now()
        yield
        now, seconds = self._senses.now(), time.monotonic() - real
        self._record.event(now, "thought", seconds=round(seconds, 3), since=start)

    def _say(self, state: str, message: str, **details: object) -> None:
        target = "".join(step.target for step in self._steps[self._done : self._done + 1])
        self._record.event(self._senses.now(), state, step=self._done, message=message, **details)
        self._report(Progress(state, self._done, target, message))
