"""The models that the guard works with, and what they make of an image."""

from collections.abc import Sequence
from dataclasses import dataclass

from sae_perception.context import Context
from sae_perception.grounding.detr import DetrGrounder
from sae_perception.hub import DETR_MODEL, SMALL_MODEL
from sae_perception.nouns import Noun, nouns_in
from sae_perception.regions import Image
from sae_perception.scene import Scene
from sae_perception.segmenters import Segmenter, load_segmenter
from sae_perception.signals import Signals, grounding, when_asked
from sae_perception.vlm import Vlm
from sae_perception.words import Words

DETECTOR_SIZE = 640


@dataclass(frozen=True)
class Models:
    vlm: Vlm
    detector: DetrGrounder
    segmenter: Segmenter
    words: Words
    segmenter_name: str

    @classmethod
    def load(
        cls,
        model: str | Vlm = SMALL_MODEL,
        *,
        detector: str = DETR_MODEL,
        segmenter: str = "boxes",
        device: str = "auto",
        precision: str = "auto",
        tiles: bool = False,
    ) -> "Models":
        segment = load_segmenter(segmenter, device)
        vlm = model if isinstance(model, Vlm) else Vlm.load(model, device, precision, tiles)
        detr = DetrGrounder(detector, str(vlm.model.device), DETECTOR_SIZE, precision)
        return cls(vlm, detr, segment, Words(), segmenter)

    @property
    def identity(self) -> dict[str, str]:
        """What a calibration holds for."""
        return {
            "model": self.vlm.identity,
            "detector": self.detector.fingerprint,
            "segmenter": self.segmenter_name,
        }

    def scene(self, image: Image) -> Scene:
        regions, scores = self.detector.detect(image)
        categories = self.segmenter(image, regions)
        return Scene(self.vlm.view(image, categories), scores, image, categories)

    def things_in(self, text: str) -> list[Noun]:
        """The nouns of a text that name something that can be seen."""
        classes = self.detector.classes
        return [noun for noun in nouns_in(text, classes) if self.words.is_thing(noun.name, classes)]

    def asked(
        self,
        scenes: Sequence[Scene],
        seen: Context,
        nouns: Sequence[tuple[int, str]],
        maps: range | None = None,
    ) -> Signals:
        """What the model and the detector make of each noun, in its row of `scenes` and `seen`."""
        detected = [(scenes[row].detected, noun) for row, noun in nouns]
        return when_asked(self.vlm, seen, nouns, maps) | grounding(
            self.words, self.detector.classes, detected
        )

    def batch_size(self, new_tokens: int, rows_per_image: int = 1) -> int:
        """How many images to decode together, within a bound on memory."""
        return max(1, self.vlm.rows_at_once(self.vlm.longest_view + new_tokens) // rows_per_image)
