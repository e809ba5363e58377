"""Serves `follow_instruction`, and takes the same instructions on the `instruction` topic."""

import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from rclpy.action import CancelResponse
from rclpy.action.server import ServerGoalHandle
from std_msgs.msg import Empty, String
from vlm_nav_msgs.action import FollowInstruction

from sae_perception.errors import InputError, SetupError, first_line
from vlm_nav.failures import Code, MissionError
from vlm_nav.language.instruction import cleaned
from vlm_nav.memory.memory import Memory
from vlm_nav.memory.storage import MemoryFile
from vlm_nav.mission.mission import Mission, Progress, Result
from vlm_nav.mission.robot import Robot
from vlm_nav.reporting.record import Record, default_run_dir
from vlm_nav.ros.navigator_client import ActionNavigator, BuiltinNavigator
from vlm_nav.ros.runtime import DeferredServer, Pulse, StackNode, run
from vlm_nav.ros.senses import RosSenses
from vlm_nav.ros.telemetry import Telemetry
from vlm_nav.ros.watch import Interrupt, Watch


class MissionNode(StackNode):
    """Missions run one after another in a thread of their own, so callbacks never wait for them."""

    def __init__(self) -> None:
        super().__init__("mission")
        self._watch = Watch(self)
        self._senses = RosSenses(self, self._watch)
        self._navigator: ActionNavigator
        if self.settings.navigation.navigator == "nav2":
            if find_spec("nav2_simple_commander") is None:
                raise SetupError(
                    "Nav2 is missing; install it with: sudo apt install ros-jazzy-navigation2"
                )
            from vlm_nav.ros.nav2 import Nav2Navigator

            self._navigator = Nav2Navigator(self, self._watch)
        else:
            self._navigator = BuiltinNavigator(self, self._watch)
        folder = self.settings.mission.run_dir or default_run_dir(self.settings)
        self._record = Record(
            Path(folder), self._navigator.last_costmap, self.settings.record.max_megabytes
        )
        self._record.watchers.append(Telemetry(self))
        kept = self.settings.mission.memory
        parts = self._senses, self._navigator, self.settings, self._record
        self._robot = Robot(*parts, Memory(), MemoryFile(Path(kept).expanduser()) if kept else None)
        self._navigator.on_moved = self._record.moved
        self._worker, self._latest = ThreadPoolExecutor(max_workers=1), Interrupt()
        self._busy = Pulse()
        self._interrupts: dict[bytes, Interrupt] = {}
        self._server = DeferredServer(
            self,
            FollowInstruction,
            "follow_instruction",
            self._accept,
            cancel_callback=self._cancel,
            result_timeout=30,
        )
        self.create_subscription(String, "instruction", self._on_topic, 10)
        alive = self.create_publisher(Empty, "mission/alive", 1)
        self.every(0.5, lambda: alive.publish(Empty()))
        self.get_logger().info(f"recording to {self._record.folder}")

    def wind_down(self) -> bool:
        self._latest.set(Code.CANCELLED, "the mission node is shutting down")
        if self._interrupts:
            self._busy.beat()
        return self._busy.silence < 0.3  # time for the last result to go out

    def close(self) -> None:
        self.wind_down()
        self._worker.shutdown()
        self._navigator.close()

    def _preempt(self) -> Interrupt:
        self._latest.set(Code.PREEMPTED, "a newer instruction took over")
        self._latest = Interrupt()
        return self._latest

    def _on_topic(self, message: String) -> None:
        self._worker.submit(self._follow, message.data, self._preempt(), lambda _: None)

    def _accept(self, goal: ServerGoalHandle) -> None:
        def feed_back(progress: Progress) -> None:
            goal.publish_feedback(FollowInstruction.Feedback(**asdict(progress)))

        def conclude(done: Future[Result]) -> None:
            self._server.finish(goal, partial(self._conclude, done.result()))

        interrupt = self._interrupts[bytes(goal.goal_id.uuid)] = self._preempt()
        instruction = goal.request.instruction
        self._worker.submit(self._follow, instruction, interrupt, feed_back).add_done_callback(
            conclude
        )

    def _cancel(self, goal: ServerGoalHandle) -> CancelResponse:
        if interrupt := self._interrupts.get(bytes(goal.goal_id.uuid)):
            interrupt.set(Code.CANCELLED, "cancelled by the client")
        return CancelResponse.ACCEPT

    def _conclude(self, result: Result, goal: ServerGoalHandle) -> FollowInstruction.Result:
        del self._interrupts[bytes(goal.goal_id.uuid)]
        if result.code == Code.NONE:
            goal.succeed()
        else:
            goal.canceled() if goal.is_cancel_requested else goal.abort()
        return FollowInstruction.Result(
            outcome=result.code.outcome,
            error_code=getattr(FollowInstruction.Result, result.code.name),
            error_msg="" if result.code == Code.NONE else result.message,
            targets=result.targets,
            step_outcomes=result.step_outcomes,
            run_dir=str(self._record.folder),
        )

    def _follow(
        self, text: str, interrupt: Interrupt, feed_back: Callable[[Progress], None]
    ) -> Result:
        def report(progress: Progress) -> None:
            self.get_logger().info(progress.message)
            feed_back(progress)

        def waiting(cause: str) -> None:
            self._senses.check_camera()
            report(Progress("waiting", 0, "", f"waiting: {cause}"))

        try:
            instruction = cleaned(text)
            self._watch.begin(interrupt, self._navigator.problem, waiting)
            self._navigator.cancel()
            result = Mission(self._robot, report).run(instruction)
        except InputError as error:
            result = Result(Code.BAD_INSTRUCTION, str(error), [], [])
        except MissionError as error:
            result = Result(error.code, str(error), [], [])
        except Exception as error:
            self.get_logger().error(traceback.format_exc())
            result = Result(Code.INTERNAL_ERROR, first_line(error), [], [])
        self.get_logger().info(
            f"outcome={result.code.outcome} code={result.code.name}: {result.message}"
        )
        return result


if __name__ == "__main__":
    run(MissionNode)
