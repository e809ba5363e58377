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

OVERVIEW_SIZE, GLANCE_SIZE, CROP_SIZE = 384, 128, 320
"""Pixels: of the whole image for glances, of one glance as experts see it, and of one crop."""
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
        return self._vlm.view(_cut(image, box, GREY), _cut(categories, box, PADDING))


class QuickCloseups(Closeups):
    """For SmolVLM. All glances are cut from the features of one pass over the whole image.

    A woven model's experts are small, so they see each region's own pixels.
    """

    def __init__(self, vlm: Vlm) -> None:
        super().__init__(vlm)
        ids = vlm.inputs(np.zeros((8, 8, 3), dtype=np.uint8))["input_ids"][0].tolist()
        self._token = vlm.model.config.image_token_id
        start, count = ids.index(self._token), ids.count(self._token)
        self._before, self._after = ids[:start], ids[start + count :]
        self._sides = {"crop": round(count**0.5), "glance": GLANCE_SIDE}

    @torch.inference_mode()
    def glances(self, image: Image, boxes: Sequence[Box]) -> list[View]:
        overview = self.overview(image)
        grids = [self.glance_grid(image, box, overview) for box in boxes]
        return self._views(grids, "glance", np.zeros((1, 1), dtype=np.int32))

    @torch.inference_mode()
    def crop(self, image: Image, categories: CategoryMap, box: Box, in_full: bool = False) -> View:
        if in_full:
            return super().crop(image, categories, box)
        return self._views([self.crop_grid(image, box)], "crop", _cut(categories, box, PADDING))[0]

    def ids(self, closeup: str) -> list[int]:
        return list(self._before + [self._token] * self._sides[closeup] ** 2 + self._after)

    def grid_side(self, closeup: str) -> int:
        """The patches across that the connector gets."""
        return int(self._sides[closeup] * self._vlm.model.config.scale_factor)

    def overview(self, image: Image) -> Tensor:
        return self._encoded(self._pixels(image, OVERVIEW_SIZE))

    def glance_grid(self, image: Image, box: Box, overview: Tensor) -> tuple[Tensor, Tensor]:
        """The base encoder's features (1, channels, rows, columns), and the pixels for experts."""
        scale = np.divide(overview.shape[:1:-1], image.shape[1::-1])
        corners = np.reshape(box.grown(MARGIN, image.shape), (2, 2)) * scale
        cells = Box.clipped(corners.ravel().tolist(), overview.shape[2:])
        return overview[(..., *cells.slices)], self._pixels(_cut(image, box, GREY), GLANCE_SIZE)

    def crop_grid(self, image: Image, box: Box) -> tuple[Tensor, Tensor]:
        """As `glance_grid`."""
        pixels = self._pixels(_cut(image, box, GREY), CROP_SIZE)
        return self._encoded(pixels), pixels

    def _pixels(self, image: Image, size: int) -> Tensor:
        pixels: Tensor = self._vlm.processor.image_processor(
            [[image]],
            max_image_size={"longest_edge": size},
            do_image_splitting=False,
            do_resize=False,
            return_tensors="pt",
            input_data_format="channels_last",
        )["pixel_values"][0]
        return pixels.to(self._vlm.model.device, self._vlm.model.dtype)

    def _encoded(self, pixels: Tensor) -> Tensor:
        # `forward` runs no hooks, so no experts are added yet.
        hidden = self._vlm.model.model.vision_model.forward(pixels).last_hidden_state
        grid: Tensor = hidden.mT.unflatten(2, (round(hidden.shape[1] ** 0.5), -1))
        return grid

    def _views(
        self, grids: list[tuple[Tensor, Tensor]], closeup: str, categories: CategoryMap
    ) -> list[View]:
        model, side = self._vlm.model, self.grid_side(closeup)
        patches = torch.cat([regridded(grid, side) for grid, _ in grids]).to(model.dtype)
        if woven := self._vlm.woven:
            summaries = torch.cat([grid.mean(dim=(2, 3)) for grid, _ in grids])
            consult = woven.weaver.live(*woven.rgb(torch.cat([pixels for _, pixels in grids])))
            patches = woven.weaver(patches, summaries, consult)
        ids, places = torch.tensor(self.ids(closeup)), grid_patches(*[self._sides[closeup]] * 2)
        layout = torch.from_numpy(places), torch.from_numpy(token_categories(categories, places))
        return [
            View(ids, torch.arange(len(ids))[None], features, *layout)
            for features in model.model.connector(patches.contiguous()).cpu()
        ]


def closeups_for(vlm: Vlm) -> Closeups:
    return (QuickCloseups if isinstance(vlm.family, SmolVlm) and not vlm.tiles else Closeups)(vlm)


def regridded(grid: Tensor, side: int) -> Tensor:
    """(1, channels, rows, columns) to (1, side * side, channels)."""
    return interpolate(grid.float(), side, mode="bilinear").flatten(2).mT


def _cut(pixels: NDArray[Any], box: Box, fill: int) -> NDArray[Any]:
    """With a margin, and padded to a square, as the model would otherwise squash or crop it."""
    pixels = pixels[box.grown(MARGIN, pixels.shape).slices]
    spare = [max(pixels.shape[:2]) - side for side in pixels.shape[:2]]
    padding = [(n // 2, n - n // 2) for n in spare] + [(0, 0)] * (pixels.ndim - 2)
    return np.pad(pixels, padding, constant_values=fill)
