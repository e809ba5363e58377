"""The models behind the robot: an instruction to a plan, and a frame to placed targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from sae_perception.finder import Finder
from sae_perception.grounding import Grounder
from sae_perception.hub import DETR_MODEL, SMALL_MODEL
from sae_perception.regions import Box
from sae_perception.stages import stage
from sae_perception.verdict import ACCEPT, Verdict
from sae_perception.vlm import Vlm
from sae_perception.words import Words
from vlm_nav.camera import Frame
from vlm_nav.planning import Planner
from vlm_nav.projection import NoDepth, object_surface
from vlm_nav.settings import Settings
from vlm_nav.sighting import Sighting


@dataclass(frozen=True)
class Look:
    sightings: list[Sighting]
    """The most confident first."""
    unplaced: list[tuple[Box, Verdict, str]]
    """Regions without usable depth, and why."""

    def answer(self, target: str) -> dict[str, Any]:
        """What `vlm-nav locate` says of one target."""
        answer = {"label": target, "found": False, "confidence": 0.0, "box": None, "position": None}
        best = next((seen for seen in self.sightings if seen.verdict.target == target), None)
        if best and best.verdict.confidence >= ACCEPT:
            return answer | {
                "found": True,
                "confidence": round(best.verdict.confidence, 3),
                "box": list(best.box),
                "position": best.position,
                "reason": f"the model calls it {best.verdict.name!r}",
                "evidence": best.verdict._asdict(),
            }
        for box, verdict, why in self.unplaced:
            if verdict.target == target and verdict.confidence >= ACCEPT:
                seen = {"confidence": round(verdict.confidence, 3), "box": list(box)}
                return answer | seen | {"reason": why}
        if best is None:
            return answer | {
                "reason": "no depth" if self.unplaced else "nothing in view could be it"
            }
        reason = f"the model calls the nearest match {best.verdict.name!r}"
        return answer | {"confidence": round(best.verdict.confidence, 3), "reason": reason}


class Perception:
    """Loads the grounder on the first look, which planning alone does not need."""

    def __init__(self, settings: Settings) -> None:
        self._chosen = chosen = settings.perception
        self.vlm = Vlm.load(chosen.model or SMALL_MODEL, chosen.device, chosen.precision)
        self.planner = Planner(self.vlm)

    @classmethod
    def load(cls, settings: Settings) -> "Perception":
        """With everything loaded, so that a missing part shows at start-up."""
        perception = cls(settings)
        _ = perception.finder
        import_module("sae_perception.grounding.clusters")
        perception.planner.warm_up()
        return perception

    @cached_property
    def finder(self) -> Finder:
        calibration = Path(self._chosen.calibration) if self._chosen.calibration else None
        return Finder(self.vlm, self._grounder(), Words(), calibration, self._chosen.guided)

    @stage("plan")
    def plan(self, instruction: str) -> list[str]:
        return self.planner.plan(instruction)

    def look(self, frame: Frame, targets: Sequence[str]) -> Look:
        look = Look([], [])
        surfaces = {}
        for box, verdict in self.finder.find(frame.color, targets, frame.points):
            try:
                if box not in surfaces:
                    with stage("projection"):
                        surfaces[box] = object_surface(frame, box)
                look.sightings.append(Sighting(verdict, box, surfaces[box]))
            except NoDepth as why:
                look.unplaced.append((box, verdict, str(why)))
        return look

    def _grounder(self) -> Grounder:
        if self._chosen.grounder == "yolo-world":
            from sae_perception.grounding.yolo_world import YoloWorldGrounder

            return YoloWorldGrounder.load(self._chosen.detector, self._chosen.device)
        from sae_perception.grounding.detr import DetrGrounder

        return DetrGrounder(
            self._chosen.detector or DETR_MODEL,
            self._chosen.device,
            precision=self._chosen.precision,
        )
