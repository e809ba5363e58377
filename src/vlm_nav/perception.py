"""The models behind the robot: an instruction to a plan, and a frame to placed targets."""

from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path

from sae_perception.finder import Finder
from sae_perception.grounding import Grounder
from sae_perception.hub import DETR_MODEL
from sae_perception.published import PublishedFinder
from sae_perception.stages import stage
from sae_perception.vlm import Vlm
from sae_perception.words import Words
from vlm_nav.camera import Frame
from vlm_nav.language.planner import Planner
from vlm_nav.language.step import Step
from vlm_nav.projection import NoDepth, object_surface
from vlm_nav.settings import Settings
from vlm_nav.sighting import Look, Sighting


class Perception:
    """Loads the grounder on the first look, which planning alone does not need."""

    def __init__(self, settings: Settings) -> None:
        self._chosen = chosen = settings.perception
        self.vlm = Vlm.load(chosen.model_name, chosen.device, chosen.precision)
        self._words = Words()
        self.planner = Planner(self.vlm, self._words, chosen.adviser)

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
        kind = Finder if self._chosen.pipeline == "full" else PublishedFinder
        guided = self._chosen.guided and self._chosen.pipeline != "paper-no-sae"
        return kind(self.vlm, self._grounder(), self._words, calibration, guided)

    @stage("plan")
    def plan(self, instruction: str) -> list[Step]:
        return self.planner.plan(instruction)

    def look(self, frame: Frame, targets: Sequence[str], thorough: bool = False) -> Look:
        """`thorough` finds every one of each target, not just the first."""
        found = self.finder.search(frame.color, targets, frame.points, thorough)
        look, surfaces = Look([], [], found.promise, found.words), {}
        for box, verdict in found.verdicts:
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
