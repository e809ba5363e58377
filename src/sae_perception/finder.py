"""Finds named things: a grounder proposes regions, and the model names and checks them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from sae_perception.calibration import Calibration
from sae_perception.categories import CategoryMap, paint_categories
from sae_perception.errors import InputError
from sae_perception.examiner import Examiner, evidence
from sae_perception.grounding import Grounder
from sae_perception.regions import Box, Image, Region
from sae_perception.stages import stage
from sae_perception.verdict import ACCEPT, DOUBT, Verdict
from sae_perception.vlm import Vlm
from sae_perception.words import Words, split_attributes

MAX_REGIONS, MAX_PER_LABEL = 16, 3
CHECKS_PER_TARGET = 2
"""Regions that get the full check on the detector's word, and again on the model's."""
WORTH_A_CHECK = 0.6
"""The lift at a glance from which a region gets the full check."""
UNSUPPORTED = 0.4
"""From here a crop is checked again in full, though neither its name nor the detector agrees."""
CONTRADICTED = 0.5
"""The most for a region that the model calls something else: worth a better view, and no more."""
ENOUGH = 0.7
"""The confidence that settles a target: no closer check is made, and no other region is."""


class Findings(NamedTuple):
    verdicts: list[tuple[Box, Verdict]]
    promise: dict[str, float]
    """For each target, half its lift at a glance at the whole scene, from 0 to 3."""
    words: list[str]
    """The first tokens of what the regions might be called; empty if no glance was needed."""


class Finder:
    """Needs a calibration for its model: the shipped one, or one from `sae calibrate`."""

    def __init__(
        self,
        vlm: Vlm,
        grounder: Grounder,
        words: Words,
        calibration: Path | None = None,
        guided: bool = True,
    ) -> None:
        if not (
            found := Calibration.find({"model": vlm.identity, "segmenter": "boxes"}, calibration)
        ):
            raise InputError("this model has no calibration; make one with `sae calibrate`")
        self.guidance = replace(found.guidance, strength=found.strength * guided)
        self.grounder, self.calibration, self._vlm = grounder, found, vlm
        self._examiner = Examiner(vlm, words, self.guidance, found.fusions)

    def find(
        self,
        image: Image,
        targets: Sequence[str],
        points: NDArray[np.floating] | None = None,
    ) -> list[tuple[Box, Verdict]]:
        """A verdict on each region that was checked for each target, the most confident first.

        `points` is the image's organised point cloud, if there is one; see `Grounder.propose`.
        """
        return self.search(image, targets, points).verdicts

    def search(
        self,
        image: Image,
        targets: Sequence[str],
        points: NDArray[np.floating] | None = None,
        thorough: bool = False,
    ) -> Findings:
        """As `find`, with what else the look showed. `thorough` goes on after a target is found."""
        regions, categories = self._proposed(image, targets, points)
        found: list[tuple[Box, Verdict]] = []
        checked: set[Region] = set()

        def open_targets() -> list[str]:
            settled = {v.target for _, v in found if v.confidence >= ENOUGH and not thorough}
            return [target for target in targets if target not in settled]

        def check(queues: dict[str, list[Region]]) -> None:
            for target, queue in queues.items():
                for region in queue:
                    if region not in checked and target in open_targets():
                        checked.add(region)
                        verdicts = self._check(image, categories, region, targets)
                        found.extend((region.box, verdict) for verdict in verdicts)

        check({target: self._detections(regions, target) for target in targets})
        others = varied([region for region in regions if region not in checked])
        queues, promise, words = self._likeliest(image, others, open_targets())
        check(queues)
        kept = [one for one in found if not any(_explains(other, one) for other in found)]
        named = [verdict.name.lower().split()[-1] for _, verdict in found if verdict.name and words]
        return Findings(sorted(kept, key=lambda one: -one[1].confidence), promise, named + words)

    @stage("grounder")
    def _proposed(
        self, image: Image, targets: Sequence[str], points: NDArray[np.floating] | None
    ) -> tuple[list[Region], CategoryMap]:
        regions = self.grounder.propose(image, [split_attributes(t)[1] for t in targets], points)
        return regions, paint_categories(image.shape, regions)

    def _detections(self, regions: list[Region], target: str) -> list[Region]:
        attributes, noun = split_attributes(target)
        named = [r for r in regions if self._examiner.detected(r, noun, self.grounder.classes)]
        # The detector knows no colours, so more of its boxes must be looked at.
        return named[: CHECKS_PER_TARGET * (3 if attributes else 1)]

    @stage("glance")
    def _likeliest(
        self, image: Image, regions: list[Region], targets: list[str]
    ) -> tuple[dict[str, list[Region]], dict[str, float], list[str]]:
        """Each target's regions to check, then `promise` and `words` as in `Findings`."""
        if not regions or not targets:
            return {}, {}, []
        nouns = [split_attributes(target)[1] for target in targets]
        boxes = [*(region.box for region in regions), Box(0, 0, *image.shape[1::-1])]
        lifts, words = self._examiner.glance(image, boxes, nouns)
        best = lifts[:, :-1].topk(min(len(regions), CHECKS_PER_TARGET + len(regions) // 8))
        queues = {
            target: [regions[n] for n in rows[lift >= WORTH_A_CHECK]]
            for target, lift, rows in zip(targets, *best, strict=True)
        }
        return (
            queues,
            dict(zip(targets, (lifts[:, -1] / 2).clamp(0, 3).tolist(), strict=True)),
            words,
        )

    @stage("check")
    def _check(
        self, image: Image, categories: CategoryMap, region: Region, targets: Sequence[str]
    ) -> list[Verdict]:
        attributes, nouns = zip(*map(split_attributes, targets), strict=True)
        for in_full in (False, True):
            name, signals, seen, attention = self._examiner.examine(
                image, categories, region, self.grounder.classes, targets, in_full
            )
            confidence = self.calibration.region(evidence(signals)).sigmoid()
            supported = (signals["agreement"] + signals["detected"] > 0) | (
                confidence >= UNSUPPORTED
            )
            if self._vlm.woven:  # it was trained on quick crops, so a second try seldom helps
                supported = signals["agreement"] * signals["detected"] > 0
            if not (supported & (confidence >= DOUBT) & (confidence < ENOUGH)).any():
                break
        confidence = confidence.where(signals["agreement"] > 0, confidence.clamp(max=CONTRADICTED))
        fit = torch.ones_like(confidence)
        for n, noun in enumerate(nouns):
            for attribute in attributes[n] if confidence[n] > 0.1 else ():
                fit[n] *= self._examiner.attribute_fit(seen, attribute, noun)
        columns = (
            *(confidence * fit, signals["lift"], signals["agreement"], signals["check"].sigmoid()),
            *(signals["detected"], signals["reliability"], fit),
        )
        rows = zip(targets, *(column.tolist() for column in columns), strict=True)
        routing = tuple(self._vlm.routing.items())
        return [
            Verdict(target, name, *evidence)._replace(routing=routing, attention=attention)
            for target, *evidence in rows
        ]


def varied(regions: list[Region]) -> list[Region]:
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
