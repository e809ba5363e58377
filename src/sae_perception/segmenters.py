"""Where SAE's category map comes from: a detector's boxes, Mask2Former or mmsegmentation."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
import transformers

from sae_perception.categories import CategoryMap, paint_categories
from sae_perception.errors import InputError, SetupError, first_line
from sae_perception.hub import MASK2FORMER_MODEL, model_folder
from sae_perception.loading import load_pretrained, pick_device
from sae_perception.regions import Image, Region


class Segmenter(Protocol):
    def __call__(self, image: Image, detected: Sequence[Region]) -> CategoryMap: ...


def load_segmenter(choice: str, device: str = "auto") -> Segmenter:
    """`choice` is boxes, mask2former, mask2former:NAME or mmseg:CONFIG,CHECKPOINT."""
    kind, _, argument = choice.partition(":")
    if choice == "boxes":
        return from_boxes
    if kind == "mask2former":
        return Mask2Former.load(argument or MASK2FORMER_MODEL, device)
    if kind == "mmseg":
        return Mmseg.load(*argument.partition(",")[::2], device)
    raise InputError(
        f"unknown segmenter {choice!r}; use boxes, mask2former[:NAME] or mmseg:CONFIG,CHECKPOINT"
    )


def from_boxes(image: Image, detected: Sequence[Region]) -> CategoryMap:
    return paint_categories(image.shape, detected)


class Mask2Former:
    """Panoptic segments merged to their classes."""

    def __init__(self, model: Any, processor: Any) -> None:
        self._model, self._processor = model, processor

    @classmethod
    def load(cls, name: str, device: str) -> "Mask2Former":
        folder, kind = model_folder(name), transformers.AutoModelForUniversalSegmentation
        model = load_pretrained(kind, folder, pick_device(device), "float32")
        return cls(model, transformers.AutoImageProcessor.from_pretrained(folder))

    @torch.inference_mode()
    def __call__(self, image: Image, detected: Sequence[Region]) -> CategoryMap:
        inputs = self._processor(image, return_tensors="pt", input_data_format="channels_last")
        [found] = self._processor.post_process_panoptic_segmentation(
            self._model(**inputs.to(self._model.device)),
            label_ids_to_fuse=set(),
            target_sizes=[image.shape[:2]],
        )
        segments = found["segmentation"].cpu().numpy()
        categories = np.zeros(image.shape[:2], dtype=np.int32)
        for segment in found["segments_info"]:
            categories[segments == segment["id"]] = segment["label_id"] + 1
        return categories


class Mmseg:
    def __init__(self, model: Any) -> None:
        self._model = model

    @classmethod
    def load(cls, config: str, checkpoint: str, device: str) -> "Mmseg":
        try:
            from mmseg.apis import init_model
        except (ImportError, AssertionError) as error:  # it asserts its companions' versions
            raise SetupError(
                f"mmsegmentation is missing or its versions do not match ({first_line(error)}); "
                "install the `mmseg` extra, or choose another segmenter"
            ) from None
        if not (Path(config).is_file() and Path(checkpoint).is_file()):
            raise InputError("mmseg takes two files, as mmseg:CONFIG,CHECKPOINT")
        try:
            return cls(init_model(config, checkpoint, str(pick_device(device))))
        except Exception as error:
            raise InputError(f"mmsegmentation cannot load {config}: {first_line(error)}") from error

    def __call__(self, image: Image, detected: Sequence[Region]) -> CategoryMap:
        from mmseg.apis import inference_model

        found = inference_model(self._model, np.ascontiguousarray(image[..., ::-1]))  # takes BGR
        return np.asarray(found.pred_sem_seg.data[0].cpu().numpy() + 1, dtype=np.int32)
