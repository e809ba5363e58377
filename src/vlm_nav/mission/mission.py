"""One instruction, from the plan to the last arrival."""

from collections.abc import Callable
from dataclasses import dataclass

from vlm_nav.failures import Code, MissionError
from vlm_nav.geometry import Pose
from vlm_nav.language.step import START, Step, labels_of
from vlm_nav.mission.approach import Approach
from vlm_nav.mission.lookout import Lookout
from vlm_nav.mission.pursuit import Pursuit
from vlm_nav.mission.robot import Robot
from vlm_nav.mission.search import Disc, Search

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


class Mission:
    def __init__(self, robot: Robot, report: Callable[[Progress], None]) -> None:
        self._robot, self._report, self._done = robot, report, 0
        self._steps: list[Step] = []
        self._lookout: Lookout | None = None

    def run(self, instruction: str) -> Result:
        robot, code, message = self._robot, Code.NONE, "all targets reached"
        robot.record.begin(robot.senses.now(), instruction)
        try:
            self._plan(instruction)
            self._follow()
        except MissionError as error:
            code, message = error.code, str(error)
            if code == Code.UNREACHABLE and robot.settings.safety.dry_run:
                message = "this is a dry run, so the robot did not move"
            if code == Code.TIMEOUT and self._lookout:
                message += f", with {self._lookout.searched}"
        if self._lookout:
            self._lookout.save_memory()
        robot.record.end(robot.senses.now(), code, message, robot.memory.objects)
        targets = [step.target for step in self._steps]
        outcomes = ["succeeded"] * self._done + [code.outcome] + ["skipped"] * len(targets)
        return Result(code, message, targets, outcomes[: len(targets)])

    def _plan(self, instruction: str) -> None:
        self._say("planning", f"planning {instruction!r}")
        with self._robot.thinking():
            self._steps = steps = self._robot.senses.plan(instruction)
        self._say("planning", f"plan: {', then '.join(map(str, steps))}", labels=labels_of(steps))

    def _follow(self) -> None:
        robot = self._robot
        camera, start = robot.senses.capture()[1].intrinsics, self._start()
        area = Disc(start.xy, robot.settings.search.radius)
        search = Search(robot.navigator, area, camera.horizontal_fov)
        self._lookout = Lookout(robot, search, self._say)
        approach = Approach(robot.navigator, robot.memory, robot.settings, camera)
        for step in self._steps:
            robot.senses.start_step()
            self._lookout.steps = self._steps[self._done :]
            if step.target == START:
                self._come_back(start)
            else:
                Pursuit(robot, self._lookout, approach, start, self._say).run()
            self._done += 1

    def _start(self) -> Pose:
        """ "Come back", said on its own, means to where the last instruction was given."""
        if self._steps[0].target != START:
            self._robot.set_out_from = self._robot.navigator.pose()
        if not self._robot.set_out_from:
            raise MissionError(Code.BAD_INSTRUCTION, "it has been nowhere to come back from")
        return self._robot.set_out_from

    def _come_back(self, start: Pose) -> None:
        self._say("approaching", "coming back")
        self._robot.navigator.go(start)
        if self._robot.navigator.pose().distance_to(start.xy) > HOME:
            raise MissionError(Code.UNREACHABLE, "the navigator stopped short of the start")
        self._say("arrived", "back at the start")

    def _say(self, state: str, message: str, **details: object) -> None:
        target = "".join(step.target for step in self._steps[self._done : self._done + 1])
        now = self._robot.senses.now()
        self._robot.record.event(now, state, step=self._done, message=message, **details)
        self._report(Progress(state, self._done, target, message))
