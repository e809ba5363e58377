"""The default grounder: DETR for the classes it knows, and depth clusters for everything else."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from sae_perception.errors import InputError, ModelError
from sae_perception.hub import DETR_MODEL, model_folder
from sae_perception.loading import fingerprint, load_pretrained, pick_device
from sae_perception.regions import Box, Image, Region

MIN_SCORE = 0.5
SAME_OBJECT_IOU = 0.6
NEVER_LEARNT = (
    *("N/A", "street sign", "hat", "shoe", "eye glasses", "plate"),
    *("mirror", "window", "desk", "door", "blender", "hair brush"),
)
"""In the checkpoint's list of labels, but COCO has no boxes of them."""


class Detections(NamedTuple):
    regions: list[Region]
    """The surest first."""
    scores: dict[str, float]
    """For every class that the detector knows, the probability of its best box, however low."""


class DetrGrounder:
    """`size` is the image's shorter side as the detector sees it; larger finds smaller things."""

    def __init__(
        self, name: str = DETR_MODEL, device: str = "auto", size: int = 480, precision: str = "auto"
    ) -> None:
        place, folder = pick_device(device), model_folder(name)
        model = load_pretrained(transformers.AutoModelForObjectDetection, folder, place, precision)
        if model.config.model_type not in ("detr", "yolos"):  # others score classes by sigmoid
            raise InputError(f"unsupported detector type {model.config.model_type!r}; use detr")
        self._model, self.fingerprint = (
            model.to(memory_format=torch.channels_last),
            fingerprint(model),
        )
        self._size = size
        self._processor = transformers.AutoImageProcessor.from_pretrained(folder, do_resize=False)
        self._labels = {
            n: name for n, name in model.config.id2label.items() if name not in NEVER_LEARNT
        }
        self.classes: tuple[str, ...] = tuple(self._labels.values())

    def propose(
        self, image: Image, nouns: Sequence[str], points: NDArray[np.floating] | None = None
    ) -> list[Region]:
        found = self.detect(image).regions
        if points is not None:
            from sae_perception.grounding.clusters import depth_clusters  # Open3D is slow to load

            found += depth_clusters(points)
        regions: list[Region] = []
        for region in found:
            if all(region.box.iou(kept.box) < SAME_OBJECT_IOU for kept in regions):
                regions.append(region)
        return regions

    @torch.inference_mode()
    def detect(self, image: Image) -> Detections:
        scale = self._size / max(min(image.shape[:2]), max(image.shape[:2]) / 1.6)
        height, width = (max(32, round(side * scale)) for side in image.shape[:2])
        pixels = self._processor(
            image,
            do_resize=True,
            size={"height": height, "width": width},
            return_tensors="pt",
            input_data_format="channels_last",
        )["pixel_values"]
        output = self._model(pixels.to(self._model.device, self._model.dtype))
        output.logits, output.pred_boxes = output.logits.float(), output.pred_boxes.float()
        if not output.logits.isfinite().all():
            raise ModelError("the detector's scores are not finite")
        [found] = self._processor.post_process_object_detection(
            output, MIN_SCORE, [image.shape[:2]]
        )
        regions = [
            Region(Box.clipped(box, image.shape), self._labels[label], score)
            for box, label, score in zip(
                *(found[key].tolist() for key in ("boxes", "labels", "scores")), strict=True
            )
            if label in self._labels
        ]
        best = output.logits[0].softmax(dim=-1).amax(dim=0).tolist()
        return Detections(
            sorted(regions, key=lambda region: -region.score),
            {name: best[n] for n, name in self._labels.items()},
        )
