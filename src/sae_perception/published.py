"""The published robot's way to find a target, as the baseline: name it, and take the first box."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sae_perception.decoding.builtin import generate
from sae_perception.finder import Finder, Findings, varied
from sae_perception.regions import Image
from sae_perception.stages import stage
from sae_perception.verdict import Verdict
from sae_perception.words import split_attributes

TOKENS = 32


def describing(instruction: str) -> str:
    return f"A robot is told: {instruction}. Describe what you see, naming any target."


class PublishedFinder(Finder):
    """The model describes the scene, and the grounder boxes each target that it names.

    Where the detector has no box for it, the region that a glance favours stands in for an
    open-vocabulary detector's. Nothing is checked.
    """

    def search(
        self,
        image: Image,
        targets: Sequence[str],
        points: NDArray[np.floating] | None = None,
        thorough: bool = False,
    ) -> Findings:
        vlm, (regions, categories) = self._vlm, self._proposed(image, targets, points)
        with stage("describe"):
            question = vlm.question(describing(f"go to the {', then the '.join(targets)}"))
            seen = vlm.see([vlm.view(image, categories)])
            text = vlm.text(generate(vlm, seen, [question], TOKENS, self.guidance)[0]).lower()
        queues, promise, words = self._likeliest(image, varied(regions), list(targets))
        verdicts = [
            (region.box, Verdict(target, target, 1.0, agreement=1.0, detector_score=region.score))
            for target in targets
            if split_attributes(target)[1] in text
            for region in (self._detections(regions, target) or queues.get(target, []))[:1]
        ]
        return Findings(verdicts, promise, words)
