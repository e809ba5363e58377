"""Serves `plan` and `look`. It reads no topics, so it can run on another machine."""

import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.task import Future
from std_msgs.msg import Bool
from vlm_nav_msgs.msg import Qualifier
from vlm_nav_msgs.msg import Sighting as SightingMsg
from vlm_nav_msgs.srv import Look, Plan

from sae_perception.errors import InputError, UserFacingError, first_line
from vlm_nav.messages import frame_from
from vlm_nav.ros.convert import floats
from vlm_nav.ros.runtime import LATCHED, StackNode, run
from vlm_nav.settings import Settings
from vlm_nav.sighting import Sighting


def load_models(settings: Settings) -> Any:
    from vlm_nav.perception import Perception

    return Perception.load(settings)


class PerceptionNode(StackNode):
    """The models work in one thread of their own, while this one keeps up the heartbeat."""

    def __init__(self, load: Callable[[Settings], Any] = load_models) -> None:
        super().__init__("perception")
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._models = self._worker.submit(load, self.settings)
        self._ready = self.create_publisher(Bool, "perception/ready", 1)
        self._busy = self.create_publisher(Bool, "perception/busy", LATCHED)
        self._busy.publish(Bool(data=True))
        self._models.add_done_callback(lambda _: self._busy.publish(Bool(data=False)))
        group = ReentrantCallbackGroup()
        self.create_service(Plan, "perception/plan", self._plan, callback_group=group)
        self.create_service(Look, "perception/look", self._look, callback_group=group)
        self.every(0.08, self._beat)

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)

    def _beat(self) -> None:
        # `result` raises whatever went wrong in loading, which ends the node.
        self._ready.publish(Bool(data=self._models.done() and bool(self._models.result())))

    async def _plan(self, request: Plan.Request, response: Plan.Response) -> Plan.Response:
        try:
            steps = await self._infer(lambda models: models.plan(request.instruction))
            response.targets = [step.target for step in steps]
            response.qualifiers = [
                Qualifier(relation=step.relation, anchor=step.anchor, unlike=step.unlike)
                for step in steps
            ]
        except Exception as error:
            response.refused, response.error_msg = isinstance(error, InputError), self._why(error)
        return response

    async def _look(self, request: Look.Request, response: Look.Response) -> Look.Response:
        def look(models: Any) -> Any:
            frame = frame_from(request.color, request.depth, request.info)
            return models.look(frame, request.targets, request.thorough)

        try:
            seen = await self._infer(look)
            response.sightings, response.words = list(map(_message, seen.sightings)), seen.words
            response.promise = [seen.promise.get(target, 0.0) for target in request.targets]
        except Exception as error:
            response.error_msg = self._why(error)
        return response

    async def _infer(self, job: Callable[[Any], Any]) -> Any:
        def work() -> Any:
            self._busy.publish(Bool(data=True))
            try:
                return job(self._models.result())
            finally:
                self._busy.publish(Bool(data=False))

        def wake(_: object) -> None:
            finished.set_result(None)
            self.executor.wake()

        finished, working = Future(), self._worker.submit(work)
        working.add_done_callback(wake)
        await finished  # the executor goes on with the heartbeat meanwhile
        return working.result()

    def _why(self, error: Exception) -> str:
        if not isinstance(error, UserFacingError):
            self.get_logger().error("".join(traceback.format_exception(error)))
        return first_line(error)


def _message(sighting: Sighting) -> SightingMsg:
    routing = dict(sighting.verdict.routing)
    fields = sighting.verdict._asdict() | {
        "experts": list(routing),
        "routing": list(routing.values()),
    }
    return SightingMsg(**fields, box=list(sighting.box), points=floats(sighting.surface))


if __name__ == "__main__":
    run(PerceptionNode, SingleThreadedExecutor)
