"""A mission's looks, new and recalled, and the memory that they fill."""

from collections.abc import Sequence

from sae_perception.errors import InputError
from sae_perception.verdict import SURE
from vlm_nav.camera import Frame, Viewpoint
from vlm_nav.failures import Code, MissionError
from vlm_nav.geometry import Pose
from vlm_nav.language.step import Step, labels_of
from vlm_nav.mission.robot import Robot, Say
from vlm_nav.mission.search import Disc, Search
from vlm_nav.navigation.costmap import UNKNOWN, Costmap

LOOKS_BETWEEN_MATCHES = 4
"""How often a saved map that has not been recognised is tried again."""


class Lookout:
    def __init__(self, robot: Robot, search: Search, say: Say) -> None:
        self._robot, self.search, self._say = robot, search, say
        self.steps: Sequence[Step] = ()
        """Those that are left. Each look serves them all."""
        self.looks = 0
        robot.memory.age()
        self._restore_memory()

    @property
    def searched(self) -> str:
        return f"{self.looks} looks over {self.search.area:.0f} m\u00b2"

    def explore(self, only: Disc | None = None) -> bool:
        """Take the best new view, if any is left."""
        step, area = self.steps[0], self.search.area
        self._say("searching", f"looking for the {step}; {area:.0f} m\u00b2 seen so far")
        if found := self.search.next_view(step.target, only):
            self.look()
        return found

    def look(self) -> None:
        robot, labels = self._robot, labels_of(self.steps)
        stamp, frame, pose = self._placed_frame()  # before inference, during which it may move
        with robot.thinking():
            look = robot.senses.look(frame, labels, any(step.is_choosy for step in self.steps))
        viewpoint = Viewpoint.on_robot(pose, robot.settings.camera.mount)
        robot.memory.observe(viewpoint, frame, [] if robot.is_trusting else labels, look)
        self.search.looked(pose._replace(yaw=viewpoint.pose.yaw), look.promise)
        robot.record.look(stamp, pose, viewpoint, frame, look.sightings, robot.memory.objects)
        self.looks += 1
        if self.looks % LOOKS_BETWEEN_MATCHES == 0:
            self._restore_memory()

    def recall(self) -> None:
        """Look again at views from earlier instructions, if they may show what is now wanted."""
        robot, memory, step = self._robot, self._robot.memory, self.steps[0]
        for label in [] if robot.is_trusting else step.labels:
            for view in memory.worth_recalling(label):
                if memory.labelled(label, SURE) and not step.is_choosy:
                    break
                self._say("searching", f"recalling where a {label} may have been")
                with robot.thinking():
                    look = robot.senses.look(view.frame.unpacked(), step.labels, True)
                memory.recall(view, step.labels, look)
            else:  # the rest are not worth the wait
                memory.pass_over(label)

    def save_memory(self) -> None:
        robot = self._robot
        if robot.memory_file and self.looks and (costmap := robot.navigator.last_costmap()):
            try:
                robot.memory_file.save(robot.memory, self._as_seen(costmap))
            except InputError as error:
                self._say("warning", f"the memory was not saved: {error}")

    def _placed_frame(self, retries: int = 1) -> tuple[float, Frame, Pose]:
        """A busy machine can leave a gap in the poses, and a frame taken in it has no place."""
        stamp, frame = self._robot.senses.capture()
        try:
            return stamp, frame, self._robot.navigator.pose(stamp)
        except MissionError as error:
            if error.code != Code.NAVIGATOR_FAILED or not retries:
                raise
        return self._placed_frame(retries - 1)

    def _restore_memory(self) -> None:
        robot, file = self._robot, self._robot.memory_file
        if file and file.restore(robot.memory, self._as_seen(robot.navigator.costmap())):
            self._say("planning", f"recognised the map in {file.path}")

    def _as_seen(self, costmap: Costmap) -> Costmap:
        """Keep-out zones are obstacles to the navigator, but no part of the place."""
        return costmap.without(self._robot.settings.search.zones, UNKNOWN)
