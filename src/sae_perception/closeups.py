"""Views of parts of an image, for a small share of the cost of encoding each in full.

SmolVLM's encoder takes any size, but its language model understands only token grids near its
usual one. So crops are encoded small, and the features are enlarged in place of the pixels.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import interpolate

from sae_perception.categories import PADDING, CategoryMap, token_categories
from sae_perception.families import SmolVlm, grid_patches
from sae_perception.regions import Box, Image
from sae_perception.vlm import View, Vlm

GLANCE_SIZE, CROP_SIZE = 384, 320
"""Pixels: of the whole image for glances, and of one crop."""
GLANCE_SIDE = 4
MARGIN, GREY = 0.1, 127


class Closeups:
    """For any family: each crop is encoded as an image of its own."""

    def __init__(self, vlm: Vlm) -> None:
        self._vlm = vlm

    def glances(self, image: Image, boxes: Sequence[Box]) -> list[View]:
        """Good enough to rank regions by. They have no categories."""
        return [self.crop(image, np.zeros(image.shape[:2], np.int32), box) for box in boxes]

    def crop(self, image: Image, categories: CategoryMap, box: Box, in_full: bool = False) -> View:
        """`in_full` forgoes any short cut."""
        view = self._vlm.view if in_full else self._view
        window = box.grown(MARGIN, image.shape).slices
        return view(_squared(image[window], GREY), _squared(categories[window], PADDING))

    def _view(self, image: Image, categories: CategoryMap) -> View:
        return self._vlm.view(image, categories)


class QuickCloseups(Closeups):
    """For SmolVLM. All glances are cut from the features of one pass over the whole image."""

    def __init__(self, vlm: Vlm) -> None:
        super().__init__(vlm)
        ids = vlm.inputs(np.zeros((8, 8, 3), dtype=np.uint8))["input_ids"][0].tolist()
        self._token = vlm.model.config.image_token_id
        start, count = ids.index(self._token), ids.count(self._token)
        self._before, self._after, self._side = ids[:start], ids[start + count :], round(count**0.5)

    def glances(self, image: Image, boxes: Sequence[Box]) -> list[View]:
        grid, views = self._encoded(image, GLANCE_SIZE), []
        scale = np.divide(grid.shape[:1:-1], image.shape[1::-1])
        for box in boxes:
            corners = np.reshape(box.grown(MARGIN, image.shape), (2, 2)) * scale
            cells = Box.clipped(corners.ravel().tolist(), grid.shape[2:])
            part = grid[(..., *cells.slices)]
            views.append(self._tokens(part, GLANCE_SIDE, np.zeros((1, 1), dtype=np.int32)))
        return views

    def _view(self, image: Image, categories: CategoryMap) -> View:
        return self._tokens(self._encoded(image, CROP_SIZE), self._side, categories)

    @torch.inference_mode()
    def _encoded(self, image: Image, size: int) -> Tensor:
        """(1, channels, rows, columns)."""
        model, edge = self._vlm.model, {"longest_edge": size}
        pixels = self._vlm.processor.image_processor(
            [[image]],
            max_image_size=edge,
            do_image_splitting=False,
            do_resize=False,
            return_tensors="pt",
            input_data_format="channels_last",
        )["pixel_values"][0]
        hidden = model.model.vision_model(pixels.to(model.device, model.dtype)).last_hidden_state
        grid: Tensor = hidden.mT.unflatten(2, (round(hidden.shape[1] ** 0.5), -1))
        return grid

    @torch.inference_mode()
    def _tokens(self, grid: Tensor, side: int, categories: CategoryMap) -> View:
        model, patches = self._vlm.model, grid_patches(side, side)
        resized = interpolate(grid.float(), side * model.config.scale_factor, mode="bilinear")
        features = model.model.connector(resized.flatten(2).mT.contiguous().to(model.dtype))[0]
        ids = torch.tensor(self._before + [self._token] * side**2 + self._after)
        by_token = torch.from_numpy(token_categories(categories, patches))
        positions = torch.arange(len(ids))[None]
        return View(ids, positions, features.cpu(), torch.from_numpy(patches), by_token)


def closeups_for(vlm: Vlm) -> Closeups:
    return (QuickCloseups if isinstance(vlm.family, SmolVlm) and not vlm.tiles else Closeups)(vlm)


def _squared(pixels: NDArray[Any], fill: int) -> NDArray[Any]:
    """Pad to a square, as the model would otherwise squash or crop it."""
    spare = [max(pixels.shape[:2]) - side for side in pixels.shape[:2]]
    padding = [(n // 2, n - n // 2) for n in spare] + [(0, 0)] * (pixels.ndim - 2)
    return np.pad(pixels, padding, constant_values=fill)
