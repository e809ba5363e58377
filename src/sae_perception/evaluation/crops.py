"""Labelled evidence on regions, from which the robot's judgement of a crop is fitted."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sae_perception.categories import paint_categories
from sae_perception.errors import ModelError
from sae_perception.evaluation.coco import Sample
from sae_perception.evaluation.run import Run
from sae_perception.examiner import Examiner
from sae_perception.images import opened
from sae_perception.regions import Box, Image, Region
from sae_perception.signals import Signals, joined, rows_of
from sae_perception.vocabulary import FLOOR, PART, WALL

SMALLEST, SAME, OTHER = 32, 0.5, 0.2
"""Pixels across; and the overlaps from which a region is a labelled object, or is clearly not."""


def measure_crops(
    run: Run, examiner: Examiner, samples: Sequence[Sample], settings: object
) -> tuple[Signals, NDArray[np.bool_]]:
    """Each region is tried as its true class, and as those that it is likeliest mistaken for."""
    names = sorted({name for sample in samples for name, _ in sample.boxes} - {WALL, FLOOR, PART})

    def work(some: list[Sample], images: list[Image]) -> list[Any]:
        return [_examined(run, examiner, some[0], images[0], names)]

    parts = run.each_image("crops", samples, work, 1, lambda s: (s.boxes, names, settings))
    signals = joined(list(parts.values()))
    return signals, signals.pop("real").numpy()


def _examined(
    run: Run, examiner: Examiner, sample: Sample, image: Image, names: list[str]
) -> Signals:
    vlm, detector, random = run.models.vlm, run.models.detector, np.random.default_rng(sample.id)
    with opened(sample.path) as stored:
        scale = max(image.shape) / max(stored.size)  # a large image has been shrunk
    labelled = []
    for name, (x, y, width, height) in sample.boxes:
        with suppress(ModelError):  # it lies outside the image
            corners = [scale * edge for edge in (x, y, x + width, y + height)]
            labelled.append((name, Box.clipped(corners, image.shape)))
    detected = detector.detect(image).regions
    # Regions without a label stand for depth clusters: objects, and now and then nothing at all.
    anywhere = np.sort(random.uniform(size=(2, 2)), axis=0) * image.shape[1::-1]
    unlabelled = [Region(box) for _, box in labelled if box.area >= SMALLEST**2]
    unlabelled += [Region(Box.clipped(anywhere.ravel().tolist(), image.shape))] * (
        random.random() < 0.3
    )
    first_tokens, parts = [vlm.continuation(name)[0] for name in names], []
    for pool in ([region for region in detected if region.box.area >= SMALLEST**2], unlabelled):
        if not pool:
            continue
        region = pool[random.integers(len(pool))]
        overlap = dict.fromkeys(names, 0.0)
        for name, box in (one for one in labelled if one[0] in overlap):
            inside = box.shared_area(region.box) > 0.8 * region.box.area
            overlap[name] = max(overlap[name], box.iou(region.box), OTHER * inside)
        nouns = [
            n for n in names if overlap[n] >= SAME or examiner.detected(region, n, detector.classes)
        ]

        def with_rivals(log_probs: Tensor, nouns: list[str] = nouns) -> list[str]:
            ranked = [names[n] for n in log_probs[first_tokens].argsort(descending=True)]
            rivals = [name for name in ranked if name not in nouns]
            nouns += dict.fromkeys(rivals[:1] + random.permutation(rivals[1:12])[:2].tolist())
            return nouns

        categories = paint_categories(image.shape, [*detected, region])
        signals = examiner.examine(image, categories, region, detector.classes, with_rivals).signals
        shares = torch.tensor([overlap[noun] for noun in nouns])
        parts.append(
            rows_of(signals | {"real": shares >= SAME}, (shares >= SAME) | (shares < OTHER))
        )
    return joined(parts)
