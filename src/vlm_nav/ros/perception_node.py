"""Serves `plan` and `look`. It reads no topics, so it can run on another machine."""

import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from std_msgs.msg import Bool
from vlm_nav_msgs.msg import Sighting as SightingMsg
from vlm_nav_msgs.srv import Look, Plan

from sae_perception.errors import InputError, UserFacingError, first_line
from vlm_nav.ros.convert import floats
from vlm_nav.ros.images import frame_from
from vlm_nav.ros.runtime import StackNode, in_thread, run
from vlm_nav.settings import Settings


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
            response.targets = await self._infer(lambda models: models.plan(request.instruction))
        except Exception as error:
            response.refused, response.error_msg = isinstance(error, InputError), self._why(error)
        return response

    async def _look(self, request: Look.Request, response: Look.Response) -> Look.Response:
        def look(models: Any) -> Any:
            frame = frame_from(request.color, request.depth, request.info)
            return models.look(frame, request.targets).sightings

        try:
            response.sightings = [
                SightingMsg(**s.verdict._asdict(), box=list(s.box), points=floats(s.surface))
                for s in await self._infer(look)
            ]
        except Exception as error:
            response.error_msg = self._why(error)
        return response

    async def _infer(self, job: Callable[[Any], Any]) -> Any:
        return await in_thread(self, self._worker, lambda: job(self._models.result()))

    def _why(self, error: Exception) -> str:
        if not isinstance(error, UserFacingError):
            self.get_logger().error("".join(traceback.format_exception(error)))
        return first_line(error)


if __name__ == "__main__":
    run(PerceptionNode)
