"""Finds named things: a grounder proposes regions, and the model names and checks them."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sae_perception.categories import CategoryMap, paint_categories
from sae_perception.context import Context
from sae_perception.grounding import Grounder
from sae_perception.regions import Box, Image, Region
from sae_perception.verdict import ACCEPT, SURE, Verdict, confidence
from sae_perception.vlm import Vlm
from sae_perception.words import COLOURS, Words, split_colour

NAMING = "What is the main object in this image?"
NAMING_OPENING = " The main object in this image is a"
MAX_REGIONS, MAX_PER_LABEL = 16, 3
CHECKS_PER_TARGET = 2
"""Regions that get the full check on the detector's word, and again on the model's."""
GLANCE_SIZE = 256
"""Pixels. The model cannot name a crop this small, but it can rank crops, five times as fast."""
UNLIKELY, UNLIKELY_SYNONYM = -7.0, -5.5
"""Log-probabilities below which differences are noise."""
GREY = 127


class Finder:
    def __init__(self, vlm: Vlm, grounder: Grounder, words: Words) -> None:
        self._vlm, self._grounder, self._words = vlm, grounder, words
        self._blank_likelihood = lru_cache(maxsize=1024)(self._likelihood_when_blank)

    def find(
        self,
        image: Image,
        targets: Sequence[str],
        points: NDArray[np.floating] | None = None,
    ) -> list[tuple[Box, Verdict]]:
        """A verdict on each region that was checked for each target, the most confident first.

        `points` is the image's organised point cloud, if there is one; see `Grounder.propose`.
        """
        nouns = [split_colour(target)[1] for target in targets]
        regions = self._grounder.propose(image, nouns, points)
        categories = paint_categories(image.shape, regions)
        found: list[tuple[Box, Verdict]] = []
        checked: set[Region] = set()

        def open_targets() -> list[str]:
            return [
                t for t in targets if all(v.target != t or v.confidence < SURE for _, v in found)
            ]

        def check(queues: dict[str, list[Region]]) -> None:
            for target, queue in queues.items():
                for region in queue:
                    if region not in checked and target in open_targets():
                        checked.add(region)
                        verdicts = self._check(image, categories, region, targets, nouns)
                        found.extend((region.box, verdict) for verdict in verdicts)

        check({target: self._detections(regions, target) for target in targets})
        others = _varied([region for region in regions if region not in checked])
        check(self._likeliest(image, categories, others, open_targets()))
        kept = [one for one in found if not any(_explains(other, one) for other in found)]
        return sorted(kept, key=lambda one: -one[1].confidence)

    def warm_up(self) -> None:
        """Do now the work that the first `find` would otherwise add."""
        _ = self._blank

    def _detections(self, regions: list[Region], target: str) -> list[Region]:
        colour, noun = split_colour(target)
        named = [region for region in regions if self._detected(region, noun) > 0.5]
        # The detector knows no colours, so more of its boxes must be looked at.
        return named[: CHECKS_PER_TARGET * (3 if colour else 1)]

    def _likeliest(
        self, image: Image, categories: CategoryMap, regions: list[Region], targets: list[str]
    ) -> dict[str, list[Region]]:
        if len(regions) <= CHECKS_PER_TARGET or not targets:
            return dict.fromkeys(targets, regions)
        asked = self._naming(self._see(image, categories, regions, GLANCE_SIZE))
        pairs = [(row, target) for target in targets for row in range(len(regions))]
        scores = np.reshape(self._vlm.likelihood(asked, pairs), (len(targets), -1))
        best = np.argsort(-scores, axis=1)[:, : CHECKS_PER_TARGET + len(regions) // 8]
        return {t: [regions[row] for row in rows] for t, rows in zip(targets, best, strict=True)}

    def _check(
        self,
        image: Image,
        categories: CategoryMap,
        region: Region,
        targets: Sequence[str],
        nouns: Sequence[str],
    ) -> list[Verdict]:
        vlm, seen = self._vlm, self._see(image, categories, [region])
        asked = self._naming(seen)
        [name] = vlm.answer(asked, max_tokens=5, stop=".,")
        phrases = nouns if list(targets) == nouns else [*nouns, *targets]
        likelihoods = (
            np.reshape(vlm.likelihood(asked, [(0, phrase) for phrase in phrases]), (-1, len(nouns)))
            .max(axis=0)
            .tolist()
        )
        checks = vlm.yes_probability(vlm.ask(seen, [(0, f"Is this a {noun}?") for noun in nouns]))
        cut_off = region.box.x0 <= 2 or region.box.x1 >= image.shape[1] - 2
        verdicts = []
        for target, noun, likelihood, check in zip(
            targets, nouns, likelihoods, checks, strict=True
        ):
            agreement = self._words.agreement(name.text, noun)
            detected = self._detected(region, noun)
            # A model that prefers a synonym finds the user's word unlikely, which means nothing.
            likelihood = max(likelihood, UNLIKELY_SYNONYM if agreement > 0.5 else UNLIKELY)
            lift = likelihood - max(self._blank_likelihood(noun), UNLIKELY)
            score = confidence(
                lift, agreement, check, detected, name.log_prob - likelihood, cut_off
            )
            if target != noun and score > 0.1:
                score *= self._colour_fit(seen, *split_colour(target))
            verdicts.append(
                Verdict(
                    target, name.text, score, lift, agreement, check, detected, name.reliability
                )
            )
        return verdicts

    def _colour_fit(self, seen: Context, colour: str, noun: str) -> float:
        """The colour's probability against that of the likeliest colour."""
        asked = self._vlm.ask(seen, [(0, f"What color is the {noun}?")], f" The {noun} is")
        scores = self._vlm.likelihood(asked, [(0, option) for option in COLOURS])
        return float(np.exp(scores[COLOURS.index(colour)] - max(scores)))

    def _detected(self, region: Region, noun: str) -> float:
        return region.score * self._words.agreement(region.label, noun)

    def _see(
        self, image: Image, categories: CategoryMap, regions: list[Region], size: int | None = None
    ) -> Context:
        windows = [region.box.grown(0.1, image.shape).slices for region in regions]
        crops = [_squared(image[window], GREY) for window in windows]
        # Padding is a category of its own.
        return self._vlm.see(crops, [_squared(categories[w] + 1, 0) for w in windows], size)

    def _naming(self, seen: Context) -> Context:
        return self._vlm.ask(seen, [(row, NAMING) for row in range(len(seen.mask))], NAMING_OPENING)

    @cached_property
    def _blank(self) -> Context:
        grey = np.full((64, 64, 3), GREY, dtype=np.uint8)
        return self._naming(self._vlm.see([grey], [np.zeros((64, 64), dtype=np.int32)]))

    def _likelihood_when_blank(self, noun: str) -> float:
        return self._vlm.likelihood(self._blank, [(0, noun)])[0]


def _varied(regions: list[Region]) -> list[Region]:
    """The largest regions, without letting a shelf of books crowd out all else."""
    counts: Counter[str] = Counter()
    kept = []
    for region in sorted(regions, key=lambda region: -region.box.area):
        counts[region.label] += 1
        if not region.label or counts[region.label] <= MAX_PER_LABEL:
            kept.append(region)
    return kept[:MAX_REGIONS]


def _explains(real: tuple[Box, Verdict], echo: tuple[Box, Verdict]) -> bool:
    """Whether a crop passes for the target only because the real one shows in it."""
    (box, first), (other, second) = real, echo
    if first.target != second.target or first.confidence < max(ACCEPT, second.confidence - 0.1):
        return False
    shared = box.shared_area(other.grown(0.1, (10**6, 10**6)))
    if first.detector_score > 0.9 and not second.detector_score:
        return shared > 0
    within = box.area < 0.4 * other.area and shared > 0.6 * box.area
    return within and first.detector_score >= second.detector_score


def _squared(pixels: NDArray[Any], fill: int) -> NDArray[Any]:
    """Pad to a square, as the model would otherwise squash it."""
    spare = [max(pixels.shape[:2]) - side for side in pixels.shape[:2]]
    padding = [(n // 2, n - n // 2) for n in spare] + [(0, 0)] * (pixels.ndim - 2)
    return np.pad(pixels, padding, constant_values=fill)
