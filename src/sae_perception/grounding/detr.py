"""The default grounder: DETR for the classes it knows, and depth clusters for everything else."""

from collections.abc import Sequence

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from sae_perception.errors import ModelError
from sae_perception.grounding.clusters import depth_clusters
from sae_perception.hub import DETR_MODEL, model_folder
from sae_perception.loading import load_pretrained, pick_device
from sae_perception.regions import Box, Image, Region

MIN_SCORE = 0.5
SAME_OBJECT_IOU = 0.6


class DetrGrounder:
    def __init__(self, name: str = DETR_MODEL, device: str = "auto") -> None:
        place, folder = pick_device(device), model_folder(name)
        model = load_pretrained(transformers.AutoModelForObjectDetection, folder, place)
        self._model = model.to(memory_format=torch.channels_last)
        self._processor = transformers.AutoImageProcessor.from_pretrained(
            folder, size={"shortest_edge": 480, "longest_edge": 768}
        )

    def propose(
        self, image: Image, nouns: Sequence[str], points: NDArray[np.floating] | None = None
    ) -> list[Region]:
        regions: list[Region] = []
        for region in self._detect(image) + ([] if points is None else depth_clusters(points)):
            if all(region.box.iou(kept.box) < SAME_OBJECT_IOU for kept in regions):
                regions.append(region)
        return regions

    @torch.inference_mode()
    def _detect(self, image: Image) -> list[Region]:
        inputs = self._processor(image, return_tensors="pt", input_data_format="channels_last")
        output = self._model(inputs["pixel_values"].to(self._model.device, self._model.dtype))
        output.logits, output.pred_boxes = output.logits.float(), output.pred_boxes.float()
        if not output.logits.isfinite().all():
            raise ModelError("the detector's scores are not finite")
        [found] = self._processor.post_process_object_detection(
            output, MIN_SCORE, [image.shape[:2]]
        )
        names = self._model.config.id2label
        regions = [
            Region(Box.clipped(box, image.shape), names[label], score)
            for box, label, score in zip(
                *(found[key].tolist() for key in ("boxes", "labels", "scores")), strict=True
            )
        ]
        return sorted(regions, key=lambda region: -region.score)
