"""Tells checked decoding which objects are in a batch of images."""

from collections.abc import Collection, Sequence

import torch

from sae_perception.calibration import Fusions
from sae_perception.context import Context
from sae_perception.models import Models
from sae_perception.nouns import Noun, lookalikes
from sae_perception.questions import with_article
from sae_perception.scene import Scene

KEEP = 0.95
"""The probability from which an object that the detector has a class for may be named."""
KEEP_UNGROUNDED = 0.8
"""The same for other nouns. There the model is the only judge, and few score as high."""
DETECTOR_SURE, KEEP_BACKED = 0.97, 0.7
"""When the detector is this sure, that probability will do: the model misses small things."""
HINT = 0.9
"""The detector's score from which an object is worth pointing out."""


class ObjectJudge:
    """When `describing`, it also points out what is there, and is stricter about words."""

    def __init__(
        self,
        models: Models,
        fusions: Fusions,
        scenes: Sequence[Scene],
        seen: Context,
        describing: bool = False,
    ) -> None:
        self._describing = describing
        self._models, self._fusions, self._scenes, self._seen = models, fusions, scenes, seen
        self._words, self._classes = models.words, models.detector.classes
        self._unsaid: list[dict[str, set[int]]] = [{} for _ in scenes]

    def hinted(self, prompts: Sequence[str]) -> list[str]:
        """Each prompt, after the objects that both the detector and the model are sure of."""
        names = [
            (row, name)
            for row, scene in enumerate(self._scenes)
            for name in sorted(self._classes, key=scene.detected.__getitem__, reverse=True)
            if self._describing and scene.detected[name] >= HINT
        ]
        for (row, name), sure in zip(names, self.holds(names), strict=True):
            if sure:
                spell, head = self._models.vlm.continuation, name.split()[-1]
                short = head if self._words.class_of(head, self._classes) == name else name
                self._unsaid[row][name] = {spell(form)[0] for form in (name, short, f"{short}s")}
        hints = (" and ".join(map(with_article, sure)) for sure in self._unsaid)
        return [f"I can see {h}. " * bool(h) + text for h, text in zip(hints, prompts, strict=True)]

    def claims(self, text: str) -> list[Noun]:
        """Nouns are found by rules that can err, so whatever could name a class is checked too."""
        things = self._models.things_in(text)
        if not self._describing:
            return things
        named = [thing for thing in things if self._words.class_of(thing.name, self._classes)]
        others = [
            word
            for word in lookalikes(text, things)
            if self._words.could_name(word.name, self._classes)
            and not any(noun.start <= word.start < noun.end for noun in named)
        ]
        return sorted(things + others, key=lambda noun: noun.start)

    def holds(self, names: list[tuple[int, str]]) -> list[bool]:
        if not names:
            return []
        for row, name in names:
            self._unsaid[row].pop(self._words.class_of(name, self._classes), None)
        signals = self._models.asked(self._scenes, self._seen, names)
        least = torch.where(signals["known"], KEEP, KEEP_UNGROUNDED)
        least[signals["detector"].sigmoid() >= DETECTOR_SURE] = KEEP_BACKED
        return list((self._fusions.probability("proposed", signals) >= least).tolist())

    def unsaid(self, row: int) -> Collection[int]:
        return set().union(*self._unsaid[row].values())
