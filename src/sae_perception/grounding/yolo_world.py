"""YOLO-World through ultralytics, which is AGPL-3.0 and so an extra."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sae_perception.errors import InputError, SetupError, first_line
from sae_perception.loading import pick_device
from sae_perception.regions import Box, Image, Region

MIN_SCORE = 0.05
"""Low, since the model checks every box afterwards."""


class YoloWorldGrounder:
    """Needs its weights and CLIP's on disk: nothing is fetched or installed while a robot runs."""

    def __init__(self, model: Any, device: str = "auto") -> None:
        """Wrap an `ultralytics.YOLOWorld`."""
        self._model, self._device = model, pick_device(device)
        self.classes: tuple[str, ...] = ()

    @classmethod
    def load(cls, weights: str, device: str = "auto") -> "YoloWorldGrounder":
        if find_spec("ultralytics") is None:
            raise SetupError(
                "YOLO-World needs ultralytics; install it with: pip install -e '.[yolo]'"
            )
        if not Path(weights).is_file():
            raise InputError(
                f"YOLO-World needs a weights file such as yolov8s-worldv2.pt, not {weights!r}"
            )
        if find_spec("clip") is None:
            raise SetupError(
                "YOLO-World needs CLIP; install it with: "
                "pip install git+https://github.com/ultralytics/CLIP.git"
            )
        os.environ.update(YOLO_AUTOINSTALL="false", YOLO_OFFLINE="true", YOLO_VERBOSE="false")
        from ultralytics import YOLOWorld
        from ultralytics.utils import WEIGHTS_DIR

        if not (clip_weights := WEIGHTS_DIR / "clip/ViT-B-32.pt").is_file():
            raise SetupError(
                f"YOLO-World needs CLIP's ViT-B/32 weights; put them at {clip_weights.absolute()}"
            )
        try:
            return cls(YOLOWorld(weights), device)
        except Exception as error:
            raise InputError(f"cannot load {weights}: {first_line(error)}") from error

    def propose(
        self, image: Image, nouns: Sequence[str], points: NDArray[np.floating] | None = None
    ) -> list[Region]:
        if (wanted := tuple(dict.fromkeys(nouns))) != self.classes:
            self._model.set_classes(list(wanted))  # loads CLIP anew, so only on a change
            self.classes = wanted
        bgr = np.ascontiguousarray(image[..., ::-1])  # ultralytics takes arrays as BGR
        [result] = self._model.predict(
            bgr, conf=MIN_SCORE, max_det=30, device=self._device, verbose=False
        )
        return [
            Region(Box.clipped(corners, image.shape), wanted[int(label)], score)
            for *corners, score, label in result.boxes.data.tolist()
            if corners[2] > corners[0] and corners[3] > corners[1]
        ]
