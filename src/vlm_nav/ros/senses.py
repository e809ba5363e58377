"""The mission's senses: the camera here, and the perception node wherever it runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from vlm_nav_msgs.srv import Look as LookService
from vlm_nav_msgs.srv import Plan

from sae_perception.errors import InputError
from sae_perception.regions import Box
from sae_perception.verdict import Verdict
from vlm_nav.camera import Frame
from vlm_nav.failures import Code, MissionError
from vlm_nav.language.step import Step
from vlm_nav.ros.camera_feed import CameraFeed
from vlm_nav.ros.images import compressed
from vlm_nav.ros.runtime import StackNode
from vlm_nav.ros.watch import Watch
from vlm_nav.sighting import Look, Sighting

SETTLING_TIME = 0.15
"""Seconds for the body to come to rest, so that the picture is sharp."""


class RosSenses:
    def __init__(self, node: StackNode, watch: Watch) -> None:
        self._node, self._watch, self._camera = node, watch, CameraFeed(node)
        self._plan = node.create_client(Plan, "perception/plan")
        self._look = node.create_client(LookService, "perception/look")

    def now(self) -> float:
        return self._node.now()

    def start_step(self) -> None:
        self._watch.start_step()

    def check_camera(self) -> None:
        """Raise MissionError if the images that have come can never be used."""
        self._frame_after(0)

    def plan(self, instruction: str) -> list[Step]:
        plan = self._ask(self._plan, Plan.Request(instruction=instruction))
        return [
            Step(target, which.relation, which.anchor, which.unlike)
            for target, which in zip(plan.targets, plan.qualifiers, strict=True)
        ]

    def capture(self) -> tuple[float, Frame]:
        after = self.now() + SETTLING_TIME
        return self._watch.wait(
            lambda: self._frame_after(after),
            self._node.settings.mission.fault_timeout + 2,
            lambda: MissionError(Code.SENSOR_LOST, self._camera.problem()),
        )

    def look(self, frame: Frame, targets: Sequence[str], thorough: bool) -> Look:
        color, depth, info = compressed(frame)
        request = LookService.Request(
            targets=targets, thorough=thorough, color=color, depth=depth, info=info
        )
        answer = self._ask(self._look, request)
        promise = dict(zip(targets, answer.promise, strict=True))
        return Look(list(map(_sighting, answer.sightings)), [], promise, list(answer.words))

    def _frame_after(self, stamp: float) -> tuple[float, Frame] | None:
        try:
            return self._camera.frame_after(stamp)
        except InputError as error:
            raise MissionError(Code.SENSOR_LOST, str(error)) from None

    def _ask(self, client: Any, request: Any) -> Any:
        timeout = self._node.settings.mission.inference_timeout
        late = MissionError(Code.PERCEPTION_FAILED, f"perception gave no answer in {timeout:g} s")
        self._watch.wait(lambda: client.service_is_ready() or None, timeout, lambda: late)
        response = self._watch.call(client, request, timeout, late)
        if response.error_msg:
            refused = getattr(response, "refused", False)
            code = Code.BAD_INSTRUCTION if refused else Code.PERCEPTION_FAILED
            raise MissionError(code, response.error_msg)
        return response


def _sighting(seen: Any) -> Sighting:
    routing = tuple(
        (name, round(weight, 3)) for name, weight in zip(seen.experts, seen.routing, strict=True)
    )
    verdict = Verdict(*(getattr(seen, field) for field in Verdict._fields))
    verdict = verdict._replace(routing=routing, attention=tuple(seen.attention))
    return Sighting(verdict, Box(*map(int, seen.box)), np.reshape(seen.points, (-1, 3)))
