"""How each family of models lays its image tokens over a picture."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sae_perception.errors import InputError

Patches = NDArray[np.float64]
"""Each token's x0, y0, x1, y1, as shares of the image's sides. Padding lies outside 0 to 1."""


class Llava:
    """One square: the image's centre or, if the processor pads, all of it."""

    def __init__(self, model: Any, processor: Any, tiles: bool) -> None:
        self.model, self.images = model, processor.image_processor
        self.options: dict[str, Any] = {}
        """For the processor."""

    def features(self, inputs: Mapping[str, Tensor]) -> Tensor:
        """One row for each image token of a single image."""
        output = self.model.get_image_features(inputs["pixel_values"], return_dict=True)
        return torch.cat(list(output.pooler_output))

    def patches(self, height: int, width: int, inputs: Mapping[str, Tensor]) -> Patches:
        side = inputs["pixel_values"].shape[-1]
        edge = (max if self.images.do_pad else min)(height, width)
        seen = edge * side / (self.images.size["shortest_edge"] or side)
        count = side // self.model.config.vision_config.patch_size
        return np.asarray((grid_patches(count, count) - 0.5) * seen / ([width, height] * 2) + 0.5)

    def positions(self, inputs: Mapping[str, Tensor]) -> Tensor:
        """(axes, tokens): the rotary position of each token of a single prompt."""
        return torch.arange(inputs["input_ids"].shape[1])[None]


class SmolVlm(Llava):
    """The whole image squashed to a square; with `tiles`, after the tiles of an enlarged copy."""

    def __init__(self, model: Any, processor: Any, tiles: bool) -> None:
        super().__init__(model, processor, tiles)
        self.options = {} if tiles else {"do_image_splitting": False, "do_resize": False}
        self._side = round(processor.image_seq_len**0.5)

    def patches(self, height: int, width: int, inputs: Mapping[str, Tensor]) -> Patches:
        tile = grid_patches(self._side, self._side)
        if inputs["pixel_values"].shape[1] == 1:
            return tile
        _, rows, columns = self.images.get_number_of_image_patches(height, width, {})
        corners = np.tile(grid_patches(rows, columns)[:, :2], 2)
        return np.vstack([*(corner + tile / ([columns, rows] * 2) for corner in corners), tile])


class QwenVl(Llava):
    """A grid that follows the image's shape, with rotary positions in time, height and width."""

    def features(self, inputs: Mapping[str, Tensor]) -> Tensor:
        """Qwen3-VL's features for its first layers follow in further columns."""
        output = self.model.get_image_features(
            inputs["pixel_values"], inputs["image_grid_thw"], return_dict=True
        )
        parts = [output.pooler_output, *(getattr(output, "deepstack_features", None) or [])]
        return torch.cat([p if isinstance(p, Tensor) else torch.cat(list(p)) for p in parts], dim=1)

    def patches(self, height: int, width: int, inputs: Mapping[str, Tensor]) -> Patches:
        return grid_patches(*(inputs["image_grid_thw"][0, 1:] // self.images.merge_size).tolist())

    def positions(self, inputs: Mapping[str, Tensor]) -> Tensor:
        names = ("input_ids", "mm_token_type_ids", "image_grid_thw")
        positions: Tensor = self.model.model.get_rope_index(**{n: inputs[n] for n in names})[0]
        return positions[:, 0].cpu()


FAMILIES = {
    "llava": Llava,
    "smolvlm": SmolVlm,
    "idefics3": SmolVlm,
    "qwen2_vl": QwenVl,
    "qwen2_5_vl": QwenVl,
    "qwen3_vl": QwenVl,
}


def family_of(model_type: object) -> type[Llava]:
    if model_type not in FAMILIES:
        raise InputError(f"unsupported model type {model_type!r}; use {', '.join(FAMILIES)}")
    return FAMILIES[str(model_type)]


def grid_patches(rows: int, columns: int) -> Patches:
    y, x = np.mgrid[:rows, :columns].reshape(2, -1)
    return np.asarray(np.c_[x, y, x + 1, y + 1] / ([columns, rows] * 2))
